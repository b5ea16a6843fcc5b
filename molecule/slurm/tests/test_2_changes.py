"""Changes on the controller, under running jobs and when they go wrong."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.on_lab import controller, gpu1, gpu2, module, running_job, shown, state
from tests.support.on_slurm import GRES, NODES, config_files, job, line_of, role

UNREAD = "/var/lib/gpufleet/slurm-config-unread"


def test_changed_resources_wait_for_the_job_while_another_node_changes_under_its_drain():
    controller.sh("scontrol update nodename=gpu2 state=drain reason='fan 3 rattles'")
    line = line_of(gpu1)
    with running_job(gpu1) as running:
        slurmd = gpu1.invocation("slurmd")
        run = role("gpu1,gpu2", shards=6)
        assert f"has Slurm job {running}, so this waits" in run.said
        assert (line_of(gpu1), gpu1.invocation("slurmd")) == (line, slurmd)
    assert "shard:12" in line_of(gpu2)
    assert "Reason=fan 3 rattles [" in shown(gpu2)
    assert "shard:12" in gpu1.text("/etc/slurm/gpufleet-nodes.conf"), "the busy node gets the new file"
    controller.sh("scontrol update nodename=gpu2 state=resume")
    assert job(gpu2, "--gres=shard:6") in ("0", "1")


def test_a_run_with_a_limit_keeps_the_other_nodes_lines():
    others = line_of(gpu2), controller.text(GRES)
    role("gpu1", shards=6, features=["ib"], initial_state="drained")
    assert line_of(gpu1).endswith(" Gres=gpu:t4:2,shard:12 Feature=ib,partition_train")
    assert (line_of(gpu2), controller.text(GRES)) == others
    assert job(gpu1, "-C ib --gres=shard:1") in ("0", "1")


def test_what_a_reload_would_undo_is_refused_before_any_change():
    controller.sh("scontrol update partitionname=debug state=down; scontrol create partitionname=adhoc nodes=gpu1")
    controller.sh("cp /etc/slurm/site.conf /root/; echo MaxJobCount=5000 >> /etc/slurm/site.conf")
    undo = "scontrol update partitionname=debug state=up; scontrol delete partitionname=adhoc"
    with controller.undoing(f"cp /root/site.conf /etc/slurm/; {undo}"):
        said = role("gpu2", ok=False, features=["x"], shards=6).said
    for cause in ("debug is DOWN, and would become UP", "adhoc is not in slurm.conf", "has not read", "Nothing was"):
        assert cause in said


def test_a_config_that_slurmctld_rejects_is_put_back_under_a_job():
    # Only slurmctld itself minds a second line for a partition.
    rejected = {"name": "gpu4", "line": "NodeName=gpu4 RealMemory=1 Gres=gpu:1\nPartitionName=debug Nodes=gpu4"}
    before = config_files()
    with running_job(gpu1):
        said = module(
            "node_components", "controller", ok=False, step="define_nodes", given={"definitions": [rejected]}
        )["msg"]
    assert "files are as they were, and slurmctld runs with them" in said
    assert config_files() == before


def test_a_node_whose_change_fails_on_the_controller_goes_back_to_work():
    written = controller.text(NODES)
    controller.sh(f"mount --bind {NODES} {NODES}")
    with controller.undoing(f"umount {NODES}"):
        said = role("gpu2", ok=False, shards=2).said
    assert f"Cannot write {NODES}" in said
    assert controller.text(NODES) == written
    assert "Count=12" in controller.text(GRES)
    assert "DRAIN" not in state(gpu2)
    assert job(gpu2, "--gres=shard:6") in ("0", "1")


def test_a_run_killed_after_its_edit_is_finished_by_one_that_also_makes_the_node_configless():
    controller.sh(f"sed -i '/^NodeName=gpu1 /s/Feature=ib/Feature=eth/' {NODES}; touch {UNREAD}")
    role("gpu1", shards=6, features=["eth"], configless=True)
    assert "--conf-server controller:6817" in gpu1.sh("pgrep -a slurmd")
    assert not controller.host.file(UNREAD).exists
    assert job(gpu1, "-C eth --gres=shard:1") in ("0", "1")


def test_two_runs_at_once_keep_each_others_lines():
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: role(name, shards=6, features=[f"is_{name}"]), ["gpu1", "gpu2"]))
    for node in (gpu1, gpu2):
        assert f"Feature=is_{node.name}" in line_of(node)
        assert job(node, f"-C is_{node.name} --gres=gpu:1") == "0"
