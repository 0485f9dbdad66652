"""An event is identified by its id, else by its user, item, type, time and basket."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Double, Index, Integer, Row, Text, delete, func, select, text

from tastegraph.errors import ConflictError
from tastegraph.store.feedback.kind import Columns, Fields, RecordKind, Replacement
from tastegraph.store.identity import account_ids
from tastegraph.store.records import MAX_COUNT, MAX_VALUE, Event
from tastegraph.store.statements import in_batches, rows_by_key
from tastegraph.store.tables import Name, feedback_table, part_of_key, required, unswept_items
from tastegraph.store.transaction import Transaction

HAS_EVENT_ID = text("event_id <> ''")  # a query must repeat this to use the partial index

events = feedback_table(
    "events",
    part_of_key("type_key", Integer),
    part_of_key("time", BigInteger),
    part_of_key("event_id", Name),
    part_of_key("basket_id", Name),
    required("count", Double),
    Column("value", Double),
    Column("list_id", Text),
    Index(None, "event_id", unique=True, sqlite_where=HAS_EVENT_ID, postgresql_where=HAS_EVENT_ID),
)
_OF_DELETED_ITEMS = delete(events).where(HAS_EVENT_ID, events.c.item_key.in_(select(unswept_items.c["key"])))


def _new_amounts(new: Columns, old: Columns) -> Replacement:
    """An event sent again is stored once. It takes the new count, so that a file of running totals can be reloaded."""
    return Replacement({name: func.coalesce(new[name], old[name]) for name in ("count", "value", "list_id")})


def events_by_id(connection: Connection, ids: Iterable[str]) -> list[Row[*tuple[Any, ...]]]:
    return list(rows_by_key(connection, EVENTS.query.where(HAS_EVENT_ID), events.c.event_id, ids))


def _holders_of_ids(connection: Connection, rows: list[Fields]) -> list[Row[*tuple[Any, ...]]]:
    """The stored events that have these rows' ids. One of a deleted item gives its id up."""
    ids = {row["event_id"] for row in rows} - {None}
    for batch in in_batches(ids):
        connection.execute(_OF_DELETED_ITEMS.where(events.c.event_id.in_(batch)))
    return events_by_id(connection, ids)


def _without_retries(transaction: Transaction, rows: list[Fields]) -> list[Fields]:
    stored = _holders_of_ids(transaction.connection, rows)
    known, new = {event.event_id: event._asdict() for event in stored}, []
    accounts = account_ids(transaction.connection, {row["user_id"] for row in rows if row["event_id"] in known})
    for row in rows:
        meant = row | {"user_id": accounts[row["user_id"]]} if row["user_id"] in accounts else row
        earlier = known.setdefault(row["event_id"], row) if row["event_id"] else row
        # A retry with no timestamp arrives later than the first attempt did.
        compared = (name for name in EVENTS.parts if name != "timestamp" or row[name] is not None)
        if earlier is row:
            new.append(row)
        elif any(earlier[name] not in (row[name], meant[name]) for name in compared):
            raise ConflictError(f"event_id: {row['event_id']!r} belongs to another event. Give each its own id.")
    return new


def _first_of_each_id(transaction: Transaction, rows: list[Fields]) -> list[Fields]:
    """The server picks the time and count of a browser's event, so a retry differs from the first attempt."""
    taken = {event.event_id for event in _holders_of_ids(transaction.connection, rows)}
    new = []
    for row in rows:
        if row["event_id"] is None or row["event_id"] not in taken:
            taken.add(row["event_id"])
            new.append(row)
    return new


EVENTS: RecordKind = RecordKind(Event, events, _new_amounts, {"count": MAX_COUNT, "value": MAX_VALUE}, _without_retries)
BROWSER_EVENTS = replace(EVENTS, screen=_first_of_each_id)
