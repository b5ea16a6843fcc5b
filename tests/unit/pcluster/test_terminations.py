import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity.reservations import Reservation
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster import queue_edit, terminations, update_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.cli import Objection
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.update_plan import Method
from tests.support.configs import edited, fixture, on_block

LIVE = edited(fixture(), on_block("q", "cr-0a", compute_resource="a"), on_block("q", "cr-0b", compute_resource="b"))
RESOURCES = "Scheduling.SlurmQueues[q].ComputeResources"


def going(wanted, *parameters, live=LIVE, method=Method.TERMINATE, state="active"):
    causes = tuple(Objection(parameter, "") for parameter in parameters)
    known = {
        name: Reservation(name, found, "p5", 2, "a", True)
        for name, found in (("cr-0a", state), ("cr-0b", "active"))
        if found
    }
    result = terminations.of(live, update_plan.UpdatePlan(wanted, method, causes=causes, queues=("q",)), known)
    return list(result.queues), result.node_names


def without(resource):
    wanted = LIVE.copy()
    queue_edit.remove(wanted, "q", resource)
    return wanted


@pytest.mark.parametrize(
    ("state", "nodes"),
    [("expired", []), (None, []), ("active", ["q-st-a-1", "q-st-a-2"]), ("scheduled", ["q-st-a-1", "q-st-a-2"])],
)
def test_removing_one_block_takes_only_its_nodes(state, nodes):
    assert going(without("a"), RESOURCES, state=state) == ([], nodes)


def test_a_queue_that_keeps_no_working_node_is_closed_whole():
    assert going(without("b"), RESOURCES, state="expired") == (["q"], [])
    assert going(without(None), "Scheduling.SlurmQueues") == (["q"], [])


@pytest.mark.parametrize(
    "other", [f"{RESOURCES}[b].Efa.Enabled", "Scheduling.SlurmQueues[q].CapacityReservationTarget", "SharedStorage"]
)
def test_any_other_change_replaces_the_whole_queue(other):
    assert going(without("a"), RESOURCES, other) == (["q"], [])


def test_a_fleet_stop_takes_every_node():
    assert going(without("a"), RESOURCES, method=Method.FLEET_STOP) == (["q"], [])


counts = st.tuples(st.integers(1, 3), st.integers(0, 3))


@settings(max_examples=15)
@given(counts, counts)
def test_a_resize_takes_the_last_static_and_the_last_dynamic_nodes(before, after):
    live, wanted = (
        edited(
            fixture(),
            {"queue": "q", "compute_resource": "c", "instance_type": "c5.large", "count": sum(n), "min_count": n[0]},
        )
        for n in (before, after)
    )
    expected = [f"q-{kind}-c-{at + 1}" for kind, had, has in zip(("st", "dy"), before, after) for at in range(has, had)]
    assert going(wanted, f"{RESOURCES}[c].MinCount", f"{RESOURCES}[c].MaxCount", live=live) == ([], expected)
