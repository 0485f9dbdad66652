"""The small language of filters, boosts and caps."""

import math
import re
import time
from functools import lru_cache
from typing import NamedTuple

from tastegraph.errors import InvalidInputError
from tastegraph.store.attributes import as_number
from tastegraph.store.times import parse_time

LARGEST_BOOST = 1e6
MOST_RANGES = 10  # in one filter; each is a pass over the catalogue
SECONDS_IN = {"h": 3600, "d": 86_400, "w": 7 * 86_400}
ITEM, USER = "$item", "$user"  # stand for the values that the page's item, or the user, has

_FILTER = re.compile(r"\s*(-?)((?:\\.|[^\\:])+):((?:\\.|[^\\])+)", re.DOTALL)
_ALTERNATIVE = re.compile(r"(?:\\.|[^\\|])+", re.DOTALL)
_CAP = re.compile(r"(.+):([1-9][0-9]{0,5})", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_AGO = re.compile(r"-([0-9]{1,6})([hdw])")


class Range(NamedTuple):
    """Both ends count. Dates are in seconds since 1970."""

    low: float
    high: float
    of_dates: bool


class Filter(NamedTuple):
    """An item passes if it has any of the values, or one in any of the ranges; if negated, none."""

    attribute: str
    values: tuple[str, ...]
    ranges: tuple[Range, ...]
    negated: bool
    references: tuple[str, ...] = ()  # ITEM, USER


class Bound(NamedTuple):
    """A filter, with the loose codes of the values that its references stand for in one request."""

    text: str
    codes: tuple[int, ...] = ()


class Cap(NamedTuple):
    attribute: str
    most: int


def parse_filter(text: str, field: str = "where") -> Filter:
    """Dates that are counted back from now are fixed at this moment."""
    moves = ".." in text and ("now" in text or _AGO.search(text))
    return _parse_filter(text, field) if moves else _parse_timeless(text, field)


def filter_for(attribute: str, value: str) -> str:
    """The filter for exactly this value."""
    name = re.sub(r"^-|[\\:]", r"\\\g<0>", attribute)
    return f"{name}:" + re.sub(r"[\\|$]|(?<=\.)\.", r"\\\g<0>", value)


def references_in(text: str) -> tuple[str, ...]:
    return parse_filter(text).references if "$" in text else ()


def _parse_filter(text: str, field: str) -> Filter:
    match = _FILTER.fullmatch(text)
    alternatives = _ALTERNATIVE.findall(match[3]) if match else []
    if not match or not alternatives:
        forms = "name:value, name:this|that, -name:value or name:low..high"
        raise InvalidInputError(f"{field}: {text!r} is not a filter. Write {forms}.")
    values, ranges, references = [], [], []
    for alternative in alternatives:
        if alternative.strip() in (ITEM, USER):
            references.append(alternative.strip())
        elif (bounds := _range(alternative)) is None:
            values.append(_plain(alternative))
        elif bounds.low > bounds.high:
            raise InvalidInputError(f"{field}: the range {alternative} is empty. Put the lower number or date first.")
        else:
            ranges.append(bounds)
    if len(ranges) > MOST_RANGES:
        raise InvalidInputError(f"{field}: a filter holds at most {MOST_RANGES} ranges. Join some of them.")
    return Filter(_plain(match[2]), tuple(values), tuple(ranges), bool(match[1]), tuple(references))


_parse_timeless = lru_cache(1024)(_parse_filter)


@lru_cache(1024)
def parse_boost(text: str) -> tuple[str, float]:
    """The filter for the items to boost, and what to add to their scores."""
    condition, _, number = text.rpartition("^")
    factor = as_number(number.strip())
    if not condition or factor is None or not 1 / LARGEST_BOOST <= factor <= LARGEST_BOOST:
        limits = f"from {1 / LARGEST_BOOST:f} to {LARGEST_BOOST:.0f}"
        raise InvalidInputError(f"boost: {text!r} is not a boost. Write name:value^factor, with a factor {limits}.")
    return condition, math.log(factor)


@lru_cache(1024)
def parse_cap(text: str) -> Cap:
    if not (match := _CAP.fullmatch(text)):
        raise InvalidInputError(f"cap: {text!r} is not a cap. Write name:count, with a count of 1 or more.")
    return Cap(_plain(match[1]), int(match[2]))


def as_time(text: str) -> float | None:
    """The instant that an ISO 8601 date or time spells, if any. A date alone is its midnight in UTC."""
    try:
        return parse_time(text).timestamp() if _DAY.match(text) else None
    except ValueError:
        return None


def day_of(text: str) -> Range | None:
    """All of the day, if the text is a date with no time."""
    start = as_time(text) if _DAY.fullmatch(text) else None
    return None if start is None else Range(start, math.nextafter(start + SECONDS_IN["d"], start), True)


def _range(text: str) -> Range | None:
    """One end may be left out. Dots between anything but numbers or dates are ordinary text."""
    first, dots, second = map(str.strip, text.partition(".."))
    if dots and (first or second):
        for read in (as_number, _instant):
            low, high = read(first) if first else -math.inf, read(second) if second else math.inf
            if low is not None and high is not None:
                return Range(low, last_day.high if (last_day := day_of(second)) else high, read is _instant)
    return None


def _instant(text: str) -> float | None:
    if ago := _AGO.fullmatch(text):
        return time.time() - int(ago[1]) * SECONDS_IN[ago[2]]
    return time.time() if text == "now" else as_time(text)


def _plain(text: str) -> str:
    return _ESCAPE.sub(r"\1", text)
