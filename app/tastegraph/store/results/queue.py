"""The users whose credit must be worked out again. They are queued in the transaction that changes their events."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select

from tastegraph.event_types import kind_of
from tastegraph.store.results.credit import COUNTED
from tastegraph.store.results.tables import uncounted
from tastegraph.store.state import State
from tastegraph.store.times import DAY

EVER = 0

_NEWEST = select(uncounted.c.id).order_by(uncounted.c.id.desc())


def is_counted(event_type: str) -> bool:
    return kind_of(event_type) in COUNTED


def has_results(state: State) -> bool:
    """A store that never had a placement pays nothing for counting."""
    return state.placements_revision > 0


def enqueue(connection: Connection, state: State, changes: Iterable[tuple[int, int]]) -> None:
    """Each change is a user's key and the time of an event, or EVER."""
    if has_results(state) and (days := _earliest((user, max(time, EVER) // DAY) for user, time in changes)):
        connection.execute(insert(uncounted), [{"user_key": user, "day": day} for user, day in days.items()])


def is_waiting(connection: Connection) -> bool:
    return connection.scalar(_NEWEST.limit(1)) is not None


def take(connection: Connection, most: int) -> tuple[dict[int, int], bool]:
    """Users with their first changed day, and whether they are the last. Newest first, so no import holds up sales."""
    taken = delete(uncounted).where(uncounted.c.id.in_(_NEWEST.limit(most)))
    rows = [(user, day) for user, day in connection.execute(taken.returning(uncounted.c.user_key, uncounted.c.day))]
    return _earliest(rows), len(rows) < most


def _earliest(days: Iterable[tuple[int, int]]) -> dict[int, int]:
    return dict(sorted(days, reverse=True))  # the last of a key stays
