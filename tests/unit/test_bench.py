import sys

import pytest

from lab.bench import costs
from lab.bench.measures import Figure
from lab.shell import LabError


def test_a_cost_counts_the_children_and_not_the_waiting():
    busy = "import time; data = b'x' * 400_000_000; exec('while time.process_time() < 0.5: pass')"
    cost, said = costs.of(["sh", "-c", 'sleep 1; "$0" -c "$1"; echo done', sys.executable, busy])
    assert (said, cost.peak_mb > 400) == ("done\n", True)
    assert 0.5 <= cost.cpu_seconds < cost.seconds - 0.9


def test_a_command_that_fails_has_no_cost():
    with pytest.raises(LabError, match="exited 3:\nno node"):
        costs.of(["sh", "-c", "echo no node; exit 3"])


def test_a_ratio_above_its_aim_is_called_a_miss():
    assert str(Figure("audit", 6, 2, "s", aim=1.5)).endswith("3.00  aim 1.5: MISSED")
    assert str(Figure("audit", 3, 2, "s", aim=1.5)).endswith("1.50  aim 1.5: met")
