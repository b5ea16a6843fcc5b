"""The role's plan and its files, in a folder."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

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
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import pci
from tests.support.gpu_host import NOW, xid
from tests.support.watched_host import ECC, WatchedHost

SYSTEMCTL = """case $1 in
show) [ -e started ] && printf 'LoadState=loaded\\nActiveState=active\\n' ||
    printf 'LoadState=not-found\\nActiveState=inactive\\n' ;;
start) touch started ;;
stop) rm started ;;
esac; exit 0"""


@pytest.fixture
def host(tmp_path, monkeypatch):
    made = WatchedHost(tmp_path, monkeypatch)
    made.program("systemctl", SYSTEMCTL)
    for name in ("ZIPAPP", "COMMAND", "PROLOG", "HEALTH_CHECK", "UNIT_FOLDER"):
        monkeypatch.setattr(layout, name, f"{tmp_path}{getattr(layout, name)}")
    monkeypatch.setattr(layout, "HOOKS", (layout.PROLOG, layout.HEALTH_CHECK))
    read = partial(pci.read, Host())
    monkeypatch.setattr(pci, "read", lambda _: read(tmp_path))
    return made


def converge(present=True, action="auto", **checks):
    request = install.HealthRequest(Config.of(action, checks, {}), present)
    planned = install.plan(Host(), request)
    install.apply(Host(), request, planned)
    assert install.plan(Host(), request).changes == []
    return planned.changes


def test_the_zipapp_is_reproducible_and_needs_nothing_else(tmp_path):
    script = f"import sys; from {bundle.__package__} import bundle; sys.stdout.buffer.write(bundle.build())"
    packed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert packed == bundle.build()
    (tmp_path / "health.pyz").write_bytes(packed)
    assert b"repaired" in subprocess.check_output([sys.executable, "-I", "-S", tmp_path / "health.pyz", "--help"])


def test_drift_is_mended_and_systemd_is_never_reloaded(host):
    converge()
    Path(layout.ZIPAPP).write_bytes(b"\xff")
    Path(layout.PROLOG).chmod(0o644)
    assert converge() == [f"write {layout.ZIPAPP}", f"write {layout.PROLOG}"]
    state.PATH.write_bytes(b"\xff{")
    assert len(converge()) == 1
    converge(present=False)
    assert [path for path in (*layout.scripts(), *layout.units()) if Path(path).exists()] == list(layout.HOOKS)
    calls = host.calls("systemctl")
    assert all("--no-reload" in call for call in calls if call.startswith(("enable", "disable", "daemon")))


def test_a_masked_unit_stays_masked(host):
    converge()
    timer = Path(layout.UNIT_FOLDER, layout.TIMER)
    timer.unlink()
    timer.symlink_to("/dev/null")
    host.program("systemctl", "echo LoadState=masked; echo ActiveState=inactive")
    planned = install.plan(Host(), install.HealthRequest(Config()))
    assert (planned.changes, "masked" in planned.warnings[0]) == ([], True)


def test_messages_from_before_the_install_or_a_new_setting_are_reported_and_do_not_drain(host):
    host.log_now(xid(48))
    converge()
    assert (host.check(), len(verdict.errors(Host()))) == ("", 1)
    host.log_now(xid(109))
    converge(severities={"xid_109": "error"})
    assert host.check(severities={"xid_109": "error"}) == ""
    host.gpus(ECC, {})
    assert "Drained" in host.check()


@pytest.mark.parametrize(("age", "drained"), [(3600, False), (10, True)])
def test_a_new_program_drains_for_a_fresh_message_and_not_for_one_that_the_former_let_pass(host, age, drained):
    converge()
    state.save(Host(), state.State(handled_at=time.time() - 7200))
    host.log((NOW - time.time() + age, xid(175)))
    Path(layout.ZIPAPP).write_bytes(b"an earlier release")
    converge()
    host.check()
    assert (host.node.has_drain, len(verdict.errors(Host()))) == (drained, 1)


def test_a_new_count_that_would_drain_the_host_is_refused_and_a_gpu_lost_later_is_not(host):
    with pytest.raises(Refusal, match="is 8 and this host has 2"):
        converge(expected_gpus=8)
    assert not Path(layout.COMMAND).exists()
    converge(expected_gpus=2)
    host.plug("0000:1b:00.0", "1234", vendor="0x8086")
    assert converge(expected_gpus=2) == []


@pytest.mark.parametrize(("command", "status"), [(None, 0), ("exit 1", 0), ("kill -9 $$", 0), ("exit 75", 1)])
def test_only_a_verdict_fails_the_prolog(tmp_path, command, status):
    if command:
        (tmp_path / "command").write_text(f"#!/bin/sh\n{command}\n")
        (tmp_path / "command").chmod(0o755)
    hook = layout.scripts()[layout.PROLOG].replace(layout.COMMAND, str(tmp_path / "command"))
    assert subprocess.run(["/bin/sh", "-c", hook], env={}, capture_output=True).returncode == status
