"""Ratings are modelled in standard deviations from their mean, so one set of defaults suits any scale."""

from typing import NamedTuple, Self

import numpy as np

from tastegraph.sparse.rows import Array


class RatingUnits(NamedTuple):
    mean: float
    deviation: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, ratings: Array) -> Self:
        """NaN is skipped; there must be a rating."""
        rated = ratings[~np.isnan(ratings)].astype(np.float64)
        return cls(float(rated.mean()), float(rated.std()) or 1.0, float(rated.min()), float(rated.max()))

    def standardise(self, ratings: Array) -> Array:
        return (ratings - self.mean) / self.deviation

    def restore(self, standardised: Array) -> Array:
        return self.clip(self.mean + self.deviation * standardised)

    def clip(self, ratings: Array) -> Array:
        return np.minimum(np.maximum(ratings, self.lowest), self.highest).astype(np.float32)
