"""Static registration from the plan to the controller, in this process, with a real slurmctld 22.05 and scontrol.

systemd, munge and slurmd are simulated. The scenario slurm has the real ones, and runs jobs.
"""

import getpass
import os
import re
import socket
from dataclasses import asdict, replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import record
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.commands import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Need, Pause
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import executor, planner, slurm_node
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.node import Node, NodeRequest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import slurm_cli
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.controller import config_change, controller_info
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.controller.own_files import NODES, Definition
from tests.support import slurm_controller
from tests.support.gpu_host import GpuHost

pytestmark = pytest.mark.slow

KEY = b"k" * 32
OPTIONS = {
    **dict.fromkeys(["configless", "shards", "real_memory", "munge_key", "problem"], ""),
    "features": None,
    "controller": "head",
    "registration": "static",
    "partitions": ["train"],
    "initial_state": "idle",
}
LINE = "NodeName=gpu1 CPUs=1 Sockets=1 CoresPerSocket=1 ThreadsPerCore=1 RealMemory=980 Gres=gpu:made-up_gpu:2"


class Machine:
    """A made-up host with Slurm's real commands. `active` has the services that run."""

    def __init__(self, programs, root):
        self.host = slurm_controller.host_with(programs, root, root / "etc/slurm")
        self.host.replace(controller_info.MUNGE_KEY, KEY)
        self.host.is_root, self.active, self.controlled = True, {"munge"}, []
        self._run, self.host.run = self.host.run, self.run

    def run(self, *argv, **options):
        if argv[0] == "journalctl":
            return Result(argv, 0, self.host.peek("/etc/slurm/log")[-1000:], "")
        if argv[0] != "systemctl":
            return self._run(*argv, **options)
        verb, unit = argv[1], argv[-1]
        if verb in ("start", "restart", "stop"):
            self.controlled.append(f"{verb} {unit}")
            is_active = verb != "stop" and self.start(unit)
            self.active = self.active | {unit} if is_active else self.active - {unit}
        state = "active" if unit in self.active else "inactive"
        return Result(argv, 0, f"LoadState=loaded\nActiveState={state}\nFragmentPath=/units/{unit}\n", "")

    def start(self, unit):
        return True


class Head(Machine):
    def __init__(self, controller, root):
        super().__init__(controller.programs, root)
        self.controller = controller
        self.active.add("slurmctld")

    def start(self, unit):
        self.controller.stop()
        return self.controller.start()

    def files(self):
        return {path: self.host.read(path) for path in self.host.glob("/etc/slurm/*.conf")}

    def node(self):
        return slurm_cli.node(self.host, "gpu1")


class GpuNode(Machine):
    def __init__(self, head, root):
        made = GpuHost(root)
        super().__init__(head.controller.programs, root)
        self.head, self.host.name, self.host.machine = head, "gpu1", "x86_64"
        made.gpus({"minor_number": 1}, {"minor_number": 0})
        made.write("etc/os-release", "ID=debian\nVERSION_ID=12\n")
        made.write("proc/meminfo", "MemTotal: 1024000 kB\n")
        made.write("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0\n")
        made.write("units/slurmd", "EnvironmentFile=/etc/default/slurmd\nExecStart=/usr/sbin/slurmd $SLURMD_OPTIONS\n")
        made.program("dpkg-query", r"printf 'slurmd\tamd64\t22.05.8\tinstall\tinstalled\tok\n'")
        made.program("getent", f"echo {getpass.getuser()}:x:{os.getuid()}:0:::")
        for name in ("munged", "munge", "unmunge", "stat"):
            made.program(name, "")
        self.host.path(head.controller.programs.plugins).parent.mkdir(parents=True)
        self.host.path(head.controller.programs.plugins).symlink_to(head.controller.programs.plugins)

    def run(self, *argv, **options):
        """Shows the node as the controller would once a slurmd has registered."""
        if "state=RESUME" in argv:
            # Slurm does not resume a node whose state is still unknown.
            self.head.controller.do("scontrol update nodename=gpu1 state=down reason=unregistered")
        done = super().run(*argv, **options)
        if argv[0] != "scontrol" or "slurmd" not in self.active:
            return done
        shown = re.sub(r"\+NOT_RESPONDING", "", done.out).replace("State=UNKNOWN", "State=IDLE")
        return replace(done, out=shown.replace("SlurmdStartTime=None", f"SlurmdStartTime={len(self.controlled)}"))

    def request(self, **options):
        answer = asdict(controller_info.read(self.head.host))
        answer["settings"]["AuthType"] = "auth/munge"
        return NodeRequest({"slurm_node": {**OPTIONS, "answer": answer, **options}}, ["slurm_node"])

    def plan(self, request):
        with self.host.snapshot():
            planned = planner.make(self.host, request)
        assert planned.refusals == []
        return planned.roles["slurm_node"]

    def converge(self, **options):
        """Does what the tasks of node_common do between the node's module runs. Returns the plan."""
        request = self.request(**options)
        first = rest = self.plan(request)
        while True:
            try:
                executor.apply(self.host, rest, Report())
            except Pause as pause:
                refusal = self.define(pause.values["definition"]) if pause.need is Need.CONTROLLER_CHANGE else ""
                values = {**pause.values, "refusal": refusal, "shared": controller_info.contents(self.head.host)}
                rest = slurm_node.resume(request.options["slurm_node"], Node(self.host, request), values)
            else:
                return first

    def define(self, definition):
        try:
            return config_change.apply(self.head.host, [Definition(**definition)]).declined.get("gpu1", "")
        except FleetError as error:
            return str(error)


@pytest.fixture(autouse=True)
def _no_dns(monkeypatch):
    def unknown(name):
        raise socket.gaierror(name)

    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "gethostbyname_ex", unknown)
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda name, *more, **kw: resolve(name, *more, **kw) if name == "127.0.0.1" else unknown(name),
    )


@pytest.fixture
def site_lines():
    return ""


@pytest.fixture
def head(tmp_path, site_lines):
    (folder := tmp_path / "head/etc/slurm").mkdir(parents=True)
    with slurm_controller.running(slurm_controller.programs(), folder, site_lines) as controller:
        yield Head(controller, tmp_path / "head")


@pytest.fixture
def node(head, tmp_path):
    return GpuNode(head, tmp_path / "node")


def test_a_node_is_defined_once_and_changes_its_line_under_a_drain(head, node):
    job, before = head.controller.allocate("g1"), head.files()
    planned = node.plan(node.request())
    assert planned.diffs[-1].after == f"{LINE} Feature=partition_train\n"
    assert (head.files(), node.host.glob("/etc/slurm/*")) == (before, [])

    node.converge()
    assert f"\n{LINE} Feature=partition_train NodeAddr=127.0.0.1\n" in head.host.read(f"/etc/slurm/{NODES}")
    assert head.files()["/etc/slurm/slurm.conf"] == f"Include {NODES}\n" + before["/etc/slurm/slurm.conf"]
    assert (head.node().gpus, head.node().partitions, head.node().has_drain) == ({"made-up_gpu": 2}, ("train",), False)
    assert re.findall("nvidia.", node.host.read("/etc/slurm/gres.conf")) == ["nvidia1", "nvidia0"]
    assert node.host.read("/etc/slurm/slurm.conf") == head.files()["/etc/slurm/slurm.conf"]
    assert (head.controlled, "slurmd" in node.active) == (["restart slurmctld"], True)
    assert node.plan(node.request()).changes == []

    [change] = node.converge(features=["ib"]).changes
    assert (change.disturbs, node.controlled[-2:]) == (True, ["stop slurmd", "start slurmd"])
    assert (set(head.node().features), head.node().has_drain) == ({"ib", "partition_train"}, False)
    assert node.plan(node.request(features=["ib"])).changes == []
    assert slurm_cli.node(head.host, "g1").jobs == (job,)


@pytest.mark.parametrize("site_lines", ["MaxNodeCount=7\n"], ids=["no room"])
def test_lines_that_slurmctld_rejects_are_put_back(head, node):
    job, before = head.controller.allocate("g1"), head.files()
    with pytest.raises(
        FleetError, match=r"(?s)slurmctld has stopped.*past MaxNodeCount.*as they were, and slurmctld runs with them"
    ):
        node.converge()
    assert (head.files(), head.host.exists(controller_info.UNFINISHED), head.node()) == (before, False, None)
    assert slurm_cli.node(head.host, "g1").jobs == (job,)
    assert ("slurmd" in node.active, record.load(node.host).held_node) == (False, None)


def test_a_line_that_scontrol_cannot_parse_costs_no_restart(head):
    before = head.files()
    with pytest.raises(FleetError, match="as they were"):
        config_change.apply(head.host, [Definition("gpu1", "NodeName=gpu1 RealMemory=980 Colour=red")])
    assert (head.files(), head.controlled) == (before, [])
