"""Stored times, ids and event types as the arrays that histories are made from."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tastegraph.event_types import kind_of
from tastegraph.model.data import Meanings
from tastegraph.settings import Settings
from tastegraph.sparse.rows import Array
from tastegraph.store.tables import NO_TIME
from tastegraph.store.times import MICROSECONDS


def seconds(stored: ArrayLike) -> Array:
    microseconds = np.asarray(stored, np.int64)
    return np.where(microseconds == NO_TIME, np.nan, microseconds / MICROSECONDS)


def text_codes(texts: Sequence[str | None]) -> Array:
    """Hashes, so that a snapshot and later changes agree without sharing a table. No text gives 0."""
    codes = {
        name: int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True) if name else 0
        for name in set(texts)
    }
    return np.array([codes[name] for name in texts], np.int64)


def is_impression(event_type: str, settings: Settings) -> bool:
    """One that the operator has given a weight is feedback like any other."""
    return kind_of(event_type) == "impression" and not settings.event_weight(event_type)


def impression_types(event_types: Mapping[str, int], settings: Settings) -> list[int]:
    return [key for name, key in event_types.items() if is_impression(name, settings)]


def meanings_of(event_types: Mapping[str, int], settings: Settings) -> Meanings | None:
    if not event_types:
        return None
    size, first_keys = max(event_types.values()) + 1, dict[tuple[str, float], int]()
    meanings = Meanings(np.zeros(size), np.zeros(size, bool), np.zeros(size, np.int32))
    for name, key in event_types.items():
        meanings.weight[key], meanings.marks_seen[key] = settings.event_weight(name), settings.marks_seen(name)
        meanings.kind[key] = first_keys.setdefault((kind_of(name), meanings.weight[key]), key)
    return meanings
