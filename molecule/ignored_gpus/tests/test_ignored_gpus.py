"""The real nvidia-smi and Slurm. The first card of gpu1 is a display card, and takes the made-up faults."""

import json
import re

from lab.settings import CHECKOUT, INVENTORY
from tests.support import on_ecs, on_lab
from tests.support.on_lab import gpu1, gpu2, gpu_job, module, shown, state

HOSTS = ("-i", CHECKOUT / "molecule/ignored_gpus/inventory/hosts.yml")
GRES = "/etc/slurm/gres.conf"
CHECK = "systemctl start gpufleet-health.service; systemctl start gpufleet-health.service"
ecs1 = on_ecs.bare


def site(limit, *options, **variables):
    return on_lab.site(limit, *HOSTS, *options, **variables)


def play(name, limit, ok=True, **variables):
    argv = ["ansible-playbook", f"gpufleet.cluster.{name}", "-i", INVENTORY, *HOSTS, "-l", limit]
    return on_lab.run_ansible([*argv, "-e", json.dumps(variables)], ok)


def gres(node):
    return re.search(r"Gres=([^\s(]+)", shown(node))[1]


def offered(node):
    """The device files, as slurmd takes them from its options and gres.conf."""
    said = node.sh('. /etc/default/slurmd; eval "slurmd -G $SLURMD_OPTIONS" 2>&1')
    return sorted(re.findall(r"Gres Name=gpu .*File=(\S+)", said))


def test_from_bare_the_schedulers_get_only_the_compute_cards():
    assert (gres(gpu1), gres(gpu2), on_ecs.registration(ecs1)["gpus"]) == ("gpu:a40:2", "gpu:a40:1", 1)
    assert re.findall(r"File=(\S+)", gpu1.text(GRES)) == ["/dev/nvidia1", "/dev/nvidia0"]
    assert (gpu_job(gpu1, gpus=2), gpu_job(gpu2)) == ("0,1", "0")
    [uuid] = json.loads(ecs1.text("/var/lib/ecs/gpu/nvidia-gpu-info.json"))["GPUIDs"]
    assert f"Tesla T4 (UUID: {uuid})" in ecs1.sh("nvidia-smi -L")
    # The second run notes the names and UUIDs that the driver has told since.
    site("gpu_nodes")
    again = site("gpu_nodes")
    assert not again.changed
    assert "No card of this host matches 'T400'" in again.said
    assert "if it sets CUDA_DEVICE_ORDER=PCI_BUS_ID" in again.said


def test_an_ignored_card_with_memory_errors_drains_nothing(tmp_path):
    gpu1.set_hardware(ecc_errors=1)
    gpu1.sh("lab-gpu log 'NVRM: Xid (PCI:0000:1a:00): 48, pid=1, name=made up, a double bit error'")
    with gpu1.undoing("""lab-gpu set '{"ecc_errors": 0}'; lab-gpu clear-log"""):
        gpu1.sh(f"{CHECK}; SLURM_JOB_ID=1 gpufleet-prolog")
        assert ("DRAIN" in state(gpu1), gpu1.sh("gpufleet-health status").splitlines()[-1]) == (False, "healthy")
        play("audit_fleet", "slurm_nodes", gpu_audit_output_dir=str(tmp_path))
        hosts = json.loads((tmp_path / "audit.json").read_text())["hosts"]
        assert {host["name"]: (host["healthy"], len(host["gpus"])) for host in hosts} == {
            "gpu1": (True, 2),
            "gpu2": (True, 1),
        }
        found = module("nvidia_gpu_health_info", "gpu1", ignored_gpus=[])["findings"]
        assert {(each["check"], each["gpu"]) for each in found} == {
            ("ecc_uncorrectable", "0000:1a:00.0"),
            ("xid_48", "0000:1a:00.0"),
        }
    facts = module("nvidia_gpu_facts", "gpu1")["ansible_facts"]["nvidia_gpu"]
    assert (facts["ready"], [each["name"] for each in facts["ignored_devices"]]) == (True, ["NVIDIA T400 4GB"])


def test_a_lost_ignored_card_is_a_fault_since_the_labs_cuda_then_fails_for_all():
    gpu1.sh("systemctl stop gpufleet-health.timer gpufleet-health.service")
    gpu1.set_hardware(fallen_off_bus=True)
    # The Xid goes too, or it would drain the node once the card is no longer ignored.
    repair = """lab-gpu set '{"fallen_off_bus": false}'; lab-gpu clear-log"""
    with gpu1.undoing(f"{repair}; systemctl start gpufleet-health.timer"):
        [finding] = module("nvidia_gpu_health_info", "gpu1")["findings"]
    assert (finding["check"], finding["gpu"]) == ("gpu_lost", None)
    assert "CUDA does not start" in finding["message"]


def test_what_cannot_work_is_refused_with_the_way_out():
    with gpu1.unchanged(), gpu2.unchanged():
        assert "ignores every GPU" in site("gpu1", ok=False, gpufleet_ignored_gpus="T400,A40").said
        said = site("gpu1", ok=False, gpufleet_ignored_gpus=["T400", "0000:1b:00.0"]).said
        assert "would still run on the ignored NVIDIA A40 at 0000:1b:00.0" in said
        said = site("gpu2", ok=False, gpufleet_ignored_gpus=[]).said
        assert "add its PCI address to gpufleet_ignored_gpus. This host has 10de:128b at 0000:1b:00.0" in said
        said = play("upgrade_driver", "gpu2", ok=False, gpufleet_ignored_gpus=[]).said
        assert "gpufleet_ignored_gpus has changed since site last ran" in said


def test_a_registered_card_comes_and_goes():
    run = site("gpu1,ecs1", gpufleet_ignored_gpus=[])
    assert "The NVIDIA T400 4GB at 0000:1a:00.0 looks like a display card" in run.said
    assert (on_ecs.registration(ecs1)["gpus"], gpu_job(gpu1, gpus=3)) == (2, "0,1,2")
    assert ecs1.sh("find /etc /usr/local -name '*ignored-gpus*' -o -name 'ecs-gpu-filter*'") == ""
    with on_ecs.running_task(ecs1), ecs1.unchanged():
        assert "one may hold an ignored GPU" in site("ecs1", ok=False).said
    site("gpu1,ecs1")
    assert "DRAIN" not in state(gpu1), shown(gpu1)
    assert (on_ecs.registration(ecs1)["gpus"], gres(gpu1), gpu_job(gpu1, gpus=2)) == (1, "gpu:a40:2", "0,1")


def test_under_autodetect_slurm_gets_neither_a_display_card_nor_an_equal_one():
    gpu1.sh(f"apt-get -y --no-install-recommends install slurm-wlm-nvml-plugin; echo AutoDetect=nvml > {GRES}")
    gpu1.sh("systemctl restart slurmd")
    site("gpu1")
    assert (gpu1.text(GRES), offered(gpu1)) == ("AutoDetect=nvml\n", ["/dev/nvidia0", "/dev/nvidia1"])
    site("gpu1", gpufleet_ignored_gpus=["T400", "0000:1c:00.0"])
    assert (gres(gpu1), offered(gpu1), gpu_job(gpu1)) == ("gpu:a40:1", ["/dev/nvidia1"], "0")


def test_an_upgrade_passes_over_the_old_card():
    play("upgrade_driver", "gpu2", nvidia_driver_version="580.65.06")
    assert (gpu2.loaded_driver()[0], gpu_job(gpu2)) == ("580.65.06", "0")
