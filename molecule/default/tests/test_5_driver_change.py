"""Drivers and cards change on a node that takes Slurm jobs."""

from lab import cluster
from tests.support.on_lab import controller, eventually, gpu1, gpu2, gpu_job, running_job, shown, site, state

REPLACE = {"nvidia_driver_version": "580.65.06", "nvidia_driver_allow_replace": True}


def test_a_driver_is_not_replaced_under_a_job_even_with_the_opt_in():
    with running_job(gpu1) as job, gpu1.unchanged():
        run = site("gpu1", ok=False, nvidia_driver_allow_reboot=True, **REPLACE)
    assert f"cannot be replaced under Slurm job {job}" in run.said
    assert "DRAIN" not in state(gpu1)


def test_a_replaced_driver_keeps_the_node_drained_until_the_reboot():
    assert "A reboot is due" in site("gpu2", **REPLACE).said
    assert "Reason=gpufleet site: replacing the NVIDIA driver" in shown(gpu2)
    site("gpu2", nvidia_driver_allow_reboot=True)
    assert gpu2.text("/sys/module/nvidia/version") == "580.65.06\n"
    assert gpu_job(gpu2) == "0"


def test_slurmd_waits_at_boot_for_devices_and_a_new_gpu_is_registered():
    gpu2.sh("systemctl disable nvidia-persistenced")
    gpu2.set_hardware(gpus=["v100", "v100"])
    cluster.reboot("gpu2")
    eventually(lambda: gpu2.host.service("slurmd").is_running)
    assert gpu2.host.file("/dev/nvidia0").exists
    assert "GPUs gpu:v100:1 -> gpu:v100:2" in site("gpu2").said
    assert gpu_job(gpu2, gpus=2) == "0,1"


def test_a_lost_gpu_is_not_papered_over():
    gpu2.set_hardware(gpus=["v100"])
    cluster.reboot("gpu2")
    assert "registered with 2 GPUs and now has 1" in site("gpu2", ok=False).said
    assert "Gres=gpu:v100:2" in controller.sh("scontrol show node gpu2")
