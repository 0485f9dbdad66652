"""Sparse products that keep the best K cells of each row, and the steps that other kernels share with them.

A row is summed in a dense accumulator (`add_rows`), moved to a list (`drain`) and cut (`keep_best`).
Indices are cast to unsigned in the hot loops, which spares Numba's check for negative ones.
"""

import numpy as np

from tastegraph.sparse.blocks import RunBlocks, run_on_threads, stack
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.rows import Array, Rows

LAST_COLUMN = 2**31 - 1
SMALLEST_VALUE = np.finfo(np.float32).tiny


def top_product(
    left: Rows, right: Rows, width: int, k: int, run_blocks: RunBlocks = run_on_threads, *, diagonal: bool = True
) -> Rows:
    """The `k` largest positive cells in each row of `left @ right`, best first."""
    return stack(run_blocks(product_block, left.height, left, right, width, min(k, width), diagonal))


@kernel
def product_block(start: int, stop: int, left: Rows, right: Rows, width: int, k: int, diagonal: bool) -> Rows:
    totals, columns, values = accumulator(width)
    block = new_block(stop - start, k)
    for row in range(start, stop):
        cells = slice(left.indptr[row], left.indptr[row + 1])
        add_rows(totals, right, left.indices[cells], left.data[cells])
        if not diagonal:
            totals[row] = 0
        count = drain(totals, right, left.indices[cells], columns, values)
        append_row(block, row - start, columns, values, keep_best(columns, values, count, k))
    return finished(block)


@helper
def accumulator(width: int) -> tuple[Array, Array, Array]:
    """Zeroed totals, and the list that they drain into. `drain` may write one place past the last cell."""
    return np.zeros(width, np.float32), np.empty(width + 1, np.int32), np.empty(width + 1, np.float32)


@helper
def add_rows(totals: Array, matrix: Rows, rows: Array, weights: Array) -> None:
    """totals += weights @ matrix[rows]"""
    indptr, indices, data = matrix
    for place in range(len(rows)):
        row, weight = rows[place], weights[place]
        for cell in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            totals[np.uint32(indices[cell])] += weight * data[cell]


@helper
def drain(totals: Array, matrix: Rows, rows: Array, columns: Array, values: Array) -> int:
    """List the positive totals that `add_rows` left, zero them all, and return how many were listed."""
    indptr, indices, _ = matrix
    touched, count = 0, 0
    for row in rows:
        touched += indptr[row + 1] - indptr[row]
    if touched > len(totals):
        for column in range(len(totals)):
            columns[np.uint32(count)], values[np.uint32(count)] = column, totals[column]
            count += totals[column] > 0
            totals[column] = 0
        return count
    # Retracing a sparse row, where a sweep would do, keeps the cost from growing with height times width.
    for row in rows:
        for cell in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            key = np.uint32(indices[cell])
            columns[np.uint32(count)], values[np.uint32(count)] = key, totals[key]
            count += totals[key] > 0
            totals[key] = 0
    return count


@helper
def keep_best(columns: Array, values: Array, count: int, k: int) -> int:
    """Move the `k` largest positive of the first `count` cells to the front, best first, and return their number.

    `columns` is int32 and `values` float32. Of equal values, the lower column wins.
    """
    if min(k, count) == 0:
        return 0
    # Positive floats sort as their bits do, so one integer holds a cell and its tie-break.
    bits, cells = values.view(np.int32), np.empty(count + 1, np.int64)
    floor, found = _floor(values, count, k), 0
    for place in range(count):
        cells[np.uint32(found)] = np.int64(bits[place]) << 32 | (LAST_COLUMN - columns[place])
        found += values[place] >= floor
    best = _largest_first(cells[:found], k)
    for place, cell in enumerate(best):
        columns[place], bits[place] = LAST_COLUMN - (cell & LAST_COLUMN), cell >> 32
    return len(best)


@helper
def _floor(values: Array, count: int, k: int) -> np.float32:
    """A positive value that the best `k` all reach: split the values into `k` groups, and take the lowest peak."""
    peaks = np.zeros(min(k, count), np.float32)
    for first in range(0, count - k + 1, k):
        part = values[first : first + k]
        for group in range(k):
            peaks[group] = part[group] if part[group] > peaks[group] else peaks[group]
    floor = peaks[0]
    for peak in peaks:
        floor = min(floor, peak)
    return max(np.float32(floor), SMALLEST_VALUE)


@helper
def _largest_first(cells: Array, k: int) -> Array:
    """Deal the cells into buckets, after which an insertion sort has little to do. Several times as fast as a heap."""
    high, low = 0, 2**63 - 1
    for cell in cells:
        high, low = max(high, cell), min(low, cell)
    shift = 0
    while (high - low) >> shift > 2 * len(cells):
        shift += 1
    ends = np.zeros(2 * len(cells) + 2, np.uint32)
    for cell in cells:
        ends[np.uint64((high - cell) >> shift) + np.uint64(1)] += 1
    for bucket in range(len(ends) - 1):
        ends[bucket + 1] += ends[bucket]
    dealt = np.empty(len(cells), np.int64)
    for cell in cells:
        dealt[ends[np.uint64((high - cell) >> shift)]] = cell
        ends[np.uint64((high - cell) >> shift)] += 1
    for n in range(1, len(dealt)):
        cell, place = dealt[n], min(n, k)
        while place and dealt[place - 1] < cell:
            dealt[place] = dealt[place - 1]
            place -= 1
        dealt[place] = cell
    return dealt[:k]


@helper
def new_block(height: int, k: int) -> Rows:
    """Room for `height` rows of up to `k` cells. Append every row in turn, then call `finished`."""
    return Rows(np.zeros(height + 1, np.int64), np.empty(height * k, np.int32), np.empty(height * k, np.float32))


@helper
def append_row(block: Rows, row: int, columns: Array, values: Array, count: int) -> None:
    first = block.indptr[row]
    for place in range(count):
        block.indices[first + place], block.data[first + place] = columns[place], values[place]
    block.indptr[row + 1] = first + count


@helper
def finished(block: Rows) -> Rows:
    return Rows(block.indptr, block.indices[: block.indptr[-1]], block.data[: block.indptr[-1]])
