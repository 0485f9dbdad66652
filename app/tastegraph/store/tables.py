"""The schema. Change it together with a migration.

Feedback refers to users and items by integer key, with no foreign keys and no index by item: either would double the
cost of an import. The locks in `transaction` keep the references sound. Times are microseconds since 1970, in UTC.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

# A primary key cannot hold NULL, so these stand for a part that is absent.
NO_KEY = 0
NO_TIME = -(2**62)
NO_ID = ""

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# Compared byte by byte, as SQLite does, whatever the server's locale.
Name = Text().with_variant(Text(collation="C"), "postgresql")


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _part_of_key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _named(name: str, *columns: Column[Any]) -> Table:
    """A table that gives each id a small key. AUTOINCREMENT stops SQLite from reusing a deleted row's key."""
    key = Column("key", Integer, primary_key=True)
    return Table(name, metadata, key, _required("id", Name, unique=True), *columns, sqlite_autoincrement=True)


# One row, described by `state.State`.
state = Table(
    "state",
    metadata,
    _part_of_key("store_id", Text),
    _required("revision", BigInteger, server_default="0"),
    _required("data_revision", BigInteger, server_default="0"),
    _required("bulk_revision", BigInteger, server_default="0"),
    _required("log_floor", BigInteger, server_default="0"),
    _required("keys_revision", BigInteger, server_default="0"),
    _required("feedback_written", BigInteger, server_default="0"),
    _required("data_time", BigInteger, server_default="0"),
    _required("bulk_time", BigInteger, server_default="0"),
    Column("scale_low", Double),
    Column("scale_high", Double),
    Column("active_model_id", Integer),
    _required("held", Boolean, server_default=false()),
)

users = _named("users", _required("attributes", JSON, server_default="{}"))

items = _named(
    "items",
    _required("attributes", JSON, server_default="{}"),
    Column("title", Text),
    _required("hidden", Boolean, server_default=false()),
    _required("described", Boolean, server_default=false()),  # written as an item, and not only named by feedback
)

event_types = _named("event_types")

attribute_kinds = Table(
    "attribute_kinds", metadata, _part_of_key("owner", Text), _part_of_key("name", Name), _required("kind", Text)
)

ratings = Table(
    "ratings",
    metadata,
    _part_of_key("user_key", Integer),
    _part_of_key("item_key", Integer),
    _required("rating", Double),
    Column("time", BigInteger),
    sqlite_with_rowid=False,
)

HAS_EVENT_ID = text("event_id <> ''")  # a query must repeat this to use the partial index

events = Table(
    "events",
    metadata,
    _part_of_key("user_key", Integer),
    _part_of_key("item_key", Integer),
    _part_of_key("type_key", Integer),
    _part_of_key("time", BigInteger),  # or NO_TIME
    _part_of_key("event_id", Name),  # or NO_ID
    _part_of_key("basket_id", Name),  # or NO_ID
    _required("count", Double),
    Column("value", Double),
    Column("list_id", Text),
    Index(None, "event_id", unique=True, sqlite_where=HAS_EVENT_ID, postgresql_where=HAS_EVENT_ID),
    sqlite_with_rowid=False,
)

tags = Table(
    "tags",
    metadata,
    _part_of_key("user_key", Integer),  # or NO_KEY
    _part_of_key("item_key", Integer),  # or NO_KEY
    _part_of_key("tag", Name),
    Index(None, "item_key"),
    sqlite_with_rowid=False,
)

# Salted hashes of erased users' ids.
erasures = Table("erasures", metadata, _part_of_key("digest", Name), _required("time", BigInteger))

# Salted hashes of what the time of an erasure does not cover: its events' ids, and feedback that was dated ahead.
erased_feedback = Table("erased_feedback", metadata, _part_of_key("digest", Name), sqlite_with_rowid=False)

# Items that are hidden only because a full catalogue lacked them. A later one may show these again, and no others.
missing_items = Table("missing_items", metadata, _part_of_key("key", Integer))

# With the key that each last had, since the log names only that.
deleted_items = Table("deleted_items", metadata, _part_of_key("id", Name), Column("key", Integer, index=True))

# What each revision touched: a user, an item, or the feedback between the two. The values stay in their own tables.
changes = Table(
    "changes",
    metadata,
    _part_of_key("revision", BigInteger),
    _part_of_key("user_key", Integer),
    _part_of_key("item_key", Integer),
    _required("time", BigInteger),
    sqlite_with_rowid=False,
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("digest", Text, unique=True),
    _required("name", Text),
    _required("scope", Text),
    _required("created_at", BigInteger),
    sqlite_autoincrement=True,
)

sessions = Table(
    "sessions", metadata, _part_of_key("digest", Text), _required("seal", Text), _required("expires_at", BigInteger)
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("status", Text),
    _required("reason", Text),
    _required("method", Text),
    _required("parameters", JSON),
    _required("stage", Text, server_default=""),
    _required("progress", Double, server_default="0"),
    _required("attempts", Integer, server_default="0"),
    Column("error", Text),
    Column("model_id", Integer),
    _required("created_at", BigInteger),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    _required("requested_at", BigInteger, server_default="0"),
    _required("heartbeat_at", BigInteger, server_default="0"),
    sqlite_autoincrement=True,
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("status", Text),
    _required("method", Text),
    _required("parameters", JSON),
    _required("report", JSON),
    Column("objection", Text),
    _required("size", BigInteger),
    _required("created_at", BigInteger),
    _required("data_time", BigInteger),
    _required("data_revision", BigInteger),
    _required("feedback_written", BigInteger),
    _required("feedback_rows", BigInteger),
    _required("format", Integer, server_default="1"),
    _required("chosen_at", BigInteger, server_default="0"),
    sqlite_autoincrement=True,
)

model_chunks = Table(
    "model_chunks",
    metadata,
    _part_of_key("model_id", Integer),
    _part_of_key("name", Name),
    _part_of_key("position", Integer),
    _required("checksum", BigInteger),
    _required("data", LargeBinary),
)
