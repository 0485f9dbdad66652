"""Connections and transactions, with what differs between SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from enum import IntEnum
from pathlib import Path

from sqlalchemy import Connection, exc, func, select, text

from tastegraph.errors import TastegraphError, UnavailableError
from tastegraph.settings import Settings
from tastegraph.store import wal
from tastegraph.store.engines import engine_for
from tastegraph.store.times import now

FROZEN_SECONDS = 30  # a process that holds something and is silent for this long loses it
WAL_RETRY_SECONDS = 1
LOCKED = "The store is locked by another writer, such as an import. Try again shortly."
MAY_IDLE = "SET LOCAL idle_in_transaction_session_timeout = 0"  # for a write that works long between statements


class BusyError(UnavailableError):
    """Another writer holds a lock that this one needs."""


class Lock(IntEnum):
    """PostgreSQL's advisory locks. SQLite has one writer at a time, and needs none."""

    SCHEMA = 0x7A57E0
    BULK = 0x7A57E1
    JOBS = 0x7A57E2
    RESULTS = 0x7A57E3


class Database:
    """A pool of connections to one store. Get one from `opening.open_database`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = engine_for(settings.database_url, settings.lock_wait_seconds)
        self.is_sqlite = self.engine.name == "sqlite"
        self.file = Path(self.engine.url.database or "").resolve()  # of a SQLite store
        self._wal_retry: threading.Timer | None = None

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees the store as it was at one moment, and blocks nobody."""
        return self._transaction("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")

    @contextmanager
    def write(self, lock: Lock | None = None) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. To change data, use `transaction.writing`."""
        if self.is_sqlite:  # a transaction that starts as a reader fails at once if another writes first
            begin = "BEGIN IMMEDIATE"
        else:
            limit = f"SET LOCAL idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'"
            begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {limit}"
        with self._sole_writer(self.settings.lock_wait_seconds), self._transaction(begin) as connection:
            if lock and not self.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(lock.value)))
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

    def empty_wal(self) -> None:
        """Old pages in SQLite's log still hold what was erased. If a long reader needs them, keep trying."""
        if not self.is_sqlite:
            return
        self._cancel_wal_retry()
        with suppress(UnavailableError), self._sole_writer(WAL_RETRY_SECONDS), self.connect() as connection:
            if wal.truncate(connection):
                return
        self._wal_retry = retry = threading.Timer(WAL_RETRY_SECONDS, self.empty_wal)
        retry.daemon = True
        retry.start()

    def _cancel_wal_retry(self) -> None:
        if self._wal_retry:
            self._wal_retry.cancel()

    @contextmanager
    def _sole_writer(self, seconds: float) -> Iterator[None]:
        with ExitStack() as held:
            try:
                if self.is_sqlite:
                    held.enter_context(wal.write_lock(self.file, seconds))
            except BlockingIOError:
                raise BusyError(LOCKED) from None
            except OSError as error:
                raise self._unusable(error.strerror) from error
            yield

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
            return BusyError(LOCKED)
        if code.startswith(("SQLITE_FULL", "53100")):
            return UnavailableError("The store's disk is full, and nothing was stored. Free some space and try again.")
        if code.startswith(("SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
            return self._unusable(detail)
        if code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            fix = "Check TASTEGRAPH_DATABASE_URL, or restore a backup."
            return UnavailableError(f"{self.file} is damaged or is not a store: {detail}. {fix}")
        if code in ("57014", "25P03"):  # cancelled; silent for too long in a transaction
            return UnavailableError(f"PostgreSQL ended the work, and nothing was stored: {detail}. Try again.")
        if not self.is_sqlite and (isinstance(cause, driver.OperationalError) or code in ("25006", "42501")):
            fix = "Check the server and TASTEGRAPH_DATABASE_URL, then try again."
            return UnavailableError(f"PostgreSQL cannot be used: {detail}. {fix}")
        return None

    def _unusable(self, cause: str | None) -> UnavailableError:
        fix = "Check that its folder exists, can be written to and has free space."
        return UnavailableError(f"The store {self.file} cannot be used: {cause}. {fix}")

    def close(self) -> None:
        self._cancel_wal_retry()
        self.engine.dispose()


def on_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def store_time(connection: Connection) -> int:
    """Now, by a clock that every process on the store shares."""
    if on_postgres(connection):
        return int(connection.scalar(text("SELECT extract(epoch FROM clock_timestamp()) * 1000000")))
    return now()
