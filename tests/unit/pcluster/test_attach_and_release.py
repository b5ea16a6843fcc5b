from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._aws.instance_types import InstanceType
from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity.reservations import Reservation
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster import attach, queue_edit, release
from tests.support.configs import QUEUES, edited, fixture, queues

START = datetime(2027, 1, 1, 11, 30, tzinfo=timezone.utc)


def block(size=4, days=7, block_id="cr-0abcdef0123456789"):
    return Reservation(block_id, "scheduled", "p5.48xlarge", size, "a", True, start=START, end=START + timedelta(days))


def attached(config, bought, counts, **layout):
    decided = attach.decide(config, bought, attach.Layout(counts, **layout), dict.fromkeys(counts, "subnet-a"), True)
    after = config.copy()
    for edit in decided.edits:
        queue_edit.apply(after, edit)
    return decided, after


@settings(max_examples=12)
@given(st.dictionaries(st.sampled_from([*QUEUES, "new"]), st.integers(1, 3), min_size=1, max_size=2))
def test_a_block_is_split_as_asked_and_never_overbooked(counts):
    config = edited(fixture())
    if sum(counts.values()) > 4:
        with pytest.raises(Refusal, match="has 4 instances, and the queues need more"):
            attached(config, block(), counts)
        return
    decided, after = attached(config, block(), counts)
    held = [resource for resource in after.resources() if resource.reservation_id == block().id]
    assert {resource.queue: after.count(resource, "MinCount") for resource in held} == counts
    assert set(decided.repointed) == set(counts) - {"new", "reserved"}
    assert "cr-01" in after.reservation_ids()
    assert ("in no queue" in " ".join(decided.warnings)) == (sum(counts.values()) < 4)
    assert attached(after, block(), counts)[1].text == after.text
    assert attach.as_on_demand(config, decided.edits).reservation_ids() == {"cr-01"}


def test_counts_are_summed_over_queues_that_were_not_named():
    _, first = attached(edited(fixture()), block(), {"a": 3})
    with pytest.raises(Refusal, match=r"a/cb-23456789: 3, b: 2"):
        attached(first, block(), {"b": 2})
    assert attached(first, block(), {"b": None})[0].edits[0].count == 1


@pytest.mark.parametrize(
    ("days", "settings_", "expected"),
    [(7, "", "1-00:00:00"), (1, "", "12:00:00"), (7, "maxtime: 60", None), (7, "MaxTime: INFINITE", "1-00:00:00")],
)
def test_the_default_time_fits_the_block_and_yields_to_the_sites(days, settings_, expected):
    config = edited(fixture().replace('Default: "YES"', settings_ or "Hidden: 'NO'"))
    _, after = attached(config, block(days=days), {"new": 4})
    assert queues(after.text)["new"]["CustomSlurmSettings"].get("DefaultTime") == expected


@pytest.mark.parametrize("given_", [{"a": "2", "b": None}, "a b", ["a", "b"], "a, b"])
def test_queues_as_a_survey_gives_them(given_):
    assert attach.counts_of(given_) == {"a": 2 if isinstance(given_, dict) else None, "b": None}


@pytest.mark.parametrize("given_", [{"a": 0}, {"a": 1.5}, {"a": True}, {"a": "two"}, 4])
def test_counts_that_are_none(given_):
    with pytest.raises(Refusal):
        attach.counts_of(given_)


def test_one_of_two_blocks_leaves_a_queue_only_by_removal():
    _, config = attached(edited(fixture()), block(), {"reserved": 4})
    going = release.resources_on(config, {"cr-01"}, (), None)
    with pytest.raises(Refusal, match=f"reserved also holds {block().id}.*removed"):
        release.to_on_demand_or_spot(config, going, "spot", {}, None)
    queue_edit.remove(config, going[0].queue, going[0].name)
    assert "cr-01" not in config.text


def test_a_move_takes_the_whole_next_block_and_no_more():
    config = edited(fixture())
    going = release.resources_on(config, None, ["reserved"], None)
    with pytest.raises(Refusal, match="has 4 instances, and the queues need 5"):
        release.to_block(config.copy(), going, block(), {"reserved": 5}, {"reserved": "subnet-a"})
    assert release.to_block(config, going, block(), {}, {"reserved": "subnet-a"}) == []
    assert queues(config.text)["reserved"]["ComputeResources"][0]["MinCount"] == 4


def test_a_repointed_queue_gets_efa_unless_it_says_no():
    def efa(config, **layout):
        decided, after = attached(config, block(), {"plain": 4}, **layout)
        return queues(after.text)["plain"]["ComputeResources"][0].get("Efa"), "no EFA" in " ".join(decided.warnings)

    assert efa(edited(fixture())) == ({"Enabled": True}, False)
    assert efa(edited(fixture()), efa=False) == (None, False)
    turned_off = edited(fixture(), {"queue": "plain", "efa": True}, {"queue": "plain", "efa": False})
    assert efa(turned_off) == ({"Enabled": False}, True)


@pytest.mark.parametrize(("name", "has_efa"), [("g5.xlarge", False), ("p4d.24xlarge", True)])
def test_a_release_to_another_type_makes_one_new_compute_resource(name, has_efa):
    _, config = attached(edited(fixture()), block(), {"reserved": 4})
    going = release.resources_on(config, None, ["reserved"], None)
    release.to_on_demand_or_spot(
        config, going, "ondemand", {}, "p5.48xlarge", InstanceType(name, 4, 1024, 1, efa=has_efa)
    )
    [left] = queues(config.text)["reserved"]["ComputeResources"]
    assert [left[key] for key in ("Name", "InstanceType", "MinCount", "MaxCount")] == [
        name.replace(".", "-"),
        name,
        0,
        6,
    ]
    assert (left["Efa"]["Enabled"], config.reservation_ids()) == (has_efa, set())
