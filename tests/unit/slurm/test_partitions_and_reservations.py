from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import (
    jobs,
    partitions,
    reservations,
    slurm_cli,
)
from tests.support.samples import samples

NOW = datetime(2027, 1, 1, tzinfo=timezone.utc)


@pytest.mark.parametrize("sample", samples("slurm/*/partition.txt"))
def test_real_partitions(sample):
    found = [partitions.parse(record) for record in slurm_cli.parse_records(sample.read_text())]
    assert found == [partitions.Partition("all", "UP", "s1"), partitions.Partition("gpu", "UP")]


@pytest.mark.parametrize("sample", samples("slurm/*/reservation.txt"))
def test_real_reservations(sample):
    [found] = [reservations.parse(record) for record in slurm_cli.parse_records(sample.read_text())]
    assert (found.name, found.nodes, found.flags) == ("m1", {"g1"}, {"maint", "ignore_jobs"})
    assert found.end - found.start == timedelta(hours=1)


def test_a_comment_is_no_field_and_a_sentence_is_no_record():
    assert slurm_cli.parse_records("ReservationName=a Nodes=g1\n   Comment=see Nodes=g2\n")[0]["Nodes"] == "g1"
    assert slurm_cli.parse_records("No reservations in the system\n") == []


def test_jobs():
    listed = """1|ann|RUNNING|a|1:00:00|2027-01-01T01:00:00|g[1-2]|2027-01-01T00:00:00|gres:gpu:2
2|bo|SUSPENDED|a|UNLIMITED|2028-01-01T00:00:00|g3|2027-01-01T00:00:00|gres/gpu:t4:3,gres/nic:1
3_[1-9%2]|bo|PENDING|a,b|UNLIMITED|N/A||N/A|gres/gpu
4|bo|COMPLETED|a|5:00|2027-01-01T00:00:00|g1|2027-01-01T00:00:00|N/A
"""
    assert [(job.id, job.pending, job.end, len(job.nodes)) for job in jobs.parse(listed)] == [
        ("1", False, NOW + timedelta(hours=1), 2),
        ("2", False, None, 1),
        ("3_[1-9%2]", True, None, 0),
    ]
    assert [(job.start, job.gpus_per_node) for job in jobs.parse(listed)] == [(NOW, 2), (NOW, 3), (None, 1)]


@given(st.sampled_from(["UP", "DOWN", "DRAIN", "INACTIVE"]))
def test_closing_starts_no_job_and_no_node_and_reopening_undoes_it(state):
    closed = partitions.next_state(state, "closed", None)
    assert closed == ("INACTIVE" if state == "INACTIVE" else "DOWN")
    assert partitions.next_state(closed, "reopened", state) == state
    assert partitions.next_state(state, "reopened", None) == state


@given(st.none() | st.integers(-5, 5), st.none() | st.integers(500, 900), st.integers(0, 60))
def test_a_reservation_that_is_as_asked_stays_so_as_time_passes(hours, minutes, passed):
    start = None if hours is None else NOW + timedelta(hours=hours)
    request = reservations.ReservationRequest("r", frozenset("g"), start, minutes, frozenset(["root"]), frozenset())
    made = reservations.wanted_from(request, None, NOW)
    assert reservations.wanted_from(request, made, NOW + timedelta(minutes=passed)) == made
