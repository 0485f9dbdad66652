"""Likeness of descriptions: the TF-IDF cosine of attributes and tags, and that of words."""

import numpy as np
import scipy.sparse as sp

from tastegraph.model.relations import Members, only_rows
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import LATEST, LIKED, First, Match, Signal
from tastegraph.model.terms import ATTRIBUTES, WORDS, best_holders
from tastegraph.sparse.products import top_product
from tastegraph.sparse.rows import Rows

EDGES = 50
TERMS_FOLLOWED = 24  # of an item's weightiest
HOLDERS_FOLLOWED = 200  # of a term's; a category may hold half the catalogue
HISTORY = LIKED._replace(cells=100)


def lookalike_edges(corpus: Corpus) -> Rows:
    """Each item's nearest by description, the busier first among equals. The cube favours the really close."""
    terms, run_blocks = corpus.terms, corpus.run_blocks
    vectors = sp.csr_array(sum(terms.matrix(terms.weigh(channel)) for channel in corpus.descriptions))
    sources = only_rows(Rows.of(vectors), Members.of(corpus.data, corpus.parameters.thin_members).items)
    weightiest = top_product(sources, Rows.of(sp.eye_array(len(terms.codes))), len(terms.codes), TERMS_FOLLOWED)
    holders = best_holders(vectors, (corpus.popularity + 1) ** 0.05, HOLDERS_FOLLOWED, run_blocks)
    edges = top_product(weightiest, holders, corpus.n_items, EDGES, run_blocks, diagonal=False)
    return edges._replace(data=np.maximum(edges.data**3, 1e-12))


ITEM_ATTRIBUTES = Signal(
    "item_attributes",
    "It has attributes or tags that the user's items have.",
    "attribute",
    (
        Match(HISTORY, ATTRIBUTES, First(0.8, alike=2.5, cold=1.2)),
        Match(LATEST, ATTRIBUTES, First(0.2, in_visit=0.8, cold=0.2, least=2.0)),
    ),
    needs=Corpus.always,
    in_papers=True,
)
ITEM_TEXT = Signal(
    "item_text",
    "Its title or description shares words with the user's items.",
    "item",
    (
        Match(HISTORY, WORDS, First(0.8, alike=2.5, cold=2.5)),
        Match(LATEST, WORDS, First(0.4, in_visit=1.0, cold=0.2)),
    ),
    needs=Corpus.always,
)
