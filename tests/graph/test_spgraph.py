import numpy as np
import pytest

from tastegraph.graph.propagation import Walk, propagate
from tastegraph.graph.spgraph import anti_centrality_order, spgraph
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.rows import Rows
from tests.support import dense


def walk_over(transitions, walk):
    nodes = range(len(transitions))
    return dense.to_dense(propagate(Rows.of(transitions), nodes, nodes, walk, len(nodes), run_on_threads), len(nodes))


def test_similarity_passes_along_a_chain_and_fades():
    chain = np.array([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
    expected = [0, 0.8 * 0.2 + 0.8 * 0.2**3, 0.8 * 0.2**2 * 0.5]
    assert walk_over(chain, Walk(0.8, 3, 10))[0] == pytest.approx(expected)


def test_a_pruned_walk_loses_no_mass_in_a_hub():
    hub = np.zeros((102, 102))
    hub[0, 1:101], hub[1:101, 101] = 0.01, 1
    assert walk_over(hub, Walk(0.8, 2, 5))[0, 101] == pytest.approx(0.8 * 0.2**2)


def test_centrality_is_worked_out_again_after_each_removal():
    similarities = np.zeros((4, 4))
    similarities[0, 2], similarities[2, 1], similarities[1, 2], similarities[3, 1] = 0.6, 0.5, 0.4, 0.7
    # At first node 3 (0.7) is less central than node 2 (1.1), but node 0 takes 0.6 of that away.
    assert anti_centrality_order(spgraph(Rows.of(similarities))).tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize("size", [1, 2, 37, 64])
def test_the_order_equals_removing_the_least_central_node_again_and_again(size):
    random = np.random.default_rng(size)
    similarities = random.integers(1, 4, (size, size)) * (random.random((size, size)) < 0.08) * (1 - np.eye(size))
    assert anti_centrality_order(spgraph(Rows.of(similarities))).tolist() == dense.anti_centrality_order(similarities)
