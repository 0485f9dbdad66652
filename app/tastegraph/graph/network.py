"""The heterogeneous network of Yin, section 3.1, as its transition matrix T (1). Each row is scaled to sum to 1.

               user             item              tag                    property
    user       sim(u, v) (4)    1 if liked (5)    n / log(1 + N) (6)     1 (7)
    item       (5), reversed    sim(i, j) (10)    n / log(1 + N) (11)    1 (12)
    tag        (6), reversed    (11), reversed    cosine (13)
    property   (7), reversed    (12), reversed

n is how often the user gave the tag, or the item got it, and N is the tag's total. Each relation has a weight as well.
A property is one value of an attribute. The nodes are numbered users first, then items, then tags and properties.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from tastegraph.graph.feedback import Feedback, Means
from tastegraph.graph.measures import comparison
from tastegraph.graph.similarity import most_similar
from tastegraph.sparse.blocks import RunBlocks
from tastegraph.sparse.hubs import reversed_edges
from tastegraph.sparse.rows import Array, Rows, for_each_cell

SIMILAR_TAGS = 50


class Edges(NamedTuple):
    """Every relation, already multiplied by its weight. A feature is a tag or a property."""

    user_user: Rows
    item_item: Rows
    tag_tag: Rows
    user_item: Rows
    user_feature: Rows
    item_feature: Rows


class Network(NamedTuple):
    transitions: Rows  # T (1): every row that has an edge sums to 1
    users: range
    items: range
    features: range


def like_edges(feedback: Feedback, means: Means, weight: float) -> Rows:
    """Yin (5): T(u, i) = weight if r(u, i) > mean(u). An event with no rating is a like too."""
    liked = ~(feedback.rating <= for_each_cell(feedback.indptr, means.users))
    return feedback.with_values(np.broadcast_to(np.float32(weight), len(liked))).where(liked)


def feature_weights(counts: Rows, is_tag: Array, tag_weight: float, property_weights: Array) -> Array:
    """What giving each feature once weighs: 1 / log(1 + its total) for a tag (6, 11), and 1 for a property (7, 12)."""
    totals = np.bincount(counts.indices, counts.data, len(is_tag))
    return np.where(is_tag, tag_weight / np.log1p(np.maximum(totals, 1)), property_weights).astype(np.float32)


def feature_edges(counts: Rows, weights: Array) -> Rows:
    return counts._replace(data=counts.data * weights[counts.indices])


def tag_edges(item_counts: Rows, is_tag: Array, weight: float, most_members: int, run_blocks: RunBlocks) -> Rows:
    """Yin (13): T(s, t) = weight * the cosine between the two tags' counts over the items."""
    indptr, tags, counts = item_counts.where(is_tag[item_counts.indices])
    by_tag = Feedback(indptr, tags, counts, counts, np.empty(0), len(is_tag)).transposed()
    cosines = most_similar(comparison(by_tag, "cosine", most_members), SIMILAR_TAGS, run_blocks)
    return cosines._replace(data=cosines.data * weight)


def build_network(edges: Edges, user_activity: Array, item_activity: Array, most_members: int) -> Network:
    """Yin (1). Hubs stay nodes, so their members are never joined pair by pair."""
    users, items, features = edges.user_user.height, edges.item_item.height, edges.tag_tag.height

    def back(forward: Rows, width: int, activity: Array) -> Any:
        return reversed_edges(forward, width, most_members, activity).matrix(forward.height)

    item_user = back(edges.user_item, items, user_activity)
    feature_user = back(edges.user_feature, features, user_activity)
    feature_item = back(edges.item_feature, features, item_activity)
    blocks = [
        [edges.user_user.matrix(users), edges.user_item.matrix(items), edges.user_feature.matrix(features)],
        [item_user, edges.item_item.matrix(items), edges.item_feature.matrix(features)],
        [feature_user, feature_item, edges.tag_tag.matrix(features)],
    ]
    weights = Rows.of(sp.block_array(blocks, format="csr"))
    return Network(
        weights.normalised(), range(users), range(users, users + items), range(users + items, weights.height)
    )
