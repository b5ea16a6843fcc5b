import os
import subprocess
from dataclasses import asdict, replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import ownership
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.ownership import Held, Hold, Lost, Verdict
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.processes import Life, Process
from tests.support.runs import ELSEWHERE, FIRST, SECOND


@pytest.fixture
def child():
    with subprocess.Popen(["sleep", "60"]) as process:
        yield process
        process.kill()


def test_a_process_is_told_from_a_zombie_a_later_one_and_one_that_cannot_be_seen(child):
    process = Process.of(child.pid)
    assert process.life() is Life.RUNS
    assert replace(process, birth="1").life() is Life.ENDED
    assert replace(process, id_space="a container").life() is Life.UNKNOWN
    child.kill()
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert process.life() is Life.ENDED
    child.wait()
    assert process.life() is Life.ENDED


def test_a_second_run_is_told_who_holds_it_and_since_when():
    hold = ownership.take("gpu1", None, FIRST, 1798761600)
    with pytest.raises(Held, match="gpu1 is held by site, run by AWX job 1, since 2027-01-01T00:00:00Z") as held:
        ownership.take("gpu1", hold, SECOND, 1798761601)
    assert Held.of(held.value.as_dict()).hold == hold == Hold.of(asdict(hold))


def test_a_run_that_renews_at_the_last_moment_keeps_its_hold():
    hold = ownership.take("gpu1", None, FIRST, 0)
    renewed = ownership.renew("gpu1", hold, FIRST, 700)
    assert (renewed.since, renewed.until) == (0, 1300)
    with pytest.raises(Held):
        ownership.take("gpu1", renewed, SECOND.taking_over(hold), 701)


def test_a_run_that_was_taken_over_changes_nothing_more():
    hold = ownership.take("gpu1", None, FIRST, 0)
    taken = ownership.take("gpu1", hold, SECOND.taking_over(hold), 700)
    for found in (taken, None):
        with pytest.raises(Lost):
            ownership.renew("gpu1", found, FIRST, 701)


@pytest.mark.parametrize("found", [None, ownership.take("gpu1", None, FIRST, 0)])
def test_nothing_is_taken_over_under_work(found):
    with pytest.raises(Held, match="apt-get"):
        ownership.take("gpu1", found, SECOND.taking_over(found) if found else SECOND, 700, work="apt-get")


@pytest.mark.parametrize(
    ("holder", "now", "work", "verdict"),
    [
        ("runs", 10**6, "", Verdict.LEAVE),
        ("ended", 1, "", Verdict.TAKE_OVER),
        ("ended", 10**6, "apt-get", Verdict.WAIT),
        ("unseen", 599, "", Verdict.WAIT),
        ("unseen", 600, "", Verdict.TAKE_OVER),
        ("unseen", 10**6, "apt-get", Verdict.WAIT),
    ],
)
def test_the_verdict_on_a_holder(child, holder, now, work, verdict):
    seen = Process.of(child.pid)
    process = {"runs": seen, "ended": replace(seen, birth="1"), "unseen": ELSEWHERE}[holder]
    hold = ownership.take("gpu1", None, replace(FIRST, process=process), 0)
    assert ownership.judge(Held("gpu1", hold, now, work)) is verdict


@pytest.mark.parametrize(("renews_at", "ends_at", "taken"), [(None, 600, True), (100, 100, False)])
def test_a_run_waits_until_an_unseen_holder_shows_that_it_lives_or_is_silent_too_long(
    monkeypatch, renews_at, ends_at, taken
):
    clock, said = [0], []
    monkeypatch.setattr(ownership.time, "sleep", lambda seconds: clock.append(clock[-1] + seconds))
    hold = ownership.take("gpu1", None, FIRST, 0)

    def attempt(run):
        found = ownership.renew("gpu1", hold, FIRST, renews_at) if renews_at and clock[-1] >= renews_at else hold
        return ownership.take("gpu1", found, run, clock[-1])

    if taken:
        assert ownership.in_turn(attempt, SECOND, 3600, said.append).run == SECOND
    else:
        with pytest.raises(Held):
            ownership.in_turn(attempt, SECOND, 3600, said.append)
    assert clock[-1] == ends_at
    assert len(said) == 1
    assert "within 600 seconds" in said[0]
