"""The real nvidia-smi tells of faults that the lab makes up."""

import json

import pytest

from lab.settings import INVENTORY
from tests.support.on_lab import controller, eventually, gpu1, gpu2, gpu_job, module, run_ansible, shown, site, state

HOOKS = "/usr/local/sbin/gpufleet"
REPAIR = """lab-gpu set '{"fallen_off_bus": false, "ecc_errors": 0, "gpu_error": "", "inforom_corrupt": false}'"""
CHECK = "systemctl start gpufleet-health.service"


@pytest.fixture(autouse=True)
def _checks_come_only_when_a_test_asks():
    gpu2.sh("systemctl stop gpufleet-health.timer gpufleet-health.service")
    yield
    gpu2.sh(f"{REPAIR}; scontrol update nodename=gpu2 state=resume || true; {CHECK}; lab-gpu clear-log")
    gpu2.sh("systemctl start gpufleet-health.timer")


def submit(*options):
    return controller.sh(f"sbatch --parsable -o /dev/null -w gpu2 {' '.join(options)} --wrap 'echo >> /tmp/started'")


def starts():
    return int(gpu2.sh("cat /tmp/started 2>/dev/null | wc -l"))


def test_a_fallen_gpu_drains_its_node_and_heads_the_audit_until_it_is_repaired_and_resumed(tmp_path):
    def audit(ok):
        options = json.dumps({"gpu_audit_output_dir": str(tmp_path), "gpu_audit_fail_on": ["unhealthy"]})
        argv = ["ansible-playbook", "gpufleet.cluster.audit_fleet", "-i", INVENTORY, "-l", "gpu1,gpu2", "-vvv"]
        return run_ansible([*argv, "-e", options], ok), json.loads((tmp_path / "audit.json").read_text())["hosts"]

    assert gpu1.sh("systemctl is-active gpufleet-health.timer; systemctl is-enabled gpufleet-health.timer")
    gpu2.set_hardware(fallen_off_bus=True)
    gpu2.sh(f"env -i {HOOKS}-health-hook")
    eventually(lambda: "DRAIN" in state(gpu2), 20)
    assert "Reason=gpufleet health: GPU 0000:1a:00.0: The driver has lost the GPU. Power-cycle" in shown(gpu2)
    assert "not available" in controller.host.run("srun --immediate=1 -w gpu2 --gres=gpu:1 true").stderr

    with gpu1.unchanged(), gpu2.unchanged():
        run, (sick, sound) = audit(ok=False)
    assert (run.changed, run.raw.count("/modules/node_components.py\n")) == (False, 3)
    assert "-> Power-cycle the host." in run.raw
    assert (sick["name"], sick["status"], sick["scheduler_state"]) == ("gpu2", "unhealthy", "drained")
    errors = [(each["check"], each["gpu"]) for each in sick["problems"] if each["kind"] == "unhealthy"]
    assert errors == [("gpu_lost", "0000:1a:00.0"), ("xid_79", "0000:1a:00.0")]
    assert [each["message"] for each in sick["problems"] if each["check"] == "gpu_health"] == [
        "gpu_health would start gpufleet-health.timer."
    ]
    assert sound["driver"] == sound["driver_pin"] == gpu1.loaded_driver()[0]
    assert (sound["healthy"], sound["default_runtime"], sound["scheduler_state"]) == (True, "nvidia", "idle")
    assert [each for each in sound["problems"] if each["kind"] != "warning"] == []

    gpu2.set_hardware(fallen_off_bus=False, ecc_errors=1)
    found = module("nvidia_gpu_health_info", "gpu2")["findings"]
    assert [finding["check"] for finding in found] == ["xid_79", "ecc_uncorrectable"]

    gpu2.sh(REPAIR)
    controller.sh("scontrol update nodename=gpu2 state=resume")
    assert [host["healthy"] for host in audit(ok=True)[1]] == [True, True]
    gpu2.sh(CHECK)
    assert "DRAIN" not in state(gpu2)
    assert gpu_job(gpu2) == "0"


@pytest.mark.parametrize(
    ("error", "check"), [("unknown", "gpu_crashed"), ("lost", "gpu_lost"), ("requires_reset", "reset_required")]
)
def test_a_gpu_with_error_texts_for_values_is_not_ready_and_drains_its_node(error, check):
    gpu2.set_hardware(gpu_error=error)
    assert gpu2.host.run("nvidia-smi -q -x").rc == 0
    seen = module("nvidia_gpu_facts", "gpu2")["ansible_facts"]["nvidia_gpu"]
    assert (seen["ready"], len(seen["problems"])) == (False, 1)
    assert seen["problems"][0].startswith("The GPU at 0000:1a:00.0 cannot run a job")
    status = gpu2.host.run(f"{HOOKS}-health status")
    findings = [line.partition(": The")[0] for line in status.stdout.splitlines() if line.startswith(("error", "warn"))]
    assert (status.rc, findings) == (1, [f"error {check}: GPU 0000:1a:00.0"])
    gpu2.sh(CHECK)
    assert "Reason=gpufleet health: GPU 0000:1a:00.0" in shown(gpu2)


def test_site_refuses_a_crashed_gpu_and_the_node_drains_even_with_an_empty_record():
    gpu2.set_hardware(gpu_error="unknown")
    assert "The GPU at 0000:1a:00.0 cannot run a job" in site("gpu2", ok=False).said
    with gpu2.undoing("rm /var/lib/gpufleet/maintenance.json"):
        gpu2.sh(f": > /var/lib/gpufleet/maintenance.json; {CHECK}")
    assert "DRAIN" in state(gpu2)


def test_a_corrupt_inforom_is_a_warning():
    gpu2.set_hardware(inforom_corrupt=True)
    assert [gpu2.host.run(command).rc for command in ("nvidia-smi -q -x", "nvidia-smi")] == [0, 14]
    found = module("nvidia_gpu_health_info", "gpu2")
    assert [(each["check"], each["gpu"]) for each in found["findings"]] == [("inforom_corrupt", "0000:1a:00.0")]
    gpu2.sh(CHECK)
    assert (found["healthy"], "DRAIN" in state(gpu2)) == (True, False)


def test_jobs_that_meet_a_sick_node_in_the_prolog_wait_and_then_run_once():
    # Only slurmd reads this line.
    gpu2.sh(f"echo 'Prolog={HOOKS}-prolog' >> /etc/slurm/slurm.conf; systemctl restart slurmd")
    with gpu2.undoing("sed -i /^Prolog=/d /etc/slurm/slurm.conf; systemctl restart slurmd"):
        assert gpu_job(gpu2) == "0"
        gpu2.set_hardware(fallen_off_bus=True)
        jobs = [submit("--hold", "--gres=gpu:1"), submit("--hold", "--no-requeue")]
        controller.sh(f"scontrol release {','.join(jobs)}")
        listed = f"squeue -h -j {','.join(jobs)} -S i -O State:_,RestartCnt:_,Requeue:"
        eventually(lambda: controller.sh(listed).split() == ["PENDING_1_1", "PENDING_1_0"], 30)
        assert (starts(), "Reason=gpufleet health: GPU 0000:1a:00.0" in shown(gpu2)) == (0, True)
        assert "held" not in controller.sh("squeue -h -o %r").lower()

        gpu2.sh(f"{REPAIR}; scontrol update nodename=gpu2 state=resume")
        # Slurm would let a requeued job wait two minutes.
        controller.sh(f"for job in {' '.join(jobs)}; do scontrol update jobid=$job starttime=now; done")
        eventually(lambda: not controller.sh("squeue -h"))
        assert (starts(), "DRAIN" in state(gpu2)) == (2, False)


def test_of_an_array_only_the_task_on_the_sick_node_goes_back():
    gpu2.sh(f"echo 'Prolog={HOOKS}-prolog' >> /etc/slurm/slurm.conf; systemctl reset-failed; systemctl restart slurmd")
    with gpu2.undoing("scancel -u root; sed -i /^Prolog=/d /etc/slurm/slurm.conf; systemctl restart slurmd"):
        gpu2.set_hardware(ecc_errors=1)
        # The last task, which has the array's own id, goes to gpu2.
        array = controller.sh("sbatch --parsable --hold -a 1-2 -o /dev/null --exclusive -w gpu1 --wrap 'sleep 60'")
        controller.sh(f"scontrol release {array}_1")
        eventually(lambda: controller.sh("squeue -h -t running -o %N") == "gpu1")
        controller.sh(f"scontrol update jobid={array}_2 reqnodelist=gpu2; scontrol release {array}_2")
        listed = "squeue -h -r -S i -O State:_,RestartCnt:"
        eventually(lambda: controller.sh(listed).split() == ["RUNNING_0", "PENDING_1"], 30)
    eventually(lambda: not controller.sh("squeue -h"))
