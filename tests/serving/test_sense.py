"""Lists that a shopper would call sensible, on half a year of a generated shop's visits."""

from contextlib import closing

import numpy as np
import pytest

from tastegraph.jobs.running import train_now
from tastegraph.model.data import DAY
from tastegraph.model.lists import examples
from tastegraph.serving.diagnosis import why_not
from tastegraph.serving.loading import open_live
from tastegraph.serving.request import ListRequest
from tastegraph.store import writes
from tastegraph.store.records import Item
from tests.serving.conftest import sqlite_store
from tests.support.shop import catch_up, ids, list_for, list_of, rank_for, without_cache
from tests.support.writing import act, apply_write, put_item, rate

SHELVES, DEPTH, PEOPLE, NOW = 12, 60, 400, 1.7e9
GOODS = [f"s{shelf}-{number}" for shelf in range(SHELVES) for number in range(DEPTH)]
HITS, STAPLES = [f"hit-{number}" for number in range(20)], [f"staple-{number}" for number in range(10)]
USERS = [f"u{user}" for user in range(PEOPLE)]


def shelf_of(item):
    return item.partition("-")[0]


def event(user, item, at=NOW, event_type="purchase"):
    return {"user_id": user, "item_id": item, "timestamp": at, "type": event_type}


def stock(database):
    """A visit keeps to one shelf, mostly the user's own, bar some hits and their staple. Low numbers sell best."""
    chance, odds, events, ratings = np.random.default_rng(0), 1 / np.arange(5, DEPTH + 5), [], []
    for user, name in enumerate(USERS):
        picks = {}
        for start in np.sort(NOW - chance.uniform(0.1, 180, chance.integers(2, 7)) * DAY):
            shelf = user % SHELVES if chance.random() < 0.7 else chance.integers(SHELVES)
            goods = [f"s{shelf}-{number}" for number in chance.choice(DEPTH, 4, replace=False, p=odds / odds.sum())]
            visit = chance.permutation([*goods, *chance.choice(HITS, 2, replace=False)]).tolist()
            picks = {item: start + 60 * step for step, item in enumerate(visit)} | picks
            events.append(event(name, STAPLES[user % len(STAPLES)], start + 400))
        events += [event(name, item, at) for item, at in picks.items()]
        ratings += [(name, item, int(chance.integers(4, 6)), picks[item]) for item in list(picks)[:2]]
        ratings.append((name, f"s{(user + 6) % SHELVES}-{chance.integers(DEPTH)}", 1, min(picks.values())))
    items = [Item(item_id=name, attributes={"shelf": shelf_of(name)}) for name in (*GOODS, *HITS, *STAPLES)]
    apply_write(database, writes.put_entities("item", items))
    act(database, *events)
    rate(database, *ratings)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with closing(sqlite_store(tmp_path_factory.mktemp("visits"))) as database, pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "MOST_QUESTIONS", 500)
        stock(database)
        train_now(database)
        yield database


@pytest.fixture(scope="module")
def live(trained):
    return open_live(trained)


def scores_for(live, user, items):
    scores = {entry["item_id"]: entry["score"] for entry in rank_for(live, user, items)["items"]}
    return np.array([scores[item] for item in items])


@pytest.mark.parametrize("number", [0, 10, 40], ids=["a good seller", "a fair one", "a poor one"])
def test_a_basket_of_one_item_gets_its_like_and_not_the_best_sellers(live, number):
    best_sellers = set(ids(list_of(live, "popular", n=20)))
    for shelf in range(SHELVES):
        listed = ids(list_of(live, "recommendations", f"s{shelf}-{number}"))
        assert len(best_sellers & set(listed)) <= 2 and list(map(shelf_of, listed)).count(f"s{shelf}") >= 7


def test_one_star_does_not_give_the_five_star_list(shop):
    rate(shop, *((f"{stars} on {shelf}", f"s{shelf}-3", stars, NOW) for stars in (1, 5) for shelf in range(SHELVES)))
    live = open_live(shop)
    for shelf in range(SHELVES):
        low, high = (set(ids(list_for(live, f"{stars} on {shelf}"))) for stars in (1, 5))
        assert len(low & high) <= 2 and f"s{shelf}" not in map(shelf_of, low)


@pytest.mark.parametrize("horizon", ["soon", "next"])
@pytest.mark.parametrize("event_type", ["dislike", "refund", "remove_from_cart", "Not Interested"])
def test_what_speaks_against_an_item_lowers_its_relatives(live, shop, event_type, horizon):
    act(shop, *(event(USERS[user], f"s{user}-{DEPTH - 1}", event_type=event_type) for user in range(SHELVES)))
    after = open_live(shop)
    for user in range(SHELVES):
        relatives = ids(list_of(live, "similar", f"s{user}-{DEPTH - 1}", n=5, user_id=USERS[user]))
        then, now = (rank_for(state, USERS[user], relatives, horizon=horizon)["items"] for state in (live, after))
        assert sum(entry["score"] for entry in now) < sum(entry["score"] for entry in then)


def test_a_type_means_the_same_in_any_spelling(shop):
    spellings = ["view", "View", "view_item", "Product Viewed"]
    act(shop, *(event(name, "s1-1", event_type=name) for name in (*spellings, "purchase")))
    act(shop, *(event(name, "s2-1", event_type="cart") for name in (*spellings, "purchase")))
    live = open_live(shop)
    lists = [list_for(live, name, n=30)["items"] for name in spellings]
    assert all(listed == lists[0] for listed in lists) and lists[0] != list_for(live, "purchase", n=30)["items"]


def test_three_clicks_turn_a_known_users_list_toward_them(shop):
    live, shelves = open_live(shop), {name: f"s{(user + 3) % SHELVES}" for user, name in enumerate(USERS[:40])}
    for name, shelf in shelves.items():
        act(shop, *(event(name, f"{shelf}-{20 + step}", NOW + 30 * step, "click") for step in range(3)))
    catch_up(live, shop)
    followed = [
        list(map(shelf_of, ids(list_for(live, name, exclude=[f"{shelf}-{20 + step}" for step in range(3)])))).count(
            shelf
        )
        for name, shelf in shelves.items()
    ]
    assert np.mean(np.array(followed) >= 3) >= 0.95


def test_new_items_in_a_group_of_their_own_lead_one_anothers_similar_items(shop):
    live, kettles = open_live(shop), {"steel", "glass", "travel"}
    for name in sorted(kettles):
        put_item(shop, name, attributes={"shelf": "kettles"})
    for state in catch_up(live, shop), without_cache(shop):
        assert all(set(ids(list_of(state, "similar", name, n=2))) == kettles - {name} for name in kettles)


def test_trending_goes_by_people_who_buy_and_not_by_a_few_views_or_a_stray_id(shop):
    act(shop, *(event(f"viewer {turn}", "s0-50", NOW + turn, "view") for turn in range(50)))
    act(shop, *(event(f"buyer {turn}", "s1-50", NOW + turn) for turn in range(49)))
    act(shop, *(event(f"script {turn}", "undefined", NOW + turn) for turn in range(100)))
    act(shop, *(event("fan", "s2-50", NOW + turn) for turn in range(200)))
    listed = ids(list_of(open_live(shop), "trending"))
    assert listed[0] == "s1-50" and not {"undefined", "s2-50"} & set(listed)


def test_ten_ids_with_one_view_each_make_no_trend(shop):
    act(shop, *(event(f"puppet {turn}", "s0-50", NOW + turn, "view") for turn in range(10)))
    assert "s0-50" not in ids(list_of(open_live(shop), "trending", n=5))


def test_the_true_best_ten_are_rarely_missed_and_why_not_says_when_they_are(live):
    missed = 0
    for name in USERS[:100]:
        best = ids(rank_for(live, name, [*GOODS, *HITS, *STAPLES], repeats=False, n=10))
        for item in set(best) - set(ids(list_for(live, name))):
            missed += 1
            assert why_not(live, ListRequest(user_id=name), item)["verdict"] == "not_drawn"
    assert missed <= 10


def test_repeats_bring_back_a_users_staple_and_nothing_that_they_did_not_take(live):
    leads = mixed_in = 0
    for user, name in enumerate(USERS[:100]):
        staple, again = STAPLES[user % len(STAPLES)], ids(list_for(live, name, repeats="only", n=100))
        assert not set(again) & set(ids(list_for(live, name, n=1000)))
        leads += again[0] == staple
        mixed_in += staple in ids(list_for(live, name, repeats=True))
    assert leads >= 90 and mixed_in >= 90


def test_a_restart_agrees_on_trends_and_lists_with_a_server_that_followed_the_writes(shop):
    live, chance = open_live(shop), np.random.default_rng(1)
    for day in (0, 3, 1, 9, 9.5):  # one batch comes late
        picks = zip(chance.choice(USERS, 40).tolist(), chance.choice(GOODS[::9], 40).tolist(), strict=True)
        act(shop, *(event(user, item, NOW + (day + chance.random() / 2) * DAY) for user, item in picks))
        catch_up(live, shop)
    restarted = without_cache(shop)
    assert restarted.trends.present == live.trends.present > NOW + 9 * DAY
    assert restarted.trends.trend()[: len(GOODS)] == pytest.approx(live.trends.trend()[: len(GOODS)], abs=1e-5)
    for name in USERS[:20]:
        assert scores_for(restarted, name, GOODS) == pytest.approx(scores_for(live, name, GOODS), abs=1e-3)


@pytest.mark.parametrize(
    "kinds",
    [("kettle", "wool socks", "garden hose"), ("电热水壶", "羊毛袜子", "花园软管"), ("чайник", "носки", "шланг")],
    ids=["English", "Chinese", "Russian"],
)
def test_a_catalogue_with_no_feedback_trains_and_gives_similar_items_by_their_titles(store, kinds):
    titles = {f"{kind}-{number}": f"{kinds[kind]} No. {3 * number + kind}" for kind in range(3) for number in range(8)}
    items = [Item(item_id=name, title=title) for name, title in titles.items()]
    apply_write(store, writes.put_entities("item", items))
    train_now(store)
    live = open_live(store)
    for name in titles:
        for kind in ("similar", "recommendations"):
            assert list(map(shelf_of, ids(list_of(live, kind, name, n=5)))) == [shelf_of(name)] * 5


def test_a_new_item_that_a_sixth_of_the_users_just_bought_reaches_most_lists_at_once(shop):
    live, buyers = open_live(shop), PEOPLE // 6
    put_item(shop, "craze", attributes={"shelf": "toys"})
    act(shop, *(event(name, "craze", NOW + 60 * turn) for turn, name in enumerate(USERS[:buyers])))
    catch_up(live, shop)
    assert np.mean(["craze" in ids(list_for(live, name)) for name in USERS[buyers:]]) > 0.5
