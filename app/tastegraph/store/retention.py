"""Deleting events in bulk, together with the guests whom that leaves with nothing."""

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, and_, cast, delete, exists, func, select

from tastegraph.errors import InvalidInputError
from tastegraph.event_types import folded, kind_of
from tastegraph.store.database import Database
from tastegraph.store.erasure import keep_imports_out
from tastegraph.store.feedback import EVENTS, KINDS
from tastegraph.store.feedback.events import events
from tastegraph.store.identity import alone, read_event_types
from tastegraph.store.results.ledger import keeping_totals
from tastegraph.store.spare_keys import set_aside
from tastegraph.store.tables import NO_TIME, accounts, users
from tastegraph.store.times import DAY, now
from tastegraph.store.transaction import writing

USERS_IN_A_BATCH = 250  # each batch is one commit
PAUSE_SECONDS = 0.005  # lets a waiting writer in
MOST_DAYS = 36_500


class Deletion(NamedTuple):
    events: int
    users: int


def delete_events(
    database: Database, older_than_days: float | None, types: Collection[str] = (), dry_run: bool = False
) -> Deletion:
    """Events that are that old and of those types. An undated event has no age. If cut short, run it again."""
    if older_than_days is None and not types:
        raise InvalidInputError("Say which events to delete: give an age in days, types, or both.")
    conditions = []
    if older_than_days is not None:
        if not 0 <= older_than_days <= MOST_DAYS:
            raise InvalidInputError(f"The age must be between 0 and {MOST_DAYS:,} days.")
        conditions += [events.c.time != NO_TIME, events.c.time < now() - int(older_than_days * DAY)]
    if types:
        with database.read() as connection:
            conditions.append(events.c.type_key.in_(_type_keys(connection, types)))
    doomed, event_count, user_count = and_(*conditions), 0, 0
    for owners in _batches_of_owners(database, doomed):
        done = (_count if dry_run else _delete)(database, doomed, owners)
        event_count, user_count = event_count + done.events, user_count + done.users
    return Deletion(event_count, user_count)


def _type_keys(connection: Connection, types: Collection[str]) -> list[int]:
    """`view` stands for all of its usual names, and `view_item` only for itself."""
    wanted = set(map(folded, types))
    return [key for name, key in read_event_types(connection).items() if {folded(name), folded(kind_of(name))} & wanted]


def _batches_of_owners(database: Database, doomed: ColumnElement[bool]) -> Iterator[list[int]]:
    owner, last = events.c.user_key, 0
    while True:
        query = select(owner).where(doomed, owner > last).group_by(owner).order_by(owner).limit(USERS_IN_A_BATCH)
        with database.read() as connection:
            if not (batch := list(connection.scalars(query))):
                return
        yield batch
        last = batch[-1]


def _has_nothing_else(doomed: ColumnElement[bool], owners: list[int]) -> ColumnElement[bool]:
    key = users.c["key"]
    return and_(
        key.in_(owners),
        cast(users.c.attributes, Text) == "{}",
        ~exists().where(accounts.c.user_key == key),
        ~exists().where(events.c.user_key == key, ~doomed),
        *(~exists().where(kind.table.c.user_key == key) for kind in KINDS.values() if kind is not EVENTS),
    )


def _count(database: Database, doomed: ColumnElement[bool], owners: list[int]) -> Deletion:
    own_events = select(func.count()).where(doomed, events.c.user_key.in_(owners))
    guests = select(func.count()).select_from(users).where(_has_nothing_else(doomed, owners))
    with database.read() as connection:
        return Deletion(*(connection.execute(query).scalar_one() for query in (own_events, guests)))


def _delete(database: Database, doomed: ColumnElement[bool], owners: list[int]) -> Deletion:
    """This is no erasure: a guest who comes back is simply new."""
    own_events = delete(events).where(doomed, events.c.user_key.in_(owners))
    guests = delete(users).where(_has_nothing_else(doomed, owners))
    with writing(database) as transaction:
        connection = transaction.connection
        keep_imports_out(connection, "Events")
        with keeping_totals(transaction, owners):
            gone = set(connection.scalars(guests.returning(users.c["key"])))
            pairs = connection.execute(own_events.returning(events.c.user_key, events.c.item_key)).all()
        # The pairs too, for a follower that next sees one of these keys with a new owner.
        transaction.touch([*((user, item) for user, item in pairs), *(alone("user", key) for key in gone)])
        set_aside(connection, gone)
    time.sleep(PAUSE_SECONDS)
    return Deletion(len(pairs), len(gone))
