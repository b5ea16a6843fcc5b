import json
import os
import subprocess
import sys
import time

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import commands, files, record, system
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host


def test_a_command_past_its_limit_ends_with_its_children(tmp_path):
    started = time.monotonic()
    result = commands.run("sh", "-c", f"(sleep 1; touch {tmp_path}/late) & sleep 60", timeout=0.2)
    assert result.timed_out
    assert time.monotonic() - started < 5
    time.sleep(1.2)
    assert not (tmp_path / "late").exists()


FULL_DISK = """
import os, sys
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import commands
if sys.argv[1] == "on disk":
    del os.memfd_create
done = commands.run("sh", "-c", "cat; head -c 300000 /dev/zero; exit 0", stdin="x" * 1000)
print(done.ok, len(done.out))
"""


@pytest.mark.parametrize(("where", "expected"), [("in memory", "True 301000"), ("on disk", "False 0")])
def test_with_200_kb_of_free_space_output_is_whole_or_an_error(tmp_path, where, expected):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size=200k small {tmp_path}"
    if not commands.run(*private, mount).ok:
        pytest.skip("This user cannot mount a small file system in a namespace of its own")
    argv = [*private, f'{mount}; TMPDIR={tmp_path} exec "$@"', "-", sys.executable, "-c", FULL_DISK, where]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output(argv, text=True, env=environment, timeout=60).strip() == expected


def test_a_child_that_keeps_the_output_open_is_not_waited_for():
    assert commands.run("sh", "-c", "echo said; sleep 3 &", timeout=2).out == "said\n"


def test_a_missing_program_is_a_result():
    assert commands.run("no-such-program").said == "no-such-program is not installed"


def test_edits_keep_mode_and_links_and_can_be_undone(tmp_path):
    real, link, new = tmp_path / "real", tmp_path / "link", tmp_path / "folder" / "new"
    real.write_bytes(b"old\r\n")
    real.chmod(0o640)
    os.utime(real, (0, 0))
    link.symlink_to(real)
    edits = files.Edits()
    edits.write(str(link), b"new")
    edits.write(str(new), b"secret", 0o400)
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"new", 0o640)
    assert real.stat().st_mtime > 0
    assert new.stat().st_mode & 0o777 == 0o400
    edits.undo()
    assert real.read_bytes() == b"old\r\n"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "link", "real"]


def test_only_what_a_write_creates_gets_a_mode_and_a_label_whatever_the_umask(tmp_path):
    labelled, former = [], os.umask(0o077)
    host = Host(tmp_path, label=labelled.append)
    try:
        (tmp_path / "etc").mkdir()
        for data in (b"first", b"second"):
            host.replace("/etc/apt/keyrings/key.asc", data)
    finally:
        os.umask(former)
    paths = [tmp_path / name for name in ("etc", "etc/apt", "etc/apt/keyrings", "etc/apt/keyrings/key.asc")]
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o755, 0o755, 0o644]
    assert labelled == list(map(str, paths[1:]))


def test_a_host_has_the_programs_in_its_own_usual_folders_only(tmp_path):
    host = Host(tmp_path, {"PATH": str(tmp_path)})
    host.replace("/usr/sbin/own", b"#!/bin/sh\necho here\n", 0o755)
    assert (host.run("own").out, host.which("sh"), host.run("sh").code) == ("here\n", None, 127)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"x" * (5 << 20), "limit of 4 MiB"), ("{}".encode("utf-16"), "not UTF-8")],
    ids=["big", "utf-16"],
)
def test_unreadable_files_are_refused(tmp_path, data, message):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(Refusal, match=message):
        files.read(tmp_path / "file")


def test_format_1_of_the_record_opens_and_an_empty_record_leaves_no_file(tmp_path):
    host, path = Host(tmp_path), tmp_path / "var/lib/gpufleet/maintenance.json"
    path.parent.mkdir(parents=True)
    stored = {"format": 1, "held_node": "g1", "reason_to_restore": "fan", "stale_services": ["munge"]}
    path.write_text(json.dumps(stored))
    assert record.load(host) == record.Record("g1", "fan", ("munge",))
    record.update(host, held_node="g2")
    assert json.loads(path.read_text()) == {**stored, "held_node": "g2"}
    record.update(host, held_node=None, reason_to_restore=None, stale_services=())
    assert not path.exists()


@pytest.mark.parametrize(
    ("identity", "version", "expected"),
    [
        ("debian", "13", ("debian", "13", "arm64")),
        ("ubuntu", "22.04", ("ubuntu", "22.04", "arm64")),
        ("rocky", "9.5", ("rhel", "9", "aarch64")),
        ("almalinux", "10.0", ("rhel", "10", "aarch64")),
        ("rhel", "8.10", ("rhel", "8", "aarch64")),
        ("amzn", "2023", ("amzn", "2023", "aarch64")),
    ],
)
def test_supported_systems(identity, version, expected):
    found = system.supported(f'ID="{identity}"\r\nVERSION_ID="{version}"\n', "aarch64")
    assert (found.distro, found.release, found.architecture) == expected


@pytest.mark.parametrize("name", ["debian 11", "ubuntu 20.04", "amzn 2", "rhel 7.9", "centos 9", "fedora 42"])
def test_other_systems_are_refused_by_name(name):
    identity, version = name.split()
    with pytest.raises(Refusal, match=f"^{name} is not supported"):
        system.supported(f'PRETTY_NAME="{name}"\nID={identity}\nID_LIKE=rhel\nVERSION_ID={version}\n', "x86_64")
