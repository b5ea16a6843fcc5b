"""A site that writes its own lines."""

import re

from tests.support.on_lab import controller, eventually, gpu1, gpu2, module, restart_controller, shown, state
from tests.support.on_slurm import gpu3, job, role

SITE_BUILD = "SLURM_CONF=/opt/site-slurm/etc/slurm.conf /opt/site-slurm/bin"


def test_verify_passes_on_right_lines_and_prints_wrong_ones_without_writing():
    with gpu1.unchanged(), gpu2.unchanged(), controller.unchanged():
        assert not role("gpu1,gpu2", registration="verify", shards=6).changed
        said = role("gpu2", ok=False, registration="verify", shards=2, partitions=["infer"]).said
    assert re.search(r"NodeName=gpu2 CPUs=\S+ .* Gres=gpu:v100:2,shard:4 Feature=is_gpu2,partition_infer", said)
    assert "PartitionName=infer Nodes=partition_infer" in said
    assert "NodeName=gpu2 Name=shard Count=4" in said


def test_a_node_that_was_resumed_after_burn_in_is_not_drained_again():
    assert module("slurm_node_state", "controller", name="gpu3", state="resumed")["changed"]
    role("gpu3", features=["tested"])
    assert "AvailableFeatures=tested,partition_debug" in shown(gpu3)
    assert "DRAIN" not in state(gpu3)
    assert job(gpu3, "-p debug --gres=shard:1") == "0"


def test_the_line_that_verify_prints_is_enough_and_static_then_leaves_the_controller_alone():
    gpu3.sh(f"systemctl stop slurmd; {SITE_BUILD}/scontrol delete nodename=gpu3")
    gpu3.sh("rm -rf /opt/site-slurm/etc/slurmd.env /var/lib/slurm/slurmd/*")
    for mode in ("verify", "static"):
        said = role("gpu3", ok=False, registration=mode).said
        assert "still has a job that ran on this node" in said
        assert mode == "static" or "NodeName=gpu3 CPUs" not in said
    controller.sh("echo MinJobAge=2 >> /etc/slurm/site.conf")
    restart_controller()
    eventually(lambda: "gpu3" not in controller.sh("squeue -h --states=all -o %N"), 150)
    said = role("gpu3", ok=False, registration="verify").said
    line = re.search(r"NodeName=gpu3 CPUs.*? Feature=partition_debug", said)[0]
    controller.sh(f"echo {line} >> /etc/slurm/site.conf")
    restart_controller()
    with controller.unchanged():
        role("gpu3", registration="static")
    assert "Reason=gpufleet: burn-in [" in shown(gpu3)
    controller.sh("scontrol update nodename=gpu3 state=resume")
    assert job(gpu3, "--gres=gpu:1") == "0"
