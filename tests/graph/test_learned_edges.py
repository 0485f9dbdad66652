import numpy as np
import pytest

from tastegraph.graph.sequences import Sequences, half_steps, pair_sums, top_pair_sums
from tastegraph.graph.tastes import item_vectors, solve_taste
from tastegraph.sparse.regression import ease, gram, leading_directions, sparse_ridge, strongest_edges
from tastegraph.sparse.rows import Rows

SEEDS = range(3)


def sparse_cells(seed, height=90, width=70):
    rng = np.random.default_rng(seed)
    cells = rng.random((height, width)) * (rng.random((height, width)) < 0.2)
    cells[::7], cells[:, ::9] = 0, 0
    return cells


def test_ease_on_a_worked_example():
    # Two users took both items and one took the first alone: 2 / (3 + 1) one way, 2 / (2 + 1) the other.
    products = gram(Rows.of(np.array([[1, 1], [1, 1], [1, 0]])), 2)
    assert ease(products, 1.0) == pytest.approx(np.array([[0, 2 / 4], [2 / 3, 0]]))


@pytest.mark.parametrize("seed", SEEDS)
def test_ease_is_a_ridge_regression_of_each_column_on_the_others(seed):
    cells = sparse_cells(seed)
    edges = ease(gram(Rows.of(cells), cells.shape[1]), 2.0)
    for column in range(cells.shape[1]):
        others = np.delete(cells, column, axis=1)
        expected = np.linalg.solve(others.T @ others + 2 * np.eye(others.shape[1]), others.T @ cells[:, column])
        assert edges[:, column] == pytest.approx(np.insert(expected, column, 0), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_sparse_ridge_solves_its_normal_equations(seed):
    cells = sparse_cells(seed)
    targets = np.random.default_rng(seed).normal(size=(len(cells), 3)) * [1, 100, 0]
    expected = np.linalg.solve(cells.T @ cells + 2 * np.eye(cells.shape[1]), cells.T @ targets)
    found = sparse_ridge(Rows.of(cells).matrix(cells.shape[1]), targets, 2.0)
    assert found / [1, 100, 1] == pytest.approx(expected / [1, 100, 1], abs=1e-4)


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


@pytest.mark.parametrize("seed", SEEDS)
def test_pair_sums_weigh_every_two_cells_of_a_user_by_their_gap(seed):
    rng, width, steps = np.random.default_rng(seed), 40, half_steps(4)
    lengths = rng.integers(0, 15, 30) * (np.arange(30) % 5 > 0)
    items = np.concatenate([rng.permutation(width)[:length] for length in lengths]).astype(np.int32)
    # The two latest cells of each user are of one moment.
    places = np.concatenate([np.maximum(np.arange(length), 1) - 0.5 * (np.arange(length) < 2) for length in lengths])
    sequences = Sequences(np.append(0, lengths.cumsum()), items, places.astype(np.float32), width)
    (source, target), window = rng.random((2, len(items)), np.float32), rng.random(len(steps))

    expected, user = np.zeros((width, width)), np.arange(30).repeat(lengths)
    for a, b in zip(*np.nonzero(user[:, None] == user), strict=True):
        expected[items[a], items[b]] += source[a] * target[b] * window[steps == places[a] - places[b]].sum()
    assert pair_sums(sequences, source, target, window) == pytest.approx(expected, abs=1e-5)

    np.fill_diagonal(expected, 0)
    best = expected * (expected >= np.sort(expected)[:, [-3]])
    found = top_pair_sums(sequences, source, target, window, 3).matrix(width).toarray()
    assert found == pytest.approx(best, abs=1e-5)


def test_a_taste_vector_solves_its_normal_equations():
    rng = np.random.default_rng(0)
    vectors, weights = rng.normal(0, 0.1, (50, 8)).astype(np.float32), rng.random(20, np.float32)
    keys, taste = rng.permutation(50)[:20].astype(np.int32), np.zeros(8, np.float32)
    solve_taste(taste, vectors, keys, weights)
    liked = vectors[keys]
    assert taste == pytest.approx(np.linalg.solve(np.eye(8) + liked.T * weights @ liked, weights @ liked), abs=1e-3)


def test_item_vectors_tell_two_audiences_apart():
    rng = np.random.default_rng(0)
    same_group = np.arange(80)[:, None] % 2 == np.arange(30) % 2
    vectors = item_vectors(Rows.of(same_group & (rng.random((80, 30)) < 0.6)), 30, 4)
    likeness = vectors @ vectors[0]
    assert likeness[0::2].min() > 2 * abs(likeness[1::2]).max()
