"""The metrics, and their spread.

With R(u) a user's list of length n, and P(u) the held-out items that they liked:

precision  mean of |R and P| / n
recall     sum of |R and P| / sum of |P|  (Yin, 28)
ndcg       mean of `model.metrics.ndcg`
diversity  mean of 1 - the mean similarity of two items in R  (Yin, 29-30)
coverage   the share of the eligible items that are in some list
novelty    mean of -log2((1 + the item's users) / (1 + all users)), in the training rows
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from tastegraph.model.data import Dataset
from tastegraph.model.metrics import ndcg
from tastegraph.sparse.blocks import block_ranges
from tastegraph.sparse.rows import Array, Rows, row_totals

RESAMPLES = 200
MOST_AUDIENCE = 10_000  # users by whom items are compared; more would only make diversity slow


class Ratio(NamedTuple):
    """A metric in parts that add up over users: (sum of above / sum of below) ^ power."""

    above: Array
    below: Array
    power: float = 1.0

    @classmethod
    def mean(cls, values: Array) -> Self:
        return cls(values, np.ones(len(values)))

    def summed_by(self, users: Array) -> Ratio:
        """From a part for each list to a part for each user. Coverage has one part in all."""
        if len(self.above) == 1:
            return self
        owners = np.unique(users, return_inverse=True)[1]
        return Ratio(np.bincount(owners, self.above), np.bincount(owners, self.below), self.power)

    def value(self, users: Array | slice = slice(None)) -> float:
        below = self.below[users].sum()
        return float((self.above[users].sum() / below) ** self.power) if below else np.nan


class Score(NamedTuple):
    value: float
    samples: Array  # the value on each fold; of a single fold, on each resampling of its users

    @classmethod
    def of(cls, folds: Sequence[Ratio]) -> Self:
        if len(folds) > 1:
            values = np.array([fold.value() for fold in folds])
            return cls(float(np.nanmean(values)), values)
        (only,), random = folds, np.random.default_rng(0)
        size = len(only.above)
        samples = [only.value(random.integers(size, size=size)) for _ in range(RESAMPLES if size > 1 else 0)]
        return cls(only.value(), np.array(samples))

    @property
    def spread(self) -> float | None:
        known = self.samples[~np.isnan(self.samples)]
        return float(known.std(ddof=1)) if len(known) > 1 else None

    def minus(self, other: Score) -> Score:
        """Both saw the same folds, or the same resamplings, so the luck that they share drops out of the spread."""
        return Score(self.value - other.value, self.samples - other.samples)


def rating_metrics(ratings: Rows, predicted: Array) -> dict[str, Ratio]:
    """MAE and RMSE (Yin, 26-27), over a row of held-out ratings for each user."""
    errors, counts = np.abs(predicted.astype(np.float64) - ratings.data), np.diff(ratings.indptr)
    absolute, squared = (row_totals(ratings.indptr, values)[counts > 0] for values in (errors, errors**2))
    return {"mae": Ratio(absolute, counts[counts > 0]), "rmse": Ratio(squared, counts[counts > 0], 0.5)}


class Items(NamedTuple):
    """What lists are judged by, whichever method drew them."""

    eligible: Array
    surprise: Array  # bits
    audiences: Any  # a sparse row of unit length for each item, so that two rows' product is their cosine


def surprise(train: Dataset) -> Array:
    users = np.count_nonzero(np.diff(train.histories.indptr))
    bits: Array = -np.log2((1 + np.bincount(train.histories.cells.item, minlength=train.n_items)) / (1 + users))
    return bits


def audiences(data: Dataset) -> Any:
    indptr, cells = data.histories
    by_user = Rows(indptr, cells.item, np.ones(len(cells.item), np.float32)).matrix(data.n_items)
    by_item = Rows.of(by_user[:: data.n_users // MOST_AUDIENCE + 1].T)
    return by_item.scaled(np.maximum(np.diff(by_item.indptr), 1) ** -0.5).matrix(data.n_users)


def list_metrics(lists: Sequence[Array], liked: Sequence[Array], n: int, items: Items) -> dict[str, Ratio]:
    """Over users who each liked at least one held-out item."""
    lengths, wanted = np.array([len(shown[:n]) for shown in lists]), np.array([len(own) for own in liked])
    keys = np.concatenate([shown[:n] for shown in lists])
    listed = Rows(np.append(0, np.cumsum(lengths)), keys, np.ones(len(keys), np.float32))
    pairs = list(zip(lists, liked, strict=True))
    hits = np.array([np.isin(shown[:n], own).sum() for shown, own in pairs])
    return {
        f"precision@{n}": Ratio.mean(hits / n),
        f"recall@{n}": Ratio(hits, wanted),
        f"ndcg@{n}": Ratio.mean(np.array([ndcg(shown, own, n) for shown, own in pairs])),
        f"diversity@{n}": _diversity(listed, items.audiences),
        f"coverage@{n}": Ratio(np.array([len(np.unique(keys))]), np.array([items.eligible.sum()])),
        f"novelty@{n}": Ratio(row_totals(listed.indptr, items.surprise[keys]), lengths),
    }


def _diversity(listed: Rows, audiences: Any) -> Ratio:
    """The square of a sum of rows holds the product of every two of them, and of each with itself."""
    lists, lengths = sp.csr_array(listed.matrix(audiences.shape[0])), np.diff(listed.indptr)
    squares = [(lists[start:stop] @ audiences).power(2).sum(axis=1) for start, stop in block_ranges(listed.height)]
    with_itself = row_totals(listed.indptr, np.diff(audiences.indptr)[listed.indices] > 0)
    similarity = (np.concatenate(squares) - with_itself) / np.maximum(lengths * (lengths - 1), 1)
    return Ratio((1 - similarity.clip(0, 1)) * (lengths > 1), lengths > 1)
