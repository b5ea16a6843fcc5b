"""A fabric manager that has stopped under the loaded driver, on a made-up host."""

from functools import partial
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import locks, record
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan, Transaction
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import fabric_reset
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import clients, fabric_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import fabric_state, facts
from ansible_collections.gpufleet.cluster.plugins.module_utils._operations.upgrade import gpu_users, state, steps
from tests.support.gpu_host import H100, GpuHost

MANAGER = "nvidia-fabricmanager"
REGISTERED = {"fabric": "<state>Completed</state><status>Success</status>"}
# A unit is active while its file is in units/. Each start, stop and reset is noted in `order`.
SYSTEMCTL = """for unit; do :; done
case "$*" in
is-active*) shift; for each; do test -e units/$each && echo active || echo inactive; done;;
*ActiveEnter*) cat entered;;
*LoadState*) echo LoadState=loaded; test -e units/$unit && echo ActiveState=active || echo ActiveState=inactive;;
start*) touch units/$unit; echo "$*" >> order;;
stop*) rm units/$unit; echo "$*" >> order;;
esac"""
RESETS = "echo reset >> order; echo 'GPU 00000000:1A:00.0 was successfully reset.'"


class Killed(BaseException):
    pass


class Board(GpuHost):
    def resets(self, script):
        self.program("nvidia-smi", f'if [ "$1" = -r ]; then {script}; else cat smi.xml; fi')

    @property
    def order(self):
        return (self.root / "order").read_text().splitlines()

    def plan(self, work=(), install=(), reset=False, reboot=False):
        plan = Plan(packages=Transaction(dict.fromkeys(install, "")))
        request = SimpleNamespace(allow_reset=reset, allow_reboot=reboot)
        fabric_plan.add(Host(), plan, request, facts.read(Host(self.root)), lambda: list(work))
        return plan


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Fabric manager has run and stopped."""
    made, read = Board(tmp_path), partial(facts.read, Host())
    made.gpus({}, model=H100)
    made.switches(managed=False)
    made.program("systemctl", SYSTEMCTL)
    made.program("journalctl", "true")
    made.resets(RESETS)
    for name, text in {"entered": "81", "order": "", "units/nvidia-persistenced": "", "units/nvidia-dcgm": ""}.items():
        made.write(name, text)
    monkeypatch.setenv("PATH", made.path)
    monkeypatch.setattr(fabric_state, "RESET_PENDING", str(tmp_path / "run/pending"))
    monkeypatch.setattr(locks, "FOLDER", tmp_path / "run")
    monkeypatch.setattr(record, "PATH", tmp_path / "maintenance.json")
    monkeypatch.setattr(facts, "read", lambda **_: read(root=tmp_path))
    monkeypatch.setattr(steps, "ROOT", tmp_path)
    monkeypatch.setattr(clients, "clock_units", list)
    monkeypatch.setattr(gpu_users, "require_no_work", lambda **_: None)
    monkeypatch.setattr(gpu_users, "holders", lambda **_: None)
    return made


@pytest.mark.parametrize("sign", ["systemd", "journal", "GPU", "note"])
def test_any_sign_that_it_ran_keeps_it_from_a_plain_start(host, sign):
    host.write("entered", "0")
    assert not host.plan().changes
    {
        "systemd": lambda: host.write("entered", "81"),
        "journal": lambda: host.program("journalctl", "echo Started"),
        "GPU": lambda: host.gpus(REGISTERED, model=H100),
        "note": partial(fabric_state.note_stop, Host()),
    }[sign]()
    with pytest.raises(Refusal, match="Set nvidia_driver_allow_reset or nvidia_driver_allow_reboot"):
        host.plan()


def test_a_driver_that_is_yet_to_load_needs_no_reset(host):
    (host.root / "proc/driver/nvidia/version").unlink()
    assert not host.plan().changes


@pytest.mark.parametrize(("allowed", "steps_"), [("reset", ["reset", "load"]), ("reboot", ["load"])])
def test_each_way_needs_its_opt_in_and_an_empty_host(host, allowed, steps_):
    plan = host.plan(**{allowed: True})
    assert (plan.steps, list(plan.files)) == (steps_, [fabric_state.RESET_PENDING])
    with pytest.raises(Refusal, match="cannot be done under Slurm job 7"):
        host.plan(["Slurm job 7"], **{allowed: True})


def test_one_that_runs_is_left_alone_unless_its_package_changes(host):
    host.write(f"units/{MANAGER}", "")
    assert (host.plan().changes, host.plan().values) == ([], {"fabric_manager_ran": True})
    with pytest.raises(Refusal, match="package would restart it"):
        host.plan(install=[MANAGER])


STOPS = ["stop nvidia-dcgm", "stop nvidia-persistenced"]
STARTS = ["start nvidia-persistenced", "start nvidia-dcgm"]


def test_the_order_is_stop_reset_start(host):
    fabric_state.note_stop(Host())
    host.write(f"units/{MANAGER}", "")
    fabric_reset.carry_out(Host())
    assert host.order == [*STOPS, f"stop {MANAGER}", "reset", f"start {MANAGER}", *STARTS]
    assert not fabric_state.reset_is_pending(Host())


@pytest.mark.parametrize("script", ["echo 'is the primary GPU'; exit 255", "echo 'Resetting GPU is not supported.'"])
def test_after_a_failed_reset_the_others_run_again_and_fabric_manager_does_not(host, script):
    fabric_state.note_stop(Host())
    host.resets(script)
    with pytest.raises(FleetError, match="did not reset the GPUs"):
        fabric_reset.carry_out(Host())
    assert (host.order, fabric_state.reset_is_pending(Host())) == ([*STOPS, *STARTS], True)


def test_the_run_after_a_killed_one_starts_what_that_one_stopped(host, monkeypatch):
    def die():
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(fabric_reset, "_reset", die)
        fabric_reset.carry_out(Host())
    fabric_reset.carry_out(Host())
    assert host.order == [*STOPS, "reset", f"start {MANAGER}", *STARTS]


def test_an_upgrade_leaves_it_running_while_something_else_holds_a_gpu(host, monkeypatch):
    host.write(f"units/{MANAGER}", "")
    monkeypatch.setattr(gpu_users, "holders", lambda **_: "a GPU is held by process 9")
    with pytest.raises(FleetError, match="process 9"):
        steps.Steps(state.Upgrade("a"), None, None).stop()
    assert (host.order, fabric_state.reset_is_pending(Host())) == (STOPS, False)


def test_an_upgrade_that_cannot_unload_the_driver_does_not_start_it_again(host, monkeypatch):
    host.write(f"units/{MANAGER}", "")
    monkeypatch.setattr(steps.loaded_modules, "unload", lambda: "nvidia does not unload")
    walk = steps.Steps(state.Upgrade("a"), None, None)
    walk.stop()
    with pytest.raises(FleetError, match="cannot be started again without a reboot"):
        walk.load()
    assert host.order == [*STOPS, f"stop {MANAGER}"]
