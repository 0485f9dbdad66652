import time

import pytest

from tastegraph.serving import baskets
from tastegraph.serving.loading import open_live
from tastegraph.store import writes
from tastegraph.store.browsing import get_entity
from tests.support.shop import catch_up, ids, list_for, list_of, without_cache
from tests.support.writing import act, apply_write, ask, put_item, rate

DAY = 86_400


@pytest.fixture(params=["in the snapshot", "written since"])
def now(request, store):
    """Gives the store's present state."""
    live = open_live(store)
    return lambda: without_cache(store) if request.param == "in the snapshot" else catch_up(live, store)


def buy(store, user, items, **fields):
    act(store, *({"user_id": user, "item_id": item, "type": "purchase"} | fields for item in items.split()))


def together(live, item, **options):
    return ids(list_of(live, "together", item, **options))


def test_similar_items_share_an_audience_and_an_unknown_item_gets_the_popular_ones(live):
    found = ids(list_of(live, "similar", "c3", n=5))
    assert {name[0] for name in found} == {"c"}
    assert "c3" not in ids(list_of(live, "similar", "c3", n=100))
    assert list_of(live, "similar", "no") == list_of(live, "popular")


def test_a_new_item_has_similar_items_and_can_reach_a_list(shop):
    live = open_live(shop)
    put_item(shop, "new", title="New", attributes={"genres": "Comedy"}, tags=["fresh"])
    catch_up(live, shop)
    assert {name[0] for name in ids(list_of(live, "similar", "new", n=3))} == {"c"}
    assert [entry["title"] for entry in list_for(live, "c-fan0", where=["tag:fresh"])["items"]] == ["New"]
    assert "new" in ids(list_for(live, "c-fan0", n=35))


def test_together_means_one_basket_or_else_one_user_and_day(store, now):
    buy(store, "ann", "tent pegs", basket_id="1", timestamp=1.7e9)
    buy(store, "ann", "soap", basket_id="2", timestamp=1.7e9)
    buy(store, "bob", "tent", timestamp=1.7e9)
    buy(store, "bob", "torch", timestamp=1.7e9 + 60)
    buy(store, "bob", "shirt", timestamp=1.7e9 + DAY)
    buy(store, "bob", "map", timestamp=1.7e9, type="view")
    buy(store, "bob", "spam", timestamp=1.7e9, type="dislike")
    rate(store, ("bob", "book", 5, 1.7e9), ("bob", "dud", 1, 1.7e9))
    live = now()
    assert sorted(together(live, "tent", type="purchase")) == ["pegs", "torch"]
    assert sorted(together(live, "tent")) == ["book", "map", "pegs", "torch"]
    assert together(live, "tent", type="never") == together(live, "unknown") == []


@pytest.mark.parametrize("rows_read", [baskets.ROWS_READ, 60])
def test_together_is_corrected_for_popularity_even_from_a_sample(store, now, monkeypatch, rows_read):
    monkeypatch.setattr(baskets, "ROWS_READ", rows_read)
    for number in range(100):
        extra = " razor" * (number < 40) + " blades" * (number < 25) + " oddity" * (number == 0)
        buy(store, f"u{number}", "milk" + extra)
    assert together(now(), "razor")[:2] == ["blades", "milk"]


def test_together_counts_only_the_latest_feedback_of_a_large_store(store, monkeypatch):
    monkeypatch.setattr(baskets, "LATEST_ROWS", 2)
    buy(store, "ann", "tent torch", timestamp=1.7e9)
    buy(store, "bob", "tent pegs", timestamp=1.6e9)
    assert together(open_live(store), "tent") == ["torch"]


def test_together_forgets_what_is_withdrawn_or_erased(store):
    buy(store, "ann", "tent pegs")
    buy(store, "bob", "tent torch")
    live = open_live(store)
    buy(store, "cy", "tent rope")
    assert len(together(catch_up(live, store), "tent")) == 3
    apply_write(store, writes.withdraw_events("ann", item_id="pegs"))
    apply_write(store, writes.erase_user("cy"))
    assert together(catch_up(live, store), "tent") == ["torch"]
    apply_write(store, writes.erase_user("bob"))
    assert together(catch_up(live, store), "tent") == []


def test_popular_counts_the_users_who_liked_an_item(store, now):
    rate(store, *((f"u{user}", "hated", 1) for user in range(9)), ("u0", "liked", 4), ("u1", "liked", 5))
    act(store, {"item_id": "replayed", "type": "view", "count": 500.0})
    assert ids(list_of(now(), "popular")) == ["liked", "replayed", "hated"]
    assert ids(list_of(now(), "popular", user_id="u0")) == ["replayed"]


@pytest.mark.parametrize("today", [time.time(), 1e9], ids=["now", "long ago"])
def test_trending_puts_a_rise_before_a_steady_seller_and_an_old_hit(store, now, today):
    rows = [(f"u{user}", "old hit", 5, today - 300 * DAY) for user in range(200)]
    rows += [(f"u{user}", "steady", 5, today - user * DAY / 2) for user in range(150)]
    rows += [(f"u{user}", "rising", 5, today - user * 3600) for user in range(9)]
    rate(store, *rows, ("typist", "mistyped", 5))
    with store.write() as connection:  # as an earlier release could store it
        connection.exec_driver_sql(
            f"UPDATE ratings SET time = {32 * 10**15} WHERE user_key = {ask(store, get_entity, 'user', 'typist').key}"
        )
    assert ids(list_of(now(), "trending", n=3)) == ["rising", "steady", "old hit"]


def test_trending_still_goes_by_recency_among_items_that_have_gone_quiet(store, now):
    rate(store, *[("ann", f"{days} days", 5, time.time() - days * DAY) for days in (100, 90, 80, 0)])
    assert ids(list_of(now(), "trending")) == ["0 days", "80 days", "90 days", "100 days"]
