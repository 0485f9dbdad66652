"""Large requests are answered in turns, and a stock feed leaves the scorer alone."""

import asyncio

import pytest

from tastegraph.serving import lists, predictions, turns
from tastegraph.serving.loading import open_live
from tastegraph.serving.request import ListRequest
from tastegraph.store import writes
from tastegraph.store.changes import read_changes
from tests.support.shop import ITEMS, USERS, catch_up, ids, list_for, rank_for
from tests.support.writing import apply_write, put_item


def take_small_turns(monkeypatch):
    monkeypatch.setattr(turns, "LONELY_FACTOR", 1)
    monkeypatch.setattr(turns, "TURN_SECONDS", -1)
    for name in ("SCORED_A_TURN", "LISTED_A_TURN", "EXPLAINED_A_TURN"):
        monkeypatch.setattr(lists, name, 7)
    for name in ("PREDICTED_A_TURN", "WORDED_A_TURN"):
        monkeypatch.setattr(predictions, name, 7)


def test_turns_change_no_answer(live, monkeypatch):
    def answers():
        ranked = rank_for(live, USERS[0], [*ITEMS[::-1], "unknown"])
        explained = list_for(live, USERS[0], n=25, explain=True)
        predicted = predictions.predict(live, USERS[::-2] * 2, ITEMS[:40] * 2, [1e9] * 80)["predictions"]
        numbers = [entry["score"] for entry in ranked["items"][:-1]] + [entry["rating"] for entry in predicted]
        numbers += [entry["reasons"][0]["share"] for entry in explained["items"]]
        return ids(ranked) + ids(explained) + [entry["user_id"] for entry in predicted], numbers

    names, numbers = answers()
    take_small_turns(monkeypatch)
    assert answers() == (names, pytest.approx(numbers, abs=1e-4))


def test_a_list_is_answered_while_predictions_are_under_way(live, monkeypatch):
    take_small_turns(monkeypatch)

    async def race():
        work = predictions.predicting(live, USERS, [ITEMS[0]] * len(USERS))
        large = asyncio.create_task(turns.in_turns(work))
        for _ in range(10):
            await asyncio.sleep(0)
        small = await turns.in_turns(lists.answering(live, ListRequest(user_id=USERS[0], n=3)))
        return large.done(), len(small["items"]), len((await large)["predictions"])

    assert asyncio.run(race()) == (False, 3, len(USERS))


def test_an_item_deleted_between_turns_is_left_out(shop, monkeypatch):
    live = open_live(shop)
    listed = ids(list_for(live, USERS[0], n=20))
    take_small_turns(monkeypatch)
    next(steps := lists.answering(live, ListRequest(user_id=USERS[0], n=20)))
    apply_write(shop, writes.delete_item(listed[-1]))
    catch_up(live, shop)
    assert ids(turns.at_once(steps)) == listed[:-1]


def test_the_scorer_hears_only_of_descriptions_that_changed(shop):
    live = open_live(shop)

    def heard(**fields):
        put_item(shop, ITEMS[0], **fields)
        live.apply(update := live.prepare(read_changes(shop, live.state)))
        return len(update.descriptions)

    title = live.catalogue.titles[live.catalogue.names.key_of(ITEMS[0])]
    assert [heard(attributes={"stock": 7}), heard(title="A new name"), heard(title=title)] == [0, 1, 1]
