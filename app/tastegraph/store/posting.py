"""Storing and withdrawing records of any kind, a request at a time. `bulk_import` does the same for a file."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from sqlalchemy import Connection, delete

from tastegraph.errors import NotFoundError
from tastegraph.event_types import kind_of
from tastegraph.store.erased import erased_marks, erasure_times, were_erased
from tastegraph.store.feedback.kind import Fields, RecordKind
from tastegraph.store.identity import OWNER_OF, find_keys, require_key, resolve_keys
from tastegraph.store.limits import check_trait_limit
from tastegraph.store.records import Record
from tastegraph.store.results.queue import EVER, enqueue, is_counted
from tastegraph.store.tables import NO_KEY
from tastegraph.store.times import latest_allowed, now, to_stored
from tastegraph.store.transaction import Transaction


def receive(kind: RecordKind, records: Iterable[Record]) -> list[Fields]:
    """One request's rows, each with the time at which it came. Those with one identity and no id add up."""
    rows: dict[object, Fields] = {}
    received = now()
    for place, record in enumerate(records):
        row = _as_stored(vars(record)) | {"received": received}
        identity = tuple(row[name] for name in kind.identity) if kind.totals and not row.get("event_id") else place
        for name, earlier in rows.get(identity, {}).items():
            if row[name] is None:
                row[name] = earlier
            elif name in kind.totals:
                row[name] = max(-kind.totals[name], min(row[name] + (earlier or 0), kind.totals[name]))
        rows[identity] = row
    return list(rows.values())


def save(kind: RecordKind, transaction: Transaction, rows: list[Fields]) -> None:
    connection = transaction.connection
    if not (rows := _without_erased(connection, kind.screen(transaction, rows))):
        return
    stored: list[Fields] = [{} for _ in rows]
    for name, (column, absent, names) in kind.parts.items():
        values = [row[name] for row in rows]
        if names is not None:
            values = list(map(resolve_keys(transaction, names, filter(None, values)).get, values))
        for cells, value in zip(stored, values, strict=True):
            cells[column.name] = absent if value is None else value
    for cells, row in zip(stored, rows, strict=True):
        if row.get("timestamp") is None:  # it happened now, so nothing that is stored can be later
            cells["time"] = cells["future"] = row["received"]
        else:
            cells["future"] = latest_allowed()
    connection.execute(kind.upsert(connection), stored)
    pairs = [(cells["user_key"], cells["item_key"]) for cells in stored]
    users, items = zip(*pairs, strict=True)
    impressions = sum(kind_of(row.get("type") or "") == "impression" for row in rows)  # no reason to train again
    account_for(kind, transaction, users, items, len(pairs) - impressions)
    touch(kind, transaction, pairs)
    counted = (
        (cells["user_key"], cells["time"])
        for cells, row in zip(stored, rows, strict=True)
        if is_counted(row.get("type", ""))
    )
    enqueue(connection, transaction.state, counted)


def account_for(
    kind: RecordKind, transaction: Transaction, users: Collection[int], items: Collection[int], written: int
) -> None:
    """Traits have a limit, and feedback counts towards the next training."""
    if kind.is_trait:
        check_trait_limit(transaction, "user", users)
        check_trait_limit(transaction, "item", items)
    else:
        transaction.feedback_written += written


def touch(kind: RecordKind, transaction: Transaction, pairs: Iterable[Sequence[int]]) -> None:
    for user, item in pairs:
        transaction.touch({(user, NO_KEY), (NO_KEY, item)} - {(NO_KEY, NO_KEY)} if kind.is_trait else [(user, item)])


def withdraw(kind: RecordKind, transaction: Transaction, match: Fields) -> None:
    """Every record that has these fields."""
    connection, table, conditions = transaction.connection, kind.table, []
    for name, value in _as_stored(match).items():
        column, absent, names = kind.parts[name]
        if value is None:
            value = absent
        elif names in OWNER_OF:
            value = require_key(connection, OWNER_OF[names], value)
        elif names is not None:
            value = find_keys(connection, names, [value]).get(value, absent)
        conditions.append(column == value)
    pairs = connection.execute(delete(table).where(*conditions).returning(table.c.user_key, table.c.item_key)).all()
    if not pairs:
        raise NotFoundError(f"There is no such {table.name.removesuffix('s')}. It may have been withdrawn already.")
    touch(kind, transaction, pairs)
    enqueue(connection, transaction.state, ((user, EVER) for user, _ in pairs if "type" in kind.parts))


def _as_stored(fields: Fields) -> Fields:
    return {name: to_stored(value) if isinstance(value, datetime) else value for name, value in fields.items()}


def _without_erased(connection: Connection, rows: list[Fields]) -> list[Fields]:
    """A row with no time is new, unless its id says otherwise."""
    dated = [(row["user_id"], row["timestamp"]) for row in rows if row.get("timestamp") is not None]
    erased = erasure_times(connection, {user_id for user_id, _ in dated})
    old = {pair for pair, is_old in zip(dated, were_erased(connection, erased, dated), strict=True) if is_old}
    gone = erased_marks(connection, {row["event_id"] for row in rows if row.get("event_id")})
    return [
        row for row in rows if (row["user_id"], row.get("timestamp")) not in old and row.get("event_id") not in gone
    ]
