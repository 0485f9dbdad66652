"""The first paper's network as signals: its neighbours, its filled cells, and a longer walk for the tail.

Beside the paper's relations, items are joined by sequence, by audience, and by likeness of attributes, tags and text.
"""

import numpy as np
import scipy.sparse as sp

from tastegraph.graph.propagation import Walk, propagate
from tastegraph.model.lists.layout import FROM_USER
from tastegraph.model.neighbourhood import Neighbourhood, build_neighbourhood
from tastegraph.model.signals.content import lookalike_edges
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import LIKED, RECENT, THIS_VISIT, First, Signal, Spread
from tastegraph.model.signals.rp3beta import rp3beta_edges
from tastegraph.model.signals.sequences import near_edges
from tastegraph.sparse.products import top_product
from tastegraph.sparse.rows import Array, Rows, row_of_each_cell, spans

LINKS = 25  # of each relation, for an item
LONG_WALK = Walk(restart=0.1, steps=3, walkers=50)
REACHED = 150
UNFILLED_EDGES = 100


def strongest(best_first: Rows, most: Array) -> Rows:
    """Each row's first cells; `most` is by row."""
    lengths = np.minimum(np.diff(best_first.indptr), most)
    cells = spans(best_first.indptr[:-1], best_first.indptr[:-1] + lengths)
    return Rows(np.append(0, np.cumsum(lengths)), best_first.indices[cells], best_first.data[cells])


def item_links(corpus: Corpus) -> Rows:
    """Each relation's strongest edges from an item, as shares of one step."""
    relations = [corpus.once(lookalike_edges), corpus.once(rp3beta_edges)]
    if corpus.has_times():
        relations.append(corpus.once(near_edges))
    links = sp.csr_array((corpus.n_items, corpus.n_items), dtype=np.float32)
    for edges in relations:
        kept = strongest(edges, np.full(edges.height, LINKS))
        links += kept.where(kept.indices != row_of_each_cell(kept.indptr)).normalised().matrix(corpus.n_items)
    return Rows.of(links).normalised()


def neighbourhood(corpus: Corpus) -> Neighbourhood:
    weight = corpus.parameters.link_weight
    links = corpus.once(item_links).scaled(np.full(corpus.n_items, weight)) if weight else None
    return build_neighbourhood(
        corpus.data, corpus.features, corpus.parameters, corpus.progress, corpus.run_blocks, links
    )


def long_walks(corpus: Corpus) -> Rows:
    """Propagation (Yin, 14-15) over the links alone, from each item that has feedback. It may end at any item."""
    items = range(corpus.n_items)
    return propagate(
        corpus.once(item_links), items, items, LONG_WALK, REACHED, corpus.run_blocks, corpus.popularity > 0
    )


def filled_edges(corpus: Corpus) -> Rows:
    """From each user to their filled cells by support or, for a method with no fill, to their neighbours' likes."""
    found = corpus.once(neighbourhood)
    if len(found.support):
        return found.filled._replace(data=found.support)
    likes = corpus.by_user(corpus.picks.liking)
    return top_product(found.user_neighbours, likes, corpus.n_items, UNFILLED_EDGES, corpus.run_blocks)


PROPAGATION = Signal(
    "propagation",
    "A short walk over the network leads to it from the user's items, by sequence, audience or description.",
    "item",
    (
        Spread(RECENT, 1_500, First(0.5, alike=1.5, cold=1.0)),
        Spread(THIS_VISIT, 900, First(0.1, in_visit=0.6, least=1.0)),
    ),
    long_walks,
)
SIMILAR_ITEMS = Signal(
    "similar_items",
    "It is a neighbour of items that the user liked: the same people rate them alike.",
    "item",
    (Spread(LIKED._replace(cells=32), 600, First(0.2, alike=1.0)),),
    lambda corpus: corpus.once(neighbourhood).item_neighbours,
    Corpus.always,
    in_papers=True,
)
SIMILAR_USERS = Signal(
    "similar_users",
    "The user's nearest neighbours took it, so the fill gave it a cell.",
    "popular",
    (Spread(FROM_USER, 1_000, First(0.15)),),
    filled_edges,
    in_papers=True,
)
