"""What the factorisation leaves for serving: item vectors, and the priors from which any other vector starts.

No user's vector is kept. It is solved from their history as it stands when a rating is asked for.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tastegraph.sparse.blocks import stack
from tastegraph.sparse.rows import Array, Rows, row_totals

GROWTH = 1.25  # of the table of items, when a new one does not fit


class Projection(NamedTuple):
    """Turns sparse rows into dense, centred ones. An empty row tells nothing, so it becomes 0: the average."""

    weights: Array
    centre: Array

    def of(self, matrix: Any) -> Array:
        projected: Array = matrix @ self.weights - np.outer(np.diff(matrix.indptr) > 0, self.centre)
        return projected


class UserPrior(NamedTuple):
    """What a user's vector is expected to be before their ratings are looked at."""

    by_count: Array  # coefficients of 1, x and x squared, where x is the log of the history's length
    fewest_cells: int  # the curve in `by_count` is not trusted outside the lengths that it was fitted on
    most_cells: int
    by_traits: Projection
    audience_centre: Array  # of the projection whose weights are `Items.audience`
    precision: Array
    precision_without_traits: Array  # lower by as much as traits would have told
    noise: float
    doubt: Array  # how `Items.doubt` spreads over the cells of a vector


class Items(NamedTuple):
    """A row for each item, all float32."""

    vector: Array
    audience: Array  # what having this item in a history adds to the user's prior
    audience_weight: Array  # 0 for an item that had no feedback
    precision: Array  # of a rating of this item, relative to the usual
    doubt: Array  # the variance that uncertainty about the vector adds to an estimate
    direction: Array  # unit vectors: the same people like items whose factors align


@dataclass(frozen=True)
class Factors:
    """All on the scale of standardised ratings."""

    user_prior: UserPrior
    keys: Array  # the items that had feedback
    learned: Items  # a row for each of `keys`
    new_item: Array  # the vector of an item of which nothing is known
    new_item_doubt: float
    doubt_without_traits: float  # all of the ratings' variance that is not noise or the user's bias
    by_traits: Projection  # what traits add to that vector
    trait_axes: Projection
    factor_axes: Projection

    def describe(self, features: Rows) -> tuple[Items, Array]:
        """Items as their traits alone make them out, and unit vectors that align where those traits are alike."""
        traits = trait_matrix(features, len(self.by_traits.weights))
        vectors, ones = self.new_item + self.by_traits.of(traits), np.ones(features.height, np.float32)
        direction = directions(vectors @ self.factor_axes.weights - self.factor_axes.centre)
        doubt = np.where(np.diff(features.indptr), self.new_item_doubt, self.doubt_without_traits).astype(np.float32)
        items = Items(vectors, np.zeros_like(vectors), np.zeros_like(ones), ones, doubt, direction)
        return items, directions(self.trait_axes.of(traits))


class LiveItems:
    """Every item as it is now, by key. The last row is blank, and stands for any item past it."""

    def __init__(self, factors: Factors, features: Rows) -> None:
        self._factors = factors
        missing = max(factors.keys[-1] + 1 - features.height, 0)
        self.table, self.traits = factors.describe(stack([features, Rows.empty(missing + 1)]))
        for column, learned in zip(self.table, factors.learned, strict=True):
            column[factors.keys] = learned

    def update(self, keys: Array, features: Rows) -> None:
        """`features` has a row for each key. What feedback taught about an item outweighs a change of its traits."""
        if keys.max() >= len(self.traits) - 1:
            rows = np.minimum(np.arange(int(keys.max() * GROWTH) + 2), len(self.traits) - 1)
            self.table, self.traits = Items(*(column[rows] for column in self.table)), self.traits[rows]
        described, self.traits[keys] = self._factors.describe(features)
        new = self.table.audience_weight[keys] == 0
        for column, values in zip(self.table, described, strict=True):
            column[keys[new]] = values[new]


def trait_matrix(features: Rows, width: int) -> Any:
    """Rows of length 1, in which a trait counts the same however often it was given."""
    return unit_rows(features._replace(data=np.ones_like(features.data)), width)


def unit_rows(rows: Rows, width: int) -> Any:
    lengths = np.sqrt(row_totals(rows.indptr, np.square(rows.data)))
    return rows.scaled(1 / np.where(lengths > 0, lengths, 1)).matrix(width)


def directions(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return unit
