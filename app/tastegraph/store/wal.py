"""SQLite's write-ahead log (WAL): keeping writes and checkpoints apart, and emptying it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

LOCK_POLL_SECONDS = 0.002
READER_WAIT_MS = 100  # writers wait meanwhile


@contextmanager
def write_lock(file: Path, seconds: float) -> Iterator[None]:
    """Hold this around every write and every checkpoint. Raises BlockingIOError if it cannot be had in time.

    Before 3.51.3, 3.50.7 and 3.44.6, a checkpoint that starts just as another connection's write resets the WAL takes
    the new frames for copied, and they are lost ("the WAL-reset bug" in sqlite.org/wal.html). SQLite's own lock does
    not prevent it: a commit lets go of that before its automatic checkpoint, and a stricter checkpoint that cannot get
    it goes ahead without. This is plain flock because `filelock` would add 0.3 ms to each commit.
    """
    descriptor = os.open(f"{file}-lock", os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        deadline = time.monotonic() + seconds
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def truncate(connection: Connection) -> bool:
    """Copy the WAL into the database and cut it to nothing. False if a reader still needs it."""
    patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {READER_WAIT_MS}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience}")
