"""A hit item or a gender joins most users. Sampling such a hub's members keeps every later step linear."""

import numpy as np

from tastegraph.sparse.kernels import kernel
from tastegraph.sparse.rows import Array, Rows, row_totals

EVERY = 2**31 - 1


def members(indptr: Array, indices: Array, width: int, most: int, activity: Array) -> tuple[Array, Array, Array]:
    """Transpose, keeping each column's `most` active rows: the new `indptr` and `indices`, and each cell's origin.

    All hubs prefer the same rows, so two that share many members still do after sampling.
    """
    starts = np.append(0, np.cumsum(np.minimum(np.bincount(indices, minlength=width), most)))
    rows, origins = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint32)
    _deal(indptr, indices, np.argsort(-activity, kind="stable"), starts[:-1].copy(), starts[1:], rows, origins)
    return starts, rows, origins


def reversed_edges(edges: Rows, width: int, most: int, activity: Array) -> Rows:
    """The edges seen from their other end. A hub's sample carries the weight of all its members."""
    indptr, indices, origins = members(edges.indptr, edges.indices, width, most, activity)
    sample = Rows(indptr, indices, edges.data[origins])
    whole, kept = np.bincount(edges.indices, edges.data, width), row_totals(indptr, sample.data)
    return sample.scaled(np.divide(whole, kept, out=np.ones(width), where=kept > 0))


@kernel
def _deal(indptr: Array, indices: Array, order: Array, free: Array, ends: Array, rows: Array, origins: Array) -> None:
    for row in order:
        for cell in range(indptr[row], indptr[row + 1]):
            column = indices[cell]
            if free[column] < ends[column]:
                rows[free[column]], origins[free[column]] = row, cell
                free[column] += 1
