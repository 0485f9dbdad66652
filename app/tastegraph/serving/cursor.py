"""A page's cursor: the keys that were already served. It needs no state, so any replica can give the next page."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.sparse.rows import Array

MOST_SERVED = 10_000  # the cursor is then 53 kB, which still fits in a URL
KEY = np.dtype("<i4")
CHECK_BYTES = 4


def encode_cursor(served: Array) -> str | None:
    if len(served) >= MOST_SERVED:
        return None
    keys = served.astype(KEY, copy=False).tobytes()
    return urlsafe_b64encode(_check(keys) + keys).rstrip(b"=").decode()


def decode_cursor(cursor: str) -> Array:
    with suppress(ValueError):
        if len(cursor) < 2 * KEY.itemsize * MOST_SERVED:
            raw = urlsafe_b64decode(cursor + "==")
            if raw[:CHECK_BYTES] == _check(raw[CHECK_BYTES:]):
                return np.frombuffer(raw, KEY, offset=CHECK_BYTES)
    raise InvalidInputError("cursor: this is not one of ours, or it was cut short. Pass `next_cursor` as it came.")


def _check(keys: bytes) -> bytes:
    return zlib.crc32(keys).to_bytes(CHECK_BYTES)
