import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import envfile, systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.commands import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A=-x -y", "-x -y"),
        ('  A = "-x \\"y\\""  \r\n', '-x "y"'),
        ("A='-x \\$HOME'", "-x \\$HOME"),
        ("A=-x \\\n-y", "-x -y"),
        ('A="one\nB=two"', "one\nB=two"),
        ("# it's A=\"no\n;A=no\nA=1\nA=2", "2"),
        ("A=x # not a comment", "x # not a comment"),
    ],
)
def test_values_are_read_as_systemd_reads_them(text, value):
    assert envfile.parse(text) == {"A": value}


@given(
    value=st.text(),
    lines=st.lists(st.sampled_from(["# note", "B=1", 'C="x y"', "A=old", "#A=commented", "", "  A='older'"])),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_assigning_sets_one_variable_and_keeps_the_rest(value, lines, newline):
    text = newline.join(lines)
    assigned = envfile.assign(text, "A", value)
    assert envfile.parse(assigned) == {**envfile.parse(text), "A": value}
    assert envfile.assign(assigned, "A", value) == assigned
    assert all(line in assigned for line in lines if line.startswith("#"))


def test_the_next_start_follows_drop_ins_and_environment_files(tmp_path):
    host, unit = Host(tmp_path), "/lib/systemd/system/d.service"
    host.replace("/etc/default/d", b"OPTIONS=\"--label 'a b'\"\n")
    host.replace(unit, b"[Service]\nExecStart=/bin/old\nEnvironmentFile=-/etc/default/d\n")
    drop_in = '[Service]\r\nEnvironment="OPTIONS=hidden" R=nvidia\r\nExecStart=\r\nExecStart=/bin/d \\\r\n# why\r\n'
    host.replace("/etc/systemd/system/d.service.d/x.conf", (drop_in + "  $OPTIONS $UNSET --default=${R}\r\n").encode())
    start = systemd.next_start(host, systemd.Service("d", unit_file=unit))
    assert start.argv == ["/bin/d", "--label", "a b", "--default=nvidia"]


def test_a_cut_reply_never_shows_a_running_service_as_stopped(monkeypatch, tmp_path):
    host = Host(tmp_path)
    whole = "MainPID=412\nLoadState=loaded\nActiveState=active\n"
    for length in range(len(whole)):
        monkeypatch.setattr(host, "run", lambda *argv, cut=whole[:length]: Result(argv, 0, cut, ""))
        with pytest.raises(FleetError, match="is cut short"):
            systemd.service(host, "slurmd")
    monkeypatch.setattr(host, "run", lambda *argv: Result(argv, 0, "", "Running in chroot, ignoring command 'show'"))
    assert not systemd.service(host, "slurmd").exists


def test_a_failure_of_systemctl_means_no_service_only_where_systemd_does_not_run(monkeypatch, tmp_path):
    host = Host(tmp_path, is_root=True)
    monkeypatch.setattr(host, "run", lambda *argv: Result(argv, 1, "", "Failed to connect to bus"))
    assert not systemd.service(host, "slurmd").exists
    (tmp_path / "run/systemd/system").mkdir(parents=True)
    with pytest.raises(FleetError, match="Failed to connect to bus"):
        systemd.service(host, "slurmd")
