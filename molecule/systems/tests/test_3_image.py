"""An image is built on a host with no GPU and no controller, and then started on an HGX B200."""

from lab import cluster
from tests.support import on_lab
from tests.support.on_lab import controller, eventually, gpu_job
from tests.support.on_systems import INVENTORY, site, ubuntu

REQUEST = {"nvidia_driver_gpus": ["p6-b200.48xlarge"], "nvidia_driver_cuda_version": "12.8"}
JOINS = ("-i", INVENTORY[1].with_name("joins.yml"))


def test_the_roles_run_with_no_gpu_and_no_scheduler():
    cluster.replace_node("ubuntu", {})
    ubuntu.sh("/opt/lab/bin/become ubuntu")
    controller.sh("systemctl stop slurmctld")
    with controller.undoing("systemctl start slurmctld"):
        on_lab.site("ubuntu", *INVENTORY, *JOINS, **REQUEST)
    assert ubuntu.sh("modinfo -F version nvidia; command -v slurmd") == "580.95.05\n/usr/sbin/slurmd"
    assert not ubuntu.host.file("/etc/slurm/slurm.conf").exists


def test_it_comes_up_right_on_the_real_machine_and_site_changes_nothing():
    ubuntu.set_hardware(gpus=["b200", "b200"], nvswitch=True)
    cluster.reboot("ubuntu")
    eventually(lambda: "<state>Completed" in ubuntu.sh("nvidia-smi -q -x"))
    eventually(lambda: ubuntu.host.file("/dev/nvidia-uvm").exists)
    loaded = ["ib_umad", "mlx5_ib", "module", "nvidia", "nvidia_peermem", "nvidia_uvm"]
    assert ubuntu.sh("ls /sys/module").split() == loaded
    with ubuntu.unchanged():
        assert not site("ubuntu", **REQUEST).changed


def test_joining_slurm_then_takes_no_package():
    history = ubuntu.text("/var/log/apt/history.log")
    on_lab.site("ubuntu", *INVENTORY, *JOINS)
    assert ubuntu.text("/var/log/apt/history.log") == history
    assert gpu_job(ubuntu, gpus=2) == "0,1"
