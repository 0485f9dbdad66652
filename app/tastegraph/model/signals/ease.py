"""EASE (Steck 2019): each busy item regressed on all the others.

P = (X'X + ridge I)^-1,    B = I - P / diag(P)
"""

import numpy as np

from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import TAKEN, THIS_VISIT, First, Signal, Spread
from tastegraph.sparse.regression import gram, ridge_inverse, strongest_edges
from tastegraph.sparse.rows import Rows

EDGES = 200


def ease_edges(corpus: Corpus) -> Rows:
    taken = corpus.by_user(corpus.picks.presence).scaled(corpus.user_weights).matrix(corpus.n_items)
    weights = ridge_inverse(gram(Rows.of(taken[:, corpus.head]), len(corpus.head)), corpus.ridge)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return strongest_edges(weights, EDGES).relabel(corpus.head, corpus.head, corpus.n_items)


TAKEN_TOGETHER = Signal(
    "taken_together",
    "People who took the user's items took this too, more than its popularity explains.",
    "item",
    (Spread(TAKEN, 6_400, First(0.7, alike=0.6)), Spread(THIS_VISIT, 1_200, First(0.1, in_visit=0.4))),
    ease_edges,
)
