"""Hiding the items that a full catalogue lacks, without overruling a choice that someone made."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, delete, false, func, insert, select, update

from tastegraph.store.statements import execute_rows, in_batches
from tastegraph.store.tables import items, missing_items

NEARLY_ALL = 0.9  # a catalogue that describes this share of items is taken to be whole


def count_shown(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(items.c.hidden == false())) or 0


def shown_but_unlisted(connection: Connection, catalogue: Collection[str]) -> list[int]:
    shown = connection.execute(select(items.c["key"], items.c.id).where(items.c.hidden == false()))
    return [key for key, item_id in shown if item_id not in catalogue]


def follow_catalogue(connection: Connection, catalogue: Collection[str]) -> tuple[int, int]:
    """Returns how many items were hidden, and how many were shown again."""
    missing = select(items.c["key"], items.c.id).join(missing_items, missing_items.c["key"] == items.c["key"])
    returned = [key for key, item_id in connection.execute(missing) if item_id in catalogue]
    absent = shown_but_unlisted(connection, catalogue)
    for keys, hidden in ((returned, False), (absent, True)):
        for batch in in_batches(keys):
            connection.execute(update(items).where(items.c["key"].in_(batch)).values(hidden=hidden))
    forget_missing(connection, returned)
    execute_rows(connection, insert(missing_items), [(key,) for key in absent])
    return len(absent), len(returned)


def forget_missing(connection: Connection, keys: Iterable[int]) -> None:
    """Whether these items are hidden no longer depends on a catalogue."""
    for batch in in_batches(keys):
        connection.execute(delete(missing_items).where(missing_items.c["key"].in_(batch)))
