"""Days are counted from 1970, in UTC. Revenue is in whole ten-thousandths, so that sums are exact in any order."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Double, Index, Integer, Table, Text

from tastegraph.store.tables import Name, metadata, part_of_key, required

MONEY_UNITS = 10_000


def _counts(*names: str) -> list[Column[Any]]:
    return [required(name, Double if name == "revenue" else BigInteger, server_default="0") for name in names]


# Places count from 1. Place 0 has the lists themselves, and items whose place is not known.
daily_totals = Table(
    "daily_totals",
    metadata,
    part_of_key("placement", Name),
    part_of_key("day", Integer),
    part_of_key("place", Integer),
    *_counts("lists", "impressions", "clicks", "purchases", "revenue"),
    sqlite_with_rowid=False,
)

item_totals = Table(
    "item_totals",
    metadata,
    part_of_key("placement", Name),
    part_of_key("day", Integer),
    part_of_key("item_key", Integer),
    *_counts("clicks", "purchases", "revenue"),
    sqlite_with_rowid=False,
)

# What each user has added to the totals and to their meetings, as JSON.
credits = Table(
    "credits",
    metadata,
    part_of_key("user_key", Integer),
    part_of_key("day", Integer),
    required("lines", Text),
    Index(None, "day"),
)

# Users whose events have changed. A user may be here many times, so that adding one never waits for a lock.
uncounted = Table(
    "uncounted",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    required("user_key", Integer),
    required("day", Integer),  # of the earliest change
)

ab_tests = Table(
    "ab_tests",
    metadata,
    Column("id", Integer, primary_key=True),
    required("name", Name, unique=True),
    required("placement", Name),
    required("metric", Text),
    required("arms", JSON),
    required("started_at", BigInteger),
    Column("stopped_at", BigInteger),
    Column("adopted", Text),
    Column("final_sums", JSON(none_as_null=True)),  # once its meetings have expired
    sqlite_autoincrement=True,
)

# When a user first met a test, and all that they did since. They go by a hash of their id, since a guest has no key.
meetings = Table(
    "meetings",
    metadata,
    part_of_key("test_id", Integer),
    part_of_key("person", BigInteger),
    required("arm", Integer),
    required("time", BigInteger),
    *_counts("clicks", "purchases", "revenue"),
    sqlite_with_rowid=False,
)
