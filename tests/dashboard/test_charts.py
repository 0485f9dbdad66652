from datetime import date, timedelta

import pytest

from tastegraph.web.dashboard.charts import MOST_PERIODS, RATING_RANGES, distribution, timeline

START = date(2001, 12, 30)


@pytest.mark.parametrize(
    ("days", "unit"), [(1, "day"), (400, "week"), (1500, "month"), (7000, "quarter"), (20_000, "year")]
)
def test_a_timeline_takes_the_shortest_period_that_fits_and_loses_nothing(days, unit):
    ratings = {START - timedelta(day): 2 for day in range(0, days, 3)}
    chart = timeline({"Ratings": ratings, "Events": {START: 7}})
    assert chart.unit == unit and len(chart.columns) <= MOST_PERIODS
    assert [sum(counts) for counts in zip(*(c.counts for c in chart.columns), strict=True)] == [2 * len(ratings), 7]


def test_a_mistyped_year_does_not_stretch_the_timeline():
    assert timeline({"Ratings": {START: 1, date(2999, 1, 1): 1}}).columns == [("30 Dec 2001", [1])]


def test_ratings_of_many_values_go_into_ranges():
    chart = distribution({value / 10: 1 for value in range(-100, 101)})
    assert len(chart.columns) == RATING_RANGES and sum(column.counts[0] for column in chart.columns) == 201
    assert chart.columns[-1].label == "8 to 10"


@pytest.mark.parametrize("tallest", [1, 4, 5, 39, 41, 26_818, 25_000_000])
def test_the_axis_reaches_the_tallest_column_in_a_few_steps(tallest):
    ticks = distribution({3: tallest}).ticks
    assert ticks[0] == 0 and ticks[-2] < tallest <= ticks[-1] and len(ticks) <= 5
