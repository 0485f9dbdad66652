"""Instants: how they are read, and how they are stored."""

import re
import time
from datetime import UTC, datetime, timedelta

MICROSECONDS = 1_000_000  # in a second
HOUR = 3600 * MICROSECONDS
DAY = 24 * HOUR
MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, as milliseconds 1973
EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
LATEST = datetime(3000, 1, 1, tzinfo=UTC)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TIME_RULE = "give an ISO 8601 time, or seconds or milliseconds since 1970, between the years 1900 and 3000"
IN_THE_FUTURE = "is more than a day in the future; check the clock, the time zone and the format"

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def parse_time(value: object) -> datetime:
    """An instant in UTC, from ISO 8601 text or an epoch number. A time with no zone is in UTC."""
    try:
        if isinstance(value, str):
            value = float(value) if _NUMBER.fullmatch(value) else datetime.fromisoformat(value)
        if isinstance(value, int | float) and not isinstance(value, bool):
            in_seconds = abs(value) < MILLISECONDS_FROM
            value = EPOCH + (timedelta(seconds=value) if in_seconds else timedelta(milliseconds=value))
        if isinstance(value, datetime):
            instant = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
            if EARLIEST <= instant < LATEST:
                return instant
    except ValueError, OverflowError:
        pass
    raise ValueError(TIME_RULE)


def now() -> int:
    return time.time_ns() // 1000


def latest_allowed() -> int:
    """For feedback, with a day's allowance for clocks and zones. A later time that is already stored counts as none."""
    return now() + DAY


def parse_feedback_time(value: object) -> datetime:
    if to_stored(instant := parse_time(value)) > latest_allowed():
        raise ValueError(f"{instant.isoformat()} {IN_THE_FUTURE}")
    return instant


def to_stored(instant: datetime) -> int:
    return (instant - EPOCH) // timedelta(microseconds=1)


def from_stored(stored: int) -> datetime:
    return EPOCH + timedelta(microseconds=stored)
