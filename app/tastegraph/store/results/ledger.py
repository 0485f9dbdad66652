"""Keeping the totals equal to the sum of every user's credit."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any

import orjson
from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from tastegraph.store.database import Database, Lock, on_postgres
from tastegraph.store.results import queue
from tastegraph.store.results.credit import COUNTS, REFUND, Lines, credit
from tastegraph.store.results.histories import History, read_histories, variants_in
from tastegraph.store.results.tables import credits, daily_totals, item_totals, meetings
from tastegraph.store.state import State, read_state
from tastegraph.store.statements import execute_rows, rows_by_key, upsert
from tastegraph.store.tables import items
from tastegraph.store.times import DAY, now
from tastegraph.store.transaction import Transaction

USERS_IN_A_BATCH = 100  # each batch is one commit, which other writers to SQLite wait for
PAUSE_SECONDS = 0.005  # lets a waiting writer in
DEEDS = COUNTS[1:]  # all but impressions

type Ledger = dict[tuple[int, int], Lines]  # by user key and day
type Sums = dict[tuple[Any, ...], list[float]]  # by a table's primary key

_FORGET = delete(credits).where(credits.c.user_key == bindparam("user"), credits.c.day == bindparam("on"))
_ADD_TO_MEETING = (
    update(meetings)
    .where(meetings.c.test_id == bindparam("test"), meetings.c.person == bindparam("who"))
    .values({name: meetings.c[name] + bindparam(f"more_{name}") for name in DEEDS})
)


def count_waiting(database: Database, seconds: float = inf) -> None:
    """Credit queued users, for at most about this long. Any number of processes may call it."""
    deadline = time.monotonic() + seconds
    with database.connect() as connection:
        is_done = not queue.is_waiting(connection)
    while not is_done and time.monotonic() < deadline:
        with database.write(Lock.RESULTS) as connection:
            first_days, is_done = queue.take(connection, USERS_IN_A_BATCH)
            state = read_state(connection)
            # Most changes are of today. Those users must not be read from the day of somebody's late event.
            for is_new in (True, False):
                if users := {user: day for user, day in first_days.items() if (day >= now() // DAY - 1) == is_new}:
                    recount(connection, state, users, min(users.values()))
        time.sleep(PAUSE_SECONDS)


def hold_results(connection: Connection) -> None:
    """Whatever changes credits, totals or meetings holds this lock until it commits."""
    if on_postgres(connection):
        connection.execute(select(func.pg_advisory_xact_lock(Lock.RESULTS.value)))


@contextmanager
def keeping_totals(transaction: Transaction, keys: Collection[int]) -> Iterator[None]:
    """Around a deletion of these users' events that is no correction: what the events earned stays in the totals."""
    connection, state = transaction.connection, transaction.state
    if not queue.has_results(state):
        yield
        return
    hold_results(connection)
    credited = recount(connection, state, keys)
    yield
    histories = read_histories(connection, state, keys, state.results_floor)
    write_ledger(connection, credited, _earned(connection, histories, state.results_floor))


def recount(connection: Connection, state: State, keys: Collection[int], first_day: int = 0) -> Ledger:
    """From that day on. An event cannot change the credit of days before its own, unless a refund reaches back."""
    first_day = max(first_day, state.results_floor)
    histories = read_histories(connection, state, keys, first_day)
    refunded = [user for user, history in histories.items() if any(act.kind == REFUND for act in history.acts)]
    if refunded and first_day > state.results_floor:
        recount(connection, state, refunded)
    old, new = read_ledger(connection, keys, first_day), _earned(connection, histories, first_day)
    by_place: Sums = {}
    by_item: Sums = {}
    by_meeting: Sums = {}
    for user, day, (target, item, place), change in _changes(connection, old, new):
        if isinstance(target, str):
            add_up(by_place, (target, day, place), change)
            add_up(by_item, (target, day, item), change[1:])
        elif user in histories:
            add_up(by_meeting, (target, histories[user].person), change[1:])
    add_to_totals(connection, daily_totals, COUNTS, by_place)
    add_to_totals(connection, item_totals, DEEDS, by_item)
    if by_meeting:
        names = ["test", "who", *(f"more_{name}" for name in DEEDS)]
        rows = [dict(zip(names, (*key, *counts), strict=True)) for key, counts in by_meeting.items()]
        connection.execute(_ADD_TO_MEETING, rows)
    write_ledger(connection, old, new)
    return new


def _earned(connection: Connection, histories: Mapping[int, History], first_day: int) -> Ledger:
    are_variants = variants_in(connection)
    return {
        (user, day): lines
        for user, history in histories.items()
        for day, lines in credit(history.acts, history.exposures, are_variants).items()
        if day >= first_day
    }


def _changes(connection: Connection, old: Ledger, new: Ledger) -> list[tuple[int, int, Any, list[float]]]:
    """A deleted item takes its events with it, but what it earned stays."""
    changes, lost, nothing = [], defaultdict(list), [0] * len(COUNTS)
    for user, day in old.keys() | new.keys():
        before, after = old.get((user, day), {}), new.get((user, day), {})
        for line, counts in after.items():
            if counts != (earlier := before.get(line, nothing)):
                changes.append((user, day, line, [later - then for later, then in zip(counts, earlier, strict=True)]))
        for line in before.keys() - after.keys():
            lost[line[1]].append((user, day, line, [-then for then in before[line]]))
    for (item,) in rows_by_key(connection, select(items.c["key"]), items.c["key"], lost):
        changes += lost[item]
    return changes


def add_up(sums: dict[Any, list[float]], key: tuple[Any, ...], counts: Sequence[float]) -> None:
    earlier = sums.get(key)
    sums[key] = [a + b for a, b in zip(earlier, counts, strict=True)] if earlier else list(counts)


def add_to_totals(connection: Connection, table: Table, names: Sequence[str], sums: Sums) -> None:
    columns, statement = [*table.primary_key.columns.keys(), *names], upsert(connection, table)
    added = {name: table.c[name] + statement.excluded[name] for name in names}
    if rows := [dict(zip(columns, (*key, *counts), strict=True)) for key, counts in sums.items() if any(counts)]:
        connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=added), rows)


def read_ledger(connection: Connection, keys: Collection[int], first_day: int = 0) -> Ledger:
    # Adding 0 keeps the database off the index of days, which has every user's.
    query = select(credits).where(credits.c.day + 0 >= first_day)
    return {
        (user, day): {(line[0], line[1], line[2]): line[3:] for line in orjson.loads(lines)}
        for user, day, lines in rows_by_key(connection, query, credits.c.user_key, keys)
    }


def write_ledger(connection: Connection, old: Ledger, new: Ledger) -> None:
    if stale := [{"user": user, "on": day} for (user, day), lines in old.items() if new.get((user, day)) != lines]:
        connection.execute(_FORGET, stale)
    fresh = [
        (*key, orjson.dumps([(*line, *counts) for line, counts in lines.items()]).decode())
        for key, lines in new.items()
        if old.get(key) != lines
    ]
    execute_rows(connection, insert(credits), fresh)
