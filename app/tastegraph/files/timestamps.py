"""A column of times, as microseconds since 1970 in UTC."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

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

_ISO = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d")
_PLAIN_DATES = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y")
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z", " %H:%M%#z")
_DATE_AND_CLOCK = r"^(\w+)[-/. ]+(\w+)[-/., ]+([0-9]+)(?:[T, ]+(.*))?$"
_DIGITS_OF_A_DATE = r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-2][0-9][0-5][0-9]([0-5][0-9])?)?$"


def parse_times(text: pl.Series, name: str, options: ImportOptions) -> pl.Series:
    """Null for what is not a time, and for a local time that a change of clocks skipped."""
    _check_options(options)
    stated = options.time_format
    if stated and stated not in NAMED_FORMATS:
        times = _first_fit(text.str.strip_chars(), [stated], options.timezone)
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


def _from_numbers(text: pl.Series, name: str, options: ImportOptions) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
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
    if sample.str.contains(_DIGITS_OF_A_DATE).all():
        guess = "%Y%m%d%H%M%S"[: len(sample[0]) - 2]
    elif numbers.is_between(*SPREADSHEET_DAYS).all():
        guess = "spreadsheet"
    else:
        return
    raise InvalidInputError(
        f"In column {name!r}, {sample[0]!r} could be a date or a count of seconds. "
        f"Say which with --time-format {guess} or --time-format seconds."
    )


def _from_dates(text: pl.Series, name: str, options: ImportOptions) -> pl.Series:
    zone = options.timezone
    times = _first_fit(text.set(~text.str.contains("^[0-9]{4}-"), None), _ISO, zone)
    if times.null_count() == text.null_count():
        return times
    # Bring the rest to one spelling. A year has four digits: 03/04/05 could be anything.
    rest = text.set(times.is_not_null(), None).str.strip_chars().str.replace(r"\s*(?:UTC|GMT|Z)$", "+00")
    rest = rest.str.replace(_DATE_AND_CLOCK, "${1}-${2}-${3} ${4}").str.replace(r" ([-+][0-9:]+)$", "${1}")
    rest = rest.str.strip_chars().set(~rest.str.contains(r"^(?:[0-9]{4}-|\w+-\w+-[0-9]{4}\b)"), None)

    def read_as(*dates: str) -> pl.Series:
        return _first_fit(rest, [date + clock for date in dates for clock in _CLOCKS], zone)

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


def _first_fit(text: pl.Series, patterns: list[str] | tuple[str, ...], zone: str) -> pl.Series:
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for pattern in patterns:
        if text.null_count() == len(text):
            break
        try:
            read = text.str.to_datetime(pattern, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InvalidInputError(f"--time-format {pattern} cannot be used: {error}") from None
        times = times.fill_null(read.to_physical() if "z" in pattern else _in_zone(read, zone))
        text = text.set(read.is_not_null(), None)
    return times


def _in_zone(local: pl.Series, zone: str) -> pl.Series:
    """An hour that a change of clocks repeats counts as the earlier one."""
    return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").to_physical()
