import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import times
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), (30, 30), ("1:30", 2), ("8:00:00", 480), ("2-12", 3600), ("1-0:30", 1470), ("infinite", None)],
)
def test_slurms_ways_to_write_a_limit(text, minutes):
    assert times.limit_minutes(text, "x") == minutes


@given(st.none() | st.integers(0, 10**6))
def test_a_limit_reads_back(minutes):
    assert times.limit_minutes(times.limit_text(minutes), "x") == minutes


@pytest.mark.parametrize("value", [28800, "8h", "1 State=UP", "", 1.5, True])
def test_what_is_no_limit(value):
    with pytest.raises(Refusal, match="default_time is"):
        times.limit_minutes(value, "default_time")


@pytest.mark.parametrize(
    "text", ["2027-01-31", "2027-01-31T00:00:00Z", "2027-01-31 02:00+02:00", "2027-01-31 00:00 UTC"]
)
def test_moments(text):
    assert times.iso(times.moment(text, "x")) == "2027-01-31T00:00:00Z"
