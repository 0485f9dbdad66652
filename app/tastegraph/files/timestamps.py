"""A column of times, as microseconds since 1970 in UTC."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import polars as pl

from tastegraph.errors import InvalidInputError
from tastegraph.files.options import ImportOptions
from tastegraph.store.times import EARLIEST, LATEST, MICROSECONDS, MILLISECONDS_FROM, to_stored

DAY = 86_400 * MICROSECONDS
EPOCH_UNITS = {"seconds": MICROSECONDS, "milliseconds": 1000, "microseconds": 1, "nanoseconds": 1e-3}
SPREADSHEET_EPOCH = to_stored(datetime(1899, 12, 30, tzinfo=UTC))
SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050; as epoch seconds, a few hours of 1970
DATE_ORDERS = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}
NAMED_FORMATS = (*EPOCH_UNITS, "spreadsheet", *DATE_ORDERS)

_ISO = (
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f %#z",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d",
)
_PLAIN_DATES = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y")
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z", " %H:%M%#z")
_DATE_AND_CLOCK = r"^(\w+)[-/. ]+(\w+)[-/., ]+([0-9]+)(?:[T, ]+(.*))?$"
_ZONE_NAME = r"[ \[(]*\b([A-Z][a-z]+(?:/[A-Z][\w+-]+)+|UTC|MSK|[A-Z]{2,4}T)\b[\])]?"  # Europe/Paris or CET
_NOT_ZONES = ["OCT", "SEPT", "SAT"]
_UNIVERSAL = ("UTC", "GMT")

# Dates that are written in digits alone, and so are valid epoch numbers too.
_COMPACT_DATES = (
    *(f"%Y%m{rest}" for rest in ("", "%d", "%d%H", "%d%H%M", "%d%H%M%S", "%d%H%M%S%3f")),
    *(date + clock for date in ("%d%m%Y", "%m%d%Y") for clock in ("", "%H%M", "%H%M%S")),
    *("%y%m%d", "%d%m%y", "%m%d%y", "%y%m%d%H%M%S"),
)
_DIGITS = {
    "%Y": "(19|20)[0-9]{2}",
    "%y": "[0-9]{2}",
    "%m": "(0[1-9]|1[0-2])",
    "%d": "(0[1-9]|[12][0-9]|3[01])",
    "%H": "([01][0-9]|2[0-3])",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
    "%3f": "[0-9]{3}",
}

Zones = str | pl.Series  # one for the column, or one for each row


def parse_times(text: pl.Series, name: str, options: ImportOptions) -> pl.Series:
    """Null for what is not a time, and for a local time that a change of clocks skipped."""
    _check_options(options)
    stated = options.time_format
    if stated and stated not in NAMED_FORMATS:
        times = _from_pattern(text.str.strip_chars(), stated, options.timezone)
    else:
        times = _from_numbers(text, name, options)
        if times.null_count() > text.null_count():
            times = times.fill_null(_from_dates(text.set(times.is_not_null(), None), name, options))
    return times.set(~times.is_between(to_stored(EARLIEST), to_stored(LATEST), closed="left"), None)


def _check_options(options: ImportOptions) -> None:
    if options.time_format and options.time_format not in NAMED_FORMATS and "%" not in options.time_format:
        raise InvalidInputError(f"--time-format takes {', '.join(NAMED_FORMATS)}, or a pattern such as %d.%m.%y.")
    try:
        if options.timezone != "UTC":
            ZoneInfo(options.timezone)
    except ZoneInfoNotFoundError, ValueError:
        raise InvalidInputError(f"--timezone takes a name such as Europe/Paris, not {options.timezone!r}.") from None


def _from_pattern(text: pl.Series, pattern: str, zone: str) -> pl.Series:
    zones: Zones = zone
    if "%Z" in pattern:  # Polars would pass over the name
        text, zones = _split_zones(text, zone)
        pattern = re.sub(r"[ \[(]*%Z[\])]?", "", pattern)
    if "%H" in pattern and "%M" not in pattern:  # Polars wants both
        text, pattern = text + " 00", pattern + " %M"
    return _first_fit(text, [pattern], zones)


def _from_numbers(text: pl.Series, name: str, options: ImportOptions) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count() and text.str.contains(r"^\s*[0-9.,]+\s*$").any():
        decimals = text.str.strip_chars().str.replace(r"^([0-9]{5,}),([0-9]+)$", "${1}.${2}")
        numbers = decimals.cast(pl.Float64, strict=False)
    if options.time_format == "spreadsheet":  # a day's fraction is exact to about a millisecond
        local = (numbers * (DAY / 1000)).round().cast(pl.Int64, strict=False) * 1000 + SPREADSHEET_EPOCH
        return _in_zone(local.cast(pl.Datetime("us")), options.timezone)
    number = pl.first()
    if options.time_format in EPOCH_UNITS:
        unit = pl.lit(EPOCH_UNITS[options.time_format])
    else:
        _refuse_disguised_dates(text, numbers, name)
        unit = pl.coalesce(
            pl.when(number.abs() < MILLISECONDS_FROM * 1000**step).then(float(size))
            for step, size in enumerate(EPOCH_UNITS.values())
        )
    return numbers.to_frame().select((number * unit).round().cast(pl.Int64, strict=False)).to_series()


def _refuse_disguised_dates(text: pl.Series, numbers: pl.Series, name: str) -> None:
    """Dates such as 20240304 and 45355 are also valid epoch numbers."""
    sample = text.filter(numbers.is_not_null()).head(1000).str.strip_chars()
    if sample.is_empty():
        return
    fits = {pattern: sample.str.contains(_digits_of(pattern)).sum() for pattern in _COMPACT_DATES}
    guess = max(fits, key=fits.__getitem__)
    if 2 * numbers.is_between(*SPREADSHEET_DAYS).sum() > numbers.count():
        guess = "spreadsheet"
    elif 2 * fits[guess] <= len(sample):
        return
    raise InvalidInputError(
        f"In column {name!r}, {sample[0]!r} could be a date or a count of seconds. "
        f"Say which with --time-format {guess} or --time-format seconds."
    )


def _digits_of(pattern: str) -> str:
    return "^" + "".join(_DIGITS[part] for part in re.findall("%3?.", pattern)) + r"(\.0)?$"


def _from_dates(text: pl.Series, name: str, options: ImportOptions) -> pl.Series:
    times = _first_fit(text.set(~text.str.contains("^[0-9]{4}-"), None), _ISO, options.timezone)
    if times.null_count() == text.null_count():
        return times
    # Bring the rest to one spelling. A year has four digits: 03/04/05 could be anything.
    rest, zones = _split_zones(text.set(times.is_not_null(), None).str.strip_chars(), options.timezone)
    rest = rest.str.replace(r"\s*Z$", "+00")
    rest = rest.str.replace(_DATE_AND_CLOCK, "${1}-${2}-${3} ${4}").str.replace(r" ([-+][0-9:]+)$", "${1}")
    rest = rest.str.strip_chars().set(~rest.str.contains(r"^(?:[0-9]{4}-|\w+-\w+-[0-9]{4}\b)"), None)

    def read_as(*dates: str) -> pl.Series:
        return _first_fit(rest, [date + clock for date in dates for clock in _CLOCKS], zones)

    year_first = rest.str.contains("^[0-9]{4}-|[a-zA-Z]{3}")
    times = times.fill_null(read_as(*_PLAIN_DATES).set(~year_first, None))
    rest = rest.set(year_first, None)
    if options.time_format in DATE_ORDERS:
        return times.fill_null(read_as(DATE_ORDERS[options.time_format]))
    day_first, month_first = map(read_as, DATE_ORDERS.values())
    only_day, only_month = (
        (one.is_not_null() & other.is_null()).any()
        for one, other in ((day_first, month_first), (month_first, day_first))
    )
    differ = day_first.ne_missing(month_first)
    if only_day == only_month and differ.any():
        raise InvalidInputError(
            f"In column {name!r}, dates such as {text.filter(differ)[0]!r} do not show whether the day or the month "
            "comes first. Say which with --time-format day-first or --time-format month-first."
        )
    return times.fill_null(month_first if only_month else day_first)


def _first_fit(text: pl.Series, patterns: list[str] | tuple[str, ...], zones: Zones) -> pl.Series:
    def read(cells: pl.Series, pattern: str) -> pl.Series:
        try:
            return cells.str.to_datetime(pattern, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InvalidInputError(f"--time-format {pattern} cannot be used: {error}") from None

    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    first = text.drop_nulls().head(1)  # what fits it usually fits all
    for pattern in sorted(patterns, key=lambda pattern: read(first, pattern).null_count()):
        if text.null_count() == len(text):
            break
        found = read(text, pattern)
        times = times.fill_null(found.to_physical() if "z" in pattern else _in_zone(found, zones))
        text = text.set(found.is_not_null(), None)
    return times


def _split_zones(text: pl.Series, stated: str) -> tuple[pl.Series, pl.Series]:
    """The text without its zones' names, and each row's zone."""
    text = text.str.replace_many(_NOT_ZONES, [word.lower() for word in _NOT_ZONES])
    has_offset = text.str.contains(r":[0-9.]+ ?(?:UTC|GMT)?[-+][0-9]{2}")
    needed = text.str.extract(_ZONE_NAME).set(has_offset.fill_null(False), None)
    zones = {name: _zone_called(name, stated) for name in needed.drop_nulls().unique().sort()}
    return text.str.replace_all(_ZONE_NAME, ""), needed.replace(zones).fill_null(stated)


def _zone_called(name: str, stated: str) -> str:
    """An abbreviation can mean several zones, as CST does, so it counts only if it is one of the stated zone's."""
    year = datetime.now(UTC).year
    if name in _UNIVERSAL:
        return "UTC"
    if name in (datetime(year, month, 1, tzinfo=ZoneInfo(stated)).tzname() for month in (1, 7)):
        return stated
    if "/" in name and name in available_timezones():
        return name
    raise InvalidInputError(
        f"The times are in {name}, which does not tell their zone for certain. "
        "Name the zone that uses it with --timezone, such as Europe/Paris for CET or America/New_York for EST."
    )


def _in_zone(local: pl.Series, zones: Zones) -> pl.Series:
    """An hour that a change of clocks repeats counts as the earlier one."""
    if isinstance(zones, str):
        return local.dt.replace_time_zone(zones, ambiguous="earliest", non_existent="null").to_physical()
    parts = [_in_zone(local.set(zones != zone, None), zone) for zone in zones.unique()]
    return pl.select(pl.coalesce(parts)).to_series()
