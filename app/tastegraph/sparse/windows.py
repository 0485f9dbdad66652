"""Sums over the pairs of cells that lie near one another in ordered rows."""

from typing import NamedTuple

import numpy as np

from tastegraph.sparse.blocks import RunBlocks, run_on_threads, stack
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import SMALLEST_VALUE, accumulator, append_row, finished, keep_best, new_block
from tastegraph.sparse.rows import Array, Rows, row_of_each_cell


class Pairs(NamedTuple):
    """Cell (i, j) sums source[a] * target[b] * window[reach + place[a] - place[b]], for a on i and b on j in a row."""

    places: Rows  # ascending within a row, in whole steps
    sources: Rows  # by column: its cells, and the weight of each
    row: Array  # int32, by cell
    target: Array  # float32, by cell
    window: Array  # float32, of length 2 * reach + 1

    @classmethod
    def of(cls, places: Rows, width: int, source: Array, target: Array, window: Array) -> Pairs:
        sources = Rows.of(Rows(np.arange(len(source) + 1), places.indices, source).matrix(width).T)
        return cls(places, sources, row_of_each_cell(places.indptr), target.astype("f4"), window.astype("f4"))


def pair_sums(pairs: Pairs) -> Array:
    return np.concatenate(run_on_threads(_dense_block, pairs.sources.height, pairs))


def top_pair_sums(pairs: Pairs, k: int, run_blocks: RunBlocks) -> Rows:
    """The `k` largest of each row of `pair_sums`, without its diagonal."""
    return stack(run_blocks(top_pairs_block, pairs.sources.height, pairs, k))


@kernel
def _dense_block(start: int, stop: int, pairs: Pairs) -> Array:
    width = len(pairs.sources.indptr) - 1
    block, touched = np.zeros((stop - start, width), np.float32), np.empty(width + 1, np.int32)
    for column in range(start, stop):
        _add_windows(block[column - start], touched, column, pairs)
    return block


@kernel
def top_pairs_block(start: int, stop: int, pairs: Pairs, k: int) -> Rows:
    totals, columns, values = accumulator(len(pairs.sources.indptr) - 1)
    block = new_block(stop - start, k)
    for column in range(start, stop):
        count = _add_windows(totals, columns, column, pairs)
        totals[column] = 0
        for place in range(count):
            values[place], totals[columns[place]] = totals[columns[place]], 0
        append_row(block, column - start, columns, values, keep_best(columns, values, count, k))
    return finished(block)


@helper
def _add_windows(totals: Array, touched: Array, column: int, pairs: Pairs) -> int:
    """Add one column's row to the zeroed `totals`, list the columns that it touched, and return their number."""
    (indptr, columns, place), sources, row, target, window = pairs
    reach, count = len(window) // 2, 0
    for entry in range(sources.indptr[column], sources.indptr[column + 1]):
        cell, weight = sources.indices[entry], sources.data[entry]
        other = cell
        while other > indptr[row[cell]] and place[cell] - place[other - 1] <= reach:
            other -= 1
        while other < indptr[row[cell] + 1] and place[other] - place[cell] <= reach:
            amount = weight * target[other] * window[np.uint32(reach + np.int32(place[cell] - place[other]))]
            if amount > SMALLEST_VALUE:
                key = np.uint32(columns[other])
                touched[np.uint32(count)] = key
                count += totals[key] == 0
                totals[key] += amount
            other += 1
    return count
