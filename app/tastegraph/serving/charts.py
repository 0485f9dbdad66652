"""The top of a score that every item has, such as popularity, with no pass over the catalogue for most requests."""

from typing import NamedTuple, Self

import numpy as np

from tastegraph.model.answers import Ranked, Source
from tastegraph.model.lists.layout import Ask
from tastegraph.sparse.rows import Array

LEADERS = 1_000


class Chart(NamedTuple):
    scores: Array  # by key; minus infinity for an item that is never listed
    leaders: Array  # the keys that score above `floor`, in order of key
    floor: float

    @classmethod
    def of(cls, scores: Array) -> Self:
        floor = _nth_highest(scores, LEADERS) if np.count_nonzero(scores > -np.inf) > 2 * LEADERS else -np.inf
        return cls(scores, np.flatnonzero(scores > floor), floor)

    def best(self, source: Source, ask: Ask) -> Ranked:
        found = best_among(self.leaders, self.scores[self.leaders], source, ask)
        if self.floor > -np.inf and (
            len(found.keys) < ask.n or found.scores[-1] <= self.floor + ask.bonus.max(initial=0)
        ):
            keys = np.flatnonzero(ask.eligible & (self.scores[: len(ask.eligible)] > -np.inf))
            return best_among(keys, self.scores[keys], source, ask)
        return found


def best_among(keys: Array, scores: Array, source: Source, ask: Ask) -> Ranked:
    """Ties go to the older item, so that a short list begins a longer one."""
    allowed = np.zeros(max(len(ask.eligible), keys.max(initial=0) + 1), bool)
    allowed[: len(ask.eligible)] = ask.eligible
    allowed[ask.excluded] = False
    places = allowed.take(keys).nonzero()[0]
    keys, scores = keys.take(places), scores.take(places)
    if len(ask.bonus):
        scores += ask.bonus.take(keys)
    if len(keys) > ask.n:
        places = (scores >= _nth_highest(scores, ask.n)).nonzero()[0]
        keys, scores = keys.take(places), scores.take(places)
    places = np.lexsort((keys, -scores))[: ask.n]
    return Ranked(keys.take(places).astype(np.int32), scores.take(places), np.full(len(places), source, np.int8))


def _nth_highest(scores: Array, n: int) -> float:
    """Sorting is faster here than partitioning, which slows down badly when most scores are equal."""
    return float(np.sort(scores)[-min(n, len(scores))])
