"""Learn every list signal from the training rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tastegraph.graph.outlook import Outlook
from tastegraph.graph.tastes import item_vectors
from tastegraph.model.data import Dataset
from tastegraph.model.features import Features
from tastegraph.model.lists import signals as s
from tastegraph.model.lists.content import EXTRA_COLUMNS, affinity_of, item_content, peer_edges, tag_edges
from tastegraph.model.lists.history import LikingScale, Weighed, evening_out, weigh_all
from tastegraph.model.lists.new_items import learn_effects
from tastegraph.model.lists.order import future_from_past, next_edges, outlook_of
from tastegraph.model.neighbourhood import Neighbourhood
from tastegraph.progress import Progress
from tastegraph.sparse.blocks import stack
from tastegraph.sparse.products import top_product
from tastegraph.sparse.regression import ease, gram, strongest_edges
from tastegraph.sparse.rows import Array, Rows, for_each_cell

HEAD = 4_096  # the dense solves cost its cube
DEPTH = 1_000  # of a history; a crawler's would otherwise cost its square
EDGES = 200
RANK = 32
FEWEST_TIMED = 0.1  # a few live posts beside an import with no times do not make the data ordered
FIRST_PICKS, FIRST_DISCOUNT = 5, 0.3
MOST_DESCRIBED = 100_000  # the items from which new ones are learned
DAMPING = 10  # of an item's lateness


class Draft(NamedTuple):
    """What the lists learn without the papers' network."""

    parts: s.ListParts  # with no edges and no outlook yet
    edges: dict[int, Rows]
    liked: Rows
    learn_outlook: Callable[[Progress], Outlook]  # the slowest step, left for the caller to run

    def finish(self, neighbourhood: Neighbourhood, outlook: Outlook) -> s.ListParts:
        n_items = len(self.parts.vectors)
        edges = {
            s.SIMILAR: neighbourhood.item_neighbours,
            s.FILLED: _filled_edges(neighbourhood, self.liked, n_items),
            s.PEERS: neighbourhood.item_entry.reach,
            **self.edges,
        }
        stacked = [edges.get(signal, Rows.empty(0)) for signal in range(s.N_SPREAD)]
        return self.parts._replace(
            edges=_lead_to_head(stack(stacked), self.parts.head, n_items),
            first_row=np.cumsum([0, *(rows.height for rows in stacked)]),
            outlook=outlook,
        )


def draft_lists(data: Dataset, features: Features, learned: bool, progress: Progress) -> Draft:
    """Without `learned`, only the signals of the papers' network get edges."""
    cells, n_items, n_features = data.histories.cells, data.n_items, len(features.vocabulary)
    scale = LikingScale.of(cells)
    indptr, weighed = weigh_all(data.histories, scale, DEPTH)
    if weighed.timed.mean() < FEWEST_TIMED:
        weighed.timed[:] = False
    taken = Rows(indptr, weighed.item, weighed.presence).scaled(evening_out(np.diff(indptr)))
    liked = Rows(indptr, weighed.item, weighed.liking).where(weighed.liking > 0)
    popularity = np.bincount(cells.item, minlength=n_items)
    by_popularity = np.argsort(-popularity, kind="stable")[: np.count_nonzero(popularity)].astype(np.int32)
    head = by_popularity[:HEAD]
    content, width = item_content(features.items, n_features), n_features + EXTRA_COLUMNS
    affinity = affinity_of(content, width, by_popularity)

    edges = {s.TAGS: tag_edges(content, n_features, popularity)}
    vectors = np.zeros((n_items, RANK), np.float32)
    learn_outlook: Callable[[Progress], Outlook] = _no_outlook
    if learned:
        progress("Learning tastes", 0.1)
        ridge = float(np.clip(4 * len(cells.item) / np.count_nonzero(np.diff(indptr)), 100, 600))
        vectors = item_vectors(liked, n_items, RANK)
        known = [vectors, content.matrix(width) @ affinity.axes]
        if weighed.timed.any():
            progress("Learning what comes next", 0.3)
            edges[s.AFTER], positions = future_from_past(indptr, weighed, head, popularity, ridge)
            edges[s.NEXT] = next_edges(indptr, weighed, popularity)
            known.append(positions)
        progress("Learning what goes together", 0.6)
        edges[s.TAKEN] = _ease_edges(taken, head, n_items, ridge)
        edges[s.AUDIENCE] = _audience_edges(liked, n_items)
        edges[s.PEERS] = peer_edges(features, _settled(indptr, weighed), n_items)
        learn_outlook = partial(outlook_of, indptr, weighed, head, known)

    standing = _standing(indptr, weighed, n_items)
    # Hits have by far the longest vectors, and would otherwise decide what every feature means.
    sizes = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    targets = np.column_stack([vectors * (sizes[head].mean() / sizes) ** 0.55, standing[:, 0]])
    busy = by_popularity[:MOST_DESCRIBED]
    parts = s.ListParts(
        Rows.empty(0),
        np.zeros(0, np.int64),
        head,
        by_popularity,
        affinity,
        learn_effects(content.matrix(width)[busy], features.titles_of(busy), targets[busy], n_features),
        Outlook.empty(),
        vectors,
        standing,
        float(sizes[head[:EDGES]].mean()),
        scale,
    )
    return Draft(parts, edges, liked, learn_outlook)


def _no_outlook(progress: Progress) -> Outlook:
    return Outlook.empty()


def _settled(indptr: Array, weighed: Weighed) -> Rows:
    """Likes, with each user's first few counting for less: those follow the front page more than the user's taste."""
    since_first = for_each_cell(indptr, np.diff(indptr) - 1) - weighed.place
    amounts = weighed.liking * (1 - FIRST_DISCOUNT * weighed.timed * np.exp(-since_first / FIRST_PICKS))
    return Rows(indptr, weighed.item, amounts).where(amounts > 0)


def _ease_edges(weights: Rows, head: Array, n_items: int, ridge: float) -> Rows:
    products = gram(Rows.of(weights.matrix(n_items)[:, head]), len(head))
    return strongest_edges(ease(products, ridge), EDGES).relabel(head, head, n_items)


def _audience_edges(liked: Rows, n_items: int) -> Rows:
    """A walk from an item through its fans, held back at hits. It reaches past the head, and the item itself."""
    likes = liked.matrix(n_items)
    fans, breadth = likes.sum(axis=0) + 1, likes.sum(axis=1) + 1
    to_users = Rows.of(sp.diags_array(fans**-0.7) @ likes.T)
    to_items = Rows.of(sp.diags_array(1 / breadth) @ likes @ sp.diags_array(fans**-0.4))
    return top_product(to_users, to_items, n_items, EDGES // 2)


def _filled_edges(neighbourhood: Neighbourhood, liked: Rows, n_items: int) -> Rows:
    """From each user to their filled cells by support or, for a method with no fill, to their neighbours' likes."""
    if len(neighbourhood.support):
        return Rows(neighbourhood.filled.indptr, neighbourhood.filled.indices, neighbourhood.support)
    return top_product(neighbourhood.user_neighbours, liked, n_items, EDGES // 2)


def _standing(indptr: Array, weighed: Weighed, n_items: int) -> Array:
    """Each item's popularity beside the top item's, and how late it comes in histories, from -1 to 1."""

    def totals(values: Array) -> Array:
        summed: Array = Rows(indptr, weighed.item, values).matrix(n_items).T @ np.ones(len(indptr) - 1, np.float32)
        return summed

    fans, last_place = totals(weighed.liking.clip(0.1)), np.diff(indptr) - 1
    counted = weighed.timed * for_each_cell(indptr, last_place > 1)
    lateness = counted * (1 - weighed.place * for_each_cell(indptr, 2 / last_place.clip(1)))
    return np.column_stack([np.sqrt(fans / fans.max()), totals(lateness) / (totals(counted) + DAMPING)])


def _lead_to_head(edges: Rows, head: Array, n_items: int) -> Rows:
    target = np.arange(n_items, dtype=np.int32) + len(head)
    target[head] = np.arange(len(head))
    return Rows(edges.indptr, target[edges.indices], edges.data)
