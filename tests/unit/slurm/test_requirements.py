import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.controller.controller_info import Controller
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import requirements
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.registration import Mode, RegistrationRequest

READY = {
    "AuthType": "auth/munge",
    "GresTypes": "gpu",
    "MaxNodeCount": "8",
    "SelectType": "select/cons_tres",
    "SLURM_VERSION": "24.11.5",
    "SlurmUser": "slurm(64030)",
    "TreeWidth": "16",
}


def controller(**settings):
    return Controller({**READY, **settings}, {}, None, "s[1-2]", "")


def problems(node="g1", uid=64030, **settings):
    return " ".join(requirements.problems(controller(**settings), node, "24.11.5-4", uid))


def test_a_ready_controller_lacks_nothing():
    assert problems() == ""


def test_missing_lines_keep_what_the_site_has():
    lacking = controller(GresTypes="mps", SelectType="select/linear", MaxNodeCount="2", SLURM_VERSION="22.05.8")
    lines = ["GresTypes=mps,gpu", "SelectType=select/cons_tres", "MaxNodeCount=128", "TreeWidth=65533"]
    assert requirements.missing_lines(lacking, "g1") == lines


def test_a_static_node_needs_only_what_it_asks_for():
    plain = controller(SelectType="select/linear", MaxNodeCount="2", SlurmctldParameters="idle_on_node_suspend")
    assert requirements.missing_lines(plain, "g1", RegistrationRequest(mode=Mode.STATIC)) == []
    assert requirements.missing_lines(
        plain, "g1", RegistrationRequest(mode=Mode.STATIC, shards=2), configless=True
    ) == [
        "GresTypes=gpu,shard",
        "SlurmctldParameters=idle_on_node_suspend,enable_configless",
        "SelectType=select/cons_tres",
    ]


def test_a_missing_health_hook_names_its_role(tmp_path):
    host = Host(tmp_path)
    host.replace("/bin/prolog", b"", 0o755)
    assert requirements.script_problems(host, ["/bin/prolog"]) == []
    assert "role gpu_health" in requirements.script_problems(host, ["/bin/gpufleet-prolog"])[0]


def test_other_problems():
    assert "static node" in problems(node="s2")
    assert "munge only" in problems(AuthType="auth/slurm")
    assert "64030, and would have 990" in problems(uid=990)


@pytest.mark.parametrize(
    ("node", "controller_", "fits"),
    [
        ("22.05.8", "23.11.4", True),
        ("22.05.8", "24.05.1", False),
        ("22.05.8", "24.11.5", False),
        ("23.02.7", "24.11.5", True),
        ("24.11.5", "26.05.5", True),
        ("24.11.5", "22.05.8", False),
        ("21.08.8", "22.05.8", False),
        ("26.05.5", "26.11.0", True),
    ],
)
def test_the_window_of_releases(node, controller_, fits):
    assert (requirements.version_problem(f"slurm-wlm {node}", controller_) is None) == fits


def test_scripts_that_every_job_needs(tmp_path):
    host = Host(tmp_path)
    host.replace("/bin/sh", b"", 0o755)
    scripts = {
        "Prolog[0]": "/p",
        "Prolog[1]": "/p.d/*",
        "Epilog": "(null)",
        "TaskProlog": "/t",
        "PrologSlurmctld": "/c",
    }
    assert requirements.job_scripts(scripts) == ["/p", "/t"]
    patterns = {"SLURM_VERSION": "22.05.8", "Prolog": "/bin/s[h]", "Epilog": "/nowhere/*"}
    assert "runs /nowhere/* with" in requirements.script_problems(host, requirements.job_scripts(patterns))[0]
