"""What scoring takes and gives."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from tastegraph.model.data import History
from tastegraph.sparse.rows import Array


class Source(IntEnum):
    """The best evidence behind an answer."""

    HISTORY = 0
    ATTRIBUTES = 1
    POPULARITY = 2


class Profile(NamedTuple):
    """A user as they are now. Only the scorer that made it can read its features."""

    key: int  # NOBODY for a visitor
    history: History
    features: Array  # int32
    feature_weights: Array  # float32


class Ranked(NamedTuple):
    """Users or items with their scores. An item's score is on a log scale: adding log 2 doubles its odds."""

    keys: Array  # int32
    scores: Array  # float32
    sources: Array  # int8, a Source


class Predictions(NamedTuple):
    rating: Array  # float32, within the values seen
    neighbour_rating: Array  # float32, the positive-K estimate alone; NaN with no neighbours
    confidence: Array  # float32, from 0 to 1
    user_neighbours: Array  # int32
    item_neighbours: Array  # int32
    sources: Array  # int8, a Source


class Accounts(NamedTuple):
    """Scores taken apart, by item and signal. The shares add up to the score, and the portions, if any, to a share."""

    signals: tuple[str, ...]
    shares: Array  # float64
    counts: Array  # int32; how many causes there are
    causes: Array  # int32, also by rank: the strongest, which are the user's own items, or else features
    portions: Array  # float64, also by rank; one more holds all the weaker causes together

    @classmethod
    def blank(cls, signals: tuple[str, ...], n_items: int, ranks: int) -> Self:
        shape = n_items, len(signals)
        counts, causes = np.zeros(shape, np.int32), np.zeros((*shape, ranks), np.int32)
        return cls(signals, np.zeros(shape), counts, causes, np.zeros((*shape, ranks + 1)))
