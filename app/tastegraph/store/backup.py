"""Backing up and restoring a SQLite store."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy import URL, delete, select

from tastegraph.errors import ConflictError, InvalidInputError
from tastegraph.settings import Settings
from tastegraph.store import tables
from tastegraph.store.contents import read_user_ids
from tastegraph.store.database import Database
from tastegraph.store.erased import erasure_times
from tastegraph.store.erasure import erase_user
from tastegraph.store.opening import VERSION_TABLE, open_database
from tastegraph.store.statements import execute_rows, upsert
from tastegraph.store.times import now
from tastegraph.store.transaction import Transaction, writing

PRIVATE = 0o600


class CarriedOver(NamedTuple):
    erased_users: int
    revoked_keys: int


def back_up(settings: Settings, target: Path) -> None:
    """The store as it is at one moment, while writes go on. It is not migrated, so an older release can take it."""
    file = _store_file(settings, "pg_dump")
    if target.exists():
        raise ConflictError(f"{target} exists already. Give another name, or remove it first.")
    with _copy_of(file, beside=target) as copy:
        _move_durably(copy, target)


def restore(settings: Settings, backup: Path) -> CarriedOver | None:
    """Replace the store, whole or not at all. None if what it replaces is not the store that was backed up."""
    file = _store_file(settings, "pg_restore")
    with _copy_of(backup, beside=file) as copy:
        url = URL.create("sqlite", database=str(copy)).render_as_string()
        restored = open_database(settings.model_copy(update={"database_url": url}))
        with closing(restored), _alone_with(file) as current:
            with writing(restored) as transaction:
                transaction.connection.execute(delete(tables.sessions))  # some were signed out since
                transaction.update_state(bulk_time=now())  # so that no cached snapshot is taken for this store's past
                carried = _carry_over(current, transaction)
            with closing(sqlite3.connect(copy)) as source:
                source.backup(current)
    return carried


def _store_file(settings: Settings, tool: str) -> Path:
    with closing(Database(settings)) as database:
        if not database.is_sqlite:
            raise InvalidInputError(f"This command is for SQLite. On PostgreSQL, use {tool}.")
        return database.file


@contextmanager
def _copy_of(store: Path, beside: Path) -> Iterator[Path]:
    """Copying this way reads every page that is in use, and so finds damage."""
    if not store.is_file():
        raise InvalidInputError(f"There is no file {store}. Check the name.")
    with TemporaryDirectory(dir=beside.parent, prefix=f"{beside.name}-partial-") as folder:
        copy = Path(folder, "store.db")
        copy.touch(PRIVATE)
        try:
            with closing(sqlite3.connect(store)) as source:
                source.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchall()
                source.execute("VACUUM INTO ?", [str(copy.resolve())])
        except sqlite3.Error as error:
            fix = "Check that it is a whole Tastegraph store, and that the disk has room for a copy."
            raise InvalidInputError(f"{store} cannot be copied: {error}. {fix}") from error
        yield copy


def _move_durably(source: Path, target: Path) -> None:
    _sync(source)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _alone_with(file: Path) -> Iterator[sqlite3.Connection]:
    """In WAL mode even an idle connection holds a shared lock, so this fails while any process has the store open."""
    try:
        with closing(sqlite3.connect(file, timeout=1, isolation_level=None)) as connection:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            yield connection
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise ConflictError(f"{file} is in use. Stop every server, worker and command, then restore.") from None
        fix = "If it is damaged, move it and its -wal file away, restore, and repeat recent erasures and revocations."
        raise ConflictError(f"{file} was not replaced: {error}. {fix}") from error


def _carry_over(current: sqlite3.Connection, transaction: Transaction) -> CarriedOver | None:
    """`current` is read in plain SQL, since another release may have made it."""
    connection = transaction.connection
    present = {name for (name,) in current.execute("SELECT name FROM sqlite_master")}
    if "state" not in present or (transaction.state.store_id,) not in current.execute("SELECT store_id FROM state"):
        return None

    def copy_erasures() -> None:
        insert = upsert(connection, tables.erasures)
        insert = insert.on_conflict_do_update(index_elements=["digest"], set_={"time": insert.excluded.time})
        execute_rows(connection, insert, current.execute("SELECT digest, time FROM erasures").fetchall())

    user_ids = list(filter(None, read_user_ids(connection)))
    earlier = erasure_times(connection, user_ids)  # these users had come back when the backup was taken
    copy_erasures()
    erased = [
        user_id for user_id, time in erasure_times(connection, user_ids).items() if time > earlier.get(user_id, 0)
    ]
    for user_id in erased:
        erase_user(transaction, user_id)
    copy_erasures()  # erasing again set their times to now, which would put off the deadlines
    if "erased_feedback" in present:
        marks = current.execute("SELECT digest FROM erased_feedback").fetchall()
        execute_rows(connection, upsert(connection, tables.erased_feedback).on_conflict_do_nothing(), marks)

    digest = tables.api_keys.c.digest
    revoked = set(connection.scalars(select(digest))) - {
        key for (key,) in current.execute("SELECT digest FROM api_keys")
    }
    connection.execute(delete(tables.api_keys).where(digest.in_(revoked)))
    return CarriedOver(len(erased), len(revoked))
