"""Reading everything that was imported, a batch at a time and in order of id, so that equal stores give equal files."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection, Select, func, literal, select

from tastegraph.store import tables
from tastegraph.store.attributes import Owner
from tastegraph.store.hiding import NEARLY_ALL
from tastegraph.store.identity import TABLE_OF
from tastegraph.store.tables import NO_ID, NO_TIME, events, items, ratings, tags, users

BATCH_ROWS = 50_000
ENTITY_BATCH_ROWS = 2_000

Query = Select[*tuple[Any, ...]]

_PAIR = {"user_id": pl.String(), "item_id": pl.String()}
_TIME = pl.Datetime("us", "UTC")
SCHEMAS = {
    "ratings": pl.Schema(_PAIR | {"rating": pl.Float64(), "timestamp": _TIME}),
    "events": pl.Schema(
        _PAIR
        | {"type": pl.String(), "count": pl.Float64(), "timestamp": _TIME}
        | {"event_id": pl.String(), "basket_id": pl.String(), "value": pl.Float64(), "list_id": pl.String()}
    ),
    "tags": pl.Schema(_PAIR | {"tag": pl.String()}),
}

_RATINGS = (
    select(users.c.id, items.c.id, ratings.c.rating, ratings.c.time)
    .join_from(users, ratings, users.c["key"] == ratings.c.user_key)
    .join(items, items.c["key"] == ratings.c.item_key)
)
EVENTS = (
    select(
        users.c.id,
        items.c.id,
        tables.event_types.c.id,
        events.c["count"],
        func.nullif(events.c.time, literal(NO_TIME)),
        func.nullif(events.c.event_id, NO_ID),
        func.nullif(events.c.basket_id, NO_ID),
        events.c.value,
        events.c.list_id,
    )
    .join_from(users, events, users.c["key"] == events.c.user_key)
    .join(items, items.c["key"] == events.c.item_key)
    .join(tables.event_types, tables.event_types.c["key"] == events.c.type_key)
)
_TAGS = (
    select(users.c.id, items.c.id, tags.c.tag)
    .outerjoin_from(tags, users, users.c["key"] == tags.c.user_key)
    .outerjoin(items, items.c["key"] == tags.c.item_key)
)
_IN_ORDER: dict[str, Query] = {
    "ratings": _RATINGS.order_by(users.c.id, items.c.id),
    "events": EVENTS.order_by(
        users.c.id, items.c.id, events.c.time, tables.event_types.c.id, events.c.event_id, events.c.basket_id
    ),
    "tags": _TAGS.order_by(users.c.id.nulls_first(), items.c.id.nulls_first(), tags.c.tag),
}


def feedback_frames(connection: Connection, kind: str) -> Iterator[pl.DataFrame]:
    """Ratings, events or tags."""
    return (frame_of(rows, SCHEMAS[kind]) for rows in _batches(connection, _IN_ORDER[kind], BATCH_ROWS))


def frame_of(rows: Sequence[Sequence[Any]], schema: pl.Schema) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pl.DataFrame(
        [pl.Series(name, cells, dtype) for (name, dtype), cells in zip(schema.items(), columns, strict=True)]
    )


def entity_rows(connection: Connection, owner: Owner) -> Iterator[Sequence[Any]]:
    """Batches of rows that have the table's columns."""
    table = TABLE_OF[owner]
    query = select(table).order_by(table.c.id)
    if owner == "item":
        # To import an id is to describe it, so those that a whole catalogue lacks are left for feedback to create.
        described = func.count().filter(items.c.described)
        if connection.scalar(select(described >= NEARLY_ALL * func.count()).select_from(items)):
            query = query.where(items.c.described | items.c.hidden)
    return _batches(connection, query, ENTITY_BATCH_ROWS)


def _batches(connection: Connection, query: Query, size: int) -> Iterator[Sequence[Any]]:
    with connection.execute(query, execution_options={"yield_per": size}) as result:
        yield from result.partitions(size)
