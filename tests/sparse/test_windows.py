import numpy as np
import pytest

from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.rows import Rows
from tastegraph.sparse.windows import Pairs, pair_sums, top_pair_sums


@pytest.mark.parametrize("seed", range(3))
def test_pair_sums_weigh_every_two_cells_of_a_row_by_their_gap(seed):
    rng, width, gaps = np.random.default_rng(seed), 40, np.arange(-4, 5)
    lengths = rng.integers(0, 15, 30) * (np.arange(30) % 5 > 0)
    columns = np.concatenate([rng.permutation(width)[:length] for length in lengths]).astype(np.int32)
    places = np.concatenate([rng.integers(0, 3, length).cumsum() for length in lengths]).astype(np.float32)
    (source, target), window = rng.random((2, len(columns)), np.float32), rng.random(len(gaps))
    pairs = Pairs.of(Rows(np.append(0, lengths.cumsum()), columns, places), width, source, target, window)

    expected, row = np.zeros((width, width)), np.arange(30).repeat(lengths)
    for a, b in zip(*np.nonzero(row[:, None] == row), strict=True):
        expected[columns[a], columns[b]] += source[a] * target[b] * window[gaps == places[a] - places[b]].sum()
    assert pair_sums(pairs) == pytest.approx(expected, abs=1e-5)

    np.fill_diagonal(expected, 0)
    best = expected * (expected >= np.sort(expected)[:, [-3]])
    assert top_pair_sums(pairs, 3, run_on_threads).matrix(width).toarray() == pytest.approx(best, abs=1e-5)
