"""What is remembered of erased users, so that no retry or old file brings them back. It is all salted hashes."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, select

from tastegraph.store import tables
from tastegraph.store.feedback.events import events
from tastegraph.store.feedback.ratings import ratings
from tastegraph.store.statements import execute_rows, rows_by_key, upsert
from tastegraph.store.tables import NO_ID
from tastegraph.store.times import DAY, now
from tastegraph.store.transaction import Transaction


def remember_erasure(transaction: Transaction, user_ids: Sequence[str], key: int) -> None:
    """Call with all of the user's ids, while their feedback is still there."""
    connection, salt, time = transaction.connection, transaction.state.store_id, now()
    insert = upsert(connection, tables.erasures)
    insert = insert.on_conflict_do_update(index_elements=["digest"], set_={"time": insert.excluded.time})
    # An earlier erasure of the same id stays, under another digest, since older versions' deadlines run from it.
    earlier = [(_moment(*erasure), erasure[1]) for erasure in erasure_times(connection, user_ids).items()]
    rows = [*earlier, *((user_id, time) for user_id in user_ids)]
    execute_rows(connection, insert, [(erasure_digest(salt, text), at) for text, at in rows])

    marks = set(connection.scalars(select(events.c.event_id).where(events.c.user_key == key))) - {NO_ID}
    for row in (ratings.c, events.c):
        ahead = connection.scalars(select(row.time).where(row.user_key == key, row.time > time))
        marks.update(_moment(user_id, later) for later in ahead for user_id in user_ids)
    insert = upsert(connection, tables.erased_feedback).on_conflict_do_nothing()
    execute_rows(connection, insert, [(erasure_digest(salt, mark),) for mark in marks])


def erasure_times(connection: Connection, user_ids: Collection[str]) -> dict[str, int]:
    """When each of these users was erased, for those who were."""
    return {user_id: row.time for user_id, row in _find(connection, tables.erasures, user_ids).items()}


def erased_within(connection: Connection, days: int) -> set[str]:
    """The digests of the ids."""
    row = tables.erasures.c
    return set(connection.scalars(select(row.digest).where(row.time > now() - days * DAY)))


def erased_marks(connection: Connection, marks: Collection[str]) -> set[str]:
    """Those of these event ids, or moments, that went with an erased user."""
    return set(_find(connection, tables.erased_feedback, marks))


def were_erased(
    connection: Connection, erased: Mapping[str, int], rows: Sequence[tuple[str, int | None]]
) -> list[bool]:
    """For each user id and time, whether feedback with them is from before that user's erasure."""
    ahead = erased_marks(connection, {_moment(*row) for row in rows if row[0] in erased})
    return [
        user_id in erased and (time is None or time <= erased[user_id] or _moment(user_id, time) in ahead)
        for user_id, time in rows
    ]


def _moment(user_id: str, time: int | None) -> str:
    return f"{user_id}\n{time}"  # no event id holds a line break


def _find(connection: Connection, table: Table, texts: Collection[str]) -> dict[str, Row[*tuple[Any, ...]]]:
    # No salt comes back while the table is empty, which spares the hashing.
    salt = connection.scalar(select(tables.state.c.store_id).where(select(table).exists())) if len(texts) else None
    by_digest = {erasure_digest(salt, text): text for text in texts} if salt else {}
    return {by_digest[row.digest]: row for row in rows_by_key(connection, select(table), table.c.digest, by_digest)}


def erasure_digest(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}{text}".encode()).hexdigest()
