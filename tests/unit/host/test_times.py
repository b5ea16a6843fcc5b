from datetime import datetime, timedelta, timezone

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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-01-04+01:00", "2027-01-03T23:00:00Z"),
        ("2027-01-04-05:00", "2027-01-04T05:00:00Z"),
        ("2027-01-04 +0530", "2027-01-03T18:30:00Z"),
        ("20270104+01", "2027-01-03T23:00:00Z"),
        ("2027-01-04Z", "2027-01-04T00:00:00Z"),
        ("2027-01-04 UTC", "2027-01-04T00:00:00Z"),
        ("2027-1-4", "2027-01-04T00:00:00Z"),
        (" 2027/01/04\r\n", "2027-01-04T00:00:00Z"),
        ("2027.1.4 9:30", "2027-01-04T09:30:00Z"),
        ("2027-01-04t11:30:15.25z", "2027-01-04T11:30:15Z"),
        ("2027-01-04T11", "2027-01-04T11:00:00Z"),
    ],
)
def test_dates_as_people_type_them(text, expected):
    assert times.iso(times.moment(text, "x")) == expected


@pytest.mark.parametrize("text", ["01/04/2027", "4.1.27", "2027-13-1", "2027/2/30", "2027-1-4 25:00", "2027-1", ""])
def test_what_is_no_moment(text):
    with pytest.raises(Refusal, match="start_after is"):
        times.moment(text, "start_after")


@given(st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1)), st.integers(-48, 56), st.sampled_from("-/."))
def test_a_date_with_an_offset_is_midnight_in_that_zone(when, quarters, separator):
    zoned = when.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert times.moment(zoned.isoformat(), "x") == zoned
    typed = separator.join(map(str, (when.year, when.month, when.day))) + zoned.isoformat()[-6:]
    assert times.moment(typed, "x") == zoned.replace(hour=0, minute=0, second=0)
