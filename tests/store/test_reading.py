"""The bulk read and the change log, which must tell the same story."""

import math
import random
import threading
from collections import defaultdict

import numpy as np
import pytest

from tastegraph.model.data import NO_BASKET, TAG, History
from tastegraph.model.feedback import patch
from tastegraph.store import contents, transaction, writes
from tastegraph.store.changes import read_changes
from tastegraph.store.contents import read_contents
from tastegraph.store.entities import change_kinds
from tastegraph.store.writes import apply_writes
from tests.support.writing import act, apply_write, put_item, put_user, rate, ratings, state_of, tag

WEIGHTS = {"view": 0.2, "purchase": 2.0, "dislike": -1.5, "shared": 1.0}


def random_feedback(seed):
    draw = random.Random(seed)
    pairs = [(f"u{draw.randrange(20)}", f"i{draw.randrange(15)}") for _ in range(600)]
    rated = [(*pair, draw.randrange(51) / 10, draw.randrange(10**9)) for pair in sorted(set(pairs[:150]))]
    events = [
        {"user_id": user, "item_id": item, "type": draw.choice(list(WEIGHTS)), "count": draw.uniform(0.1, 9)}
        | {"timestamp": draw.randrange(10**9)}
        for user, item in pairs[150:]
    ]
    return rated, events


def test_an_empty_store_reads_as_empty(database):
    read = read_contents(database)
    assert len(read.data.histories.cells.item) == len(read.data.events.user) == 0


def test_cells_follow_the_plain_formula(database, monkeypatch):
    monkeypatch.setattr(contents, "USERS_IN_A_SLICE", 3)
    monkeypatch.setattr(contents, "PAGES_IN_A_SLICE", 1)
    rated, events = random_feedback(0)
    rate(database, *rated)
    act(database, *events)
    rating, counts, times = {}, defaultdict(lambda: defaultdict(float)), defaultdict(list)
    for user, item, value, time in rated:
        rating[user, item] = value
        times[user, item].append(time)
    for event in events:
        counts[event["user_id"], event["item_id"]][event["type"]] += event["count"]
        times[event["user_id"], event["item_id"]].append(event["timestamp"])

    read = read_contents(database)
    histories = read.data.histories
    assert len(histories.users) == len(times)
    for user, item, value, strength, time, seen in zip(histories.users, *histories.cells[:5], strict=True):
        pair = read.users[user].id, read.items[item].id
        np.testing.assert_equal(value, np.float32(rating.get(pair, np.nan)))
        assert strength == pytest.approx(sum(WEIGHTS[kind] * math.log1p(n) for kind, n in counts[pair].items()), 1e-5)
        assert time == max(times[pair])
        assert seen == (pair in rating or set(counts[pair]) != {"view"})


def test_baskets_agree_between_the_snapshot_and_the_log(database):
    before = state_of(database)
    act(database, *({"item_id": f"i{n}", "basket_id": name} for n, name in enumerate([None, None, " b", "b", " b"])))
    baskets = read_contents(database).data.events.basket.tolist()
    assert baskets[0] == baskets[1] == NO_BASKET != baskets[2] == baskets[4] != baskets[3]
    assert read_changes(database, before).feedback[1].events.basket.tolist() == baskets


def test_traits_follow_the_stored_kinds(database):
    put_item(database, "i", attributes={"genres": ["Drama", "War"], "year": 1999, "stock": 3}, tags=["epic"])
    tag(database, "epic", user_id="u", item_id="i")
    data = read_contents(database).data
    assert data.item_traits.row(1) == {
        ("genres", "Drama"): 1,
        ("genres", "War"): 1,
        ("year", 1999): 1,
        (TAG, "epic"): 2,
    }
    assert data.user_traits.row(1) == {(TAG, "epic"): 1}
    change_kinds(database, "item", {"year": "category", "genres": "filter"})
    assert read_contents(database).data.item_traits.row(1) == {("year", "1999"): 1, (TAG, "epic"): 2}


def test_a_snapshot_patched_from_the_log_equals_a_new_one(database):
    rated, events = random_feedback(1)
    rate(database, *rated[::2])
    act(database, *events[::2])
    old = read_contents(database)
    rate(database, *rated[1::2], ("newcomer", "novelty", 0))
    act(database, *events[1::2])
    apply_writes(database, [writes.withdraw_rating(*row[:2]) for row in rated[::7]])
    put_user(database, "u1", attributes={"age": 30})

    changes, new = read_changes(database, old.state), read_contents(database)
    assert changes.complete
    assert {user.id for user in changes.users.values()} == {"newcomer", "u1"}
    assert all(user == new.users[key] for key, user in changes.users.items())
    for user in range(new.data.n_users):
        history = old.data.histories.row(user)
        if touched := changes.feedback.get(user):
            history = patch(history, touched.items, touched.cells)
        for name, patched, fresh in zip(History._fields, history, new.data.histories.row(user), strict=True):
            np.testing.assert_allclose(patched, fresh, rtol=1e-6, err_msg=name, strict=True)


def test_a_follower_skips_nothing_among_concurrent_writers(database):
    def write(user):
        for item in range(15):
            rate(database, (user, item, 3))

    state, followed = state_of(database), []
    writers = [threading.Thread(target=write, args=(f"u{n}",)) for n in range(4)]
    for writer in writers:
        writer.start()
    while True:
        finished = not any(writer.is_alive() for writer in writers)
        changes = read_changes(database, state)
        assert changes.complete
        followed += [(user, item) for user, touched in changes.feedback.items() for item in touched.items.tolist()]
        state = changes.state
        if finished:
            break
    assert len(set(followed)) == len(followed) == 60


def test_a_follower_is_told_when_the_log_cannot_bring_it_up_to_date(database, monkeypatch):
    monkeypatch.setattr(transaction, "LOG_ROWS_KEPT", 4)
    monkeypatch.setattr(transaction, "REVISIONS_BETWEEN_PRUNINGS", 2)
    states = []
    for item in range(8):
        states.append(state_of(database))
        apply_write(database, ratings(("u", item, 3)))
    assert not read_changes(database, states[1]).complete
    assert read_changes(database, states[-1]).complete
    with transaction.bulk_writing(database):
        pass
    assert not read_changes(database, states[-1]).complete
