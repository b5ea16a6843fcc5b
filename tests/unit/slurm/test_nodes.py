import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import drains, nodes
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.drains import BY_ROLE, BY_USER, Update
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from tests.support.samples import samples


def shown(state="IDLE+DRAIN", reason="x", name="g1"):
    first, *rest = reason.split("\n")
    lines = [
        f"NodeName={name} Arch=x86_64",
        "   Gres=gpu:t4:2(S:0,1),gpu:1,shard:t4:8",
        "   OS=Linux 6.1 State=NO",
        f"   State={state} ThreadsPerCore=1",
        f"   Reason={first} [root@2026-01-02T03:04:05]",
        *(" " * 10 + line for line in rest),
        "   Comment=CPUTot=9",
    ]
    return "\n".join(lines) + "\n\n"


def test_a_reason_is_whole_and_gives_no_keys():
    (node,) = nodes.parse(shown(reason="prolog job=42: x down"))
    assert (node.reason, node.reason_user, node.reason_time) == ("prolog job=42: x down", "root", "2026-01-02T03:04:05")
    assert (node.state, node.cpus, node.gpus) == ("IDLE", 0, {"t4": 2, "": 1})
    assert "job" not in node.as_dict()


@given(st.lists(st.sampled_from(["x", " ", "\n", "State=DOWN", "NodeName=g2", "[a@b]", "Comment=c", "é"])))
def test_no_reason_can_pose_as_a_field_or_a_node(pieces):
    reason = "<" + "".join(pieces) + ">"
    first, second = nodes.parse(shown(reason=reason) + shown(name="g3"))
    assert (first.reason, first.state, first.comment, second.name) == (reason, "IDLE", "CPUTot=9", "g3")


def test_the_reason_left_over_from_a_resume_is_dropped():
    assert nodes.parse(shown(state="IDLE"))[0].reason is None


@pytest.mark.parametrize(
    ("node", "drained"),
    [
        (Node("g", "IDLE", ("DRAIN",)), True),
        (Node("g", "MIXED", ("DRAIN",)), False),
        (Node("g", "IDLE", ("DRAIN", "COMPLETING")), False),
        (Node("g", "IDLE", ("DRAIN",), jobs=("7",)), False),
        (Node("g"), False),
    ],
)
def test_drained_means_empty(node, drained):
    assert node.as_dict()["drained"] == drained


@pytest.mark.parametrize("path", samples("slurm/*/node-*[!o].json"))
def test_real_text_agrees_with_slurms_own_json(path):
    (expected,) = json.loads(path.read_text())["nodes"]
    (node,) = nodes.parse(path.with_suffix(".txt").read_text())
    assert {node.state, *node.flags} - {"UNKNOWN"} == set(expected["state"]) - {"UNKNOWN"}
    assert (node.name, node.memory_mib, node.gres) == (
        expected["name"],
        expected["real_memory"],
        expected["gres"] or None,
    )
    assert (node.reason or "") == (expected["reason"] if node.out_of_service else "")


def test_of_five_nodes_the_one_that_an_admin_drained_stays():
    fleet = [Node(f"g{n}", flags=("DRAIN",), reason="Xid 79" if n == 3 else f"{BY_USER}upgrade") for n in range(5)]
    assert [node.name for node in fleet if drains.to_resume(node, BY_USER)] == ["g0", "g1", "g2", "g4"]
    assert drains.to_drain(fleet[3], BY_USER, "upgrade") is None


def test_a_users_drain_takes_over_a_roles_and_not_the_other_way():
    by_role, by_user = (Node("g", flags=("DRAIN",), reason=f"{prefix}x") for prefix in (BY_ROLE, BY_USER))
    assert drains.to_drain(by_role, BY_USER, "y") == Update("DRAIN", f"{BY_USER}y")
    assert drains.to_drain(by_user, BY_ROLE, "y") is None
    assert drains.to_resume(by_user, BY_ROLE) is None
    assert drains.to_resume(by_role, BY_USER) is None


@pytest.mark.parametrize("reason", ["", " ", "two\nlines", "x" * 600])
def test_bad_reasons(reason):
    with pytest.raises(Refusal, match="one line"):
        drains.checked_reason(reason)
