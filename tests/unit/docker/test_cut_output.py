import json

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._docker import daemon
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.commands import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host

IDS = ["0123456789ab", "ba9876543210"]


def reply(argv):
    if argv[1] == "ps":
        return "".join(f"{each}\n" for each in IDS)
    return json.dumps([{"Name": f"/{each}", "Config": {}, "HostConfig": {"Runtime": "runc"}} for each in argv[2:]])


@pytest.mark.parametrize("call", range(3))
def test_one_cut_reply_hides_no_container(monkeypatch, tmp_path, call):
    host = Host(tmp_path)
    for length in range(len(reply(("docker", "inspect", *IDS)))):
        lengths = iter([*[None] * call, length, None, None])
        monkeypatch.setattr(host, "run", lambda *argv, at=lengths, **_: Result(argv, 0, reply(argv)[: next(at)], ""))
        try:
            found = [each.name for each in daemon.containers(host, daemon.Daemon(systemd.Service("docker"), pid=1))]
        except FleetError as error:
            found = str(error)
        assert found == IDS or "is cut short" in found
