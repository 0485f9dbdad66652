"""What training and scoring read: feedback and traits, by integer key.

Keys index the arrays directly. A key that was deleted, or never given out, is an empty row.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from tastegraph.sparse.rows import Array, Rows, row_of_each_cell, row_pointers, row_slice

# An attribute's name with one of its values: text for a category, a float for a number. A tag's name is TAG.
Trait = tuple[str, str | float]
TAG = ""
NOBODY = -1  # the key of a user or item that the store does not know
NO_BASKET = 0
HABIT_COLUMNS = 4
DAY = 86_400.0


class Ratings(NamedTuple):
    user: Array  # int32
    item: Array  # int32
    rating: Array  # float32
    time: Array  # float64; seconds since 1970, or NaN

    @classmethod
    def of(cls, user: ArrayLike = (), item: ArrayLike = (), rating: ArrayLike = (), time: ArrayLike = ()) -> Self:
        return cls(*map(np.asarray, (user, item, rating, time), ("i4", "i4", "f4", "f8"), strict=True))


class Events(NamedTuple):
    user: Array  # int32
    item: Array  # int32
    type: Array  # int32
    count: Array  # type: ignore[assignment]  # float64
    time: Array  # float64; seconds since 1970, or NaN
    basket: Array  # int64; a hash of its id, or NO_BASKET

    @classmethod
    def of(cls, *columns: ArrayLike) -> Self:
        """From every column, or from none."""
        return cls(*map(np.asarray, columns or [()] * 6, ("i4", "i4", "i4", "f8", "f8", "i8"), strict=True))


class Meanings(NamedTuple):
    """By the key of an event type."""

    weight: Array  # float64
    marks_seen: Array  # bool
    kind: Array  # int32; the key of the first type that means the same, as `View` and `view_item` do


class History(NamedTuple):
    """One user's feedback: a cell for each item, in order of item key."""

    item: Array  # int32
    rating: Array  # float32; NaN without a rating
    strength: Array  # float32; over the event types, the sum of weight * log(1 + count); 0 without events
    time: Array  # float64; seconds since 1970 of the latest feedback; NaN without one
    seen: Array  # bool
    basket: Array  # uint16; the low bits of the latest event's
    habit: Array  # uint16, with the columns that `feedback.py` names: how the user has come back to the item

    @classmethod
    def of(
        cls,
        item: ArrayLike = (),
        rating: ArrayLike = np.nan,
        strength: ArrayLike = 0.0,
        time: ArrayLike = np.nan,
        seen: ArrayLike = True,
    ) -> Self:
        """From cells that are in order already. A single value stands for a whole column."""
        size, columns = np.size(item), zip((item, rating, strength, time, seen), "iffd?", strict=True)
        filled = [np.full(size, column, dtype) for column, dtype in columns]
        return cls._make([*filled, np.zeros(size, np.uint16), np.zeros((size, HABIT_COLUMNS), np.uint16)])

    def take(self, cells: Array | slice) -> History:
        return take(self, cells)


def take[Table: (Ratings, Events, History)](table: Table, rows: Array | slice) -> Table:
    return type(table)(*[column[rows] for column in table])


def joined[Table: (Ratings, Events, History)](parts: Sequence[Table]) -> Table:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


class Histories(NamedTuple):
    """Every user's history, end to end."""

    indptr: Array  # int64
    cells: History

    @classmethod
    def of(cls, users: Array, cells: History, n_users: int) -> Self:
        """From one cell for each user and item, in any order."""
        order = np.argsort(users.astype(np.int64) << 32 | cells.item, kind="stable")
        return cls(row_pointers(users, n_users), cells.take(order))

    @property
    def users(self) -> Array:
        return row_of_each_cell(self.indptr)

    def row(self, user: int) -> History:
        return self.cells.take(row_slice(self.indptr, user))

    def where(self, keep: Array) -> Histories:
        return Histories(row_pointers(self.users[keep], len(self.indptr) - 1), self.cells.take(keep))


@dataclass(frozen=True)
class Traits:
    """The attributes and tags of all users, or of all items. Filter-only attributes are not among them."""

    indptr: Array  # int64
    code: Array  # int32; a place in `table`
    count: Array  # float32; how often a tag was given; 1 for an attribute
    table: Sequence[Trait]

    @classmethod
    def of(cls, owners: Iterable[tuple[int, Mapping[Trait, float]]], height: int) -> Self:
        codes: dict[Trait, int] = {}
        cells = [
            (key, codes.setdefault(trait, len(codes)), count)
            for key, traits in owners
            for trait, count in traits.items()
        ]
        key, code, count = np.array(sorted(cells), np.float64).reshape(-1, 3).T
        return cls(row_pointers(key.astype(int), height), code.astype("i4"), count.astype("f4"), list(codes))

    def row(self, key: int) -> dict[Trait, float]:
        cells = row_slice(self.indptr, key)
        traits = (self.table[code] for code in self.code[cells].tolist())
        return dict(zip(traits, self.count[cells].tolist(), strict=True))


@dataclass(frozen=True)
class Dataset:
    histories: Histories
    user_traits: Traits  # a row for every user key
    item_traits: Traits  # a row for every item key
    words: Rows = field(default_factory=lambda: Rows.empty(0))  # from `text.py`, by item key; it may stop short
    # What the histories were made of, by user and then item, so that they can be replayed. Serving goes without.
    events: Events = field(default_factory=Events.of)
    meanings: Meanings | None = None

    @property
    def n_users(self) -> int:
        return len(self.user_traits.indptr) - 1

    @property
    def n_items(self) -> int:
        return len(self.item_traits.indptr) - 1
