"""Variants, context, causes, best-sellers, rotation, interests and audiences."""

import time

import pytest

from tastegraph.errors import InvalidInputError, NotFoundError
from tastegraph.serving.audience import AudienceOptions, audience_of
from tastegraph.serving.interests import interests_of
from tastegraph.serving.loading import open_live
from tastegraph.serving.placements import Placement, check_placement
from tastegraph.store import writes
from tastegraph.store.contents import read_contents
from tests.support.shop import ITEMS, USERS, catch_up, every_list, ids, list_for, list_of, rank_for, without_cache
from tests.support.writing import act, apply_write, put_item, put_user, rate, state_of

DAY = 86_400
USER = "h-fan0"


def by(user, item, type, **fields):
    return {"user_id": user, "item_id": item, "type": type, **fields}


def shown(item, times, days_ago=0):
    return [by(USER, item, "impression", timestamp=time.time() - days_ago * DAY - 60 - step) for step in range(times)]


def test_fields_are_as_written_and_follow_writes(any_shop):
    live = open_live(any_shop)
    put_item(any_shop, "h1", attributes={"price": 9.5, "sizes": ["S", "M"]})
    entries = list_of(catch_up(live, any_shop), "popular", n=60, fields=["price,sizes", "year"])["items"]
    found = {entry["item_id"]: entry["attributes"] for entry in entries}
    assert (found["h1"], found["h2"]) == ({"price": 9.5, "sizes": ["S", "M"], "year": 1981}, {"year": 1982})


def test_every_list_holds_one_variant_and_none_of_a_seen_or_context_item(any_shop):
    rate(any_shop, ("newcomer", "h3", 5))  # c3 is of the same year, as c29 is of h29's
    for kind, listed in every_list(open_live(any_shop), "newcomer", group="year").items():
        years = [name[1:] for name in listed]
        assert len(years) == len(set(years)), kind
        assert "3" not in years or kind in ("unknown user", "visitor")
        assert "29" not in years or kind not in ("visitor", "similar", "together")


def test_a_filter_can_take_its_value_from_the_item_or_the_user(shop):
    put_user(shop, USER, attributes={"brand": "B2"})
    live = open_live(shop)

    def brands(answer):
        return {entry["attributes"]["brand"] for entry in answer["items"]}

    assert brands(list_of(live, "similar", "h1", where=["brand:$item"], fields=["brand"])) == {"b1"}
    assert "b1" not in brands(list_of(live, "similar", "h1", where=["-brand:$item"], fields=["brand"]))
    assert brands(list_for(live, USER, where=["brand:$user"], fields=["brand"])) == {"b2"}
    assert list_for(live, "h-fan1", where=["brand:$user"]) == list_for(live, "h-fan1")
    with pytest.raises(InvalidInputError, match="needs an item"):
        list_for(live, USER, where=["brand:$item"])


def test_a_basket_and_unsent_events_add_to_a_known_user(shop):
    rate(shop, ("newcomer", "h9", 5))
    live, basket = open_live(shop), ["c0", "c1", "c2"]
    listed = ids(list_for(live, "newcomer", item_ids=basket, n=60))
    assert set(listed) == set(ITEMS) - {"h9", *basket} and listed[0][0] == "c"
    events = [{"item_id": name, "type": "purchase"} for name in basket]
    assert ids(list_of(live, "rank", user_id="newcomer", candidates=["c3", "h3"])) == ["h3", "c3"]
    assert ids(list_of(live, "rank", user_id="newcomer", candidates=["h3", "c3"], events=events)) == ["c3", "h3"]


def test_buy_again_holds_only_what_was_taken_and_kept(any_shop):
    act(any_shop, *(by("buyer", item, "purchase") for item in ("h1", "h2", "h3")), by("buyer", "h4", "view"))
    act(any_shop, by("buyer", "h3", "refund"))
    answer = list_for(open_live(any_shop), "buyer", repeats="only", because=True)
    assert sorted(ids(answer)) == ["h1", "h2"]
    assert {entry["because"]["kind"] for entry in answer["items"]} == {"again"}


def test_because_credits_only_what_the_user_liked(live):
    credited = 0
    for user in USERS[::4]:
        history = live.profile(live.users.key_of(user)).history
        liked = {live.catalogue.names.ids[key] for key in history.item[history.rating >= 4]}
        for entry in list_for(live, user, n=60, because=True, fields=["genres", "brand"])["items"]:
            cause = entry["because"]
            credited += cause["kind"] == "item"
            assert cause["kind"] != "item" or cause["item_id"] in liked
            if cause["kind"] == "attribute" and cause["attribute"] != "tag":
                assert entry["attributes"][cause["attribute"]] == cause["value"]
    assert credited > 20


def test_because_drops_an_item_that_was_bought_and_then_disliked(shop):
    def credited():
        return {entry["because"].get("item_id") for entry in list_for(open_live(shop), "buyer", because=True)["items"]}

    act(shop, *(by("buyer", "h1", type) for type in ("view", "cart", "purchase")))
    assert "h1" in credited()
    act(shop, by("buyer", "h1", "dislike"))
    assert "h1" not in credited()


def test_because_says_popular_or_new_when_that_is_the_cause(any_shop):
    put_item(any_shop, "fresh", title="Fresh")
    act(any_shop, by("buyer", "h1", "purchase"), by("buyer", "h2", "purchase"))
    live = open_live(any_shop)
    assert {entry["because"]["kind"] for entry in list_for(live, "nobody", because=True)["items"]} <= {
        "popular",
        "trending",
    }
    assert rank_for(live, "nobody", ["fresh"], because=True)["items"][0]["because"]["kind"] == "new"
    assert list_of(live, "together", "h1", because=True)["items"][0]["because"]["item_id"] == "h1"


def test_a_public_row_names_no_attribute_outside_its_fields(live):
    def kinds(**options):
        answer = list_of(live, "recommendations", tags=["Horror"], because=True, **options)
        return {entry["because"]["kind"] for entry in answer["items"]}

    assert "attribute" in kinds(nameable=("genres",)) and "attribute" not in kinds(nameable=())


def test_best_sellers_count_people_by_type_and_period(any_shop):
    now, live = time.time(), open_live(any_shop)
    assert ids(list_of(live, "popular", type="purchase")) == []
    sales = (
        ("c9", 30, 20, "purchase"),
        ("h9", 2, 15, "Order Completed"),
        ("h8", 1, 13, "purchase"),
        ("h7", 0, 40, "view"),
    )
    for item, days_ago, people, type in sales:
        act(any_shop, *(by(user, item, type, timestamp=now - days_ago * DAY) for user in USERS[:people]))
        list_of(catch_up(live, any_shop), "popular", type="purchase", days=7)
    act(any_shop, *(by(USER, "h8", "purchase", basket_id=f"order-{number}") for number in range(50)))
    for state in catch_up(live, any_shop), without_cache(any_shop):
        assert ids(list_of(state, "popular", type="purchase")) == ["c9", "h9", "h8"]
        assert ids(list_of(state, "popular", type="purchase", days=7)) == ["h9", "h8"]
        assert ids(list_of(state, "trending", type="purchase", days=7)) == ["h9", "h8"]
        assert ids(list_of(state, "popular", days=7))[0] == "h7"
    for user in USERS[:13]:
        apply_write(any_shop, writes.erase_user(user))
    assert ids(list_of(catch_up(live, any_shop), "popular", type="purchase", days=7)) == ["h9"]


@pytest.mark.parametrize("slip", ["Horrro", "Horor", "Horrror", "Horrer", "Comedy|Hroror"])
def test_a_value_one_letter_off_is_refused_in_a_saved_rule_but_not_in_a_request(live, slip):
    assert ids(list_for(live, USER, where=[f"genres:{slip}"])) == ids(list_for(live, USER, where=[f"genres:\\{slip}"]))
    with pytest.raises(InvalidInputError, match=r"rules\[0\].where: .* Did you mean genres:Horror"):
        check_placement(live, Placement(rules=[{"where": f"genres:{slip}"}]))
    check_placement(live, Placement(rules=[{"where": f"genres:\\{slip}"}]))


def test_a_value_that_is_simply_absent_matches_nothing(shop):
    put_item(shop, "h1", attributes={"cut": "Shorts"})
    put_item(shop, "h2", attributes={"cut": "Shirts"})
    live = open_live(shop)
    put_item(shop, "h2", attributes={"cut": None})
    for text in "genres:Western", "brand:b7", r"genres:\Horrer", "cut:Shirts":
        assert ids(list_of(catch_up(live, shop), "popular", where=[text])) == []


def test_an_ignored_item_sinks_for_that_user_and_comes_back(any_shop):
    live = open_live(any_shop)
    before, others = ids(list_for(live, USER)), list_for(live, "h-fan1")
    act(any_shop, *shown(before[0], 8), *shown(before[1], 2), *shown(before[2], 8, days_ago=10))
    for state in catch_up(live, any_shop), without_cache(any_shop):
        assert ids(list_for(state, USER))[:5] == before[1:6]
        assert list_for(state, "h-fan1") == others
    reasons = rank_for(live, USER, before[:1], explain=True)["items"][0]["reasons"]
    assert [reason["share"] < -3 for reason in reasons if reason["signal"] == "rotation"] == [True]
    act(any_shop, by(USER, before[0], "view"))
    reasons = rank_for(catch_up(live, any_shop), USER, before[:1], explain=True)["items"][0]["reasons"]
    assert "rotation" not in {reason["signal"] for reason in reasons}


def test_impressions_stay_out_of_training_and_histories_and_go_with_their_user(shop):
    live, before, written = open_live(shop), read_contents(shop).data, state_of(shop).feedback_written
    act(shop, *shown("c29", 5), *shown("c28", 5, days_ago=20))
    contents, key = read_contents(shop), live.users.key_of(USER)
    assert len(contents.data.histories.cells.item) == len(before.histories.cells.item)
    assert (len(contents.data.events.item), len(contents.impressions.item)) == (0, 5)
    assert state_of(shop).feedback_written == written
    assert catch_up(live, shop).changed_histories() == [] and len(live.impressions.of(key).item) == 5
    apply_write(shop, writes.erase_user(USER))
    assert not len(catch_up(live, shop).impressions.of(key).item)


def test_interests_follow_likes_and_give_a_filter_that_works(any_shop):
    odd = "-Rock|Pop..$user"
    put_item(any_shop, "h0", attributes={"mood": odd})
    rate(any_shop, (USER, "h0", 5))
    live = open_live(any_shop)
    assert [each["value"] for each in interests_of(live, USER, "genres", 5)["interests"]] == ["Horror"]
    (interest,) = interests_of(live, USER, "mood", 5)["interests"]
    assert (interest["value"], ids(list_of(live, "popular", where=[interest["where"]]))) == (odd, ["h0"])
    assert interests_of(live, USER, "tag", 5)["interests"][0]["value"] == "Classic"
    stranger = interests_of(live, "nobody", "genres", 5)
    assert stranger["source"] == "popularity" and len(stranger["interests"]) == 2


def test_an_audience_is_the_likely_users_who_have_not_had_the_item(shop):
    def audience(item, **options):
        return [user["user_id"] for user in audience_of(live, item, AudienceOptions(**options))["users"]]

    live = open_live(shop)
    assert {user[0] for user in audience("h8", n=10)} == {"h"}
    first, second = audience("h8", n=2)
    rate(shop, (first, "h8", 5), (second, "h8", 1))
    put_item(shop, "new-comedy", attributes={"genres": "Comedy"})
    catch_up(live, shop)
    assert {first, second}.isdisjoint(audience("h8"))
    assert {first, second}.intersection(audience("h8", repeats=True)) == {first}
    assert {user[0] for user in audience("h8", when=["club:c"])} == {"c"}
    assert {user[0] for user in audience("new-comedy", n=10)} == {"c"}
    with pytest.raises(NotFoundError):
        audience("nothing")
