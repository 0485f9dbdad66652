"""What a user's attributes and tags say about what they like. These serve users who have no history."""

from functools import partial
from typing import Any

import numpy as np

from tastegraph.model.lists.layout import FROM_ATTRIBUTES, FROM_TAGS
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import First, Signal, Spread
from tastegraph.model.terms import best_holders
from tastegraph.sparse.regression import gram, leading_directions, ridge_inverse, strongest_edges
from tastegraph.sparse.rows import Array, Rows, largest, row_of_each_cell

MOST_ATTRIBUTES = 500  # values; the solve among them is dense
BROAD_RIDGE, NARROW_RIDGE = 70.0, 400.0
BROAD_DIRECTIONS = 16
MOST_SAMPLED = 20_000  # users
EDGES = 400
FIRST_PICKS, FIRST_DISCOUNT = 5, 0.3


def attribute_edges(corpus: Corpus) -> Rows:
    """Ridge regression of likes on users' attributes. The row after the vocabulary's is the constant."""
    features, likes = corpus.features, corpus.by_user(_settled(corpus))
    n_features, active = len(features.vocabulary), np.flatnonzero(np.diff(likes.indptr))
    holders = features.users.matrix(n_features)[active]
    chosen = largest(holders.sum(axis=0) * features.vocabulary.is_of_users, MOST_ATTRIBUTES)
    design, liked = holders[:, chosen], likes.matrix(corpus.n_items)[active]

    share, rate = design.sum(axis=0) / len(active), liked.sum(axis=0) / len(active)
    reached = largest(rate, 10 * EDGES)
    spread = gram(Rows.of(design), len(chosen)) - len(active) * np.outer(share, share)
    sums = (design.T @ liked)[:, reached].toarray() - len(active) * np.outer(share, rate[reached])
    # An attribute says far more about broad tastes than about single items, so those are held back less.
    broad, narrow = (ridge_inverse(spread.copy(), ridge) @ sums for ridge in (BROAD_RIDGE, NARROW_RIDGE))
    sample = liked[:: len(active) // MOST_SAMPLED + 1][:, reached]
    directions, _ = leading_directions(partial(_covariance_times, sample), len(reached), BROAD_DIRECTIONS)
    effects = narrow + (broad - narrow) @ directions @ directions.T
    edges = strongest_edges(np.vstack([effects, rate[reached] - share @ effects]), EDGES)
    return edges.relabel(np.append(chosen, n_features), reached, n_features + 1)


def tag_edges(corpus: Corpus) -> Rows:
    """From each tag or attribute value to the items that have it, the popular ones first."""
    counts = corpus.features.items
    weighed = counts._replace(data=np.log2(1 + counts.data)).normalised(2).matrix(len(corpus.features.vocabulary))
    return best_holders(weighed.sqrt(), np.log(corpus.popularity + 2), EDGES // 2, corpus.run_blocks)


def has_attributes(corpus: Corpus) -> bool:
    return corpus.has_feedback() and bool(corpus.features.vocabulary.is_of_users.any())


def _settled(corpus: Corpus) -> Array:
    """Likings, with each user's first few counting for less: those follow the front page more than the user's taste."""
    picks = corpus.picks
    since_first = corpus.indptr[1:][row_of_each_cell(corpus.indptr)] - 1 - np.arange(len(picks.item))
    settled: Array = picks.liking * (1 - FIRST_DISCOUNT * (picks.visit >= 0) * np.exp(-since_first / FIRST_PICKS))
    return settled


def _covariance_times(liked: Any, vectors: Array) -> Array:
    by_user = liked @ vectors
    product: Array = liked.T @ (by_user - by_user.mean(axis=0))
    return product


USER_ATTRIBUTES = Signal(
    "user_attributes",
    "People with the user's attributes like it.",
    "attribute",
    (Spread(FROM_ATTRIBUTES, 4_000, First(0.7, unknown_user=3.0)),),
    attribute_edges,
    has_attributes,
    in_papers=True,
)
USER_TAGS = Signal(
    "user_tags",
    "It has a tag that the user has.",
    "attribute",
    (Spread(FROM_TAGS, 2_000, First(0.2, unknown_user=4.0)),),
    tag_edges,
    Corpus.always,
    in_papers=True,
)
