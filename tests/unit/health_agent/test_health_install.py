"""The role's plan and its files, in a folder."""

import subprocess
import time

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import (
    bundle,
    install,
    layout,
    state,
    verdict,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent.config import Config
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import executor
from tests.support.gpu_host import NOW, xid
from tests.support.watched_host import ECC, WatchedHost

SYSTEMCTL = """case $1 in
show) [ -e started ] && printf 'LoadState=loaded\\nActiveState=active\\n' ||
    printf 'LoadState=not-found\\nActiveState=inactive\\n' ;;
start) touch started ;;
stop) rm started ;;
esac; exit 0"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = WatchedHost(tmp_path, monkeypatch)
    made.program("systemctl", SYSTEMCTL)
    return made


def converge(machine, present=True, action="auto", **checks):
    request = install.HealthRequest(Config.of(action, checks, {}), present)
    planned = install.plan(machine.host, request)
    executor.apply(machine.host, planned, Report())
    assert install.plan(machine.host, request).changes == []
    return planned.texts


def test_drift_is_fixed_and_systemd_is_never_reloaded(machine):
    converge(machine)
    machine.host.replace(layout.ZIPAPP, bundle.build().replace(b"import", b"imqort", 1))
    machine.host.path(layout.PROLOG).chmod(0o644)
    assert converge(machine) == [f"write {layout.ZIPAPP}", f"write {layout.PROLOG}"]
    machine.host.path(state.PATH).write_bytes(b"\xff{")
    assert len(converge(machine)) == 1
    converge(machine, present=False)
    assert [
        path for path in (*layout.scripts(machine.host), *layout.units()) if machine.host.path(path).exists()
    ] == list(layout.HOOKS)
    calls = machine.calls("systemctl")
    assert all("--no-reload" in call for call in calls if call.startswith(("enable", "disable", "daemon")))


def test_a_masked_unit_stays_masked(machine):
    converge(machine)
    timer = machine.host.path(layout.UNIT_FOLDER) / layout.TIMER
    timer.unlink()
    timer.symlink_to("/dev/null")
    machine.program("systemctl", "echo LoadState=masked; echo ActiveState=inactive")
    planned = install.plan(machine.host, install.HealthRequest(Config()))
    assert (planned.changes, "masked" in planned.warnings[0]) == ([], True)


def test_messages_from_before_the_install_or_a_new_setting_are_reported_and_do_not_drain(machine):
    machine.log_now(xid(48))
    converge(machine)
    assert (machine.check(), len(verdict.errors(machine.host))) == ("", 1)
    machine.log_now(xid(109))
    converge(machine, severities={"xid_109": "error"})
    assert machine.check(severities={"xid_109": "error"}) == ""
    machine.gpus(ECC, {})
    assert "Drained" in machine.check()


@pytest.mark.parametrize(("age", "drained"), [(3600, False), (10, True)])
def test_a_new_program_drains_for_a_fresh_message_and_not_for_one_that_the_former_let_pass(machine, age, drained):
    converge(machine)
    state.save(machine.host, state.State(handled_at=time.time() - 7200))
    machine.log((NOW - time.time() + age, xid(175)))
    machine.host.path(layout.ZIPAPP).write_bytes(b"an earlier release")
    converge(machine)
    machine.check()
    assert (machine.node.has_drain, len(verdict.errors(machine.host))) == (drained, 1)


def test_a_new_count_that_would_drain_the_host_is_refused_and_a_gpu_lost_later_is_not(machine):
    with pytest.raises(Refusal, match="is 8 and this host has 2"):
        converge(machine, expected_gpus=8)
    assert not machine.host.path(layout.COMMAND).exists()
    converge(machine, expected_gpus=2)
    machine.plug("0000:1b:00.0", "1234", vendor="0x8086")
    assert converge(machine, expected_gpus=2) == []


@pytest.mark.parametrize(("command", "status"), [(None, 0), ("exit 1", 0), ("kill -9 $$", 0), ("exit 75", 1)])
def test_only_a_verdict_fails_the_prolog(tmp_path, command, status):
    if command:
        (tmp_path / "command").write_text(f"#!/bin/sh\n{command}\n")
        (tmp_path / "command").chmod(0o755)
    hook = layout.scripts(Host(tmp_path))[layout.PROLOG].replace(layout.COMMAND, str(tmp_path / "command"))
    assert subprocess.run(["/bin/sh", "-c", hook], env={}, capture_output=True).returncode == status
