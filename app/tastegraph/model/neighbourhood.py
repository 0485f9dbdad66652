"""The papers' pipeline: similarities, network, propagation, SPGraph order, fill."""

from typing import NamedTuple

import numpy as np

from tastegraph.graph.feedback import Means
from tastegraph.graph.fill import candidates, fill
from tastegraph.graph.network import Network, like_edges
from tastegraph.graph.prediction import Predictor, Rule, new_predictor
from tastegraph.graph.propagation import Walk, positive_k, propagate
from tastegraph.graph.spgraph import anti_centrality_order, spgraph
from tastegraph.model.data import Dataset, Histories
from tastegraph.model.features import Features, Side
from tastegraph.model.parameters import Parameters
from tastegraph.model.relations import Members, Relations, centred_feedback, item_relations, network_of, user_relations
from tastegraph.progress import Progress, silent
from tastegraph.sparse.blocks import RunBlocks, run_on_threads
from tastegraph.sparse.hubs import EVERY
from tastegraph.sparse.products import product_block
from tastegraph.sparse.rows import Array, Rows

FEATURE_REACH = 200


class Entry(NamedTuple):
    """What lets a user, or an item, enter the network at request time."""

    weights: Array  # of an edge to each feature
    reach: Rows  # the rest of the walk: from each feature to the users, or to the items
    typical_peak: float  # the similarity of a best neighbour


class Neighbourhood(NamedTuple):
    user_neighbours: Rows  # positive-K, best first
    item_neighbours: Rows
    order: Array  # int32 user keys
    filled: Rows  # predicted ratings, sorted by item; NaN where only events support a cell
    support: Array  # float32, for each filled cell
    means: Means
    rule: Rule
    threshold: float
    user_entry: Entry
    item_entry: Entry
    attribute_weights: dict[Side, dict[str, float]]

    def predictor(self, histories: Histories, erased: Array, n_items: int) -> Predictor:
        ratings = Rows(histories.indptr, histories.cells.item, histories.cells.rating)
        return new_predictor(self.rule, self.means, self.item_neighbours, self.filled, ratings, erased, n_items)

    def walk_from_features(self, side: Side, features: Array, counts: Array, to: Side) -> tuple[Array, Array]:
        """Positive-K users or items, with their similarities, for a user or item that has only traits."""
        entries = {"user": self.user_entry, "item": self.item_entry}
        width = (self.user_neighbours if to == "user" else self.item_neighbours).height
        edges = Rows(np.array([0, len(features)]), features, counts * entries[side].weights[features])
        _, keys, reached = product_block(0, 1, edges, entries[to].reach, width, FEATURE_REACH, True)
        relative = reached / reached[:1]
        return keys[relative >= self.threshold], relative[relative >= self.threshold] * entries[to].typical_peak


def build_neighbourhood(
    data: Dataset,
    features: Features,
    p: Parameters,
    progress: Progress = silent,
    run_blocks: RunBlocks = run_on_threads,
    item_links: Rows | None = None,
) -> Neighbourhood:
    """`item_links` are item-item edges beyond the paper's, such as those of sequence and text."""
    members, (everyones, means) = Members.of(data, p.thin_members), centred_feedback(data, p)
    feedback, features = members.feedback(everyones), members.features(features)
    progress("Comparing users", 0.0)
    users = user_relations(feedback, features, p, run_blocks)
    progress("Comparing items", 0.3)
    items = item_relations(everyones, features, p, run_blocks)
    if item_links is not None:
        joined = items.similarity_edges.matrix(data.n_items) + item_links.matrix(data.n_items)
        items = items._replace(similarity_edges=Rows.of(joined))

    progress("Propagating similarity", 0.5)
    network = network_of(users, items, like_edges(feedback, means, p.like_weight), features, p, run_blocks)
    near_users, user_entry = _propagated(network, network.users, users, p.user_neighbours, p, run_blocks)
    near_items, item_entry = _propagated(network, network.items, items, p.item_neighbours, p, run_blocks)
    weights: dict[Side, dict[str, float]] = {"user": users.attribute_weights, "item": items.attribute_weights}
    del network, users, items  # the largest things in memory

    progress("Filling in SPGraph order", 0.7)
    order = _order(near_users, feedback.lengths, p)
    ratings = feedback.with_values(feedback.rating)
    rule = Rule(float(p.theta), float(p.filled_weight), p.squared, float(p.damping), p.top_k or EVERY)
    supported = candidates(ratings, near_users, near_items, p.theta, p.filled_cells, p.hub_members, run_blocks)
    filled, support = fill(ratings, order, near_users, near_items, supported, means, rule, p.filled_cells)
    return Neighbourhood(
        near_users, near_items, order, filled, support, means, rule, p.threshold, user_entry, item_entry, weights
    )


def _propagated(
    network: Network, nodes: range, side: Relations, k: int, p: Parameters, run_blocks: RunBlocks
) -> tuple[Rows, Entry]:
    walk, rest_of_walk = Walk(p.restart, p.steps, p.walkers), Walk(p.restart, max(p.steps - 1, 1), p.walkers)
    neighbours = positive_k(propagate(network.transitions, nodes, nodes, walk, k, run_blocks), p.threshold)
    reach = propagate(network.transitions, network.features, nodes, rest_of_walk, FEATURE_REACH, run_blocks)
    if p.relative or not side.peaks.any():
        return neighbours, Entry(side.feature_weights, reach, 1.0)
    typical = float(np.median(side.peaks[side.peaks > 0]))
    return neighbours.scaled(np.where(side.peaks > 0, side.peaks, typical)), Entry(side.feature_weights, reach, typical)


def _order(neighbours: Rows, activity: Array, p: Parameters) -> Array:
    order = anti_centrality_order(spgraph(neighbours))
    order = order[(activity + np.diff(neighbours.indptr))[order] > 0]
    if p.order == "random":
        return np.random.default_rng(p.seed).permutation(order)
    return order[::-1].copy() if p.order == "reversed" else order
