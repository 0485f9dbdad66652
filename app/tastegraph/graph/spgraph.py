"""The score prediction graph, and the order in which its users are predicted: Yin, sections 4.1 and 4.2."""

import numpy as np

from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.rows import Array, Rows, row_totals


def spgraph(neighbours: Rows) -> Rows:
    """Definition 4, on the positive-K neighbours. It is undirected: w(u, v) = max(sim(u, v), sim(v, u))."""
    directed = neighbours.matrix(neighbours.height)
    return Rows.of(directed.maximum(directed.T))


def anti_centrality_order(graph: Rows) -> Array:
    """Take the least central node, remove it, and repeat. Of equal nodes, the lower key goes first.

    centrality(u) = sum of w(u, v) over the nodes v that are left
    """
    return _peel(graph, row_totals(graph.indptr, graph.data))


@kernel
def _peel(graph: Rows, centrality: Array) -> Array:
    size = len(centrality)
    # A tournament: node n is the leaf at size + n, and each place above holds the less central of the two below it.
    winners, order = np.empty(2 * size, np.int32), np.empty(size, np.int32)
    for place in range(2 * size - 1, 0, -1):
        winners[place] = place - size if place >= size else _winner(centrality, winners, place)
    for turn in range(size):
        node = order[turn] = winners[1]
        centrality[node] = np.inf
        _replay(centrality, winners, node)
        for cell in range(graph.indptr[node], graph.indptr[node + 1]):
            if centrality[graph.indices[cell]] < np.inf:
                centrality[graph.indices[cell]] -= graph.data[cell]
                _replay(centrality, winners, graph.indices[cell])
    return order


@helper
def _replay(centrality: Array, winners: Array, node: int) -> None:
    """Play the node's matches again, up to the first that it neither wins nor had won."""
    place = (len(centrality) + node) // 2
    while place:
        before, winners[place] = winners[place], _winner(centrality, winners, place)
        if before != node and winners[place] != node:
            break
        place //= 2


@helper
def _winner(centrality: Array, winners: Array, place: int) -> int:
    a, b = winners[2 * place], winners[2 * place + 1]
    return int(a if centrality[a] < centrality[b] or (centrality[a] == centrality[b] and a < b) else b)
