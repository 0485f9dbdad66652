"""Attribution through the store, on both databases."""

import random
from functools import partial

import pytest
from sqlalchemy import func, select

from tastegraph.files.sample import store_sample
from tastegraph.store import writes
from tastegraph.store.merging import merge_user
from tastegraph.store.results.list_ids import make_list_id
from tastegraph.store.results.tables import credits
from tastegraph.store.retention import delete_events
from tests.support.writing import act, apply_write, ask, put_item


def click_and_buy(spot, item="b", **more):
    click = spot.event("click", item, -3, list_id=spot.list_id(user=more.get("user_id"), items=["a", item]), **more)
    spot.send(click, spot.event("purchase", item, -2, value=19.99, **more))


def test_a_sale_is_counted_by_day_place_and_item(spot):
    spot.send(*(spot.event("view_item_list", item, -3, list_id=spot.list_id()) for item in "ab"))
    click_and_buy(spot)
    earned = spot.earned()
    assert [(day["impressions"], day["clicks"], day["revenue"]) for day in earned["days"]] == [(2, 1, 0), (0, 0, 19.99)]
    assert [(row["place"], row["impressions"], row["purchases"]) for row in earned["places"]] == [(1, 1, 0), (2, 1, 1)]
    assert earned["top_items"] == [{"item_id": "b", "title": None, "clicks": 1, "purchases": 1, "revenue": 19.99}]


@pytest.mark.parametrize(("days_later", "is_credited"), [(0, True), (7, True), (7.001, False), (-0.001, False)])
def test_a_purchase_is_credited_for_seven_days_from_its_click(spot, days_later, is_credited):
    spot.send(spot.event("click", "a", -10, list_id=spot.list_id()), spot.event("purchase", "a", days_later - 10))
    assert spot.sales() == (1, is_credited, 0)


def test_a_late_click_from_another_placement_takes_the_sale(spot, new_spot):
    other = new_spot()
    click_and_buy(spot)
    spot.send(spot.event("click", "b", -2.5, list_id=other.list_id(user=spot.user)), spot.event("click", "b", -2.2))
    assert (spot.sales(), other.sales()) == ((1, 0, 0), (1, 1, 19.99))


@pytest.mark.parametrize(("group", "revenue"), [("product", 1), (None, 0)])
def test_a_variant_is_credited_where_the_placement_groups(spot, group, revenue):
    for item, product in [("small", "shirt"), ("large", "shirt"), ("mug", "mug")]:
        put_item(spot.database, item, attributes={"product": product, "brand": "Acme"})
    spot.send(
        spot.event("click", "small", -3, list_id=spot.list_id(group=group)),
        spot.event("purchase", "large", -2, value=1.0),
        spot.event("purchase", "mug", -2, value=10.0),
    )
    assert spot.earned()["revenue"] == revenue


@pytest.mark.parametrize(("one", "other", "sales"), [("", "", 0), (7, 7.0, 1), (7.0, "7", 1), (["", "a"], ["a"], 1)])
def test_variants_are_those_that_a_list_would_group(spot, one, other, sales):
    put_item(spot.database, "clicked", attributes={"parent": one})
    put_item(spot.database, "bought", attributes={"parent": other})
    click = spot.event("click", "clicked", -3, list_id=spot.list_id(group="parent"))
    spot.send(click, spot.event("purchase", "bought", -2))
    assert spot.sales() == (1, sales, 0)


@pytest.mark.parametrize(("basket", "left"), [(None, 10), ("first", 20), ("another", 30)])
def test_a_refund_undoes_the_latest_purchase_or_that_of_its_basket(spot, basket, left):
    spot.send(
        spot.event("click", "a", -20, list_id=spot.list_id()),
        spot.event("purchase", "a", -19, value=10.0, basket_id="first"),
        spot.event("purchase", "a", -18, value=20.0, basket_id="second"),
    )
    spot.send(spot.event("refund", "a", -1, basket_id=basket))
    assert spot.earned()["revenue"] == left


def test_a_forged_expired_or_borrowed_list_id_is_stored_and_not_credited(spot):
    forged = make_list_id("a guess", spot.name, 1, None, spot.time(-1), None, None, [])
    for_anyone = make_list_id(spot.secret, spot.name, 1, None, spot.time(-1), None, None, [])
    list_ids = [forged, "nonsense", spot.list_id(day=-32), spot.list_id(user="someone else"), for_anyone]
    spot.send(*(spot.event("click", f"i{n}", -1, list_id=each) for n, each in enumerate(list_ids)))
    assert [item["item_id"] for item in spot.earned()["top_items"]] == ["i4"]
    apply_write(spot.database, writes.withdraw_events(spot.user, item_id="i0"))  # which fails if it is not there


def test_order_retries_and_files_give_the_same_totals(new_spot):
    outcomes = []
    for attempt in range(3):
        spot, dice = new_spot(), random.Random(1)
        kinds = ["impression", "click", "purchase", "purchase", "refund"]
        events = [
            spot.event(dice.choice(kinds), dice.choice("abc"), -n / 4, list_id=spot.list_id(), value=n + 0.1)
            for n in range(30)
        ]
        if attempt == 0:
            spot.send(*events)
        elif attempt == 1:
            for event in dice.sample(events + events[:10], 40):
                spot.send(event)
        else:
            for part in (events[:20], events[10:]):
                store_sample(spot.database, {"events": part})
                spot.earned()
        outcomes.append(spot.earned() | {"placement": None})
    assert outcomes[0]["revenue"] > 0
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_late_purchase_takes_over_the_refund_of_an_older_one(spot):
    click_and_buy(spot)
    spot.send(spot.event("refund", "b", 0.2))
    assert spot.sales() == (1, 0, 0)
    spot.send(spot.event("purchase", "b", 0.1, value=5.0))
    assert spot.sales() == (1, 1, 19.99)


def test_a_withdrawn_click_takes_its_sale_with_it(spot):
    click_and_buy(spot)
    apply_write(spot.database, writes.withdraw_events(spot.user, type="click"))
    assert spot.sales() == (0, 0, 0)


def test_a_guests_click_is_credited_with_the_accounts_purchase(spot):
    guest = f"{spot.name}-guest"
    click_and_buy(spot, user_id=guest)
    spot.send(spot.event("click", "a", -1, list_id=spot.list_id(user=guest), user_id=guest))
    spot.send(spot.event("purchase", "a", -0.5, value=5.0))
    apply_write(spot.database, partial(merge_user, user_id=spot.user, guest_id=guest))
    assert spot.sales() == (2, 2, 24.99)


def test_a_deleted_item_keeps_what_it_earned(spot):
    click_and_buy(spot, spot.name)
    apply_write(spot.database, writes.delete_item(spot.name))
    click_and_buy(spot)
    assert spot.sales() == (2, 2, 39.98)


def test_erasure_leaves_the_totals_and_no_credit(spot):
    def credited():
        return ask(spot.database, lambda connection: connection.scalar(select(func.count()).select_from(credits)))

    before = credited()
    click_and_buy(spot)
    assert credited() > before
    apply_write(spot.database, writes.erase_user(spot.user))
    assert (spot.sales(), credited()) == ((1, 1, 19.99), before)


def test_retention_leaves_the_totals_even_of_events_not_yet_counted(spot):
    click_and_buy(spot)
    act(spot.database, spot.event("click", "a", -4, list_id=spot.list_id()))
    assert delete_events(spot.database, 1, ["click"]).events >= 2
    spot.send(spot.event("click", "c", 0, list_id=spot.list_id()))
    assert spot.sales() == (3, 1, 19.99)
