"""The replies of a real slurmctld 22.05, cut at each position in turn, with exit code 0."""

import contextlib
import functools
import itertools
from dataclasses import replace
from unittest import mock

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.commands import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._schedulers import slurm as pool
from ansible_collections.gpufleet.cluster.plugins.module_utils._schedulers.model import UPGRADE, DrainRequests
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import (
    drains,
    jobs,
    leaving_nodes,
    partitions,
    reservations,
    slurm_cli,
)
from tests.support import slurm_controller

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    """g1 runs job 1. Of the drained nodes, g5 has the suspended job 3, g6 runs job 2, and g4 is empty."""
    with slurm_controller.running(slurm_controller.programs(), tmp_path_factory.mktemp("ctld")) as made:
        assert [made.allocate("g1"), made.allocate("g6"), made.allocate("g5", "b")] == ["1", "2", "3"]
        made.do("scontrol suspend 3")
        made.do("scontrol update nodename=g[4-6] state=drain reason=fan")
        for name, node in (("first", "g2"), ("second", "g3")):
            made.do(f"scontrol create reservation={name} nodes={node} users=root starttime=now+9days duration=9")
        yield made


class Replies:
    """Asks the controller each question once, and gives that reply from then on."""

    def __init__(self, controller, root):
        self.host = Host(root)
        self.host.run = self.run
        self.controller, self.given, self.cut = controller, [], lambda _number, _argv: None
        self.real = functools.cache(self._real)

    def _real(self, argv):
        done = self.controller.run(*argv, env={"TZ": "UTC0"})
        # Sooner or later the controller notices that it has no slurmd.
        return Result(argv, done.returncode, done.stdout.replace("+NOT_RESPONDING", ""), done.stderr)

    def run(self, *argv, **_):
        if argv[0] == "systemctl":
            return Result(argv, 0, "LoadState=not-found\nActiveState=inactive\n", "")
        assert argv[0] == "squeue" or "show" in argv, f"{argv} would change the cluster"
        length, whole = self.cut(len(self.given), argv), self.real(argv)
        self.given.append(whole)
        return whole if length is None else replace(whole, code=0, out=whole.out[:length])

    def outcome(self, read, cut=lambda _number, _argv: None):
        self.given, self.cut = [], cut
        try:
            return read(self.host)
        except FleetError as error:
            return f"error: {error}"

    def with_one_cut(self, read):
        self.outcome(read)
        for at, reply in enumerate(list(self.given)):
            for length in positions(reply.out):
                yield self.outcome(read, lambda number, _, at=at, length=length: length if number == at else None)

    def with_a_full_disk(self, read):
        """Every reply stops at the same length."""
        self.outcome(read)
        for length in sorted({length for reply in self.given for length in positions(reply.out)}):
            yield self.outcome(read, lambda *_, length=length: length)


def positions(text):
    """Each one in a short text. In a long one, each in its first and last record, and those around each line's end."""
    ends = {at + step for at, letter in enumerate(text) if letter == "\n" for step in (0, 1, 2)}
    return [at for at in range(len(text)) if at in ends or min(at, len(text) - at) < 600]


@pytest.fixture
def replies(controller, tmp_path):
    return Replies(controller, tmp_path)


def look(host, names, **orders):
    seen = pool.carry_out(host, DrainRequests(UPGRADE, names, **orders)).nodes
    return {node.name: (node.out, bool(node.work)) for node in seen if node.name in names}


def held(host, names):
    return {node.name: node.jobs for node in slurm_cli.find(host, names)}


def working_in(host, name):
    return partitions._running_jobs(host, [partitions.find(host)[name]], shared_nodes=False)[:1]


def leaving(host, name):
    holding = {leaving_nodes.RESERVATION: mock.Mock(nodes={name})}
    with (
        mock.patch.multiple(reservations, present=lambda *_: None, find=lambda _host: holding),
        mock.patch.object(leaving_nodes, "_close_partitions_if_reserved"),
    ):
        return waits(lambda: leaving_nodes.empty(host, [name], 0, Report()))


def waits(wait):
    with contextlib.suppress(FleetError):
        wait()
        return "ended"
    return "goes on"


UNKNOWN = [f"x{number}" for number in range(5)]
READINGS = {
    "one node": (lambda host: held(host, ["g5"]), {"g5": ("3",)}),
    "no such node": (lambda host: held(host, ["later"]), {}),
    "many nodes": (lambda host: held(host, ["g1", "g4", "g6", *UNKNOWN]), {"g1": ("1",), "g4": (), "g6": ("2",)}),
    "all nodes": (
        lambda host: held(host, None),
        {"g1": ("1",), "g2": (), "g3": (), "g4": (), "g5": ("3",), "g6": ("2",)},
    ),
    "config": (lambda host: slurm_cli.config(host)["WaitTime"], "0 sec"),
    "partitions": (
        lambda host: {name: each.nodes for name, each in partitions.find(host).items()},
        {"a": "g[1-6]", "b": "g[5-6]"},
    ),
    "reservations": (
        lambda host: {name: set(each.nodes) for name, each in reservations.find(host).items()},
        {"first": {"g2"}, "second": {"g3"}},
    ),
    "jobs": (lambda host: sorted(job.id for job in jobs.unfinished(host)), ["1", "2", "3"]),
    "remembered nodes": (jobs.remembered_nodes, {"g1", "g5", "g6"}),
    "a drain's wait": (lambda host: waits(lambda: drains.wait_until_empty(host, ["g5"], 0)), "goes on"),
    "a partition's wait": (lambda host: working_in(host, "b"), "3"),
    "a leaving node's wait": (lambda host: leaving(host, "g5"), "goes on"),
    "the pool": (
        lambda host: look(host, ["g4", "g5", "g6", "x"]),
        {"g4": (True, False), "g5": (True, True), "g6": (True, True)},
    ),
    # Three nodes at the end of the list are out, so none may be drained.
    "the budget": (lambda host: look(host, ["g2"], take={"g2": "driver"}, limit=3), {"g2": (False, False)}),
}


@pytest.mark.parametrize("name", READINGS)
def test_one_cut_reply_changes_nothing(replies, name):
    read, expected = READINGS[name]
    for outcome in itertools.chain([replies.outcome(read)], replies.with_one_cut(read)):
        assert outcome == expected


@pytest.mark.parametrize("name", ["one node", "many nodes", "config", "a drain's wait", "the pool"])
def test_replies_that_all_stop_at_one_length_are_right_or_an_error(replies, name):
    read, expected = READINGS[name]
    for outcome in replies.with_a_full_disk(read):
        assert outcome == expected or "is cut short" in outcome


@pytest.mark.parametrize(("node", "expected"), [("g1", "goes on"), ("g4", "ended")])
def test_a_busy_node_is_waited_for_though_squeue_never_lists_its_job(replies, node, expected):
    def only_the_header(_, argv):
        return replies.real(argv).out.index("\n") + 1 if argv[0] == "squeue" else None

    assert replies.outcome(lambda host: leaving(host, node), only_the_header) == expected


@pytest.mark.parametrize("node", ["g1", "g2", "g4"])
def test_code_that_only_looks_asks_each_question_once(replies, node):
    with replies.host.snapshot():
        slurm_cli.node(replies.host, node)
        slurm_cli.find(replies.host, jobs=False)
        slurm_cli.records(replies.host, "partition")
    assert [reply.argv[0] for reply in replies.given] == ["scontrol", "squeue", "scontrol", "scontrol"]
