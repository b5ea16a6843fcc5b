"""The simulation's Slurm prints what the real one does, and starts jobs only where the real one may."""

import re
from random import Random
from types import SimpleNamespace

import pytest

from lab.settings import CHECKOUT
from tests.support.overlaps.scheduler import START, Unknown
from tests.support.overlaps.slurm import Node, Slurm

CAPTURES = CHECKOUT / "tests/fixtures/release-1.2.0/slurm"
DRAIN = ("update", "nodename=gpu1", "state=DRAIN", 'reason="new fan"')
CLOSE = ("update", "PartitionName=gpu", "State=DOWN")
RESERVE = ("create", "reservation", "ReservationName=r", "Nodes=gpu[1-2]", "EndTime=2030-01-01T00:00:00", "Users=root")


@pytest.fixture
def slurm():
    world = SimpleNamespace(now=START, random=Random(0), scheduler=SimpleNamespace(counter=iter(range(9))))
    return Slurm(world, "lab", lambda _: None, 1, nodes={"gpu1": Node("gpu1", "gpu")}, partitions={"gpu": "UP"})


def layout(text):
    return [re.findall(r"(?<!\S)(\w+)=", line) for line in text.strip().splitlines()]


def test_its_records_have_the_keys_and_lines_of_real_ones(slurm):
    slurm.scontrol(*DRAIN)
    slurm.scontrol(*RESERVE, "StartTime=now", "Flags=overlap")
    assert layout(slurm.scontrol("show", "node", "gpu1")) == layout((CAPTURES / "drain-user.txt").read_text())
    assert layout(slurm.scontrol("show", "reservation")) == layout((CAPTURES / "reservation.txt").read_text())


@pytest.mark.parametrize(
    ("command", "starts"),
    [
        (DRAIN, False),
        (CLOSE, False),
        ((*RESERVE, "StartTime=now"), False),
        ((*RESERVE, "StartTime=2029-01-01T00:00:00"), True),
    ],
)
def test_a_job_starts_unless_something_keeps_it_away(slurm, command, starts):
    slurm.scontrol(*command)
    slurm.step()
    assert bool(slurm.squeue("--noheader", "--format=%i")) == starts


@pytest.mark.parametrize("command", [("reconfigure",), ("show", "job"), ("update", "nodename=gpu1", "state=FUTURE")])
def test_it_refuses_what_it_does_not_know(slurm, command):
    with pytest.raises(Unknown):
        slurm.scontrol(*command)
