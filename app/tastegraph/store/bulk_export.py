"""Reading everything that was imported, a batch at a time and in order of id, so that equal stores give equal files."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection, Select, func, select

from tastegraph.store.attributes import Owner
from tastegraph.store.feedback import KINDS
from tastegraph.store.hiding import NEARLY_ALL
from tastegraph.store.identity import TABLE_OF
from tastegraph.store.tables import items

BATCH_ROWS = 50_000
ENTITY_BATCH_ROWS = 2_000

Query = Select[*tuple[Any, ...]]

_TYPES = {str: pl.String(), float: pl.Float64(), int: pl.Datetime("us", "UTC")}  # a record's only integer is its time
SCHEMAS = {
    name: pl.Schema({field: _TYPES[cell.type.python_type] for field, cell in kind.query.selected_columns.items()})
    for name, kind in KINDS.items()
}


def feedback_frames(connection: Connection, name: str) -> Iterator[pl.DataFrame]:
    kind = KINDS[name]
    order = [kind.query.selected_columns[field] for field in kind.identity]
    # The two databases put nulls at opposite ends. Saying so where there are none would stop the use of an index.
    nullable = [kind.record.model_fields[field].default is None for field in kind.identity]
    query = kind.query.order_by(
        *(cell.nulls_first() if may else cell for cell, may in zip(order, nullable, strict=True))
    )
    return (frame_of(rows, SCHEMAS[name]) for rows in _batches(connection, query, BATCH_ROWS))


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
