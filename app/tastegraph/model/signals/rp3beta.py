"""RP3beta (Paudel et al. 2016): a walk from an item through its fans, held back at hits.

edge(i, j) = sum over users u of  x(u, i) x(u, j) / (fans(i)^0.7 * likes(u) * fans(j)^beta)
"""

import scipy.sparse as sp

from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import LIKED, THIS_VISIT, First, Signal, Spread
from tastegraph.sparse.products import top_product
from tastegraph.sparse.rows import Rows

EDGES = 100
SOURCE_POWER, BETA = 0.7, 0.4


def rp3beta_edges(corpus: Corpus) -> Rows:
    """An item leads to itself too, so one that was only viewed can be recommended."""
    likes = corpus.by_user(corpus.picks.liking).matrix(corpus.n_items)
    fans, breadth = likes.sum(axis=0) + 1, likes.sum(axis=1) + 1
    to_users = Rows.of(sp.diags_array(fans**-SOURCE_POWER) @ likes.T)
    to_items = Rows.of(sp.diags_array(1 / breadth) @ likes @ sp.diags_array(fans**-BETA))
    return top_product(to_users, to_items, corpus.n_items, EDGES, corpus.run_blocks)


SHARED_AUDIENCE = Signal(
    "shared_audience",
    "It has many of the same fans as items that the user liked.",
    "item",
    (Spread(LIKED, 3_000, First(0.7, alike=1.5)), Spread(THIS_VISIT, 800, First(0.1, in_visit=0.4, least=0.6))),
    rp3beta_edges,
)
