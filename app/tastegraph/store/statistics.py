"""What the dashboard shows of the store: totals for its charts, and one user's feedback in order of time."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from math import ceil
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Select, Table, func, null, select, union_all

from tastegraph.store import tables
from tastegraph.store.browsing import count_rows
from tastegraph.store.feedback import EVENTS, RATINGS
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
    statistics = Statistics(
        counts, Counter(), Counter(), Counter(), max(counts["ratings"], counts["events"]) > MOST_ROWS_GROUPED
    )
    for table, by_day in ((RATINGS.table, statistics.ratings_by_day), (EVENTS.table, statistics.events_by_day)):
        step = ceil(counts[table.name] / MOST_ROWS_GROUPED) or 1
        values = [table.c.rating] if table is RATINGS.table else []
        for count, days, *rating in connection.execute(_by_day(table, step, values)):
            if days is not None:
                by_day[EARLIEST.date() + timedelta(days)] += count * step
            if rating:
                statistics.ratings_by_value[rating[0]] += count * step
    return statistics


def _by_day(table: Table, step: int, values: list[Column[Any]]) -> Select[*tuple[Any, ...]]:
    # Counted from the earliest time that can be stored, since SQL rounds a negative quotient up.
    days = ((func.nullif(table.c.time, NO_TIME, type_=table.c.time.type) - to_stored(EARLIEST)) // DAY).label("days")
    sampled = (table.c.user_key + table.c.item_key) % step == 0
    return select(func.count(), days, *values).where(sampled).group_by("days", *values)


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
