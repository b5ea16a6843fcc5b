"""One run has a cluster at a time, and what was closed reopens only once the work is over."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._aws import session, versioned
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import ownership
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.ownership import Held, Lost, Run
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.processes import Life, Process
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster import hold
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.cli import Cli, Objection, Response
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.hold import ClusterHold, Leaving, Step
from tests.support.configs import edited, on_block
from tests.support.on_cloud import FORK, HOLDS
from tests.support.on_lab import eventually

CHANGE = "pcluster_capacity_change"
STOP = {"cluster_name": "lab", "state": "stopped", "allow_terminate": True}
RELEASE = {"cluster_name": "lab", "block": {"name": "llm"}, "release_to": "ondemand"}
ELSEWHERE = Process("another machine", 1, "1")


@pytest.fixture(autouse=True)
def config(cloud, tmp_path, monkeypatch):
    monkeypatch.setattr(ownership, "POLL_SECONDS", 0.1)
    file = tmp_path / "cluster.yaml"
    file.write_text(edited(cloud.ask("ids")["config"], on_block("gpu", cloud.add_block("llm"))).text)
    cloud.ask("add_cluster", name="lab", config=file.read_text())
    return file


def store():
    return ClusterHold(session.Aws(dict.fromkeys(session.ARGUMENTS)), "lab")


def living(name):
    return Run(name, name, Process.of(os.getpid()))


def dead(name):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        return Run(name, name, Process.of(child.pid))


def held_by(run, **notes):
    found = store()
    found.take(run)
    found.renew(**notes)
    return found


def start_update(cloud):
    cloud.set(stack_outcome="UPDATE_IN_PROGRESS")
    cloud.client("cloudformation").update_stack(StackName="lab", TemplateURL="https://unused.invalid/t")


def stable(run):
    return {"cluster_name": "lab", "step": "await_stable", "wait_timeout": 0, "owner": asdict(run)}


def overtaken(monkeypatch, first):
    """`first` happens between the next read of the hold and the write that follows it."""
    read = versioned.read

    def read_and_be_overtaken(*arguments):
        found = read(*arguments)
        monkeypatch.setattr(versioned, "read", read)
        first()
        return found

    monkeypatch.setattr(versioned, "read", read_and_be_overtaken)


@pytest.mark.parametrize("former", [None, "killed"])
def test_of_runs_that_take_the_cluster_at_once_one_gets_it(former):
    if former:
        held_by(dead(former))

    def take(name):
        try:
            ownership.in_turn(stores[name].take, living(name), 0, print)
        except Held as held:
            return held.hold.run.id
        return name

    stores = {name: store() for name in "abcd"}
    for each in stores.values():
        each.read()
    with ThreadPoolExecutor(4) as pool:
        winners = set(pool.map(take, stores))
    assert winners == {store().read().hold.run.id}
    assert {name for name, each in stores.items() if each.run} == winners


def test_a_late_takeover_renewal_or_release_leaves_the_successor_its_hold(monkeypatch):
    def take_over(name):
        store().take(living(name).taking_over(store().read().hold))

    first = held_by(living("first"))
    overtaken(monkeypatch, lambda: take_over("second"))
    with pytest.raises(Lost, match="now held by second"):
        first.renew()
    second = held_by(living("second"))
    overtaken(monkeypatch, lambda: take_over("third"))
    second.release(Report())
    late = living("late").taking_over(store().read().hold)
    overtaken(monkeypatch, lambda: take_over("fourth"))
    with pytest.raises(Held, match="held by fourth"):
        store().take(late)
    assert store().read().hold.run.id == "fourth"


@pytest.mark.parametrize("fault", [{"takes_effect": True}, {"code": "TooManyUpdates"}])
def test_a_write_that_is_sent_again_takes_the_hold_once(cloud, fault):
    cloud.set(faults=[{"action": "ssm:PutParameter", **fault}])
    held = held_by(living("only"))
    for _ in range(105):
        held.renew()
    assert store().read().hold.run.id == "only"


def test_no_module_changes_what_a_live_run_holds(cloud, config):
    pending = {"format": 1, "stack_id": "", "start_fleet": True, "borrowed_strategy": None, "own_strategy": None}
    pending["stack_id"] = cloud.client("cloudformation").describe_stacks(StackName="lab")["Stacks"][0]["StackId"]
    cloud.client("ssm").put_parameter(Name="/gpufleet/cluster-updates/lab", Value=json.dumps(pending), Type="String")
    cloud.set_fleet("STOPPED")
    held = held_by(living("a release"))
    present = {"cluster_name": "lab", "config_file": str(config)}
    saying = r"The cluster lab is held by a release, since 20\d\d-"
    cloud.refuse("pcluster_fleet", saying, cluster_name="lab", state="running")
    cloud.refuse("pcluster_cluster", saying, **present)
    cloud.refuse("pcluster_cluster", saying, cluster_name="lab", state="absent", allow_terminate=True)
    assert "held" in cloud.refuse(CHANGE, saying, **RELEASE, owner=asdict(living("second")))
    assert "held by a release" in cloud.run("pcluster_cluster", check=True, **present)["warnings"]
    assert (cloud.info()["fleet_status"], cloud.holder()) == ("STOPPED", "a release")
    cloud.set(allowed=None)
    held.release(Report())
    assert cloud.run("pcluster_cluster", **present)["changed"]
    assert (cloud.info()["fleet_status"], cloud.holder()) == ("RUNNING", None)


def test_a_killed_runs_hold_is_taken_over_once_its_update_has_ended(cloud):
    held_by(dead("killed"))
    start_update(cloud)
    cloud.refuse("pcluster_fleet", "held by killed.*the stack is UPDATE_IN_PROGRESS", **STOP, wait_timeout=1)
    cloud.set(stack_outcome="UPDATE_ROLLBACK_COMPLETE")
    assert cloud.run("pcluster_fleet", **STOP)["status"] == "STOPPED"
    assert cloud.holder() is None


def test_a_pcluster_that_outlives_its_run_keeps_the_next_run_out(cloud, config, tmp_path, monkeypatch):
    monkeypatch.setattr(Cli, "dry_run", lambda *_: Response(changes=({"parameter": "any"},)))
    slow = tmp_path / "slow-pcluster"
    slow.write_text("#!/bin/sh\nexec sleep 60\n")
    slow.chmod(0o755)
    config.write_text(edited(config.read_text(), {"queue": "cpu", "count": 3}).text)
    request = {"cluster_name": "lab", "config_file": str(config), "executable": str(slow)}
    run, watched = FORK.Process(target=cloud.attempt, args=["pcluster_cluster"], kwargs=request), store()
    run.start()
    eventually(lambda: (step := watched.read().step) and step.sender)
    run.kill()
    run.join()
    orphan = watched.state.step.sender
    try:
        cloud.refuse("pcluster_fleet", "module pcluster_cluster.*pcluster is submitting", **STOP, wait_timeout=1)
    finally:
        os.kill(orphan.pid, signal.SIGKILL)
    eventually(lambda: orphan.life() is Life.ENDED)
    assert cloud.run("pcluster_fleet", **STOP)["changed"]


@pytest.mark.parametrize("sender", [None, ELSEWHERE])
def test_a_sender_that_cannot_be_seen_is_given_its_time_limit(cloud, sender):
    held = held_by(dead("killed"), step=Step("pcluster is submitting", sender, time.time() + 600))
    cloud.refuse("pcluster_fleet", "pcluster is submitting", **STOP, wait=False)
    held.renew(step=Step("pcluster is submitting", sender, time.time()))
    assert cloud.run("pcluster_fleet", **STOP)["changed"]


def test_a_run_on_another_machine_lives_by_its_renewals(cloud, monkeypatch):
    monkeypatch.setattr(hold, "RENEWAL_SECONDS", 0.2)
    held = held_by(Run("awx", "AWX job 7", ELSEWHERE))
    with held.renewing():
        started = time.monotonic()
        cloud.fail("pcluster_fleet", "held by AWX job 7", **STOP, wait_timeout=60)
        assert time.monotonic() - started < 30
    held.renew(new_lease=1)
    assert cloud.run("pcluster_fleet", **STOP)["changed"]


def test_a_renewal_keeps_a_long_lease_and_the_next_task_ends_it(cloud):
    def minutes_left():
        return round((held.read().hold.until - time.time()) / 600) * 10

    held = held_by(living("buyer"))
    cloud.run(CHANGE, **stable(held.run) | {"step": "renew", "wait_timeout": 3600})
    held.renew()
    assert minutes_left() == 70
    cloud.run(CHANGE, cluster_name="lab", step="finish", owner=asdict(held.run))
    assert minutes_left() == 10


def test_a_run_that_was_taken_over_submits_and_reopens_nothing(cloud, monkeypatch):
    def be_taken_over(*_):
        if (found := store().read().hold).run.id == "slow":
            store().take(living("successor").taking_over(found))
        return Response(({"parameter": "any"},), (Objection("Scheduling", "All compute nodes must be stopped"),))

    monkeypatch.setattr(Cli, "dry_run", be_taken_over)
    slow, nodes = held_by(living("slow")).run, cloud.instances()
    update = {**RELEASE, "emptied": ["cpu", "gpu"], "allow_fleet_stop": True, "owner": asdict(slow)}
    cloud.fail(CHANGE, "no longer held by this run.*held by successor", **update)
    cloud.refuse(CHANGE, "no longer held", **stable(slow))
    cloud.run(CHANGE, **stable(slow) | {"step": "release"})
    assert (cloud.instances(), cloud.parameters(), cloud.holder()) == (nodes, {}, "successor")


def test_stable_means_the_stack_the_fleet_and_the_nodes(cloud):
    run, node = living("release"), min(cloud.instances())
    held = held_by(run, leaving=Leaving("an earlier version", [node]))
    cloud.fail(CHANGE, f"EC2 still runs {node}", **stable(run))
    cloud.set(head_node_hangs=True)
    cloud.client("ec2").terminate_instances(InstanceIds=[node])
    cloud.set_fleet("STOPPING")
    cloud.fail(CHANGE, "fleet of lab is still STOPPING", **stable(run))
    cloud.set_fleet("RUNNING")
    start_update(cloud)
    cloud.fail(CHANGE, "stack of lab is still UPDATE_IN_PROGRESS", **stable(run))
    cloud.set(stack_outcome="UPDATE_ROLLBACK_FAILED")
    cloud.fail(CHANGE, "continue-update-rollback", **stable(run) | {"wait_timeout": 30})
    cloud.client("cloudformation").continue_update_rollback(StackName="lab")
    cloud.set(faults=[{"action": "cloudformation:DescribeStacks", "code": "ExpiredToken", "times": 99}])
    cloud.fail(CHANGE, "ExpiredToken", **stable(run))
    cloud.set(faults=[])
    cloud.run(CHANGE, **stable(run))
    assert held.read().leaving is None


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("outcome", ["UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"])
def test_the_next_run_learns_which_nodes_go_and_which_block_to_guard(cloud, outcome):
    before = cloud.instances()
    following, killed = cloud.add_block("next"), held_by(dead("killed")).run
    cloud.set(stack_outcome="UPDATE_IN_PROGRESS")
    update = {**RELEASE, "release_to": "block", "next_block": "next", "emptied": ["gpu"], "wait_timeout": 0}
    cloud.fail(CHANGE, "still UPDATE_IN_PROGRESS", **update, owner=asdict(killed))
    cloud.set(stack_outcome=outcome)
    successor = store()
    ownership.in_turn(successor.take, living("successor"), 30, print)
    going = set(successor.state.leaving.instances)
    assert (len(going), before - cloud.instances()) == (2, going if outcome == "UPDATE_COMPLETE" else set())
    unguarded = [guard["name"] for guard in cloud.run(CHANGE, **stable(successor.run))["guards"] if guard["unguarded"]]
    assert unguarded == ([f"gpufleet-end-{following}"] if outcome == "UPDATE_COMPLETE" else [])


def test_the_fleet_is_set_with_the_policy_of_1_2_0(cloud):
    result = cloud.run("pcluster_fleet", denied=["ssm:GetParameter", "ssm:PutParameter"], **STOP)
    assert (result["status"], "lab is not held" in result["warnings"]) == ("STOPPED", True)


@pytest.mark.parametrize(
    ("value", "saying"), [({"format": 2}, "not a record of format 1"), ({"hold": {"a": 1}}, "damaged")]
)
def test_a_hold_that_cannot_be_read_is_not_free(cloud, value, saying):
    record = {"format": 1, "follows": 0, **asdict(hold.HoldRecord()), **value}
    cloud.client("ssm").put_parameter(Name=f"{HOLDS}lab", Value=json.dumps(record), Type="String")
    cloud.fail("pcluster_fleet", saying, **STOP)
    assert cloud.info()["fleet_status"] == "RUNNING"


def playbook(name, *options, **variables):
    given = {"cluster_name": "lab", "manage_slurm": False, "block": {"name": "llm"}, **variables}
    prefixed = json.dumps({f"pcluster_capacity_{key}": value for key, value in given.items()})
    argv = ["ansible-playbook", f"gpufleet.cluster.{name}", "-e", prefixed, *options]
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=300)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.slow
@pytest.mark.thorough
def test_a_playbook_names_a_live_holder_and_takes_over_from_a_dead_one(cloud):
    held = held_by(living("a release"))
    code, said = playbook("use_capacity_block", queues="gpu")
    assert (code, "held by a release, since" in said) == (2, True), said
    code, said = playbook("use_capacity_block", "--check", queues="gpu")
    assert (code, "held by a release, since" in said, cloud.holder()) == (0, True, "a release"), said
    cloud.set(allowed=None)
    held.release(Report())
    held_by(dead("killed"))
    code, said = playbook("use_capacity_block", queues="gpu")
    assert (code, cloud.holder()) == (0, None), said
