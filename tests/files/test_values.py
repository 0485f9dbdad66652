"""Numbers and times, however they are spelt."""

from datetime import UTC, datetime

import polars as pl
import pytest

from tastegraph.errors import InvalidInputError
from tastegraph.files.numbers import parse_numbers
from tastegraph.files.options import ImportOptions
from tastegraph.files.timestamps import parse_times
from tastegraph.store.times import to_stored

NOON = to_stored(datetime(2024, 3, 4, 12, tzinfo=UTC))
HOUR = 3_600_000_000


def numbers(*cells, stated=None, likely=None):
    return parse_numbers(pl.Series(cells, dtype=pl.String), "count", stated, likely).to_list()


def times(*cells, **options):
    return parse_times(pl.Series(cells, dtype=pl.String), "time", ImportOptions(**options)).to_list()


def test_one_value_that_shows_the_decimal_mark_settles_the_column():
    assert numbers("1,234", "2,5", "1.000,5", "1\u00a0000") == [1.234, 2.5, 1000.5, 1000]
    assert numbers("1,234", "2.5", "1e3", "\u22122", ".5") == [1234, 2.5, 1000, -2, 0.5]


def test_a_mark_that_could_be_either_needs_the_option():
    with pytest.raises(InvalidInputError, match=r"'1,234'.*--decimal-mark"):
        numbers("7", "1,234")
    with pytest.raises(InvalidInputError, match="--decimal-mark"):
        numbers("1.234", likely=",")
    assert numbers("1.234") == numbers("1,234", stated=",") == [1.234]
    assert numbers("1,234", stated=".") == [1234]


def test_what_is_not_a_finite_number_is_left_out():
    assert numbers("NaN", "inf", "1e999", "about 4", "1,2,3", "4 5", None) == [None] * 7
    assert numbers("2.5", "3.5", "4,5") == [2.5, 3.5, None]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-04T12:00:00Z",
        "2024-03-04T20:00:00+08:00",
        "2024-03-04T17:30:00.000+0530",
        "2024-03-04 07:00:00-05",
        "2024-03-04 07:00:00 -0500",
        "2024-03-04 12:00:00 UTC",
        "2024-03-04 13:00:00 Europe/Paris",
        "2024-03-04T13:00:00+01:00[Europe/Paris]",
        "2024-03-04 07:00:00 -0500 EST",
        "2024-03-04 14:00 GMT+02:00",
        "2024-03-04T12:00",
        "2024/03/04 12:00",
        "4 Mar 2024 12:00:00",
        "March 4, 2024 12:00 PM",
        "1709553600",
        "1709553600.0",
        "1709553600000",
        "1709553600000000",
        "1709553600000000000",
    ],
)
def test_one_instant_has_many_spellings(text):
    assert times(text, None, "1709553600") == [NOON, None, NOON]


def test_one_date_that_shows_the_order_settles_the_column():
    assert times("04/03/2024 12:00", "25/03/2024")[0] == times("3/4/2024 12:00", "3/25/2024")[0] == NOON


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        ("04.03.2024", "day-first"),
        ("03/04/2024", "month-first"),
        ("20240304", "%Y%m%d"),
        ("2024030400", "%Y%m%d%H"),
        ("04032024", "%d%m%Y"),
        ("240304", "%y%m%d"),
        ("45355", "spreadsheet"),
    ],
)
def test_a_date_that_could_be_another_needs_the_option(text, time_format):
    with pytest.raises(InvalidInputError, match=f"--time-format {time_format}"):
        times(text)
    assert times(text, time_format=time_format) == [NOON - 12 * HOUR]


def test_the_time_zone_applies_only_to_times_that_name_none():
    cells = "2024-03-04 13:00:00", "2024-03-04T12:00:00Z", "1709553600", "2024-03-31 02:30:00"
    assert times(*cells, timezone="Europe/Paris") == [NOON, NOON, NOON, None]


@pytest.mark.parametrize("time_format", [None, "%d %b %Y %H:%M %Z"])
def test_a_zones_abbreviation_counts_once_its_zone_is_named(time_format):
    cells = "04 MAR 2024 07:00 EST", "04 MAR 2024 12:00 UTC", "04 OCT 2024 08:00 EDT"
    with pytest.raises(InvalidInputError, match="--timezone"):
        times(*cells, time_format=time_format, timezone="Europe/Paris")
    assert times(*cells, time_format=time_format, timezone="America/New_York") == [NOON, NOON, NOON + 214 * 24 * HOUR]


def test_what_is_not_a_time_is_left_out():
    assert times("04/03/24", "24-03-04", "2024-02-30", "soon", "NaN", "1e30", "1850-01-01") == [None] * 7
