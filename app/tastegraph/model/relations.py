"""What users, and items, each bring to the network: their similarities and their links to tags and properties."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from tastegraph.graph.attributes import Attributes, with_forest_weights
from tastegraph.graph.feedback import Feedback, Means, baseline_means, user_means
from tastegraph.graph.measures import comparison
from tastegraph.graph.network import Edges, Network, build_network, feature_edges, feature_weights, tag_edges
from tastegraph.graph.propagation import row_peaks
from tastegraph.graph.similarity import attribute_mix, most_similar
from tastegraph.model.data import TAG, Dataset
from tastegraph.model.features import Features, Side, Vocabulary
from tastegraph.model.parameters import Parameters
from tastegraph.sparse.blocks import RunBlocks
from tastegraph.sparse.rows import Array, Rows, for_each_cell

# An attribute that the forest finds useless is still all that is known of some newcomers.
LEAST_ATTRIBUTE_WEIGHT = 0.2
THIN_UNDER = 3  # items of a user's


class Relations(NamedTuple):
    peaks: Array  # each one's best similarity before propagation
    similarity_edges: Rows
    feature_edges: Rows
    feature_weights: Array
    attribute_weights: dict[str, float]
    activity: Array


class Members(NamedTuple):
    """Marks the users and the items that are given neighbours, so that a crowd of guests costs a few bytes each."""

    users: Array
    items: Array

    @classmethod
    def of(cls, data: Dataset, most_thin: int | None) -> Self:
        def marked(cells: Array, enough: int) -> Array:
            is_member = cells >= enough
            thin = np.flatnonzero(~is_member)
            is_member[thin[np.argsort(-cells[thin], kind="stable")[:most_thin]]] = True
            return is_member

        indptr, cells = data.histories
        return cls(marked(np.diff(indptr), THIN_UNDER), marked(np.bincount(cells.item, minlength=data.n_items), 1))

    def features(self, features: Features) -> Features:
        return replace(
            features, users=only_rows(features.users, self.users), items=only_rows(features.items, self.items)
        )

    def feedback(self, feedback: Feedback) -> Feedback:
        if self.users.all():
            return feedback
        kept = for_each_cell(feedback.indptr, self.users, bool)
        indptr = np.append(0, np.cumsum(feedback.lengths * self.users))
        _, items, ratings, residuals, times, width = feedback
        return Feedback(indptr, items[kept], ratings[kept], residuals[kept], times[kept], width)


def only_rows(rows: Rows, marked: Array) -> Rows:
    """The others are left empty."""
    return rows if marked.all() else rows.where(for_each_cell(rows.indptr, marked, bool))


def centred_feedback(data: Dataset, parameters: Parameters) -> tuple[Feedback, Means]:
    """Ratings and the events that show interest. A dislike alone is no sign of a shared taste."""
    histories = data.histories
    telling = ~np.isnan(histories.cells.rating) | (histories.cells.strength > 0)
    indptr, cells = histories if telling.all() else histories.where(telling)
    ratings = Rows(indptr, cells.item, cells.rating)
    means = (baseline_means if parameters.centre == "baseline" else user_means)(ratings, data.n_items)
    return Feedback(*ratings, means.residuals(ratings), cells.time, data.n_items), means


def user_relations(feedback: Feedback, features: Features, p: Parameters, run_blocks: RunBlocks) -> Relations:
    names, attributes = attributes_of(features.vocabulary, "user", features.users)
    if p.forest or p.ri_weight:
        ri = comparison(feedback, "ri", p.hub_members, p.shrinkage, p.forgetting)
    if p.forest:
        attributes = with_forest_weights(attributes, ri, p.seed)
    data = comparison(feedback, p.user_measure, p.hub_members, p.shrinkage, p.forgetting)
    mix = attribute_mix(p.alpha, attributes, data, p.hub_members) if p.alpha < 1 else None
    similarities = most_similar(data, p.user_neighbours, run_blocks, mix)
    edges = similarities.matrix(similarities.height) * p.similarity_weight
    if p.ri_weight:
        edges += most_similar(ri, p.user_neighbours, run_blocks).matrix(similarities.height) * p.ri_weight
    return Relations(
        row_peaks(similarities), Rows.of(edges), *_links(features.users, names, attributes, p), feedback.lengths
    )


def item_relations(by_user: Feedback, features: Features, p: Parameters, run_blocks: RunBlocks) -> Relations:
    names, attributes = attributes_of(features.vocabulary, "item", features.items)
    data = comparison(by_user.transposed(), p.item_measure, p.history_items, p.shrinkage)
    if p.forest:
        attributes = with_forest_weights(attributes, data, p.seed)
    mix = attribute_mix(p.alpha, attributes, data, p.hub_members) if p.alpha < 1 else None
    similarities = most_similar(data, p.item_neighbours, run_blocks, mix)
    edges = similarities._replace(data=similarities.data * p.similarity_weight)
    return Relations(
        row_peaks(similarities), edges, *_links(features.items, names, attributes, p), np.diff(data.rows.indptr)
    )


def network_of(
    users: Relations, items: Relations, likes: Rows, features: Features, p: Parameters, run_blocks: RunBlocks
) -> Network:
    tags = tag_edges(features.items, features.vocabulary.is_tag, p.similarity_weight, p.history_items, run_blocks)
    edges = Edges(users.similarity_edges, items.similarity_edges, tags, likes, users.feature_edges, items.feature_edges)
    return build_network(edges, users.activity, items.activity, p.hub_members)


def attributes_of(vocabulary: Vocabulary, side: Side, counts: Rows) -> tuple[list[str], Attributes]:
    """The side's attributes with equal weights. Any other feature that it links to is a tag, and belongs to none."""
    own = [feature.attribute if feature.side == side else TAG for feature in vocabulary.features]
    names = sorted(set(own) - {TAG})
    numbers = {name: number for number, name in enumerate(names)}
    attribute_of = np.array([numbers.get(name, -1) for name in own], np.int32)
    weights = np.ones(len(names), np.float32) / max(len(names), 1)
    return names, Attributes(counts.where(attribute_of[counts.indices] >= 0), attribute_of, weights)


def _links(
    counts: Rows, names: list[str], attributes: Attributes, p: Parameters
) -> tuple[Rows, Array, dict[str, float]]:
    is_tag = attributes.attribute_of < 0
    of_attribute = p.attribute_weight * np.maximum(attributes.weights * len(names), LEAST_ATTRIBUTE_WEIGHT)
    weights = feature_weights(counts, is_tag, p.tag_weight, np.append(of_attribute, 0)[attributes.attribute_of])
    return feature_edges(counts, weights), weights, dict(zip(names, attributes.weights.tolist(), strict=True))
