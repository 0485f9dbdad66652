"""How stored ratings and events become the cells of a history. Snapshots, live updates and visitors all use this."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from tastegraph.model.data import History
from tastegraph.settings import Settings
from tastegraph.sparse.rows import Array
from tastegraph.store.tables import NO_TIME
from tastegraph.store.times import MICROSECONDS

NO_BASKET = 0


class Ratings(NamedTuple):
    user: Array  # int32
    item: Array  # int32
    rating: Array  # float32
    time: Array  # float64; seconds since 1970, or NaN

    @classmethod
    def of(cls, user: ArrayLike = (), item: ArrayLike = (), rating: ArrayLike = (), time: ArrayLike = ()) -> Self:
        return cls(*map(np.asarray, (user, item, rating, time), ("i4", "i4", "f4", "f8"), strict=False))


class Events(NamedTuple):
    user: Array  # int32
    item: Array  # int32
    type: Array  # int32
    count: Array  # type: ignore[assignment]  # float64
    time: Array  # float64; seconds since 1970, or NaN
    basket: Array  # int64; from `text_codes`

    @classmethod
    def of(cls, *columns: ArrayLike) -> Self:
        """From every column, or from none."""
        return cls(*map(np.asarray, columns or [()] * 6, ("i4", "i4", "i4", "f8", "f8", "i8"), strict=False))


def take[Columns: (Ratings, Events, History)](columns: Columns, rows: Array | slice) -> Columns:
    return type(columns)(*(column[rows] for column in columns))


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


def pair_codes(rows: Ratings | Events) -> Array:
    """One integer for each row, which sorts by user and then by item."""
    codes: Array = rows.user.astype(np.int64) << 32 | rows.item
    return codes


def combine(
    ratings: Ratings, events: Events, event_types: Mapping[str, int], settings: Settings
) -> tuple[Array, History]:
    """One cell for each user and item, in that order, with the user key of each. A pair has at most one rating."""
    rated = pair_codes(ratings)
    if (rated[1:] < rated[:-1]).any():
        order = np.argsort(rated)
        ratings, rated = take(ratings, order), rated[order]
    if not len(events.user):
        strength, seen = np.zeros(len(rated), np.float32), np.ones(len(rated), bool)
        return ratings.user, History(ratings.item, ratings.rating, strength, ratings.time, seen)

    acted, strength, time, seen = _event_cells(events, event_types, settings)
    pairs = np.sort(np.concatenate([rated, acted]), kind="stable")
    pairs = pairs[run_starts(pairs)]
    cells = History.of(pairs & 0xFFFFFFFF, seen=False)
    at = np.searchsorted(pairs, acted)
    cells.strength[at], cells.time[at], cells.seen[at] = strength, time, seen
    at = np.searchsorted(pairs, rated)
    cells.rating[at], cells.time[at], cells.seen[at] = ratings.rating, np.fmax(ratings.time, cells.time[at]), True
    return (pairs >> 32).astype(np.int32), cells


def _event_cells(
    events: Events, event_types: Mapping[str, int], settings: Settings
) -> tuple[Array, Array, Array, Array]:
    """Each pair that has events, with its strength, its latest time, and whether the item counts as seen."""
    size = max(event_types.values()) + 1
    weight, marks_seen = np.zeros(size), np.zeros(size, bool)
    for name, key in event_types.items():
        weight[key], marks_seen[key] = settings.event_weight(name), settings.marks_seen(name)

    pairs = pair_codes(events)
    order = np.lexsort((events.type, pairs))
    pairs, types = pairs[order], events.type[order]
    by_type = run_starts(pairs, types)
    counts = np.add.reduceat(events.count[order], by_type)
    times = np.fmax.reduceat(events.time[order], by_type)
    pairs, types = pairs[by_type], types[by_type]
    by_pair = run_starts(pairs)
    strength = np.add.reduceat(weight[types] * np.log1p(counts), by_pair)
    seen = np.logical_or.reduceat(marks_seen[types], by_pair)
    return pairs[by_pair], strength, np.fmax.reduceat(times, by_pair), seen


def run_starts(*columns: Array) -> Array:
    """Where each run of equal rows begins."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(starts)


def patch(history: History, items: Array, cells: History) -> History:
    """Drop the cells of `items`, and put in `cells`, which are what is left of them."""
    if len(items) == 1:  # as after nearly every write; slices are several times as fast as masks and a sort
        start, stop = history.item.searchsorted(items[0]), history.item.searchsorted(items[0], "right")
        return History(
            *[np.concatenate((old[:start], new, old[stop:])) for old, new in zip(history, cells, strict=True)]
        )
    kept = ~np.isin(history.item, items)
    joined = History(*(np.concatenate([old[kept], new]) for old, new in zip(history, cells, strict=True)))
    return joined.take(np.argsort(joined.item, kind="stable"))
