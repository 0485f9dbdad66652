"""Writes since the snapshot must count just as they do once a snapshot holds them."""

import random
from contextlib import suppress

import pytest

from tastegraph.errors import NotFoundError
from tastegraph.jobs.running import train_now
from tastegraph.serving.loading import open_live
from tastegraph.store import versions, writes
from tests.support.shop import ITEMS, USERS, catch_up, every_list, ids, list_for, list_of, rank_for, without_cache
from tests.support.writing import act, apply_write, put_item, put_user, rate, tag


def test_a_rated_item_is_gone_from_the_next_list_and_back_when_withdrawn(any_shop):
    live = open_live(any_shop)
    best = ids(list_for(live, "h-fan0"))[0]
    rate(any_shop, ("h-fan0", best, 5))
    lists = every_list(catch_up(live, any_shop))
    assert {name for name, found in lists.items() if best in found} == {"unknown user", "visitor"}
    assert best in ids(list_for(live, "h-fan0", n=100, repeats=True))
    apply_write(any_shop, writes.withdraw_rating("h-fan0", best))
    assert ids(list_for(catch_up(live, any_shop), "h-fan0"))[0] == best


def test_a_stale_item_is_gone_at_once_after_a_restart_and_after_a_rollback(shop):
    act(shop, *({"item_id": name, "type": "purchase", "basket_id": "all"} for name in ITEMS))
    live = open_live(shop)
    assert all({"h0", "h1", "h2"} <= set(found) for found in every_list(live, repeats=True).values())
    put_item(shop, "h0", hidden=True)
    apply_write(shop, writes.delete_item("h1"))
    put_item(shop, "h2", attributes={"genres": "Comedy"})
    states = [catch_up(live, shop), open_live(shop), without_cache(shop)]
    train_now(shop)
    versions.activate(shop, 1)
    for state in (*states, open_live(shop)):
        assert state.model_id == 1
        for found in every_list(state, repeats=True).values():
            assert {"h0", "h1", "h2"} & set(found) == {"h2"}
        assert not any("h2" in found for found in every_list(state, repeats=True, where=["genres:Horror"]).values())
        reasons = [entry["reasons"] for user in USERS[:5] for entry in list_for(state, user, explain=True)["items"]]
        assert "h1" not in (named := {c.get("item_id") for each in reasons for s in each for c in s["because"]})
        assert "" not in named


def test_an_id_that_is_created_again_starts_afresh(shop):
    live = open_live(shop)
    apply_write(shop, writes.erase_user("h-fan0"))
    apply_write(shop, writes.delete_item("c0"))
    rate(shop, ("h-fan0", "c0", 5))
    for state in (catch_up(live, shop), open_live(shop)):
        assert sorted(ids(list_for(state, "h-fan0", n=100))) == sorted(set(ITEMS) - {"c0"})
        assert "c0" not in ids(list_for(state, "nobody", n=100, where=["genres:Comedy"]))


def random_write(store, chance):
    user, item = f"u{chance.randrange(6)}", f"i{chance.randrange(9)}"
    when = 1.7e9 + chance.randrange(3) * 86_400
    event = {"user_id": user, "item_id": item, "type": chance.choice(["view", "purchase", "dislike"])}
    choices = {
        lambda: rate(store, (user, item, chance.choice([0, 1, 4, 5]), when)): 8,
        lambda: act(store, event | {"timestamp": when, "basket_id": chance.choice([None, "a", "b"])}): 8,
        lambda: put_item(
            store, item, attributes={"size": chance.choice([1, [1, 2], 3])}, hidden=chance.random() < 0.2
        ): 3,
        lambda: put_user(store, user, attributes={"club": "x"}): 1,
        lambda: tag(store, "t", user_id=user, item_id=item): 2,
        lambda: apply_write(store, writes.withdraw_rating(user, item)): 3,
        lambda: apply_write(store, writes.withdraw_events(user, item_id=item)): 3,
        lambda: apply_write(store, writes.erase_user(user)): 0.5,
        lambda: apply_write(store, writes.delete_item(item)): 0.5,
    }
    with suppress(NotFoundError):
        chance.choices(list(choices), list(choices.values()))[0]()


def scores(live):
    answers = [list_for(live, f"u{user}") for user in range(6)]
    answers += [list_of(live, "together", f"i{item}") for item in range(9)]
    answers += [list_of(live, "popular", where=[rule]) for rule in ("size:2..", "-size:1", "tag:t")]
    answers.append(list_of(live, "trending"))
    return {(place, entry["item_id"]): entry["score"] for place, each in enumerate(answers) for entry in each["items"]}


@pytest.mark.parametrize("seed", range(3))
def test_following_random_writes_equals_a_new_snapshot(database, seed):
    chance = random.Random(seed)
    rate(database, ("anchor", "i0", 5, 1.7e9 + 3 * 86_400), ("anchor", "kept", 5, 1.7e9 + 3 * 86_400))
    put_item(database, "kept", attributes={"size": 0})
    live = open_live(database)
    for _ in range(3):
        for _ in range(30):
            random_write(database, chance)
            if chance.random() < 0.3:
                scores(catch_up(live, database))
        followed, live = catch_up(live, database), without_cache(database)
        assert scores(followed) == pytest.approx(scores(live), abs=1e-4)


def test_an_item_made_and_deleted_between_two_looks_is_not_ranked_as_unknown(database):
    live = open_live(database)
    for _ in range(2):
        put_item(database, "brief")
        apply_write(database, writes.delete_item("brief"))
    assert ids(rank_for(catch_up(live, database), "u", ["brief", "never"])) == ["never"]
