"""Running totals of each item's fans and ratings. They give predictions before there is a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.model.data import History
from tastegraph.model.liking import LikingScale, is_liked
from tastegraph.settings import Scale
from tastegraph.sparse.rows import Array, grown
from tastegraph.store.records import MAX_RATING

CELLS_AT_ONCE = 2**20  # bounds the memory of the first count


@dataclass
class Totals:
    liking: LikingScale  # of the snapshot
    fans: Array
    rating_count: Array
    rating_sum: Array
    ratings: int = 0
    lowest: float = MAX_RATING  # of the ratings seen
    highest: float = -MAX_RATING

    @classmethod
    def of(cls, cells: History, n_items: int, scale: Scale) -> Self:
        totals = cls(LikingScale.of(cells, scale), *np.zeros((3, n_items)))
        for start in range(0, len(cells.item), CELLS_AT_ONCE):
            totals.add(cells.take(slice(start, start + CELLS_AT_ONCE)), 1)
        return totals

    def grow(self, size: int) -> None:
        self.fans, self.rating_count = grown(self.fans, size), grown(self.rating_count, size)
        self.rating_sum = grown(self.rating_sum, size)

    def add(self, cells: History, sign: int) -> None:
        """Count cells in, or with a sign of -1, out again."""
        rated = ~np.isnan(cells.rating)
        np.add.at(self.fans, cells.item[is_liked(cells, self.liking)], float(sign))
        np.add.at(self.rating_count, cells.item[rated], float(sign))
        np.add.at(self.rating_sum, cells.item[rated], cells.rating[rated] * np.float64(sign))
        self.ratings += sign * int(rated.sum())
        self.lowest = float(np.fmin.reduce(cells.rating, initial=self.lowest))
        self.highest = float(np.fmax.reduce(cells.rating, initial=self.highest))

    def forget(self, item: int) -> None:
        self.ratings -= int(self.rating_count[item])
        self.fans[item] = self.rating_count[item] = self.rating_sum[item] = 0
