"""The users whose credit must be worked out again. They are queued in the transaction that changes their events."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select

from tastegraph.event_types import kind_of
from tastegraph.store.results.credit import COUNTED
from tastegraph.store.results.tables import uncounted
from tastegraph.store.state import State

_NEWEST = select(uncounted.c.id).order_by(uncounted.c.id.desc())


def is_counted(event_type: str) -> bool:
    return kind_of(event_type) in COUNTED


def has_results(state: State) -> bool:
    """A store that never had a placement pays nothing for counting."""
    return state.placements_revision > 0


def enqueue(connection: Connection, state: State, user_keys: Iterable[int]) -> None:
    if has_results(state) and (rows := [{"user_key": key} for key in set(user_keys)]):
        connection.execute(insert(uncounted), rows)


def is_waiting(connection: Connection) -> bool:
    return connection.scalar(_NEWEST.limit(1)) is not None


def take(connection: Connection, most: int) -> set[int]:
    """Newest first, so that live traffic does not wait behind an import."""
    taken = delete(uncounted).where(uncounted.c.id.in_(_NEWEST.limit(most)))
    return set(connection.scalars(taken.returning(uncounted.c.user_key)))
