import numpy as np
import pytest

from tastegraph.sparse.regression import gram, leading_directions, ridge_inverse, sparse_ridge, strongest_edges
from tastegraph.sparse.rows import Rows

SEEDS = range(3)


def sparse_cells(seed, height=90, width=70):
    rng = np.random.default_rng(seed)
    cells = rng.random((height, width)) * (rng.random((height, width)) < 0.2)
    cells[::7], cells[:, ::9] = 0, 0
    return cells


@pytest.mark.parametrize("seed", SEEDS)
def test_the_sparse_ridge_solves_its_normal_equations(seed):
    cells = sparse_cells(seed)
    targets = np.random.default_rng(seed).normal(size=(len(cells), 3)) * [1, 100, 0]
    expected = np.linalg.solve(cells.T @ cells + 2 * np.eye(cells.shape[1]), cells.T @ targets)
    found = sparse_ridge(Rows.of(cells).matrix(cells.shape[1]), targets, 2.0)
    assert found / [1, 100, 1] == pytest.approx(expected / [1, 100, 1], abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_ridge_inverse_of_a_gram_matrix_equals_the_dense_one(seed):
    cells = sparse_cells(seed)
    expected = np.linalg.inv(cells.T @ cells + 2 * np.eye(cells.shape[1]))
    assert ridge_inverse(gram(Rows.of(cells), cells.shape[1]), 2.0) == pytest.approx(expected, abs=1e-5)


def test_the_strongest_edges_keep_their_sign():
    edges = strongest_edges(np.array([[0.1, -0.9, 0.5], [0, 0, 0], [0, 0.2, 0]]), 2)
    assert [edges.row(row)[0].tolist() for row in range(3)] == [[1, 2], [], [1]]
    assert edges.data == pytest.approx([-0.9, 0.5, 0.2])


def test_leading_directions_are_the_top_eigenvectors():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(60, 60)))[0]
    matrix = axes * 0.5 ** np.arange(60) @ axes.T
    directions, values = leading_directions(matrix.__matmul__, 60, 4)
    assert values == pytest.approx([0.125, 0.25, 0.5, 1], rel=1e-3)
    assert abs(directions.T @ axes[:, 3::-1]) == pytest.approx(np.eye(4), abs=0.01)
