"""Connections and transactions, with what differs between SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, make_url, select

from tastegraph.errors import InvalidInputError, TastegraphError, UnavailableError
from tastegraph.settings import Settings

CONNECT_SECONDS = 3
WAL_BYTES_KEPT = 64 * 2**20  # an import would otherwise leave a log of its own size behind
OLDEST_SQLITE = (3, 35)  # for RETURNING
URL_RULE = "TASTEGRAPH_DATABASE_URL must look like sqlite:///path/to/file.db or postgresql://user:password@host/name"


class BusyError(UnavailableError):
    """Another writer holds a lock that this one needs."""


class Lock(IntEnum):
    """PostgreSQL's advisory locks. SQLite has one writer at a time, and needs none."""

    SCHEMA = 0x7A57E0
    BULK = 0x7A57E1
    JOBS = 0x7A57E2
    TRAINING = 0x7A57E3


class Database:
    """A pool of connections to one store. Get one from `opening.open_database`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        url = _parse_url(settings.database_url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = (_sqlite_engine if self.is_sqlite else _postgres_engine)(url, settings.lock_wait_seconds)

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees the store as it was at one moment, and blocks nobody."""
        return self._transaction("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")

    @contextmanager
    def write(self, lock: Lock | None = None) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. To change data, use `transaction.writing`."""
        # A SQLite transaction that starts as a reader fails at once, without waiting, if another writes first.
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN ISOLATION LEVEL READ COMMITTED"
        with self._transaction(begin) as connection:
            if lock:
                take_lock(connection, lock)
            yield connection

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection on which each statement is its own transaction."""
        with self.explaining(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a fault of the database, from SQLAlchemy or straight from the driver, into advice."""
        try:
            yield
        except Exception as error:
            if (explained := self._explain(error)) is None:
                raise
            raise explained from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        # The drivers are in autocommit mode so that we choose how to begin. Their commit and rollback still apply.
        with self.connect() as connection:
            connection.exec_driver_sql(begin)
            yield connection
            connection.commit()

    def _explain(self, error: Exception) -> TastegraphError | None:
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        if isinstance(error, exc.TimeoutError):
            return BusyError("Every connection to the store is in use. Try again shortly.")
        driver = self.engine.dialect.loaded_dbapi
        if not isinstance(cause, driver.Error):
            return None
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
        detail = str(cause).partition("\n")[0]  # later lines may quote a row
        # On PostgreSQL: a lock timeout, a deadlock, or a unique value that another writer committed first.
        if code.startswith(("SQLITE_BUSY", "55P03", "40P01", "23505")):
            return BusyError("The store is locked by another writer, such as an import. Try again shortly.")
        if code.startswith(("SQLITE_FULL", "53100")):
            return UnavailableError("The store's disk is full, and nothing was stored. Free some space and try again.")
        if code.startswith(("SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
            fix = "Check that its folder exists, can be written to and has free space."
            return UnavailableError(f"The store {self.engine.url.database} cannot be used: {detail}. {fix}")
        if code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            fix = "Check TASTEGRAPH_DATABASE_URL, or restore a backup."
            return UnavailableError(f"{self.engine.url.database} is damaged or is not a store: {detail}. {fix}")
        if not self.is_sqlite and (isinstance(cause, driver.OperationalError) or code in ("25006", "42501")):
            fix = "Check the server and TASTEGRAPH_DATABASE_URL, then try again."
            return UnavailableError(f"PostgreSQL cannot be used: {detail}. {fix}")
        return None

    def close(self) -> None:
        self.engine.dispose()


def on_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def take_lock(connection: Connection, lock: Lock) -> None:
    """Hold a lock until the transaction ends."""
    if on_postgres(connection):
        connection.execute(select(func.pg_advisory_xact_lock(lock.value)))


def _parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        raise InvalidInputError(URL_RULE) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.host or url.database in (None, "", ":memory:"):
        raise InvalidInputError(URL_RULE)
    return url.set(drivername="sqlite")


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        hide_parameters=True,  # errors are logged, and parameters hold user ids
        json_serializer=lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
        json_deserializer=orjson.loads,
        **options,
    )


def _sqlite_engine(url: URL, lock_wait: float) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise InvalidInputError(
            f"This Python's SQLite is older than {needed}. Use a newer Python build, or PostgreSQL."
        )
    engine = _engine(url, connect_args={"timeout": lock_wait, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = FULL")  # NORMAL may lose the last commits in a power cut
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves data in the drive's cache
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {WAL_BYTES_KEPT}")

    return engine


def _postgres_engine(url: URL, lock_wait: float) -> Engine:
    # Without these a server that vanishes, as opposed to one that stops, would hang its callers for many minutes.
    patience = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    options = {name: value for name, value in patience.items() if name not in url.query}
    try:
        engine = _engine(url, connect_args=options | {"autocommit": True}, client_encoding="utf8", pool_pre_ping=True)
    except ImportError:
        raise InvalidInputError("PostgreSQL needs its driver. In a clone: pip install '.[postgres]'") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"SET lock_timeout = {max(1, round(lock_wait * 1000))}; SET jit = off")
        # An acknowledged write must be on disk. Every other value of this setting already waits for that.
        if connection.execute("SHOW synchronous_commit").fetchone() == ("off",):
            connection.execute("SET synchronous_commit = local")

    return engine
