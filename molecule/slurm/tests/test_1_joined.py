"""What site leaves behind. The files of a scenario run in order, on the same nodes."""

import re

from lab import cluster
from tests.support.on_lab import controller, gpu1, gpu2, shown, state
from tests.support.on_slurm import GRES, gpu3, job, line_of, site


def test_a_static_node_runs_a_job_in_its_new_partition():
    assert job(gpu1, "-p train --gres=gpu:t4:2") == "0,1"
    assert "DYNAMIC_NORM" not in state(gpu1)
    assert re.fullmatch(r"NodeName=gpu1 CPUs=.* Gres=gpu:t4:2 Feature=partition_train", line_of(gpu1))
    assert controller.sh("sinfo -h -p train -o %N") == "gpu1"


def test_a_configless_node_runs_a_job_with_no_config_of_its_own():
    assert job(gpu2, "--gres=gpu:v100:2") == "0,1"
    assert gpu2.sh("ls /etc/slurm | grep -E '^(slurm|gres).conf' || true") == ""
    assert controller.text(GRES).splitlines()[1:] == [
        "NodeName=gpu2 Name=gpu Type=v100 File=/dev/nvidia1",
        "NodeName=gpu2 Name=gpu Type=v100 File=/dev/nvidia0",
        "NodeName=gpu2 Name=shard Count=8",
    ]


def test_a_configless_node_is_back_after_a_reboot():
    cluster.reboot("gpu2")
    assert job(gpu2, "--gres=gpu:1") == "0"


def test_a_shard_job_gets_one_gpu():
    assert re.search(r"Gres=gpu:v100:2\S*,shard:(v100:)?8", shown(gpu2))
    assert job(gpu2, "--gres=shard:1") in ("0", "1")


def test_the_sites_own_slurm_is_used_where_it_is_and_the_node_waits_for_burn_in():
    assert not gpu3.host.package("slurmd").is_installed
    assert not gpu3.host.file("/etc/slurm/slurm.conf").exists
    assert gpu3.text("/opt/site-slurm/etc/gres.conf") == "Name=gpu Type=t4 File=/dev/nvidia0\nName=shard Count=2\n"
    assert "Reason=gpufleet: burn-in [" in shown(gpu3)
    assert controller.sh("sinfo -h -p debug -o %N") == "gpu3"


def test_a_second_site_changes_nothing_in_one_module_run_a_host():
    with gpu1.unchanged(), gpu2.unchanged(), controller.unchanged():
        run = site("slurm_nodes", "-vvv")
    assert [run.module_runs(host) for host in ("controller", "gpu1", "gpu2", "gpu3")] == [1, 1, 1, 1]
    assert not run.changed
