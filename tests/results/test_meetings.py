"""Who counts in a test, and what of theirs; and what is left when records expire."""

from functools import partial

import pytest
from sqlalchemy import func, select, update

from tastegraph.results.reports import report_on
from tastegraph.store import writes
from tastegraph.store.feedback.events import events
from tastegraph.store.merging import merge_user
from tastegraph.store.results import tables
from tastegraph.store.results.ab_tests import read_test, start_test, stop_test
from tastegraph.store.results.expiry import expire_results
from tastegraph.store.results.ledger import count_waiting
from tastegraph.store.results.showings import Showings, save_showings
from tests.support.writing import apply_write, ask

ARMS = [{"arm": name, "share": 0.5, "changes": {}, "placement": {"list": "popular"}} for name in ("control", "ours")]


@pytest.fixture
def meet(spot):
    start_test(spot.database, spot.name, spot.name, 1, "revenue_per_user", ARMS)
    test_id = ask(spot.database, read_test, spot.name).id

    def save(arm, day, *user_ids):
        meetings = {(test_id, user_id): (spot.time(day), arm) for user_id in user_ids or [spot.user]}
        save_showings(spot.database, Showings(meetings=meetings))

    return save


def report(spot):
    count_waiting(spot.database)
    return ask(spot.database, report_on, spot.name)


def figures(spot):
    return [(arm["users"], arm["revenue_per_user"]) for arm in report(spot)["arms"]]


def test_an_arm_counts_all_from_the_first_meeting_to_the_stop(spot, meet):
    spot.send(*(spot.event("purchase", "a", day, value=value) for day, value in [(-5, 1.0), (-3, 10.0), (-1, 100.0)]))
    meet(1, -2)
    assert figures(spot) == [(0, 0), (1, 100)]
    meet(1, -4)  # from a slower replica
    meet(1, -0.5)
    stop_test(spot.database, spot.name)
    spot.send(spot.event("purchase", "b", 1, value=1000.0), spot.event("refund", "a", -0.9))
    meet(0, 1, "latecomer")
    assert figures(spot) == [(0, 0), (1, 10)]


@pytest.mark.parametrize("is_merged_first", [False, True])
def test_a_merged_user_counts_once_in_the_arm_met_first(spot, meet, is_merged_first):
    guest = f"{spot.name}-guest"
    merge = partial(apply_write, spot.database, partial(merge_user, user_id=spot.user, guest_id=guest))
    if is_merged_first:
        merge()
    meet(1, -2)
    meet(0, -4, guest)
    spot.send(spot.event("purchase", "a", -3, value=1.0), spot.event("purchase", "b", -1, value=10.0))
    spot.send(spot.event("purchase", "c", -3, value=100.0, user_id=guest))
    merge()
    assert figures(spot) == [(1, 111), (0, 0)]


@pytest.mark.parametrize("has_events", [False, True])
def test_an_erased_user_leaves_the_test_and_a_late_note_does_not_bring_them_back(spot, meet, has_events):
    meet(0, -2)
    if has_events:
        spot.send(spot.event("purchase", "a", -1))
    apply_write(spot.database, writes.erase_user(spot.user))
    meet(0, -1)
    assert figures(spot) == [(0, 0), (0, 0)]


def test_one_huge_order_neither_decides_a_test_nor_hides_its_winner(spot, meet):
    for arm, buyers in enumerate([100, 30]):
        users = [f"{spot.name}-{arm}-{number}" for number in range(300)]
        meet(arm, -2, *users)
        spot.send(*(spot.event("purchase", "a", -1, value=20.0, user_id=user) for user in users[:buyers]))
    spot.send(spot.event("purchase", "b", -1, value=1e6, user_id=users[-1]))
    found = report(spot)
    assert (found["winner"], found["revenue_cap"]) == ("control", 20)
    assert found["arms"][1]["revenue_per_user"] > 3000


def test_raw_records_expire_and_the_figures_stay(spot, meet):
    def count(table, *conditions):
        return ask(spot.database, lambda sql: sql.scalar(select(func.count()).select_from(table).where(*conditions)))

    old = [spot.event(kind, "a", -100, list_id=spot.list_id(day=-100), value=5.0) for kind in ("impression", "click")]
    meet(0, -100)
    spot.send(*old, spot.event("purchase", "a", -99, value=5.0))
    with spot.database.write() as connection:
        connection.execute(update(tables.ab_tests).filter_by(name=spot.name).values(stopped_at=spot.time(-95)))
    before = spot.earned(), report(spot)
    assert (before[0]["impressions"], before[0]["revenue"], figures(spot)[0]) == (1, 5, (1, 5))

    expire_results(spot.database, 90)
    assert count(events, events.c.time == spot.time(-100)) == 1  # the click
    assert count(tables.meetings, tables.meetings.c.time == spot.time(-100)) == 0
    assert count(tables.credits, tables.credits.c.day < spot.time(-90) // (spot.time(1) - spot.time(0))) == 0
    expire_results(spot.database, 365)
    spot.send(*old)
    assert (spot.earned(), report(spot)) == before
