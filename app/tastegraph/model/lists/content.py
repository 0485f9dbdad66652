"""What attributes and tags say about who likes what: the edges that serve new users and new items."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from tastegraph.model.features import Features
from tastegraph.model.lists.signals import Affinity
from tastegraph.sparse.products import top_product
from tastegraph.sparse.regression import gram, leading_directions, ridge_inverse, strongest_edges
from tastegraph.sparse.rows import Array, Rows

MOST_USER_FEATURES = 500
LIKING_RIDGE = 18.0
USER_RIDGES = 70.0, 400.0
BROAD_TASTES = 16
MOST_SAMPLED = 20_000  # users
AXES = 32
EDGES = 400
# Two more columns follow the vocabulary's: a constant, and how much has been said of the item.
EXTRA_COLUMNS = 2


def item_content(items: Rows, n_features: int) -> Rows:
    """Items' features as the regressions read them: repeats are damped, and long descriptions count for less."""
    counts = items.matrix(n_features)
    damped = Rows(items.indptr, items.indices, np.log2(1 + items.data)).matrix(n_features)
    scaled = sp.diags_array(((damped * damped).sum(axis=1) + 1) ** -0.25) @ damped
    extras = np.column_stack([np.ones(items.height), np.log1p(counts.sum(axis=1))])
    return Rows.of(sp.hstack([scaled, sp.csr_array(extras)], format="csr"))


def affinity_of(content: Rows, width: int, known: Array) -> Affinity:
    """Approximate the ridge inverse by its diagonal, less the few directions in which features go together most."""
    design = content.matrix(width)[known]
    scale = ((design * design).sum(axis=0) + LIKING_RIDGE) ** -0.5
    scaled, ridge = design @ sp.diags_array(scale), LIKING_RIDGE * scale[:, None] ** 2
    directions, spread = leading_directions(lambda x: scaled.T @ (scaled @ x) + ridge * x, width, AXES)
    axes, overlap = scale[:, None] * directions, 1 - 1 / spread
    # A typical item fits itself with a value of 1.
    own_fit = ((scaled * scaled).sum() - (design @ axes) ** 2 @ overlap @ np.ones(len(known))) / len(known)
    return Affinity(*(np.ascontiguousarray(part, np.float32) for part in (scale**2 / own_fit, axes, overlap / own_fit)))


def tag_edges(content: Rows, n_features: int, popularity: Array) -> Rows:
    """From each feature to the items that have it, the popular ones first."""
    holders = Rows.of(content.matrix(n_features + EXTRA_COLUMNS).T[:n_features])
    appeal = Rows.of(sp.diags_array(np.log(popularity + 2)))
    return top_product(holders, appeal, len(popularity), EDGES // 2)


def peer_edges(features: Features, likes: Rows, n_items: int) -> Rows:
    """Ridge regression of likes on users' attributes. The row after the vocabulary's is the constant."""
    n_features, active = len(features.vocabulary), np.flatnonzero(np.diff(likes.indptr))
    holders = features.users.matrix(n_features)[active]
    counts = holders.sum(axis=0) * features.vocabulary.is_of_users
    chosen = largest(counts, MOST_USER_FEATURES)
    design, liked = holders[:, chosen], likes.matrix(n_items)[active]

    users = max(len(active), 1)
    share, rate = design.sum(axis=0) / users, liked.sum(axis=0) / users
    reached = np.argsort(-rate, kind="stable")[: 10 * EDGES]
    spread = gram(Rows.of(design), len(chosen)) - users * np.outer(share, share)
    sums = (design.T @ liked)[:, reached].toarray() - users * np.outer(share, rate[reached])
    # An attribute says far more about broad tastes than about single items, so those are held back less.
    broad, single = (ridge_inverse(spread.copy(), ridge) @ sums for ridge in USER_RIDGES)
    tastes = _broad_tastes(liked[:: users // MOST_SAMPLED + 1][:, reached])
    effects = single + (broad - single) @ tastes @ tastes.T
    edges = strongest_edges(np.vstack([effects, rate[reached] - share @ effects]), EDGES)
    return edges.relabel(np.append(chosen, n_features), reached, n_features + 1)


def _broad_tastes(liked: Any) -> Array:
    """The directions, among the items, in which users differ most."""

    def covariance_times(vectors: Array) -> Array:
        by_user = liked @ vectors
        product: Array = liked.T @ (by_user - by_user.sum(axis=0) / max(len(by_user), 1))
        return product

    return leading_directions(covariance_times, liked.shape[1], BROAD_TASTES)[0]


def largest(amounts: Array, most: int) -> Array:
    """The places, in order, of the largest amounts that are not zero."""
    return np.sort(np.argsort(-amounts, kind="stable")[: min(most, np.count_nonzero(amounts))]).astype(np.int32)
