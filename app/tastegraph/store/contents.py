"""The whole store as arrays, at one revision.

Fetching rows would build a Python object for every value. Instead the database joins each column of a slice of the
table into one string, which NumPy parses.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, Table, Text, TextClause, cast, func, select, text, true

from tastegraph.model.data import DAY, Dataset, Events, Histories, Ratings, Traits, take
from tastegraph.model.feedback import combine, pair_codes
from tastegraph.model.text import word_counts
from tastegraph.progress import Progress, part_of, silent
from tastegraph.sparse.rows import Array, row_pointers
from tastegraph.store import tables
from tastegraph.store.attributes import Kind, Kinds, Owner
from tastegraph.store.busy_pairs import counted
from tastegraph.store.database import Database, on_postgres
from tastegraph.store.entities import Entity, read_entities, read_kinds, traits_of
from tastegraph.store.feedback import EVENTS, RATINGS
from tastegraph.store.histories import impression_types, meanings_of, seconds, text_codes
from tastegraph.store.identity import SEPARATOR, read_event_types
from tastegraph.store.state import State, read_state
from tastegraph.store.statements import believable_time
from tastegraph.store.sweeping import not_deleted
from tastegraph.store.times import MICROSECONDS

USERS_IN_A_SLICE = 512
PAGES_IN_A_SLICE = 1024
IMPRESSION_DAYS = 14  # older ones are not read
RATING_UNITS = 1e6  # ratings travel as whole millionths: both databases print integers several times faster than reals

Parser = Callable[[str], Array]


@dataclass(frozen=True)
class Contents:
    state: State
    data: Dataset
    users: list[Entity | None]  # by key
    items: list[Entity | None]
    kinds: dict[Owner, dict[str, Kind]]
    event_types: dict[str, int]
    deleted_item_ids: set[str]  # even if they have come back
    impressions: Events  # they are no part of `data`


def read_contents(database: Database, progress: Progress = silent) -> Contents:
    with database.read() as connection:
        progress("Reading the store", 0)
        state, kinds, event_types = read_state(connection), read_kinds(connection), read_event_types(connection)
        users, items = _by_key(read_entities(connection, "user")), _by_key(read_entities(connection, "item"))
        deleted = set(connection.scalars(select(tables.deleted_items.c.id)))
        ratings = _read_ratings(connection, len(users), part_of(progress, 0.1, 0.7))
        row, shown = EVENTS.table.c, impression_types(event_types, database.settings)
        events = _read_events(connection, row.type_key.not_in(shown), len(users), part_of(progress, 0.7, 0.9))
        recent = row.type_key.in_(shown) & (row.time >= int((time.time() - IMPRESSION_DAYS * DAY) * MICROSECONDS))
        impressions = _read_events(connection, recent, len(users), silent) if shown else Events.of()
    meanings = meanings_of(event_types, database.settings)
    owners, cells = combine(ratings, events, meanings)
    histories = Histories(row_pointers(owners, len(users)), cells)
    words = word_counts([item.text if item else "" for item in items])
    data = Dataset(histories, _traits(users, kinds["user"]), _traits(items, kinds["item"]), words, events, meanings)
    return Contents(state, data, users, items, kinds, event_types, deleted, impressions)


def read_user_ids(connection: Connection) -> list[str | None]:
    """By key."""
    return _by_key(dict(connection.execute(select(tables.users.c["key"], tables.users.c.id)).all()))


def _by_key[T](values: Mapping[int, T]) -> list[T | None]:
    return [values.get(key) for key in range(max(values, default=0) + 1)]


def _traits(entities: Sequence[Entity | None], kinds: Kinds) -> Traits:
    owners = ((entity.key, traits_of(entity.attributes, entity.tags, kinds)) for entity in entities if entity)
    return Traits.of(owners, len(entities))


def _numbers(dtype: str) -> Parser:
    return lambda joined: np.fromstring(joined, dtype, sep=SEPARATOR)


def _times(joined: str) -> Array:
    return seconds(_numbers("i8")(joined))


def _read_ratings(connection: Connection, n_users: int, progress: Progress) -> Ratings:
    row = RATINGS.table.c
    millionths = cast(func.round(row.rating * RATING_UNITS), BigInteger)
    columns: list[tuple[ColumnElement[Any], Parser]] = [
        (row.user_key, _numbers("i4")),
        (row.item_key, _numbers("i4")),
        (millionths, lambda joined: (_numbers("i8")(joined) / RATING_UNITS).astype(np.float32)),
        (believable_time(RATINGS.table), _times),
    ]
    return Ratings.of(*_read_columns(connection, RATINGS.table, columns, true(), n_users, progress))


def _read_events(connection: Connection, wanted: ColumnElement[bool], n_users: int, progress: Progress) -> Events:
    row = EVENTS.table.c
    columns: list[tuple[ColumnElement[Any], Parser]] = [
        (row.user_key, _numbers("i4")),
        (row.item_key, _numbers("i4")),
        (row.type_key, _numbers("i4")),
        (row["count"], _numbers("f8")),
        (believable_time(EVENTS.table), _times),
        # SQLite drops the separators between leading empty strings, so each id gets a prefix.
        (" " + row.basket_id, _baskets),
    ]
    events = Events.of(*_read_columns(connection, EVENTS.table, columns, wanted, n_users, progress))
    return counted(take(events, np.argsort(pair_codes(events), kind="stable")))


def _baskets(joined: str) -> Array:
    return text_codes(joined[1:].split(SEPARATOR + " "))


def _read_columns(
    connection: Connection,
    table: Table,
    columns: Sequence[tuple[ColumnElement[Any], Parser]],
    wanted: ColumnElement[bool],
    n_users: int,
    progress: Progress,
) -> list[Array]:
    """No columns at all if the table is empty."""
    query = select(*(func.aggregate_strings(cast(column, Text), SEPARATOR) for column, _ in columns)).where(wanted)
    parts: list[list[Array]] = [[] for _ in columns]
    slices = list(_slices(connection, table, n_users))
    query = query.where(*not_deleted(connection, table))
    for done, condition in enumerate(slices):
        progress("Reading the store", done / len(slices))
        for part, (_, parse), joined in zip(
            parts, columns, connection.execute(query.where(condition)).one(), strict=True
        ):
            if joined is not None:
                part.append(parse(joined))
    # One column at a time, so that only one is ever held twice.
    return [np.concatenate(parts.pop(0)) for _ in columns] if parts[0] else []


def _slices(connection: Connection, table: Table, n_users: int) -> Iterator[ColumnElement[bool] | TextClause]:
    """Conditions that cut a table in the order in which it lies on disk."""
    if on_postgres(connection):
        pages = connection.scalar(text(f"SELECT pg_relation_size('{table.name}') / current_setting('block_size')::int"))
        for page in range(0, pages, PAGES_IN_A_SLICE):
            yield text(f"ctid >= '({page},0)' AND ctid < '({page + PAGES_IN_A_SLICE},0)'")
    else:
        for key in range(0, n_users, USERS_IN_A_SLICE):
            yield table.c.user_key.between(key, key + USERS_IN_A_SLICE - 1)
