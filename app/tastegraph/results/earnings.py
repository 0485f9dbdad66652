"""What placements earned over a period. It reads daily totals alone, so its cost does not follow the events."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, Connection, Table, func, select

from tastegraph.errors import InvalidInputError
from tastegraph.store.placements import no_placement, read_placements
from tastegraph.store.results.tables import MONEY_UNITS, daily_totals, item_totals
from tastegraph.store.tables import items
from tastegraph.store.times import EPOCH

USUAL_DAYS = 30
TOP_ITEMS = 10
FIGURES = ("lists", "impressions", "clicks", "purchases", "revenue")


class Sales(TypedDict):
    clicks: int
    purchases: int
    revenue: float


class Figures(Sales):
    lists: int
    impressions: int


class Day(Figures):
    day: dt.date


class Place(Sales):
    """`place` counts from 1. It is null for items that were not among a row's first 24."""

    place: int | None
    impressions: int


class TopItem(Sales):
    item_id: str
    title: str | None


class Earnings(Figures):
    """`days` has those on which anything was counted, in UTC."""

    placement: str
    days: list[Day]
    places: list[Place]
    top_items: list[TopItem]


class Period:
    """Whole days in UTC, both ends included. By default, the 30 that end with `until` or today, and any later."""

    def __init__(self, start: dt.date | None = None, until: dt.date | None = None) -> None:
        self.end = until or dt.datetime.now(dt.UTC).date()
        self.start = start or dt.date.fromordinal(max(self.end.toordinal() - USUAL_DAYS + 1, 1))
        self._last = until or dt.date.max
        if self.start > self._last:
            raise InvalidInputError("until: it is before from. Put the earlier date in from.")

    def holds(self, table: Table) -> ColumnElement[bool]:
        return table.c.day.between((self.start - EPOCH.date()).days, (self._last - EPOCH.date()).days)


def earnings(connection: Connection, period: Period, placement: str | None = None) -> list[Earnings]:
    """For each placement that exists or has counts in the period, in order of name."""
    totals = totals_by_placement(connection, period)
    names = sorted({*totals, *read_placements(connection)})
    if placement is not None:
        if placement not in names and placement not in totals_by_placement(connection):
            raise no_placement(placement)
        names = [placement]
    found: list[Any] = [
        {
            "placement": name,
            **(totals.get(name) or _named(FIGURES, [0] * len(FIGURES))),
            "days": [
                {"day": EPOCH.date() + dt.timedelta(day), **counts}
                for day, counts in _sums(connection, "day", FIGURES, name, period)
            ],
            "places": [
                {"place": place or None, **counts}
                for place, counts in _sums(connection, "place", FIGURES[1:], name, period)
            ],
            "top_items": _top_items(connection, name, period),
        }
        for name in names
    ]
    for each in found:
        each["places"].sort(key=lambda row: row["place"] is None)
    return found


def totals_by_placement(connection: Connection, period: Period | None = None) -> dict[str, Figures]:
    """With no period, since the start."""
    row = daily_totals.c
    query = select(row.placement, *(func.sum(row[name]) for name in FIGURES)).group_by(row.placement)
    found = connection.execute((query.where(period.holds(daily_totals)) if period else query).order_by(row.placement))
    return {name: _named(FIGURES, sums) for name, *sums in found}


def _sums(
    connection: Connection, by: str, names: Sequence[str], placement: str, period: Period
) -> Iterator[tuple[int, Any]]:
    row = daily_totals.c
    query = select(row[by], *(func.sum(row[name]) for name in names))
    query = query.where(row.placement == placement, period.holds(daily_totals)).group_by(row[by]).order_by(row[by])
    return ((key, _named(names, sums)) for key, *sums in connection.execute(query) if any(sums))


def _top_items(connection: Connection, placement: str, period: Period) -> list[TopItem]:
    row, names = item_totals.c, FIGURES[2:]
    sums = (
        select(row.item_key, *(func.sum(row[name]).label(name) for name in names))
        .where(row.placement == placement, period.holds(item_totals))
        .group_by(row.item_key)
        .subquery()
    )
    query = (
        select(items.c.id, items.c.title, *sums.c[names])
        .join_from(sums, items, items.c["key"] == sums.c.item_key)
        .where(sums.c.clicks + sums.c.purchases > 0)
        .order_by(*(sums.c[name].desc() for name in reversed(names)), items.c.id)
    )
    found = connection.execute(query.limit(TOP_ITEMS))
    return [{"item_id": item_id, "title": title} | _named(names, counts) for item_id, title, *counts in found]


def _named(names: Sequence[str], sums: Sequence[Any]) -> Any:
    return {name: x / MONEY_UNITS if name == "revenue" else int(x) for name, x in zip(names, sums, strict=True)}
