"""Local files of arrays. Workers map them, and so share one copy in memory.

A store has one file of each name, replaced whole, so nothing piles up; a process that maps the old file keeps it until
it lets go. The cache is never needed: whatever is missing or damaged is made again.
"""

import logging
import mmap
import os
import struct
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from filelock import FileLock, Timeout

from tastegraph.progress import Progress, silent
from tastegraph.sparse.rows import Array
from tastegraph.store.chunks import Packed
from tastegraph.store.database import Database

logger = logging.getLogger(__name__)

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600
ALIGNMENT = 64
READ_BYTES = 2**20
UNUSED_SECONDS = 7 * 86_400  # then another store's files are removed
LOCK_CHECK_SECONDS = 0.2
FOOTER = struct.Struct("<QI")  # where the description starts, and the checksum of all before the footer


def cache_folder(database: Database) -> Path:
    """By default beside a SQLite file, so that it goes when the store goes; else in the user's cache folder."""
    if chosen := database.settings.cache_dir:
        return chosen / "tastegraph"
    if database.is_sqlite:
        return Path(f"{database.file}-cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "tastegraph"  # noqa: PTH111


class CachedFile:
    """`label` says what the file must hold to be of use."""

    def __init__(self, database: Database, store_id: str, name: str, label: str) -> None:
        self.path, self._label, self._usable = cache_folder(database) / f"{store_id}.{name}", label, False

    @contextmanager
    def locked(self, progress: Progress = silent) -> Iterator[None]:
        """Read and write only in here, so that one process builds while the others wait for the result."""
        with ExitStack() as held:
            try:
                self.path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
                self.path.parent.chmod(PRIVATE_FOLDER)
                lock = FileLock(f"{self.path}.lock", LOCK_CHECK_SECONDS, PRIVATE_FILE)
                while not lock.is_locked:
                    progress("Waiting for the cache", 0)
                    with suppress(Timeout):
                        held.enter_context(lock)
                self._usable = True
            except OSError as error:
                _warn(error)
            yield

    def read(self) -> Packed | None:
        with suppress(OSError, ValueError, struct.error):
            if self._usable and (found := _read(self.path, self._label)):
                self.path.touch()
                return found
        return None

    def write(self, info: dict[str, Any], arrays: dict[str, Array]) -> Packed:
        """The same again, mapped from the file; or as it came, if the file cannot be written."""
        if self._usable:
            partial = Path(f"{self.path}.partial")
            try:
                _remove_unused(self.path)
                _write(partial, self._label, info, arrays)
                partial.replace(self.path)
            except OSError as error:
                _warn(error)
                with suppress(OSError):
                    partial.unlink()
        return self.read() or (info, arrays)


def _warn(error: OSError) -> None:
    logger.warning("Working without the cache: %s. Set TASTEGRAPH_CACHE_DIR to a folder with free space.", str(error))


def _remove_unused(own: Path) -> None:
    """Only what this module names: a store's id, a name, and perhaps a suffix."""
    own.unlink(missing_ok=True)
    for path in own.parent.glob(f"*{own.suffix}*"):
        if not path.name.startswith(own.name) and path.stat().st_mtime < time.time() - UNUSED_SECONDS:
            path.unlink(missing_ok=True)


def _write(path: Path, label: str, info: dict[str, Any], arrays: Mapping[str, Array]) -> None:
    path.touch(PRIVATE_FILE)
    layout, checksum = {}, 0
    with path.open("wb") as file:
        for name, array in arrays.items():
            layout[name] = array.shape, array.dtype.str, file.tell()
            for part in (np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, bytes(-array.nbytes % ALIGNMENT)):
                file.write(part)
                checksum = zlib.crc32(part, checksum)
        description = orjson.dumps([label, info, layout])
        file.write(description + FOOTER.pack(file.tell(), zlib.crc32(description, checksum)))


def _read(path: Path, label: str) -> Packed | None:
    with path.open("rb") as file:
        # Copy-on-write, since compiled kernels take only arrays that could be written to.
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        start, expected = FOOTER.unpack(mapped[-FOOTER.size :])
        # Kernels do not check bounds, so damage must be found here. Plain reads keep it out of this process's memory.
        end, checksum = len(mapped) - FOOTER.size, 0
        for place in range(0, end, READ_BYTES):
            checksum = zlib.crc32(file.read(min(READ_BYTES, end - place)), checksum)
    if checksum != expected:
        return None
    found, info, layout = orjson.loads(mapped[start:end])
    if found != label:
        return None
    return info, {name: np.ndarray(shape, dtype, mapped, offset) for name, (shape, dtype, offset) in layout.items()}
