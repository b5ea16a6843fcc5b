"""The entries of gpufleet_ignored_gpus, and the host's copy of them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import ignore_list
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu.ignore_list import IgnoreList, parse_entries
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu.smi import Device

UUID = "GPU-c1508bfe-bdac-575d-84c3-6bbc4b1e7f54"
DISPLAY = Device("NVIDIA T400 4GB", UUID, "0000:65:00.0", "10de:1ff2")
T4 = Device("Tesla T4", "GPU-72a6d2ef-0ef9-5064-b5f3-ead5b70d4ef2", "0000:1a:00.0", "10de:1eb8")


def listing(value, *cards):
    return IgnoreList(parse_entries(value), cards)


def unnamed(card):
    return Device(pci_address=card.pci_address, pci_id=card.pci_id)


@pytest.mark.parametrize(
    "value",
    [
        *(["0000:65:00.0"], ["00000000:65:00.0"], ["65:00.0"], [UUID], [UUID.upper()], ["10DE:1FF2"]),
        *(["T400"], [" t400 "], ["NVIDIA T400 4GB"], ["t400_4gb"], ["T400", "65:00.0"]),
        *("T400", "P620, T400", '["T400"]', "\ufeffT400\r\n\r\n"),
    ],
)
def test_each_way_to_name_a_card_selects_only_that_card(value):
    assert listing(value).select([T4, DISPLAY]) == (DISPLAY,)


def test_a_model_is_matched_by_whole_words_and_without_a_driver_by_the_table():
    assert listing(["T4"]).select([T4, DISPLAY]) == (T4,)
    assert listing(["T4"]).select(map(unnamed, [T4, DISPLAY])) == (unnamed(T4),)


@pytest.mark.parametrize(
    ("entry", "saying"),
    [
        (60.0, "YAML reads a bare 0000:01:00.0 as a number"),
        (None, "not text"),
        ({"0000": "65"}, "not text"),
        *((each, "An entry is a PCI address") for each in ("", "0", "0000:65:00", "GPU-c1508bfe", "MIG-1", "T4*", "-")),
    ],
)
def test_an_entry_that_could_never_match_is_refused(entry, saying):
    with pytest.raises(Refusal, match=saying):
        parse_entries([entry])


def test_an_entry_that_matches_nothing_is_named_beside_the_hosts_cards():
    assert listing(["T400"]).warnings([T4, DISPLAY]) == []
    assert listing(["T400", "P620"]).warnings([T4, DISPLAY]) == [
        "No card of this host matches 'P620' of gpufleet_ignored_gpus. It has Tesla T4 at 0000:1a:00.0, NVIDIA T400 "
        "4GB at 0000:65:00.0. If the entry is for other hosts, move it to their group."
    ]
    assert "give the PCI address" in listing([UUID]).warnings([T4, unnamed(DISPLAY)])[0]


@pytest.mark.parametrize("entry", [UUID, "T400"])
def test_a_card_is_still_known_once_the_driver_has_lost_it_but_its_successor_is_not(entry):
    remembering = listing([entry], DISPLAY)
    assert remembering.select([T4, unnamed(DISPLAY)]) == (DISPLAY,)
    assert remembering.absent_addresses([T4]) == {DISPLAY.pci_address}
    successor = Device(pci_address=DISPLAY.pci_address, pci_id=T4.pci_id)
    assert (remembering.select([successor]), remembering.absent_addresses([successor])) == ((), set())


def store(root, text):
    path = root / ignore_list.PATH.lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@given(st.lists(st.one_of(st.text(max_size=20), st.sampled_from([UUID, "T4", "65:00.0", "10de:1ff2"])), min_size=1))
def test_any_list_is_refused_or_selects_the_same_cards_from_the_hosts_copy(tmp_path_factory, entries):
    try:
        stated = listing(entries)
    except Refusal:
        return
    root, ignored = tmp_path_factory.mktemp("host"), stated.select([T4, DISPLAY])
    store(root, stated.text(ignored))
    assert ignore_list.load(Host(root)).select(map(unnamed, [T4, DISPLAY])) == ignored


@pytest.mark.parametrize(
    "values",
    [
        [],
        {"format": 1, "entries": [1], "cards": []},
        {"format": 1, "entries": ["T4"], "cards": [{}]},
        {"format": 1, "entries": ["T4"], "cards": [dict.fromkeys(ignore_list.REMEMBERED, 1)]},
        {"format": 2},
    ],
)
def test_a_copy_that_cannot_be_read_ignores_nothing(tmp_path, values):
    store(tmp_path, json.dumps(values))
    with pytest.raises(Refusal, match=r"ignored-gpus\.json"):
        ignore_list.load(Host(tmp_path))
    assert not ignore_list.on_host(Host(tmp_path))
