"""Attribute similarity, Fan (9), for two users or two items. The weights sum to 1.

UA(u, v) = sum over the attributes a of weight(a) * (1 if u and v share a value of a, else 0)
"""

from typing import NamedTuple

import numpy as np

from tastegraph.graph.measures import Comparison, compare_row, workspace
from tastegraph.sparse.kernels import kernel
from tastegraph.sparse.rows import Array, Rows

FOREST_ROWS = 500
PARTNERS_A_ROW = 60
FEWEST_PAIRS = 200
MOST_WEIGHED = 24  # each attribute costs the forest a round of predictions; rarer ones weigh nothing
TREES = 20
SMALLEST_LEAF = 20
SHUFFLES = 3


class Attributes(NamedTuple):
    """The attribute values of all users, or of all items. One attribute's values have adjacent numbers."""

    values: Rows  # sorted within a row
    attribute_of: Array  # int32, for each value
    weights: Array  # float32, for each attribute; they sum to 1


@kernel
def agreement(attributes: Attributes, row: int, others: Array, weights: Array) -> Array:
    """UA(row, other) for each of `others`, with these `weights`."""
    indptr, values, _ = attributes.values
    totals = np.zeros(len(others), np.float32)
    for place, other in enumerate(others):
        mine, theirs, counted = indptr[row], indptr[other], -1
        while mine < indptr[row + 1] and theirs < indptr[other + 1]:
            a, b = values[mine], values[theirs]
            if a == b and attributes.attribute_of[a] != counted:
                counted = attributes.attribute_of[a]
                totals[place] += weights[counted]
            mine, theirs = mine + (a <= b), theirs + (b <= a)
    return totals


def with_forest_weights(attributes: Attributes, data: Comparison, seed: int) -> Attributes:
    """Fan, section 3.2: an attribute weighs as much as a random forest needs it to predict sampled pairs' RI.

    The weights stay as they are if the pairs are too few, or if no attribute tells anything.
    """
    holders = np.bincount(attributes.attribute_of[attributes.values.indices], minlength=len(attributes.weights))
    weighed = np.argsort(-holders, kind="stable")[:MOST_WEIGHED]
    if len(weighed) < 2:
        return attributes
    agreed, similarities = _sample_pairs(attributes, weighed, data, np.random.default_rng(seed))
    if len(similarities) < FEWEST_PAIRS:
        return attributes
    weights = np.zeros_like(attributes.weights)
    weights[weighed] = _importances(agreed, similarities, seed).clip(min=0)
    return attributes._replace(weights=weights / weights.sum()) if weights.any() else attributes


def _sample_pairs(
    attributes: Attributes, weighed: Array, data: Comparison, random: np.random.Generator
) -> tuple[Array, Array]:
    """Which attributes each pair agrees on, and its similarity less the row's mean, which would be noise."""
    # With powers of two as weights, the agreement's bits say which attributes agreed.
    bits = np.zeros_like(attributes.weights)
    bits[weighed] = 2 ** np.arange(len(weighed))
    work = workspace(data.rows.height)
    agreed, similarities = [], []
    for row in random.permutation(np.flatnonzero(np.diff(data.rows.indptr)))[:FOREST_ROWS].tolist():
        count = compare_row(data, row, work)
        places = random.choice(count, min(count, PARTNERS_A_ROW), replace=False)
        agreed += agreement(attributes, row, work.others[places], bits).tolist()
        similarities += (work.similarities[places] - work.similarities[:count].sum() / max(count, 1)).tolist()
    return np.array(agreed, int)[:, None] >> np.arange(len(weighed)) & 1, np.array(similarities)


def _importances(agreed: Array, similarities: Array, seed: int) -> Array:
    """By permutation, which unlike impurity does not favour attributes that have many values."""
    from sklearn.ensemble import RandomForestRegressor  # here, so that a server never loads it
    from sklearn.inspection import permutation_importance

    forest = RandomForestRegressor(TREES, min_samples_leaf=SMALLEST_LEAF, random_state=seed)
    forest.fit(agreed[::2], similarities[::2])
    shuffled = permutation_importance(forest, agreed[1::2], similarities[1::2], n_repeats=SHUFFLES, random_state=seed)
    return np.asarray(shuffled.importances_mean)
