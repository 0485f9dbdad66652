"""The schema, less the tables that are in `feedback/` with their rules. Change it together with a migration.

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
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)
from sqlalchemy.schema import SchemaItem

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


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def part_of_key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _named(name: str, *columns: Column[Any]) -> Table:
    """A table that gives each id a small key. AUTOINCREMENT stops SQLite from reusing a deleted row's key."""
    key = Column("key", Integer, primary_key=True)
    return Table(name, metadata, key, required("id", Name, unique=True), *columns, sqlite_autoincrement=True)


def feedback_table(name: str, *more: SchemaItem) -> Table:
    pair = part_of_key("user_key", Integer), part_of_key("item_key", Integer)
    return Table(name, metadata, *pair, *more, sqlite_with_rowid=False)


# One row, described by `state.State`.
state = Table(
    "state",
    metadata,
    part_of_key("store_id", Text),
    required("revision", BigInteger, server_default="0"),
    required("data_revision", BigInteger, server_default="0"),
    required("bulk_revision", BigInteger, server_default="0"),
    required("log_floor", BigInteger, server_default="0"),
    required("keys_revision", BigInteger, server_default="0"),
    required("feedback_written", BigInteger, server_default="0"),
    required("data_time", BigInteger, server_default="0"),
    required("bulk_time", BigInteger, server_default="0"),
    Column("scale_low", Double),
    Column("scale_high", Double),
    Column("active_model_id", Integer),
    required("held", Boolean, server_default=false()),
    required("secret", Text, server_default=""),
    required("placements_revision", BigInteger, server_default="0"),
    required("results_floor", Integer, server_default="0"),
)

users = _named("users", required("attributes", JSON, server_default="{}"))

items = _named(
    "items",
    required("attributes", JSON, server_default="{}"),
    Column("title", Text),
    required("hidden", Boolean, server_default=false()),
    required("described", Boolean, server_default=false()),  # written as an item, and not only named by feedback
)

event_types = _named("event_types")

attribute_kinds = Table(
    "attribute_kinds", metadata, part_of_key("owner", Text), part_of_key("name", Name), required("kind", Text)
)

# Users who have been merged into, or given a token.
accounts = Table("accounts", metadata, part_of_key("user_key", Integer))

# The ids that were merged into an account, and now stand for it. None of them is also in `users`.
aliases = Table("aliases", metadata, part_of_key("id", Name), required("user_key", Integer, index=True))

# Salted hashes of erased users' ids.
erasures = Table("erasures", metadata, part_of_key("digest", Name), required("time", BigInteger))

# Salted hashes of what the time of an erasure does not cover: its events' ids, and feedback that was dated ahead.
erased_feedback = Table("erased_feedback", metadata, part_of_key("digest", Name), sqlite_with_rowid=False)

# The keys of deleted guests, and when each was freed.
spare_user_keys = Table(
    "spare_user_keys", metadata, part_of_key("key", Integer), required("time", BigInteger, index=True)
)

# Items that are hidden only because a full catalogue lacked them. A later one may show these again, and no others.
missing_items = Table("missing_items", metadata, part_of_key("key", Integer))

# With the key that each last had, since the log names only that.
deleted_items = Table("deleted_items", metadata, part_of_key("id", Name), Column("key", Integer, index=True))

# Deleted items whose feedback is still being removed, with the last user key that is done.
unswept_items = Table("unswept_items", metadata, part_of_key("key", Integer), required("swept_through", Integer))

# What each revision touched: a user, an item, or the feedback between the two. The values stay in their own tables.
changes = Table(
    "changes",
    metadata,
    part_of_key("revision", BigInteger),
    part_of_key("user_key", Integer),
    part_of_key("item_key", Integer),
    required("time", BigInteger),
    sqlite_with_rowid=False,
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Integer, primary_key=True),
    required("digest", Text, unique=True),
    required("name", Text),
    required("scope", Text),
    required("created_at", BigInteger),
    sqlite_autoincrement=True,
)

sessions = Table(
    "sessions", metadata, part_of_key("digest", Text), required("seal", Text), required("expires_at", BigInteger)
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    required("status", Text),
    required("reason", Text),
    required("method", Text),
    required("parameters", JSON),
    required("stage", Text, server_default=""),
    required("progress", Double, server_default="0"),
    required("attempts", Integer, server_default="0"),
    Column("error", Text),
    Column("model_id", Integer),
    required("created_at", BigInteger),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    required("requested_at", BigInteger, server_default="0"),
    required("heartbeat_at", BigInteger, server_default="0"),
    sqlite_autoincrement=True,
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    required("status", Text),
    required("method", Text),
    required("parameters", JSON),
    required("report", JSON),
    Column("objection", Text),
    required("size", BigInteger),
    required("created_at", BigInteger),
    required("data_time", BigInteger),
    required("data_revision", BigInteger),
    required("feedback_written", BigInteger),
    required("feedback_rows", BigInteger),
    required("format", Integer, server_default="1"),
    required("chosen_at", BigInteger, server_default="0"),
    sqlite_autoincrement=True,
)

model_chunks = Table(
    "model_chunks",
    metadata,
    part_of_key("model_id", Integer),
    part_of_key("name", Name),
    part_of_key("position", Integer),
    required("checksum", BigInteger),
    required("data", LargeBinary),
)
