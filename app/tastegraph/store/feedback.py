"""Writing and withdrawing ratings, events and tags."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, Insert, Table, bindparam, delete, func, or_, select
from sqlalchemy.dialects import postgresql, sqlite

from tastegraph.errors import ConflictError, InvalidInputError, NotFoundError
from tastegraph.store import tables
from tastegraph.store.erased import erased_marks, erasure_times, were_erased
from tastegraph.store.identity import find_keys, require_key, resolve_keys
from tastegraph.store.limits import check_trait_limit
from tastegraph.store.records import Event, Rating, Tag
from tastegraph.store.state import off_scale
from tastegraph.store.statements import dialect_insert, execute_rows, in_batches, upsert
from tastegraph.store.tables import HAS_EVENT_ID, NO_ID, NO_KEY
from tastegraph.store.times import latest_allowed, to_stored
from tastegraph.store.transaction import Transaction


class EventRow(NamedTuple):
    user_key: int
    item_key: int
    type_key: int
    time: int
    event_id: str
    basket_id: str
    amount: float
    value: float | None
    list_id: str | None


def rating_upsert(connection: Connection) -> postgresql.Insert | sqlite.Insert:
    """The later timestamp wins. Where they are equal, or either is missing or in the future, the later write does."""
    return _rating_upsert(connection.dialect.name)


@cache
def _rating_upsert(dialect: str) -> postgresql.Insert | sqlite.Insert:
    insert = dialect_insert(dialect, tables.ratings)
    new, old = insert.excluded, tables.ratings.c
    latest = bindparam("latest", callable_=latest_allowed, type_=BigInteger)
    return insert.on_conflict_do_update(
        index_elements=tables.ratings.primary_key,
        set_={"rating": new.rating, "time": new.time},
        where=or_(new.time.is_(None), old.time.is_(None), new.time >= old.time, old.time > latest),
    )


def event_upsert(connection: Connection) -> postgresql.Insert | sqlite.Insert:
    """An event sent again is stored once. It takes the new count, so that a file of running totals can be reloaded."""
    insert = upsert(connection, tables.events)
    values = {
        name: func.coalesce(insert.excluded[name], tables.events.c[name]) for name in ("count", "value", "list_id")
    }
    return insert.on_conflict_do_update(index_elements=tables.events.primary_key, set_=values)


def save_ratings(transaction: Transaction, rows: Sequence[tuple[Rating, int]]) -> None:
    """Each rating comes with the time at which it was received."""
    scale = transaction.state.scale
    for place, (record, _) in enumerate(rows):
        if not scale.low <= record.rating <= scale.high:
            raise InvalidInputError(f"row {place}, rating: {off_scale(record.rating, scale)}.")
    if not (rows := _without_erased(transaction, rows)):
        return
    users, items = _resolve(transaction, [record for record, _ in rows])
    stored = [
        {"user_key": users[r.user_id], "item_key": items[r.item_id], "rating": r.rating, "time": _time_of(r, received)}
        | {"latest": latest_allowed() if r.timestamp else received}  # one made now replaces any other
        for r, received in rows
    ]
    transaction.connection.execute(rating_upsert(transaction.connection), stored)
    transaction.touch((users[r.user_id], items[r.item_id]) for r, _ in rows)
    transaction.feedback_written += len(rows)


def _without_erased[R: (Rating, Event)](transaction: Transaction, rows: Sequence[tuple[R, int]]) -> list[tuple[R, int]]:
    connection = transaction.connection
    dated = [(record.user_id, to_stored(record.timestamp)) for record, _ in rows if record.timestamp]
    erased = erasure_times(connection, {user_id for user_id, _ in dated})
    old = {pair for pair, is_old in zip(dated, were_erased(connection, erased, dated), strict=True) if is_old}
    gone = erased_marks(connection, [r.event_id for r, _ in rows if isinstance(r, Event) and r.event_id])
    return [
        (r, at)
        for r, at in rows
        if (r.user_id, _time_of(r, at)) not in old and getattr(r, "event_id", None) not in gone
    ]


def fold_events(records: Iterable[Event]) -> list[Event]:
    """Within one request, events with no id and one identity add their counts and values."""
    folded: dict[object, Event] = {}
    for place, event in enumerate(records):
        identity = (
            place if event.event_id else (event.user_id, event.item_id, event.type, event.timestamp, event.basket_id)
        )
        if earlier := folded.get(identity):
            values = [value for value in (earlier.value, event.value) if value is not None]
            totals = {"count": earlier.count + event.count, "value": sum(values) if values else None}
            event = event.model_copy(update=totals | {"list_id": event.list_id or earlier.list_id})
        folded[identity] = event
    return list(folded.values())


def save_events(transaction: Transaction, rows: Sequence[tuple[Event, int]]) -> None:
    """Each event comes with the time at which it was received."""
    rows = _without_erased(transaction, rows)
    records = [record for record, _ in rows]
    users, items = _resolve(transaction, records)
    types = resolve_keys(transaction, tables.event_types, (record.type for record in records))
    known = _events_by_id(transaction.connection, {record.event_id for record in records if record.event_id})
    stored = []
    for event, received in rows:
        keys = users[event.user_id], items[event.item_id], types[event.type]
        ids = event.event_id or NO_ID, event.basket_id or NO_ID
        row = EventRow(*keys, _time_of(event, received), *ids, event.count, event.value, event.list_id)
        if earlier := known.get(row.event_id):
            # A retry with no timestamp arrives later than the first attempt did.
            if earlier != (row if event.timestamp else row._replace(time=earlier.time)):
                raise ConflictError(f"event_id: {event.event_id!r} belongs to another event. Give each its own id.")
            continue
        if event.event_id:
            known[event.event_id] = row
        stored.append(row)
    _store(transaction, event_upsert(transaction.connection), stored)


def _events_by_id(connection: Connection, ids: Iterable[str]) -> dict[str, EventRow]:
    query = select(tables.events).where(HAS_EVENT_ID)
    found = (connection.execute(query.where(tables.events.c.event_id.in_(batch))) for batch in in_batches(ids))
    return {row.event_id: EventRow(*row) for rows in found for row in rows}


def save_tags(transaction: Transaction, records: Sequence[Tag]) -> None:
    connection = transaction.connection
    users, items = _resolve(transaction, records)
    rows = [(users.get(r.user_id or NO_ID, NO_KEY), items.get(r.item_id or NO_ID, NO_KEY), r.tag) for r in records]
    execute_rows(connection, upsert(connection, tables.tags).on_conflict_do_nothing(), rows)
    check_trait_limit(transaction, "user", users.values())
    check_trait_limit(transaction, "item", items.values())
    touch_tagged(transaction, [row[:2] for row in rows])


def touch_tagged(transaction: Transaction, pairs: Iterable[Sequence[int]]) -> None:
    """A tag describes its user and its item, not the feedback between them."""
    sides = {side for user, item in pairs for side in ((user, NO_KEY), (NO_KEY, item))}
    transaction.touch(sides - {(NO_KEY, NO_KEY)})


def withdraw_rating(transaction: Transaction, user_id: str, item_id: str) -> None:
    connection, row = transaction.connection, tables.ratings.c
    user, item = require_key(connection, "user", user_id), require_key(connection, "item", item_id)
    transaction.touch(_withdraw(connection, tables.ratings, [row.user_key == user, row.item_key == item]))


def withdraw_events(
    transaction: Transaction,
    user_id: str,
    event_id: str | None,
    item_id: str | None,
    event_type: str | None,
    timestamp: datetime | None,
) -> None:
    """All of the user's events that match what is given."""
    if event_id is None and item_id is None:
        raise InvalidInputError("Say which events to withdraw: give an event_id or an item_id.")
    connection, row = transaction.connection, tables.events.c
    conditions = [row.user_key == require_key(connection, "user", user_id)]
    if event_id is not None:
        conditions.append(row.event_id == event_id)
    if item_id is not None:
        conditions.append(row.item_key == require_key(connection, "item", item_id))
    if event_type is not None:
        conditions.append(row.type_key.in_(find_keys(connection, tables.event_types, [event_type]).values()))
    if timestamp is not None:
        conditions.append(row.time == to_stored(timestamp))
    transaction.touch(_withdraw(connection, tables.events, conditions))


def withdraw_tag(transaction: Transaction, record: Tag) -> None:
    connection, row = transaction.connection, tables.tags.c
    user = require_key(connection, "user", record.user_id) if record.user_id else NO_KEY
    item = require_key(connection, "item", record.item_id) if record.item_id else NO_KEY
    conditions = [row.user_key == user, row.item_key == item, row.tag == record.tag]
    touch_tagged(transaction, _withdraw(connection, tables.tags, conditions))


def _withdraw(connection: Connection, table: Table, conditions: list[ColumnElement[bool]]) -> list[tuple[int, int]]:
    statement = delete(table).where(*conditions).returning(table.c.user_key, table.c.item_key)
    if pairs := [(user, item) for user, item in connection.execute(statement)]:
        return pairs
    raise NotFoundError(f"There is no such {table.name.removesuffix('s')}. It may have been withdrawn already.")


def _resolve(
    transaction: Transaction, records: Sequence[Rating | Event | Tag]
) -> tuple[dict[str, int], dict[str, int]]:
    users = resolve_keys(transaction, tables.users, (record.user_id for record in records if record.user_id))
    items = resolve_keys(transaction, tables.items, (record.item_id for record in records if record.item_id))
    return users, items


def _time_of(record: Rating | Event, received: int) -> int:
    return to_stored(record.timestamp) if record.timestamp else received


def _store(transaction: Transaction, statement: Insert, rows: Sequence[tuple[int, int, *tuple[object, ...]]]) -> None:
    execute_rows(transaction.connection, statement, rows)
    transaction.touch((row[0], row[1]) for row in rows)
    transaction.feedback_written += len(rows)
