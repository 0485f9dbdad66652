"""Any sequence of writes, deletions, trainings, rollbacks and restarts, against a few dictionaries."""

import asyncio
import itertools
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tastegraph.errors import NotFoundError
from tastegraph.jobs.running import train_now
from tastegraph.serving import lists
from tastegraph.serving.service import Service
from tastegraph.store import versions, writes
from tastegraph.store.browsing import count_rows, user_events, user_ratings
from tastegraph.store.records import Event, Item
from tests.support.shop import ids, list_for, list_of, rank_for
from tests.support.stores import BACKENDS, empty_store, opened
from tests.support.writing import ask, ratings

USERS, ITEMS = ["ann", "a/b", "7"], ["007", "7", "é", "lamp", "rug"]
users, items = st.sampled_from(USERS), st.sampled_from(ITEMS)
times = st.sampled_from([1_600_000_000, 1_600_000_001, 1_700_000_000])
SEEDED = settings(
    max_examples=5,
    stateful_step_count=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],  # shrinking would take many minutes of training
)


class Shop(RuleBasedStateMachine):
    def __init__(self, backend, folder):
        super().__init__()
        self.users, self.items = set(), {}  # item -> the fields that were set
        self.ratings, self.events = {}, set()  # (user, item) -> (time, rating); (user, item, type, time)
        self.deleted, self.erased, self.model_id = set(), set(), None  # every time here is before any erasure
        folder.mkdir()
        self._cleanup, self._process = ExitStack(), ExitStack()
        self._url = self._cleanup.enter_context(empty_store(backend, folder))
        self._run = self._cleanup.enter_context(asyncio.Runner()).run
        self.restart()

    def teardown(self):
        self._process.close()
        self._cleanup.close()

    def _write(self, write, is_possible=True):
        if is_possible:
            self._run(self.service.write(write))
        else:
            with pytest.raises(NotFoundError):
                self._run(self.service.write(write))

    def _meet(self, user, item):
        self.users.add(user)
        self.items.setdefault(item, {})

    def _forget(self, is_gone):
        self.ratings = {pair: value for pair, value in self.ratings.items() if not is_gone(*pair)}
        self.events = {event for event in self.events if not is_gone(*event[:2])}

    @initialize(rows=st.lists(st.tuples(users, items, st.integers(0, 5), times), min_size=1, max_size=8))
    def begin(self, rows):
        self.rate(rows)

    @rule(rows=st.lists(st.tuples(users, items, st.integers(0, 5), times), min_size=1, max_size=4))
    def rate(self, rows):
        self._write(ratings(*rows))
        for user, item, rating, time in (row for row in rows if row[0] not in self.erased):
            self._meet(user, item)
            if time >= self.ratings.get((user, item), (0,))[0]:
                self.ratings[user, item] = time, rating

    @rule(user=users, item=items, kind=st.sampled_from(["view", "purchase"]), time=times)
    def act(self, user, item, kind, time):
        self._write(writes.add_events([Event(user_id=user, item_id=item, type=kind, timestamp=time)]))
        if user not in self.erased:
            self._meet(user, item)
            self.events.add((user, item, kind, time))

    @rule(item=items, hidden=st.booleans(), colour=st.sampled_from(["red", "blue"]))
    def describe(self, item, hidden, colour):
        self._write(writes.put_entities("item", [Item(item_id=item, hidden=hidden, attributes={"colour": colour})]))
        self.items[item] = {"hidden": hidden, "colour": colour}

    @rule(user=users, item=items)
    def withdraw(self, user, item):
        self._write(writes.withdraw_rating(user, item), (user, item) in self.ratings)
        self._write(writes.withdraw_events(user, item_id=item), any(e[:2] == (user, item) for e in self.events))
        self._forget(lambda *pair: pair == (user, item))

    @rule(user=users)
    def erase(self, user):
        self._write(writes.erase_user(user), user in self.users)
        self.erased |= self.users & {user}
        self.users.discard(user)
        self._forget(lambda other, _: other == user)

    @rule(item=items)
    def delete(self, item):
        self._write(writes.delete_item(item), item in self.items)
        if self.items.pop(item, None) is not None:
            self.deleted.add(item)
        self._forget(lambda _, other: other == item)

    @precondition(lambda self: self.ratings or self.events)
    @rule(method=st.sampled_from(["default", "spgraph", "rit-ua"]))
    def retrain(self, method):
        self.model_id = train_now(self.database, method).id
        self._run(self.service.refresh())

    @precondition(lambda self: self.model_id)
    @rule(place=st.integers(0, 2))
    def roll_back(self, place):
        kept = ask(self.database, versions.list_versions)
        self.model_id = kept[-1 - place % len(kept)].id
        versions.activate(self.database, self.model_id)
        self._run(self.service.refresh())

    @rule()
    def restart(self):
        self._process.close()
        self.database = self._process.enter_context(opened(self._url))
        self.service = Service(self.database)
        self._run(self.service.start())
        self._process.callback(lambda: self._run(self.service.stop()))

    @invariant()
    def the_store_holds_what_was_written(self):
        counts = {"users": self.users, "items": self.items, "ratings": self.ratings, "events": self.events, "tags": ()}
        assert ask(self.database, count_rows) == {name: len(rows) for name, rows in counts.items()}
        for user in self.users:
            for row in ask(self.database, user_ratings, user, None, 100).rows:
                assert self.ratings[user, row["item_id"]] == (row["timestamp"].timestamp(), row["rating"])
            for row in ask(self.database, user_events, user, None, 100).rows:
                assert (user, row["item_id"], row["type"], row["timestamp"].timestamp()) in self.events

    @invariant()
    def lists_hold_exactly_the_eligible_items(self):
        live = self.service.live
        assert live.model_id == self.model_id
        shown = {item for item, fields in self.items.items() if not fields.get("hidden")}
        shown -= {item for item in shown & self.deleted if not self.items[item]}  # until it is described again
        ranked, used = shown, shown & {item for _, item, *_ in (*self.ratings, *self.events)}
        if used and all(self.items[item] for item in used):  # a catalogue, so ids outside it are not listed
            shown = {item for item in shown if self.items[item]}
        red = {item for item in shown if self.items[item].get("colour") == "red"}
        unknown = set(ITEMS) - self.items.keys() - self.deleted
        taken = {*self.ratings, *((user, item) for user, item, kind, _ in self.events if kind == "purchase")}
        for user in USERS:
            seen = {item for owner, item in taken if owner == user}
            assert sorted(ids(list_for(live, user))) == sorted(shown - seen)
            assert sorted(ids(list_for(live, user, repeats=True, exclude=["7"]))) == sorted(shown - {"7"})
            assert sorted(ids(list_of(live, "popular", user_id=user))) == sorted(shown - seen)
            assert sorted(ids(rank_for(live, user, ITEMS))) == sorted(ranked | unknown)
            assert {row["user_id"] for row in lists.similar_users(live, user, 10)["users"]} <= self.users - {user}
            if red:
                assert sorted(ids(list_for(live, user, where=["colour:red"]))) == sorted(red - seen)
        for item in self.items:
            assert sorted(ids(list_of(live, "similar", item))) == sorted(shown - {item})


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_service_agrees_with_a_simple_model(backend, tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    run_state_machine_as_test(lambda: Shop(backend, next(folders)), settings=SEEDED)
