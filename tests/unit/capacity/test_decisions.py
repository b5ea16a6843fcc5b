from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity import extension, offerings, purchase
from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity.claims import TAG, Claim
from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity.reservations import Reservation
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import times
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal

NOW = datetime(2027, 1, 1, 11, 30, tzinfo=timezone.utc)
END = NOW + timedelta(days=2)
CLAIM = Claim("/f/1", "token", times.iso(NOW), "arn", "cb-1", "2 x p5", times.iso(END))


def offer(day, hours, count, price):
    start = NOW + timedelta(days=day)
    return offerings.Offering("cb-1", "p5.48xlarge", count, "a", start, start + timedelta(hours=hours), Decimal(price))


offers = st.builds(offer, st.integers(0, 5), st.sampled_from([6, 24, 30]), st.integers(1, 2), st.integers(1, 9))


@given(st.lists(offers, max_size=6), st.integers(0, 9), st.sampled_from(["cheapest", "earliest"]))
def test_the_choice_is_the_best_of_those_that_fit(found, limit, prefer):
    search = offerings.Search("p5.48xlarge", 2, 24)
    fitting = [item for item in found if item.count == 2 and item.hours >= 24 and item.price <= limit]
    if not fitting:
        with pytest.raises(Refusal):
            offerings.choose(found, search, Decimal(limit), prefer)
        return
    chosen, key = offerings.choose(found, search, Decimal(limit), prefer), "price" if prefer == "cheapest" else "start"
    assert chosen in fitting
    assert getattr(chosen, key) == min(getattr(item, key) for item in fitting)


@given(st.integers(1, 200 * 24))
def test_an_extension_reaches_the_date_and_overshoots_by_less_than_a_day(asked):
    days = -(-asked // 24)
    if days <= 14 or (days % 7 == 0 and days <= 182):
        assert extension.hours_to_reach(NOW, NOW + timedelta(hours=asked)) == days * 24
    else:
        with pytest.raises(Refusal, match="Set extend_to to"):
            extension.hours_to_reach(NOW, NOW + timedelta(hours=asked))


def block(state, name, token):
    return Reservation(f"cr-{name}{token}", state, "p5.48xlarge", 2, "a", True, tags={"Name": name, TAG: token})


blocks = st.builds(
    block,
    st.sampled_from(["active", "payment-pending", "expired"]),
    st.sampled_from("nx"),
    st.sampled_from(["token", "other"]),
)


@given(st.lists(blocks, max_size=3, unique_by=lambda found: found.tags[TAG]), st.none() | st.just(CLAIM))
def test_a_name_is_free_to_buy_only_with_no_live_block_and_no_open_claim(known, claim):
    claimed = [found for found in known if claim and found.tags[TAG] == "token"]
    ours = claimed + [found for found in known if found.name == "n"]
    try:
        status = purchase.status_of("n", known, claim, NOW)
    except Refusal:
        assert sum(not found.ended for found in ours) > 1
        return
    assert bool(status.block or status.unconfirmed) == (
        any(not found.ended for found in ours) or bool(claim and not claimed)
    )
    assert (status == purchase.NameStatus()) == (not ours and not claim)


def test_an_earlier_failure_of_the_same_offering_does_not_settle_a_later_claim():
    failed = extension.Extension("cb-1", "payment-failed", END)
    assert extension.payment_status([CLAIM], [failed]) == "payment-failed"
    assert extension.payment_status([CLAIM, CLAIM], [failed]) is None
