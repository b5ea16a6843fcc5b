"""An NVSwitch host on which nvidia-smi looks well and CUDA or NCCL would not work."""

from lab import cluster
from tests.support.on_lab import eventually, gpu1, module, role

DEVICES = "/dev/nvidia-uvm /dev/nvidia-uvm-tools"
STOP = "systemctl stop nvidia-fabricmanager"


def driver(*options, **variables):
    return role("nvidia_driver", "gpu1", *options, **variables)


def fabric_works():
    running = gpu1.host.service("nvidia-fabricmanager").is_running
    return running and not gpu1.host.file("/run/lab/fabric-restarted").exists


def test_a_first_load_starts_fabric_manager_and_every_boot_brings_the_uvm_devices():
    cluster.replace_node("gpu1", {"gpus": ["h100", "h100"], "nvswitch": True})
    driver()
    assert fabric_works()
    gpu1.sh(f"rm {DEVICES}")
    cluster.reboot("gpu1")
    eventually(lambda: gpu1.host.run(f"ls {DEVICES}").succeeded and fabric_works())
    assert not driver().changed


def test_absent_uvm_devices_are_made_and_the_plan_makes_none():
    gpu1.sh(f"rm {DEVICES}; rmmod nvidia_uvm")
    with gpu1.unchanged():
        assert "load nvidia_uvm, create /dev/nvidia-uvm" in driver("--check").said
    driver()
    gpu1.sh(f"ls {DEVICES} /sys/module/nvidia_uvm")


def test_a_host_where_cuda_does_not_start_is_refused():
    library = "/usr/lib/x86_64-linux-gnu/libcuda.so.1"
    with gpu1.undoing(f"mv /root/libcuda {library}"):
        gpu1.sh(f"mv {library} /root/libcuda")
        assert "nvidia-smi answers, but CUDA does not start" in driver(ok=False).said


def test_a_stopped_fabric_manager_needs_an_opt_in_and_an_empty_host():
    gpu1.sh(STOP)
    seen = module("nvidia_gpu_facts", "gpu1")["ansible_facts"]["nvidia_gpu"]
    assert (seen["ready"], "fabric manager does not run" in seen["problems"][-1]) == (False, True)
    gpu1.sh("systemd-run --unit=training sh -c 'exec sleep 999 </dev/nvidia0'")
    with gpu1.undoing("systemctl stop training"), gpu1.unchanged():
        assert "Set nvidia_driver_allow_reset or nvidia_driver_allow_reboot" in driver(ok=False).said
        assert "(sleep). Drain the host" in driver(ok=False, allow_reset=True, allow_reboot=True).said


def test_a_reset_brings_it_back_with_the_gpus_settings():
    gpu1.sh("nvidia-smi -i 0 --power-limit=450")
    boot = gpu1.text(cluster.BOOT_ID)
    driver(allow_reset=True, allow_reboot=True)
    assert (fabric_works(), gpu1.text(cluster.BOOT_ID)) == (True, boot)
    assert "450.00 W" in gpu1.sh("nvidia-smi -i 0 --query-gpu=power.limit --format=csv")
    assert gpu1.host.service("nvidia-persistenced").is_running
    assert not driver().changed


def test_a_unit_that_was_also_disabled_is_known_to_have_run():
    gpu1.sh("systemctl disable --now nvidia-fabricmanager")
    assert "fabric manager has stopped" in driver(ok=False).said


def test_a_reboot_follows_a_reset_that_fails():
    boot = gpu1.text(cluster.BOOT_ID)
    # Like a monitor, it is nobody's job, and holds a GPU all the same.
    gpu1.sh("cp /bin/sleep /tmp/nv-hostengine; systemd-run sh -c 'exec /tmp/nv-hostengine 999 </dev/nvidia0'")
    assert "The GPUs cannot be reset: a GPU is held by" in driver(allow_reset=True, allow_reboot=True).said
    assert fabric_works()
    assert gpu1.text(cluster.BOOT_ID) != boot
