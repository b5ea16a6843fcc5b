import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.versions import Version
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia import table
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import choice
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver.choice import Driver, DriverRequirements
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import hardware
from tests.support.samples import samples

needs = st.builds(
    DriverRequirements.stated,
    st.lists(st.sampled_from(sorted(table.MODELS)).map(hardware.identify), min_size=1, max_size=3),
    st.sampled_from([None, "10.2", "11.8", "12", "12.4", "12.9", "13.0", "13.4", "14.0"]),
    st.sampled_from([None, "470", "535", "550.90.07", "580", "595", "615", "620", "700"]),
    st.sampled_from([None, "open", "proprietary"]),
)


def choice_or_refusal(requirements):
    try:
        return choice.choose(requirements)
    except Refusal as refusal:
        return str(refusal)


@given(needs)
def test_a_choice_suits_every_gpu_and_a_refusal_offers_one_that_does(requirements):
    outcome = choice_or_refusal(requirements)
    if isinstance(outcome, Driver):
        driver = outcome
        assert requirements.kernel_module in (None, driver.kernel_module)
        assert requirements.version in (None, driver.version)
    elif way_out := re.search(r"Driver (\S+) with the (\w+) kernel module(?: and CUDA (\d+))? would work", outcome):
        driver = choice.choose(
            DriverRequirements.stated(requirements.gpus, way_out[3] or requirements.cuda, way_out[1], way_out[2])
        )
    else:
        assert len(requirements.gpus) > 1, outcome
        return
    for gpu in requirements.gpus:
        assert driver.kernel_module in gpu.kernel_modules
        assert gpu.architecture.first_branch <= driver.version.major <= (gpu.architecture.last_branch or 9999)


def test_versions_compare_as_numbers_and_keep_their_zeros():
    available = [Driver(Version.of(text), "open") for text in ("580.95.05", "580.105.08", "620.70.06")]
    requirements = DriverRequirements.stated([hardware.identify("T4")], "12.4", None, None)
    assert str(choice.choose_among(requirements, available, "there").version) == "580.105.08"


@pytest.mark.parametrize(
    ("version", "kernel_module", "expected"),
    [
        ("580.95.05", None, "580.95.05 (proprietary)"),
        (None, "open", "580.65.06 (open)"),
        ("595", None, "595.71.05 (open)"),
    ],
)
def test_a_change_moves_only_what_was_asked_for(version, kernel_module, expected):
    versions = map(Version.of, ("580.65.06", "580.95.05", "595.71.05"))
    available = [Driver(each, module) for each in versions for module in ("open", "proprietary")]
    requirements = DriverRequirements.stated([hardware.identify("T4")], None, version, kernel_module)
    assert str(choice.choose_among(requirements, available, "there", former=available[1])) == expected


def test_a_repository_with_nothing_that_fits_is_listed():
    requirements = DriverRequirements.stated([hardware.identify("T4")], "13.0", None, None)
    with pytest.raises(Refusal, match=r"as 580 \(open\) would. It has: 535.261.03"):
        choice.choose_among(requirements, [Driver(Version.of("535.261.03"), "open")], "Debian")


@pytest.mark.parametrize("path", samples("nvidia/pci/nvidia-open-supported-devices-*.txt"))
def test_our_choice_of_module_agrees_with_nvidias_list_for_the_open_one(path):
    def chosen(device_id):
        return choice.choose(
            DriverRequirements.stated([hardware.by_device_id(device_id)], None, None, None)
        ).kernel_module

    listed = {int(each, 16) for each in re.findall(r"(?m)^0x(\w{4}) ", path.read_text())}
    older = [each for each in range(min(listed)) if hardware.architecture_of(each)]
    assert (len(listed) > 200, set(map(chosen, listed)), set(map(chosen, older))) == (True, {"open"}, {"proprietary"})


@pytest.mark.parametrize("path", samples("nvidia/pci/pci.ids*"))
def test_each_models_id_bears_its_name_in_pci_ids(path):
    names = dict(re.findall(r"(?m)^\t(\w{4})  (.*)", path.read_text()))
    assert {
        model: names[f"{id_:04x}"] for model, id_ in table.MODELS.items() if model not in names[f"{id_:04x}"].upper()
    } == {}
