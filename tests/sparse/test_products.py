import numpy as np
import pytest

from tastegraph.sparse.blocks import block_ranges
from tastegraph.sparse.products import keep_best, top_product
from tastegraph.sparse.rows import Rows


@pytest.mark.parametrize("height", [0, 1, 33, 5000])
def test_blocks_cover_every_row_once(height):
    assert [row for start, stop in block_ranges(height) for row in range(start, stop)] == list(range(height))


@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize("k", [0, 1, 7, 1000])
def test_top_product_keeps_the_best_positive_cells_of_the_dense_product(density, k):
    random = np.random.default_rng(k)
    left, right = (random.integers(-1, 4, shape) * (random.random(shape) < density) for shape in [(70, 40), (40, 70)])
    dense = left @ right
    np.fill_diagonal(dense, 0)

    product = top_product(Rows.of(left), Rows.of(right), 70, k, diagonal=False)

    for row in range(70):
        best = [column for column in np.argsort(-dense[row], kind="stable")[:k] if dense[row, column] > 0]
        columns, values = product.row(row)
        assert (columns.tolist(), values.tolist()) == (best, dense[row, best].tolist())


def test_keep_best_drops_what_is_not_positive():
    columns, values = np.arange(5, dtype=np.int32), np.array([np.nan, 1, -2, 0, 3], np.float32)
    assert keep_best(columns, values, 5, 4) == 2
    assert columns[:2].tolist() == [4, 1]
