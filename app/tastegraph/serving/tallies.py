"""Running totals for each item. They give the popular and trending lists, and every answer before there is a model."""

import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.model.data import History
from tastegraph.settings import Scale
from tastegraph.sparse.rows import Array, grown
from tastegraph.store.records import MAX_RATING

DAY = 86_400.0
HALF_LIFE = 3 * DAY
LIFT_DAMPING = 3.0  # a few users' worth, so that one user makes no trend
TIE_BREAK = 1e-3
CELLS_AT_ONCE = 2**20  # bounds the memory of the first count


@dataclass
class Tallies:
    liked_from: float  # the lowest rating that is favourable
    fans: Array  # users with favourable feedback
    heat: Array  # the same, each halved for every HALF_LIFE between their feedback and `latest`
    rating_count: Array
    rating_sum: Array
    latest: float = 0.0  # the time of the newest feedback: a store that has been quiet still has trends
    ratings: int = 0
    lowest: float = MAX_RATING  # of the ratings seen
    highest: float = -MAX_RATING

    @classmethod
    def of(cls, cells: History, n_items: int, scale: Scale) -> Self:
        # People who rate from 0 to 2 get the scale of 0 to 5, so the ratings seen may lower its middle.
        highest = float(np.fmax.reduce(cells.rating, initial=-np.inf))
        top = highest if highest > scale.low else scale.high
        tallies = cls((scale.low + top) / 2, *np.zeros((4, n_items)))
        for start in range(0, len(cells.item), CELLS_AT_ONCE):
            tallies.add(cells.take(slice(start, start + CELLS_AT_ONCE)), 1)
        return tallies

    def grow(self, size: int) -> None:
        self.fans, self.heat = grown(self.fans, size), grown(self.heat, size)
        self.rating_count, self.rating_sum = grown(self.rating_count, size), grown(self.rating_sum, size)

    def add(self, cells: History, sign: int) -> None:
        """Count cells in, or with a sign of -1, out again."""
        rated = ~np.isnan(cells.rating)
        favourable = np.where(rated, cells.rating >= self.liked_from, cells.strength > 0)
        np.add.at(self.fans, cells.item[favourable], float(sign))
        np.add.at(self.rating_count, cells.item[rated], float(sign))
        np.add.at(self.rating_sum, cells.item[rated], cells.rating[rated] * np.float64(sign))
        self.ratings += sign * int(rated.sum())
        self.lowest = float(np.fmin.reduce(cells.rating, initial=self.lowest))
        self.highest = float(np.fmax.reduce(cells.rating, initial=self.highest))

        # One mistyped year must not put everything else in the distant past.
        dated = favourable & (cells.time < time.time() + DAY)
        latest = float(cells.time[dated].max(initial=self.latest))
        if latest > self.latest:
            self.heat *= 2 ** ((self.latest - latest) / HALF_LIFE)
            self.latest = latest
        np.add.at(self.heat, cells.item[dated], sign * np.exp2((cells.time[dated] - latest) / HALF_LIFE))

    def forget(self, item: int) -> None:
        self.ratings -= int(self.rating_count[item])
        self.fans[item] = self.heat[item] = self.rating_count[item] = self.rating_sum[item] = 0

    def popularity(self) -> Array:
        # Adding 1 to a count is exact, and log1p is several times slower on a processor without AVX-512.
        popularity: Array = np.log(self.fans + 1, dtype=np.float32)
        return popularity

    def trend(self) -> Array:
        """Recent fans, times their lift over what the item's long-run share would bring. Ties go by popularity."""
        heat = np.maximum(self.heat, 0)
        expected = self.fans * (heat.sum() / max(self.fans.sum(), 1))
        lifted = heat * (heat + LIFT_DAMPING) / (expected + LIFT_DAMPING)
        trend: Array = np.log1p(lifted, dtype=np.float32) + np.float32(TIE_BREAK) * self.popularity()
        return trend
