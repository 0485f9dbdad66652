"""A model's arrays, stored as checksummed chunks."""

import math
import mmap
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, bindparam, select

from tastegraph.errors import ConflictError
from tastegraph.sparse.rows import Array
from tastegraph.store.tables import model_chunks

CHUNK_BYTES = 4 * 2**20  # each has its own commit, so other writers wait for one at most
MANIFEST = ""  # the name under which the model's description and the arrays' shapes are stored

Packed = tuple[dict[str, Any], dict[str, Array]]

_READ = select(model_chunks.c.checksum, model_chunks.c.data).where(
    *(column == bindparam(column.name) for column in model_chunks.primary_key)
)


class DamagedModelError(ConflictError):
    """A stored version is incomplete, or fails its checksums."""


class Chunk(NamedTuple):
    name: str
    position: int
    checksum: int
    data: bytes


def split(info: Mapping[str, Any], arrays: Mapping[str, Array]) -> Iterator[Chunk]:
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    manifest = orjson.dumps({"info": info, "layout": layout}, option=orjson.OPT_SERIALIZE_NUMPY)
    yield Chunk(MANIFEST, 0, zlib.crc32(manifest), manifest)
    for name, array in arrays.items():
        for position, piece in enumerate(_pieces(np.ascontiguousarray(array))):
            data = piece.tobytes()
            yield Chunk(name, position, zlib.crc32(data), data)


def assemble(connection: Connection, model_id: int) -> Packed:
    manifest = orjson.loads(_read(connection, model_id, MANIFEST, 0))
    arrays = {name: _unpooled(shape, dtype) for name, (dtype, shape) in manifest["layout"].items()}
    for name, array in arrays.items():
        for position, piece in enumerate(_pieces(array)):
            piece[:] = np.frombuffer(_read(connection, model_id, name, position, len(piece)), np.uint8)
    return manifest["info"], arrays


def _unpooled(shape: list[int], dtype: str) -> Array:
    """An array that goes back to the system when dropped. From malloc, each worker would keep much of the room."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY))


def _pieces(array: Array) -> list[Array]:
    """Views of a contiguous array's bytes."""
    flat = array.reshape(-1).view(np.uint8)
    return [flat[start : start + CHUNK_BYTES] for start in range(0, len(flat), CHUNK_BYTES)]


def _read(connection: Connection, model_id: int, name: str, position: int, size: int | None = None) -> bytes:
    row = connection.execute(_READ, {"model_id": model_id, "name": name, "position": position}).first()
    # SQLite lets a column hold a value of any type.
    if row and isinstance(row.data, bytes) and zlib.crc32(row.data) == row.checksum and size in (None, len(row.data)):
        return row.data
    raise DamagedModelError(f"Model {model_id} is damaged: part of it is missing or fails its checksum. Train again.")
