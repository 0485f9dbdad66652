"""Transactions that make a revision.

A writer takes its revision by updating the one row of `state`, and keeps that row locked until it commits. Revisions
therefore become visible in order, which a PostgreSQL sequence would not promise, and a follower cannot skip one.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, exc, insert, select, update

from tastegraph.store import tables
from tastegraph.store.database import MAY_IDLE, Database, Lock
from tastegraph.store.state import State, read_state
from tastegraph.store.statements import execute_rows
from tastegraph.store.times import now

LOG_ROWS_KEPT = 200_000  # a follower that is further behind takes a new snapshot
REVISIONS_BETWEEN_PRUNINGS = 1000
# A writer that waits for a row of a running import holds up every other, so while one runs it hardly waits at all.
GIVE_WAY_TO_IMPORTS = (
    f"SELECT set_config('lock_timeout', '25ms', true) WHERE NOT pg_try_advisory_xact_lock_shared({Lock.BULK.value})"
)

_NEXT_REVISION = update(tables.state).values(revision=tables.state.c.revision + 1).returning(*tables.state.c)


@dataclass
class Transaction:
    connection: Connection
    state: State  # with this transaction's revision; in a bulk write, only once the block has ended
    touched: set[tuple[int, int]] = field(default_factory=set)
    feedback_written: int = 0
    erased: bool = False
    new_state: dict[str, Any] = field(default_factory=dict)

    def touch(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Log (user key, item key) pairs whose feedback changed. With NO_KEY for one, the other itself changed."""
        self.touched.update(pairs)

    def update_state(self, **values: Any) -> None:
        self.new_state.update(values)


@contextmanager
def writing(database: Database) -> Iterator[Transaction]:
    """An ordinary write. These run one at a time across all processes, and followers read them from the log."""
    with database.write() as connection:
        transaction = Transaction(connection, _next_revision(connection))
        if not database.is_sqlite:
            connection.exec_driver_sql(GIVE_WAY_TO_IMPORTS)
        yield transaction
        revision = transaction.state.revision
        if transaction.touched:
            time = now()
            execute_rows(connection, insert(tables.changes), [(revision, *pair, time) for pair in transaction.touched])
            transaction.update_state(data_revision=revision, data_time=time)
        if revision % REVISIONS_BETWEEN_PRUNINGS == 0 or len(transaction.touched) > REVISIONS_BETWEEN_PRUNINGS:
            _prune_log(transaction)
        _save_state(transaction)
    if transaction.erased:
        database.empty_wal()


@contextmanager
def bulk_writing(database: Database) -> Iterator[Transaction]:
    """An import, or another change too wide for the log: followers take a new snapshot.

    On PostgreSQL ordinary writes go on meanwhile, since the revision is taken last. Deletions wait, on `Lock.BULK`.
    """
    with database.write() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql(MAY_IDLE)
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({Lock.BULK.value})")
        transaction = Transaction(connection, read_state(connection))
        yield transaction
        transaction.state = (_next_revision if database.is_sqlite else _revision_at_last)(connection)
        revision, time = transaction.state.revision, now()
        transaction.update_state(data_revision=revision, bulk_revision=revision, data_time=time, bulk_time=time)
        _save_state(transaction)


def _next_revision(connection: Connection) -> State:
    return State(*connection.execute(_NEXT_REVISION).one())


def _revision_at_last(connection: Connection) -> State:
    """The writer that holds `state` may be waiting for one of our rows. It soon gives way, so outlast it."""
    while True:
        try:
            with connection.begin_nested():
                return _next_revision(connection)
        except exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) != "40P01":  # deadlock_detected
                raise


def _save_state(transaction: Transaction) -> None:
    if transaction.feedback_written:
        transaction.update_state(feedback_written=transaction.state.feedback_written + transaction.feedback_written)
    if transaction.new_state:
        transaction.connection.execute(update(tables.state), transaction.new_state)


def _prune_log(transaction: Transaction) -> None:
    revision = tables.changes.c.revision
    floor = transaction.connection.scalar(select(revision).order_by(revision.desc()).offset(LOG_ROWS_KEPT).limit(1))
    if floor is not None:
        transaction.connection.execute(delete(tables.changes).where(revision <= floor))
        transaction.update_state(log_floor=floor)
