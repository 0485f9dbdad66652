"""Counts, gathered into the columns of a chart."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from math import floor, log10
from typing import NamedTuple

MOST_PERIODS = 100
MOST_RATING_VALUES = 21  # as many as a scale of 0 to 10 has in halves; more go into ranges
RATING_RANGES = 10


class Column(NamedTuple):
    label: str
    counts: list[int]  # one for each series, stacked


@dataclass(frozen=True)
class Chart:
    series: Sequence[str]
    columns: Sequence[Column]
    unit: str  # what one column stands for

    @property
    def ticks(self) -> range:
        """Round numbers from 0 to at least the tallest column."""
        tallest = max(sum(column.counts) for column in self.columns)
        magnitude = 10 ** max(floor(log10(tallest / 4)), 0)
        step = next(magnitude * factor for factor in (1, 2, 5, 10) if 4 * magnitude * factor >= tallest)
        return range(0, tallest + step, step)


class Period(NamedTuple):
    name: str
    number_of: Callable[[date], int]  # consecutive periods have consecutive numbers
    label_of: Callable[[int], str]


PERIODS = (
    Period("day", date.toordinal, lambda n: f"{date.fromordinal(n):%-d %b %Y}"),
    Period("week", lambda day: (day.toordinal() - 1) // 7, lambda n: f"{date.fromordinal(7 * n + 1):%-d %b %Y}"),
    Period("month", lambda day: 12 * day.year + day.month - 1, lambda n: f"{date(n // 12, n % 12 + 1, 1):%b %Y}"),
    Period("quarter", lambda day: 4 * day.year + (day.month - 1) // 3, lambda n: f"Q{n % 4 + 1} {n // 4}"),
    Period("year", lambda day: day.year, str),
)


def timeline(series: Mapping[str, Mapping[date, int]]) -> Chart | None:
    """By the shortest period that fits. The future is left out, or one mistyped year would flatten the rest."""
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    if not (days := [day for by_day in series.values() for day in by_day if day <= tomorrow]):
        return None
    for period in PERIODS:
        numbers = range(period.number_of(min(days)), period.number_of(max(days)) + 1)
        if len(numbers) <= MOST_PERIODS:
            break
    totals = {name: _regrouped(by_day, period) for name, by_day in series.items() if by_day}
    columns = [Column(period.label_of(n), [total[n] for total in totals.values()]) for n in numbers]
    return Chart(list(totals), columns, period.name)


def _regrouped(by_day: Mapping[date, int], period: Period) -> Counter[int]:
    totals: Counter[int] = Counter()
    for day, count in by_day.items():
        totals[period.number_of(day)] += count
    return totals


def distribution(by_value: Mapping[float, int]) -> Chart | None:
    if not by_value:
        return None
    if len(by_value) <= MOST_RATING_VALUES:
        return Chart(["Ratings"], [Column(f"{value:g}", [by_value[value]]) for value in sorted(by_value)], "rating")
    low = min(by_value)
    width = (max(by_value) - low) / RATING_RANGES
    columns = [Column(f"{low + n * width:.4g} to {low + (n + 1) * width:.4g}", [0]) for n in range(RATING_RANGES)]
    for value, count in by_value.items():
        columns[min(int((value - low) / width), RATING_RANGES - 1)].counts[0] += count
    return Chart(["Ratings"], columns, "range of ratings")
