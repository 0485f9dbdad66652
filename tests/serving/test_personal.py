import asyncio
import json
import math

import pytest

from tastegraph.errors import InvalidInputError
from tastegraph.jobs.running import train_now
from tastegraph.serving import lists
from tastegraph.serving.diagnosis import why_not
from tastegraph.serving.loading import open_live
from tastegraph.serving.request import ListRequest
from tastegraph.store import writes
from tests.support.commands import run_cli
from tests.support.shop import ITEMS, USERS, catch_up, every_list, ids, list_for, list_of, rank_for
from tests.support.writing import act, apply_write, put_item, put_user, rate


def visit(live, n=5, **visitor):
    return list_of(live, "recommendations", n=n, **visitor)


def genres(answer):
    return {name[0] for name in ids(answer)}


def rank(live, item_ids, **options):
    return rank_for(live, "h-fan0", item_ids, **options)


def seen_by(live, user):
    return set(ITEMS) - set(ids(list_for(live, user, n=100)))


def test_each_group_gets_its_own_items_from_its_history(live):
    for user in ("h-fan0", "c-fan0"):
        answer = list_for(live, user, n=5)
        assert genres(answer) == {user[0]}
        assert {entry["source"] for entry in answer["items"]} == {"history"}
        assert answer["model_id"] == 1


def test_an_empty_store_gives_empty_lists(store):
    lists = every_list(open_live(store))
    assert lists.pop("rank") == ITEMS
    assert not any(lists.values())
    assert list_for(open_live(store), "u", where=["a:b"], cap=["a:1"], predict=True, explain=True)["items"] == []


def test_with_no_model_everyone_gets_the_popular_items_that_they_have_not_seen(store):
    rate(store, *((f"u{user}", f"i{item}", 5) for item in range(4) for user in range(item + 1)))
    live = open_live(store)
    answer = list_for(live, "u2", explain=True)
    assert (ids(answer), answer["model_id"], answer["next_cursor"]) == (["i1", "i0"], None, None)
    assert answer["items"][0]["source"] == answer["items"][0]["reasons"][0]["signal"] == "popularity"
    assert ids(list_for(live, "nobody")) == ["i3", "i2", "i1", "i0"]
    assert lists.similar_users(live, "u2", 5)["users"] == []


def test_a_short_list_begins_a_longer_one(any_shop):
    live = open_live(any_shop)
    for short, long in zip(every_list(live, n=5).values(), every_list(live, n=20).values(), strict=True):
        assert short == long[:5]


def test_a_viewed_item_can_be_recommended_until_it_is_bought(any_shop):
    live = open_live(any_shop)
    act(any_shop, *({"item_id": "h3", "type": "view", "timestamp": 1.7e9 + second} for second in range(3)))
    assert "h3" in ids(list_for(catch_up(live, any_shop), "u", n=100))
    act(any_shop, {"item_id": "h3", "type": "purchase"})
    assert "h3" not in ids(list_for(catch_up(live, any_shop), "u", n=100))
    assert "h3" in ids(list_for(live, "u", n=100, repeats=True))


def test_new_users_are_served_by_their_attributes_and_then_by_their_ratings(shop):
    live = open_live(shop)
    put_user(shop, "ann", attributes={"club": "h"})
    put_user(shop, "bob", attributes={"club": "c"})
    catch_up(live, shop)
    assert (genres(list_for(live, "ann", n=3)), genres(list_for(live, "bob", n=3))) == ({"h"}, {"c"})
    assert list_for(live, "ann")["items"][0]["source"] == "attributes"
    assert list_for(live, "nobody")["items"][0]["source"] == "popularity"
    rate(shop, *(("ann", f"c{number}", 5) for number in range(5)))
    assert genres(list_for(catch_up(live, shop), "ann", n=3)) == {"c"}


def test_a_visitor_is_served_from_whatever_the_request_says(live):
    assert genres(visit(live, ratings=[{"item_id": "c1", "rating": 5}, {"item_id": "no", "rating": 5}])) == {"c"}
    assert genres(visit(live, events=[{"item_id": "h1", "type": "never-stored"}])) == {"h"}
    assert genres(visit(live, n=3, tags=["comedy"])) == {"c"}
    assert genres(visit(live, n=3, attributes={"club": "h"})) == {"h"}
    assert ids(visit(live)) == ids(list_for(live, "nobody", n=5))
    assert set(ids(visit(live, n=100, item_ids=["c0", "c1"]))) == set(ITEMS) - {"c0", "c1"}


def test_a_visitors_latest_rating_of_an_item_counts_and_must_be_on_the_scale(live):
    late, early = ({"item_id": "c1", "rating": rating, "timestamp": at} for rating, at in [(5, 1.7e9), (1, 1.6e9)])
    assert visit(live, ratings=[late, early]) == visit(live, ratings=[late])
    with pytest.raises(InvalidInputError, match="row 1, rating: 50 is outside"):
        visit(live, ratings=[late, {"item_id": "c2", "rating": 50}])


def test_a_batch_gives_each_user_their_own_list_and_refuses_too_much(live):
    users = [*USERS, "nobody"]
    answer = asyncio.run(lists.answer_each(live, ListRequest(n=3), users))
    assert [(each["user_id"], each["items"]) for each in answer["lists"]] == [
        (user, list_for(live, user, n=3)["items"]) for user in users
    ]
    with pytest.raises(InvalidInputError, match="at most 200,000"):
        asyncio.run(lists.answer_each(live, ListRequest(n=1000), ["u"] * 201))


def test_rank_gives_the_scores_of_the_list_with_unknown_ids_last(live):
    listed = list_for(live, "h-fan0", n=20)["items"]
    names = [entry["item_id"] for entry in listed]
    ranked = rank(live, ["zz", *reversed(names), "aa", names[0]])["items"]
    assert [entry["item_id"] for entry in ranked[20:]] == ["zz", "aa"]
    assert (ranked[-1]["score"], ranked[-1]["source"]) == (None, "unknown")
    scores = {entry["item_id"]: entry["score"] for entry in ranked[:20]}
    assert scores == pytest.approx({entry["item_id"]: entry["score"] for entry in listed}, abs=1e-4)
    assert list(scores.values()) == sorted(scores.values(), reverse=True)


def test_rank_keeps_seen_items_unless_told_not_to_and_pages_through_unknown_ids(live):
    seen = min(seen_by(live, "h-fan0"))
    assert (ids(rank(live, [seen])), ids(rank(live, [seen], repeats=False))) == ([seen], [])
    assert ids(rank(live, ["x", "c1"], where=["genres:Comedy"])) == ["c1"]
    first = rank(live, ["x", "y", "c1", "z"], n=2)
    assert ids(first) + ids(rank(live, ["x", "y", "c1", "z"], n=2, cursor=first["next_cursor"])) == ["c1", *"xyz"]


def test_reasons_name_the_users_own_items_and_add_up_to_the_score(live):
    named, others = set(), 0
    for entry in list_for(live, "h-fan0", explain=True, boost=["brand:b1^2"])["items"]:
        assert sum(signal["share"] for signal in entry["reasons"]) == pytest.approx(entry["score"], abs=1e-3)
        for signal in filter(lambda signal: signal["because"], entry["reasons"]):
            assert sum(cause["share"] for cause in signal["because"]) == pytest.approx(signal["share"], abs=1e-3)
            named |= {(cause["item_id"], cause["title"]) for cause in signal["because"] if "item_id" in cause}
            others += signal["because"][-1].get("others", 0)
    assert named
    assert others
    assert named <= {(name, name.upper()) for name in seen_by(live, "h-fan0")}


def test_similar_users_share_a_taste_and_an_erased_one_is_never_among_them(shop):
    def similar(live):
        return [user["user_id"] for user in lists.similar_users(live, "h-fan0", 5)["users"]]

    live = open_live(shop)
    before = similar(live)
    assert {name[0] for name in before} == {"h"}
    apply_write(shop, writes.erase_user(before[0]))
    for state in (catch_up(live, shop), open_live(shop)):
        assert len(similar(state)) == 5
        assert before[0] not in similar(state)
    assert list_for(live, before[0]) == list_for(live, "nobody")


def test_a_store_with_events_alone_recommends(store):
    pairs = [(user, item) for user in range(16) for item in range(12) if user % 2 == item % 2 and (user + item) % 3]
    act(store, *({"user_id": f"u{user}", "item_id": str(item), "type": "purchase"} for user, item in pairs))
    train_now(store)
    assert set(ids(list_for(open_live(store), "u0", n=2))) == {"0", "6"}


def test_why_not_names_what_keeps_an_item_out(shop):
    put_item(shop, "c29", hidden=True)
    live = open_live(shop)
    first = list_for(live, "h-fan0", n=1)
    order = ids(list_for(live, "h-fan0", n=100))
    cases = {
        "listed": (order[0], {}),
        "unknown": ("no", {}),
        "hidden": ("c29", {}),
        "seen": (min(seen_by(live, "h-fan0") - {"c29"}), {}),
        "excluded": (order[0], {"exclude": [order[0]]}),
        "served": (order[0], {"cursor": first["next_cursor"]}),
        "filtered": (order[0], {"where": ["year:1900..", "genres:Comedy"]}),
        "capped": (order[1], {"n": 2, "cap": ["genres:1"]}),
        "outranked": (order[14], {}),
    }
    user = {"user_id": "h-fan0"}
    found = {name: why_not(live, ListRequest(**user | options), item) for name, (item, options) in cases.items()}
    assert [answer["verdict"] for answer in found.values()] == list(cases)
    assert "genres:Comedy" in found["filtered"]["detail"]
    assert (found["listed"]["position"], found["outranked"]["position"]) == (1, 15)
    assert found["outranked"]["score"] <= found["outranked"]["cutoff"]


def test_the_command_gives_the_servers_list(trained, live):
    url, words = trained.settings.database_url, ["recommend", "h-fan0", "-n", 3, "--where", "-brand:b0"]
    expected = list_for(live, "h-fan0", n=3, where=["-brand:b0"])
    assert json.loads(run_cli(url, *words, "--json").out) == expected
    table = run_cli(url, *words, "--predict", "--explain").out.splitlines()
    assert [line.split()[0] for line in table[2:]] == ids(expected)
    assert "does not know this user" in run_cli(url, "recommend", "nobody").err
    assert run_cli(url, "recommend", "u", "-n", 0, check=False).err.startswith("Error: --n: ")


@pytest.mark.parametrize("method", ["default", "spgraph", "rit-ua"])
@pytest.mark.parametrize(
    "pairs",
    [[(0, item) for item in range(5)], [(user, 0) for user in range(5)], [(key, key) for key in range(10)]],
    ids=["one user", "one item", "diagonal"],
)
def test_a_model_of_degenerate_data_answers_everything_with_finite_numbers(store, method, pairs):
    rate(store, *((f"u{user}", f"h{29 - item}", 3) for user, item in pairs))
    train_now(store, method)
    live = open_live(store)
    rate(store, ("u0", "later", 3), ("newcomer", "later", 3))
    catalogue = {"later", *(f"h{29 - item}" for _, item in pairs)}
    assert set(every_list(catch_up(live, store), "u0", repeats=True)["similar"]) == catalogue - {"h29"}
    for user in ("u0", "newcomer", "nobody"):
        answer = list_for(live, user, n=100, repeats=True, predict=True, explain=True)
        assert set(ids(answer)) == catalogue
        assert all(math.isfinite(entry["score"]) and entry["predicted_rating"] == 3 for entry in answer["items"])
        assert user not in [other["user_id"] for other in lists.similar_users(live, user, 10)["users"]]


def test_purchases_outweigh_views_and_a_lowest_rating_sinks_an_items_neighbours(shop):
    for user, bought, viewed in [("ann", "h", "c"), ("bob", "c", "h")]:
        for group, kind in [(bought, "purchase"), (viewed, "view")]:
            act(shop, *({"user_id": user, "item_id": f"{group}{n}", "type": kind} for n in range(3)))
    rate(shop, ("cat", "h0", 5), ("cat", "c0", 1), ("dan", "h0", 1), ("dan", "c0", 5))
    live = open_live(shop)
    for user, leading in {"ann": "h", "bob": "c", "cat": "h", "dan": "c"}.items():
        assert [item[0] for item in ids(list_for(live, user, n=5))].count(leading) >= 4, user
