from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity import names, overlaps
from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity.offerings import Offering, Search
from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity.reservations import Reservation
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import times
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal

DECEMBER = times.moment("2026-12-20 15:00", "")
SOON = times.now().replace(microsecond=0) + timedelta(days=1)


@pytest.mark.parametrize(
    "other", ["llm-2 ", "\tllm-2\r\n", "LLM-2", "llm 2", "llm2", "llm_2", "llm\u20132", "llm\xa02", "\ufeffllm-\u200b2"]
)
def test_names_that_look_alike(other):
    assert names.look_alike("llm-2", other)


@pytest.mark.parametrize(
    ("name", "other"), [("llm", "llm"), ("llm", None), ("llm", "llm2"), ("1-12", "11-2"), ("é", "e")]
)
def test_names_that_do_not(name, other):
    assert not names.look_alike(name, other)


@given(st.text("abZ12 -_", min_size=1).filter(lambda name: name.strip(" -_")), st.text(" \t\u200b", min_size=1))
def test_case_and_padding_never_make_a_new_name(name, padding):
    assert (
        names.normalized(padding + name.swapcase() + padding)
        == names.normalized(name)
        == names.normalized(names.normalized(name))
    )


def search(after, before=None):
    return Search(start_after=times.moment(after, ""), start_before=before and times.moment(before, ""))


@pytest.mark.parametrize(("after", "meant"), [("2026-01-20", "2027-01-20"), ("2025-12-20", "2026-12-20")])
def test_a_past_date_that_fits_a_year_later_is_ambiguous(after, meant):
    with pytest.raises(Refusal, match=f"may be meant as {meant}"):
        search(after).refuse_wrong_year(DECEMBER)


@pytest.mark.parametrize(
    "dates", [("2026-12-18",), ("2026-06-01",), ("2025-01-20",), ("2024-02-29",), ("2026-01-20", "2027-01-05")]
)
def test_other_past_dates_only_warn(dates):
    search(*dates).refuse_wrong_year(DECEMBER)
    assert "has passed" in search(*dates).past_start_warnings(DECEMBER)[0]


@pytest.mark.parametrize("after", ["2026-12-20", "2027-01-20"])
def test_today_and_later_raise_nothing(after):
    search(after).refuse_wrong_year(DECEMBER)
    assert search(after).past_start_warnings(DECEMBER) == []


def block(name, first_day, days):
    start = SOON + timedelta(days=first_day)
    return Reservation(name, "scheduled", "p5", 2, "a", True, start=start, end=start + timedelta(days=days))


spans = st.tuples(st.integers(0, 8), st.integers(1, 4))


@given(spans, st.lists(spans, max_size=3))
def test_overlaps_and_gaps_are_those_of_the_calendar(span, other_spans):
    def days(first, count):
        return set(range(first, first + count))

    new, others = block("cr-new", *span), [block(f"cr-{at}", *found) for at, found in enumerate(other_spans)]
    price = Offering("", "p5", 2, "a", new.start, new.end, Decimal(1000 * span[1]))
    assert Offering.of_summary(price.summary) == price
    shared = [len(days(*span) & days(*found)) for found in other_spans]
    said = overlaps.paid_twice("It", new.start, new.end, price, others)
    assert sorted(text.rpartition(" cost ")[2] for text in said) == sorted(f"{n},000.00 USD." for n in shared if n)
    covered = {day for found in other_spans for day in days(*found)}
    before, after = span[0] - 1, sum(span)
    has_gap_before = before not in covered and any(day < before for day in covered)
    has_gap_after = after not in covered and any(day > after for day in covered)
    assert len(overlaps.gaps("q", new, price, others)) == has_gap_before + has_gap_after
