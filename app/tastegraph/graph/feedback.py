"""The user-item matrix, and the means that its ratings are centred on."""

from typing import NamedTuple

import numpy as np

from tastegraph.sparse.hubs import EVERY, members
from tastegraph.sparse.rows import Array, Rows, for_each_cell, row_totals

# A bias counts as this many ratings of no effect, so that a few ratings move it little.
USER_DAMPING = 5.0
ITEM_DAMPING = 7.0
BIAS_ROUNDS = 2


class Feedback(NamedTuple):
    """A row for each user, or for each item. A cell without a rating is an event."""

    indptr: Array  # int64
    indices: Array  # int32
    rating: Array  # float32; NaN without one
    residual: Array  # float32; the rating less its expected value
    time: Array  # float64 seconds; NaN without one
    width: int

    @property
    def lengths(self) -> Array:
        return np.diff(self.indptr)

    def with_values(self, values: Array) -> Rows:
        return Rows(self.indptr, self.indices, values.astype(np.float32, copy=False))

    def transposed(self) -> Feedback:
        """Without the times, which only users are compared by."""
        indptr, indices, origins = members(self.indptr, self.indices, self.width, EVERY, self.lengths)
        no_times = np.broadcast_to(np.nan, len(indices))
        return Feedback(indptr, indices, self.rating[origins], self.residual[origins], no_times, len(self.lengths))


class Means(NamedTuple):
    """A rating is expected to be `users[u] + items[i]`."""

    overall: float
    user_damping: float
    users: Array  # float32
    items: Array  # float32

    def residuals(self, ratings: Rows) -> Array:
        residuals: Array = ratings.data - for_each_cell(ratings.indptr, self.users) - self.items[ratings.indices]
        return residuals


def user_means(ratings: Rows, n_items: int) -> Means:
    """As in Yin (2), (16) and Fan (3), (11): each user's plain mean, and nothing for the item."""
    overall = _overall_mean(ratings)
    users = overall + row_means(ratings.indptr, ratings.data - np.float64(overall))
    return Means(overall, 0.0, users.astype(np.float32), np.zeros(n_items, np.float32))


def baseline_means(ratings: Rows, n_items: int) -> Means:
    """Koren's baseline, which Fan cites as (2): overall mean + user bias + item bias, damped and fitted in turn."""
    overall = _overall_mean(ratings)
    users = np.full(ratings.height, overall)
    for _ in range(BIAS_ROUNDS):
        off_user = ratings.data - for_each_cell(ratings.indptr, users)
        items = column_means(ratings.indices, off_user, n_items, ITEM_DAMPING)
        users = overall + row_means(ratings.indptr, ratings.data - overall - items[ratings.indices], USER_DAMPING)
    return Means(overall, USER_DAMPING, users.astype(np.float32), items)


def row_means(indptr: Array, values: Array, damping: float = 0.0) -> Array:
    """Over the values that are not NaN; 0 for a row with none."""
    known = ~np.isnan(values)
    means: Array = row_totals(indptr, np.where(known, values, 0)) / np.maximum(row_totals(indptr, known) + damping, 1)
    return means


def column_means(indices: Array, values: Array, width: int, damping: float = 0.0) -> Array:
    known = ~np.isnan(values)
    totals, counts = np.bincount(indices, np.where(known, values, 0), width), np.bincount(indices, known, width)
    means: Array = (totals / np.maximum(counts + damping, 1)).astype(np.float32)
    return means


def _overall_mean(ratings: Rows) -> float:
    rated = ratings.data[~np.isnan(ratings.data)]
    return float(rated.mean(dtype=np.float64)) if len(rated) else 0.0
