"""resume_nodes on a node that Slurm has set down."""

import json
import re

import pytest

from lab.settings import INVENTORY
from tests.support.on_lab import controller, eventually, gpu2, gpu_job, run_ansible, shown, state

pytestmark = pytest.mark.thorough
CHECK = "systemctl start gpufleet-health.service"


def resume(ok=True, **variables):
    prefixed = json.dumps({f"node_maintenance_{name}": value for name, value in variables.items()})
    argv = ["ansible-playbook", "gpufleet.cluster.resume_nodes", "-i", INVENTORY, "-l", "gpu2", "-e", prefixed]
    return run_ansible(argv, ok).said


@pytest.fixture(autouse=True)
def reason():
    """Why the node is down after an unexpected reboot. Slurm 24.11 keeps the reason of an earlier drain."""
    # A container shows its host's uptime, so slurmd is told that the node has rebooted.
    gpu2.sh("""systemctl stop gpufleet-health.timer; systemctl reset-failed; sleep 1
        sed -i.before -E 's/^SLURMD_OPTIONS=./&-b /' /etc/default/slurmd; systemctl restart slurmd
        mv /etc/default/slurmd.before /etc/default/slurmd""")
    eventually(lambda: "DOWN" in state(gpu2))
    yield re.search(r"Reason=(.*) \[", shown(gpu2))[1]
    gpu2.set_hardware(ecc_errors=0)
    controller.sh("scontrol update nodename=gpu2 state=resume || true")
    gpu2.sh(f"systemctl restart slurmd; {CHECK}; systemctl start gpufleet-health.timer")


def drain_by_health_check():
    gpu2.set_hardware(ecc_errors=1)
    gpu2.sh(CHECK)
    assert {"DOWN", "DRAIN"} <= state(gpu2)


def test_it_stays_down_until_force_is_given(reason):
    assert f"Slurm has it down: {reason}. node_maintenance_override_drain resumes it" in resume()
    assert "DOWN" in state(gpu2)
    assert "gpu2 resumed" in resume(force=True)
    assert gpu_job(gpu2) == "0"


def test_under_a_health_drain_it_returns_only_with_healthy_gpus():
    drain_by_health_check()
    assert "node_maintenance_skip_health_check" in resume(ok=False, force=True)
    assert {"DOWN", "DRAIN"} <= state(gpu2)
    gpu2.set_hardware(ecc_errors=0)
    assert "gpu2 resumed" in resume(override_drain=True)
    assert gpu_job(gpu2) == "0"


def test_the_end_of_a_health_drain_alone_leaves_it_down_and_says_so(reason):
    drain_by_health_check()
    assert f"Its drain has ended. Slurm has it down: {reason}." in resume(ok=False, skip_health_check=True)
    assert state(gpu2) & {"DOWN", "DRAIN"} == {"DOWN"}
