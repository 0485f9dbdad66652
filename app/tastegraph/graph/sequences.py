"""What came near what, in the order of each user's feedback."""

from typing import NamedTuple

import numpy as np

from tastegraph.sparse.blocks import run_on_threads, stack
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import SMALLEST_VALUE, accumulator, append_row, finished, keep_best, new_block
from tastegraph.sparse.rows import Array, Rows, row_of_each_cell

MOST_TIED = 16  # cells that may share a place; a longer run of one moment is split


class Sequences(NamedTuple):
    """Each user's items, latest first."""

    indptr: Array  # int64
    item: Array  # int32, below `width`
    place: Array  # float32; steps from the end. Cells of one moment share the mean of their places
    width: int


def half_steps(reach: int) -> Array:
    """The gaps that a window has a weight for. A positive gap leads to a later item."""
    return np.arange(-2 * reach, 2 * reach + 1, dtype=np.float32) / 2


def pair_sums(sequences: Sequences, source: Array, target: Array, window: Array) -> Array:
    """Dense: cell (i, j) sums source[a] * target[b] * window[gap from a to b], where a is on i and b on j."""
    shared = _shared(sequences, source, target, window)
    return np.concatenate(run_on_threads(_dense_block, sequences.width, *shared))


def top_pair_sums(sequences: Sequences, source: Array, target: Array, window: Array, k: int) -> Rows:
    """The `k` largest of each row of `pair_sums`, without its diagonal."""
    return stack(run_on_threads(_top_block, sequences.width, *_shared(sequences, source, target, window), k))


def _shared(
    sequences: Sequences, source: Array, target: Array, window: Array
) -> tuple[Sequences, Rows, Array, Array, Array]:
    cells = Rows(np.arange(len(source) + 1), sequences.item, source).matrix(sequences.width)
    return sequences, Rows.of(cells.T), row_of_each_cell(sequences.indptr), target, window.astype(np.float32)


@kernel
def _dense_block(
    start: int, stop: int, sequences: Sequences, cells: Rows, user: Array, target: Array, window: Array
) -> Array:
    block, touched = np.zeros((stop - start, sequences.width), np.float32), np.empty(sequences.width + 1, np.int32)
    for item in range(start, stop):
        _add_windows(block[item - start], touched, item, sequences, cells, user, target, window)
    return block


@kernel
def _top_block(
    start: int, stop: int, sequences: Sequences, cells: Rows, user: Array, target: Array, window: Array, k: int
) -> Rows:
    totals, columns, values = accumulator(sequences.width)
    block = new_block(stop - start, k)
    for item in range(start, stop):
        count = _add_windows(totals, columns, item, sequences, cells, user, target, window)
        totals[item] = 0
        for place in range(count):
            values[place], totals[columns[place]] = totals[columns[place]], 0
        append_row(block, item - start, columns, values, keep_best(columns, values, count, k))
    return finished(block)


@helper
def _add_windows(
    totals: Array,
    touched: Array,
    item: int,
    sequences: Sequences,
    cells: Rows,
    user: Array,
    target: Array,
    window: Array,
) -> int:
    """Add one item's row to the zeroed `totals`, list the columns that it touched, and return their number."""
    indptr, items, place, _ = sequences
    centre, count = len(window) // 2, 0
    for entry in range(cells.indptr[item], cells.indptr[item + 1]):
        cell, weight = cells.indices[entry], cells.data[entry]
        around = centre // 2 + MOST_TIED
        first, last = max(indptr[user[cell]], cell - around), min(indptr[user[cell] + 1], cell + around + 1)
        for other in range(np.uint64(first), np.uint64(last)):
            gap = np.int32(2 * (place[cell] - place[other]))
            amount = weight * target[other] * window[np.uint32(centre + gap)] if abs(gap) <= centre else 0
            if amount > SMALLEST_VALUE:
                column = np.uint32(items[other])
                touched[np.uint32(count)] = column
                count += totals[column] == 0
                totals[column] += amount
    return count
