"""Warns of hours that two blocks both cover, or that neither does. Asks AWS nothing."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from .._host import times, wording
from .offerings import Offering
from .reservations import Reservation


def _period(start: datetime, end: datetime) -> str:
    return f"{wording.counted(max(1, round(times.hours(start, end))), 'hour')}, {times.iso(start)} to {times.iso(end)}"


def _dated(blocks: Sequence[Reservation]) -> list[tuple[datetime, datetime, Reservation]]:
    live = [(found.start, found.end, found) for found in blocks if found.start and found.end and found.seconds_left]
    return sorted(live, key=lambda dated: dated[:2])


def paid_twice(
    subject: str, start: datetime, end: datetime, price: Offering | None, others: Sequence[Reservation]
) -> list[str]:
    """`subject` runs from `start` to `end`, at the rate of `price`."""
    warnings = []
    for other_start, other_end, other in _dated(others):
        first, last = max(start, other_start, times.now()), min(end, other_end)
        if first < last:
            cost = f"Those hours of it cost {price.cost_of(times.hours(first, last))}." if price else ""
            warnings.append(
                f"{subject} overlaps the block {other.label} for {_period(first, last)}, and both are paid for. "
                + (cost or "Its price is not on record.")
            )
    return warnings


def gaps(queue: str, block: Reservation, price: Offering | None, others: Sequence[Reservation]) -> list[str]:
    """The times just before and just after `block` in which the queue is between blocks."""
    warnings = []
    chain = _dated([block, *others])
    for at, (gap_end, _end, following) in enumerate(chain[1:], 1):
        _start, gap_start, former = max(chain[:at], key=lambda dated: dated[1])
        if gap_start < gap_end and block in (former, following):
            hours = times.hours(gap_start, gap_end)
            cost = f" At this block's price, those hours would cost {price.cost_of(hours)}." if price else ""
            warnings.append(
                f"The queue {queue} has no nodes for {_period(gap_start, gap_end)}, between the blocks "
                f"{former.label} and {following.label}.{cost}"
            )
    return warnings
