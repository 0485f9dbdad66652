"""Small tools for statements that run on both databases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Insert, Row, Select, Table, bindparam, case
from sqlalchemy.dialects import postgresql, sqlite

from tastegraph.store.tables import NO_TIME
from tastegraph.store.times import latest_allowed

Upsert = postgresql.Insert | sqlite.Insert  # an INSERT that has ON CONFLICT clauses

DIALECT_INSERTS: dict[str, Callable[[Table], Upsert]] = {"sqlite": sqlite.insert, "postgresql": postgresql.insert}
MAX_PARAMETERS = 10_000  # SQLite takes 32,766 in one statement, and PostgreSQL 65,535


def in_batches[T](values: Iterable[T], size: int = MAX_PARAMETERS) -> Iterator[list[T]]:
    listed = list(values)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def upsert(connection: Connection, table: Table) -> Upsert:
    return DIALECT_INSERTS[connection.dialect.name](table)


def execute_rows(connection: Connection, statement: Insert, rows: Sequence[Sequence[Any]]) -> None:
    """Insert rows that have a value for each of the table's columns, in order."""
    names = statement.table.columns.keys()
    if rows:
        connection.execute(statement, [dict(zip(names, row, strict=True)) for row in rows])


def believable_time(table: Table) -> ColumnElement[int]:
    """The time of feedback, with NO_TIME for none and for one in the future."""
    return case(
        (table.c.time <= bindparam("latest", callable_=latest_allowed, type_=BigInteger, unique=True), table.c.time),
        else_=NO_TIME,
    )


def is_serial(number: int) -> bool:
    """Whether a row could have this id. Both drivers fail on a number that does not fit the column."""
    return 0 < number < 2**31


def rows_by_key[K](
    connection: Connection, query: Select[*tuple[Any, ...]], column: Column[K], keys: Iterable[K] | None
) -> Iterator[Row[*tuple[Any, ...]]]:
    """The query's rows where `column` is one of `keys`; with None, all of them."""
    for part in [query] if keys is None else (query.where(column.in_(batch)) for batch in in_batches(keys)):
        yield from connection.execute(part)
