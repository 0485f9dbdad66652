"""Opening a store: create or migrate its schema, and apply the settings that are stored with the data."""

import time
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from tastegraph.errors import ConflictError, InvalidInputError
from tastegraph.settings import Scale, Settings, load_settings
from tastegraph.store import tables
from tastegraph.store.database import MAY_IDLE, BusyError, Database, Lock, on_postgres
from tastegraph.store.feedback import RATINGS
from tastegraph.store.state import read_state
from tastegraph.store.transaction import writing

VERSION_TABLE = "tastegraph_version"  # not Alembic's default, which another application may be using
MIGRATION_WAIT_SECONDS = 60

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel; at the root in a checkout.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parents[1] / "migrations"


def open_database(settings: Settings | None = None) -> Database:
    database = Database(settings or load_settings())
    try:
        _prepare_patiently(database)
        if database.settings.rating_scale:
            _set_scale(database, database.settings.rating_scale)
    except BaseException:
        database.close()
        raise
    return database


def _prepare_patiently(database: Database) -> None:
    """Another process may be migrating, and SQLite does not wait for the lock that changes its journal mode."""
    deadline = time.monotonic() + MIGRATION_WAIT_SECONDS
    while True:
        try:
            return _prepare(database)
        except BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _prepare(database: Database) -> None:
    with database.read() as connection:
        is_current = _is_current(connection)
    if database.is_sqlite:
        with database.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    if not is_current:
        with database.write(Lock.SCHEMA) as connection:
            _migrate(connection)


def _is_current(connection: Connection) -> bool:
    """Decided without Alembic, which is slow to import. Refuses a database that we must not touch."""
    known = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    present = set(inspect(connection).get_table_names())
    if VERSION_TABLE not in present:
        if on_postgres(connection) and connection.scalar(text("SHOW server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise ConflictError("This database cannot hold all of Unicode. Create one with ENCODING 'UTF8'.")
        if clashes := ", ".join(sorted(present & set(tables.metadata.tables))):
            raise ConflictError(
                f"This database holds another application's tables ({clashes}). Give Tastegraph a database of its own."
            )
        return False
    version = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if version not in known:
        raise ConflictError(
            f"This store was made by a newer release (schema {version}; this release knows up to {known[-1]}). "
            "It was left untouched. Upgrade Tastegraph."
        )
    return bool(version == known[-1])


def _migrate(connection: Connection) -> None:
    """In the caller's transaction, so that a crash leaves the schema as it was."""
    from alembic import command
    from alembic.config import Config

    if on_postgres(connection):
        connection.exec_driver_sql(MAY_IDLE)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def _set_scale(database: Database, scale: Scale) -> None:
    with database.read() as connection:
        state = read_state(connection)
        if (state.scale_low, state.scale_high) == scale:
            return
        low, high = connection.execute(select(func.min(RATINGS.table.c.rating), func.max(RATINGS.table.c.rating))).one()
    if low is not None and (low < scale.low or high > scale.high):
        raise InvalidInputError(
            f"TASTEGRAPH_RATING_SCALE is {scale}, but the stored ratings run from {Scale(low, high)}. Widen it."
        )
    with writing(database) as transaction:
        transaction.update_state(scale_low=scale.low, scale_high=scale.high)
