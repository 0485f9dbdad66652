"""Looking at what is stored, a page at a time.

A cursor holds the sort key of the last row served, so rows written between pages cause no repeat and no skip.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
from sqlalchemy import Column, Connection, Integer, Row, Select, func, or_, select, tuple_

from tastegraph.errors import InvalidInputError
from tastegraph.store.attributes import Owner
from tastegraph.store.database import on_postgres
from tastegraph.store.entities import Entity, read_entities
from tastegraph.store.feedback import EVENTS, KINDS, RATINGS, TAGS
from tastegraph.store.feedback.kind import Fields, RecordKind
from tastegraph.store.identity import TABLE_OF, require_key
from tastegraph.store.records import MAX_ID_LENGTH, check_text
from tastegraph.store.sweeping import not_deleted
from tastegraph.store.times import from_stored

AnyQuery = Select[*tuple[Any, ...]]
AnyRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class Page[T]:
    rows: list[T]
    next_cursor: str | None


def get_entity(connection: Connection, owner: Owner, wanted: str) -> Entity:
    key = require_key(connection, owner, wanted)
    return read_entities(connection, owner, [key])[key]


def list_entities(
    connection: Connection, owner: Owner, cursor: str | None = None, limit: int = 100, search: str | None = None
) -> Page[Entity]:
    """In order of creation. `search` keeps those whose id holds the text, in any case."""
    table = TABLE_OF[owner]
    query = select()
    if search := (search or "").replace("\0", "")[:MAX_ID_LENGTH]:
        # SQLite folds the case of ASCII letters alone, so the usual spellings of other words are tried as well.
        spellings = {search} if search.isascii() else {search, search.lower(), search.title(), search.upper()}
        # SQLite's LIKE ignores case by itself, and is three times as fast without `icontains` lowering every row.
        holds = Column.icontains if on_postgres(connection) else Column.contains
        query = query.where(or_(*(holds(table.c.id, text, autoescape=True) for text in spellings)))
    rows, next_cursor = _page(connection, query, [table.c["key"]], cursor, limit)
    return Page(entities_in_order(connection, owner, [key for (key,) in rows]), next_cursor)


def entities_in_order(connection: Connection, owner: Owner, keys: Sequence[int]) -> list[Entity]:
    found = read_entities(connection, owner, keys)
    return [found[key] for key in keys if key in found]


def user_records(
    kind: RecordKind, connection: Connection, user_id: str, cursor: str | None = None, limit: int = 100
) -> Page[Fields]:
    query = kind.query.where(kind.table.c.user_key == require_key(connection, "user", user_id))
    rows, next_cursor = _page(connection, query, list(kind.table.primary_key)[1:], cursor, limit)
    records = [dict(zip(kind.parts, row, strict=False)) for row in rows]
    for record in records:
        if record.get("timestamp") is not None:
            record["timestamp"] = from_stored(record["timestamp"])
    return Page(records, next_cursor)


user_ratings, user_events, user_tags = (partial(user_records, kind) for kind in (RATINGS, EVENTS, TAGS))


def count_rows(connection: Connection) -> dict[str, int]:
    counted = (*TABLE_OF.values(), *(kind.table for kind in KINDS.values()))
    queries = {
        table: select(func.count()).select_from(table).where(*not_deleted(connection, table)) for table in counted
    }
    return {str(table.name): connection.execute(query).scalar_one() for table, query in queries.items()}


def _page(
    connection: Connection, query: AnyQuery, order: Sequence[Column[Any]], cursor: str | None, limit: int
) -> tuple[Sequence[AnyRow], str | None]:
    """The query's rows, each followed by its sort key."""
    if cursor:
        query = query.where(tuple_(*order) > _decode(cursor, order))
    query = query.add_columns(*(column.label(None) for column in order)).order_by(*order)
    rows = connection.execute(query.limit(limit + 1)).all()
    if len(rows) <= limit:
        return rows, None
    return rows[:limit], base64.urlsafe_b64encode(orjson.dumps(rows[limit - 1][-len(order) :])).decode()


def _decode(cursor: str, order: Sequence[Column[Any]]) -> Any:
    try:
        values = orjson.loads(base64.urlsafe_b64decode(cursor))
        if isinstance(values, list):
            return tuple(_fit(value, column) for value, column in zip(values, order, strict=True))
    except ValueError:
        pass
    raise InvalidInputError("cursor: this is not one of ours. Pass next_cursor from the page before, unchanged.")


def _fit(value: object, column: Column[Any]) -> object:
    """A forged cursor must not put a value in the query that the column cannot hold."""
    if not isinstance(column.type, Integer):
        return check_text(value)
    if type(value) is not int or value.bit_length() > (63 if column.name == "time" else 31):
        raise ValueError(value)
    return value
