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
        """Ties go to the older item, so that a short list begins a longer one."""
        keys, scores = self._best_among(self.leaders, ask)
        if self.floor > -np.inf and (len(keys) < ask.n or scores[-1] <= self.floor + ask.bonus.max(initial=0)):
            keys, scores = self._best_among(np.flatnonzero(ask.eligible), ask)
        return Ranked(keys.astype(np.int32), scores, np.full(len(keys), source, np.int8))

    def _best_among(self, keys: Array, ask: Ask) -> tuple[Array, Array]:
        allowed = np.zeros(len(self.scores), bool)
        allowed[: len(ask.eligible)] = ask.eligible
        allowed[ask.excluded] = False
        if not len(keys := keys[allowed[keys]]):
            return keys, self.scores[keys]
        scores = self.scores[keys] + ask.bonus[keys] if len(ask.bonus) else self.scores[keys]
        lowest = _nth_highest(scores, ask.n)
        above = np.flatnonzero(scores > lowest)
        tied = np.flatnonzero(scores == lowest)[: (ask.n - len(above)) * (lowest > -np.inf)]
        places = np.concatenate([above[np.argsort(-scores[above], kind="stable")], tied])
        return keys[places], scores[places]


def _nth_highest(scores: Array, n: int) -> float:
    """Sorting is faster here than partitioning, which slows down badly when most scores are equal."""
    return float(np.sort(scores)[-min(n, len(scores))])
