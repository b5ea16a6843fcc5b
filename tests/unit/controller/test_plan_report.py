from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import FileChange, Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import hostlist
from ansible_collections.gpufleet.cluster.plugins.plugin_utils import plan_report


def plan(*texts, disturbing=(), diffs=()):
    made = Plan(diffs=list(diffs))
    for text in (*texts, *disturbing):
        made.add(text, disturbs=text in disturbing)
    return made.for_report(with_diffs=True)


def test_a_shared_plan_is_printed_once_and_what_disturbs_work_comes_first():
    plans = {f"gpu{number:02}": {"nvidia_driver": plan("write /a", "write /b")} for number in range(1, 65)}
    plans["gpu07"]["slurm_node"] = plan("copy slurm.conf", disturbing=["restart slurmd"])
    plans["gpu65"] = {}
    assert plan_report.changes(plans) == [
        "DISTURBS WORK: slurm_node on gpu07:",
        "  - restart slurmd",
        "nvidia_driver on gpu[01-64]:",
        "  - write /a, /b",
        "slurm_node on gpu07:",
        "  - copy slurm.conf",
    ]
    assert plan_report.summary(plans, 2, check_mode=False) == (
        "Plan: 64 of 67 hosts to change, 1 of them in a way that disturbs work. 2 hosts got no plan, for the reasons "
        "above."
    )


def test_a_diff_is_printed_once_and_cannot_steer_the_terminal():
    roles = {"gpu_health": plan(diffs=[FileChange("/a", "same\nold\n", "same\n\x1b[2Jnew\n")])}
    assert plan_report.diffs({"a1": roles, "a2": roles}) == [
        "=== /a on a[1-2]",
        "@@ -1,2 +1,2 @@",
        " same",
        "-old",
        "+ [2Jnew",
    ]


changes = st.lists(st.sampled_from(["one", "two", "three"]), unique=True)
roles = st.dictionaries(st.sampled_from(["nvidia_driver", "slurm_node"]), st.tuples(changes, st.booleans()))


@given(st.dictionaries(st.from_regex(r"(gpu|n-)[0-9]{1,2}", fullmatch=True), roles, max_size=12))
def test_each_host_can_read_exactly_its_own_changes_from_the_folded_plan(fleet):
    plans = {
        host: {role: plan(disturbing=texts) if disturbs else plan(*texts) for role, (texts, disturbs) in own.items()}
        for host, own in fleet.items()
    }
    read = []
    for line in plan_report.changes(plans):
        if line.endswith(":"):
            role, _, hosts = line.removeprefix("DISTURBS WORK: ")[:-1].partition(" on ")
        else:
            read += [(host, role, line[4:]) for host in hostlist.expand(hosts)]
    wanted = [(host, role, text) for host, own in fleet.items() for role, (texts, _) in own.items() for text in texts]
    assert sorted(read) == sorted(wanted)
