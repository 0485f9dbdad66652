"""What the dashboard shows of the store: totals for its charts, and one user's feedback in order of time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from math import ceil
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, func, null, select, union_all

from tastegraph.store import tables
from tastegraph.store.browsing import count_rows
from tastegraph.store.feedback import EVENTS, RATINGS
from tastegraph.store.identity import read_event_types
from tastegraph.store.statements import believable_time
from tastegraph.store.tables import NO_TIME
from tastegraph.store.times import DAY, EARLIEST, from_stored, to_stored

MOST_ROWS_GROUPED = 500_000  # grouping a row costs several times as much as passing over it


@dataclass(frozen=True)
class Statistics:
    """`counts` are exact. The rest is scaled up from a sample if `is_estimate`, and has no day for undated rows."""

    counts: dict[str, int]
    ratings_by_value: Counter[float]
    ratings_by_day: Counter[date]
    events_by_day: Counter[date]
    is_estimate: bool
    days_by_type: dict[str, Counter[date]]  # of events, and of the sample alone: not scaled up


class Feedback(NamedTuple):
    """A rating, whose `type` is None, or an event, whose `amount` is its count."""

    item_id: str
    title: str | None
    type: str | None
    amount: float
    time: datetime | None


def read_statistics(connection: Connection) -> Statistics:
    """Passes over all feedback, which takes seconds in a large store."""
    counts = count_rows(connection)
    is_estimate = max(counts["ratings"], counts["events"]) > MOST_ROWS_GROUPED
    statistics = Statistics(counts, Counter(), Counter(), Counter(), is_estimate, {})
    step = _step(counts["ratings"])
    for count, day, rating in _by_day(connection, RATINGS.table.c.rating, step):
        statistics.ratings_by_value[rating] += count * step
        if day:
            statistics.ratings_by_day[day] += count * step
    step, types = _step(counts["events"]), {key: name for name, key in read_event_types(connection).items()}
    for count, day, type_key in _by_day(connection, EVENTS.table.c.type_key, step):
        days = statistics.days_by_type.setdefault(types[type_key], Counter())
        if day:
            days[day] += count
            statistics.events_by_day[day] += count * step
    return statistics


def _step(rows: int) -> int:
    return ceil(rows / MOST_ROWS_GROUPED) or 1


def _by_day(connection: Connection, column: Column[Any], step: int) -> Iterator[tuple[int, date | None, Any]]:
    """Of one row in `step`, how many there are for each day and value of the column."""
    row = column.table.c
    # Counted from the earliest time that can be stored, since SQL rounds a negative quotient up.
    elapsed = ((func.nullif(row.time, NO_TIME, type_=row.time.type) - to_stored(EARLIEST)) // DAY).label("days")
    query = select(func.count(), elapsed, column).where((row.user_key + row.item_key) % step == 0)
    for count, days, value in connection.execute(query.group_by("days", column)):
        yield count, None if days is None else EARLIEST.date() + timedelta(days), value


def latest_feedback(connection: Connection, user_key: int, skipped: int, limit: int) -> list[Feedback]:
    """Ratings and events together, newest first; undated ones last."""
    ratings, events, types, items = RATINGS.table.c, EVENTS.table.c, tables.event_types.c, tables.items.c
    acted = select(
        events.item_key,
        types.id.label("type"),
        events["count"].label("amount"),
        believable_time(EVENTS.table).label("time"),
    )
    rated = select(ratings.item_key, null(), ratings.rating, believable_time(RATINGS.table))
    both = union_all(
        acted.where(events.user_key == user_key, types["key"] == events.type_key),
        rated.where(ratings.user_key == user_key),
    ).subquery()
    query = select(items.id, items.title, both.c.type, both.c.amount, both.c.time)
    query = query.where(items["key"] == both.c.item_key).order_by(both.c.time.desc(), both.c.item_key, both.c.type)
    return [
        Feedback(item_id, title, kind, amount, None if time == NO_TIME else from_stored(time))
        for item_id, title, kind, amount, time in connection.execute(query.offset(skipped).limit(limit))
    ]
