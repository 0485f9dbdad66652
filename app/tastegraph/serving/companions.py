"""Counting how many of some baskets hold each item."""

from typing import NamedTuple

import numpy as np

from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.rows import Array

NONE = -1
CELLS_A_BASKET = 16  # in the hash table; so sparse that a search nearly always ends at its first cell
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # a product with it spreads neighbouring ids far apart


class Lines(NamedTuple):
    """A row for each item in each basket."""

    pair: Array  # int64; item << 32 | user
    kind: Array  # int32; of feedback
    basket: Array  # int64

    def take(self, rows: Array | slice) -> Lines:
        return Lines(self.pair[rows], self.kind[rows], self.basket[rows])


class Packing(NamedTuple):
    """Lines in order of basket, so that each basket is read in one run."""

    item: Array  # int32
    kind: Array  # int32


@kernel
def count_holders(
    baskets: Array, starts: Array, stops: Array, packed: Packing, void: Array, loose: Lines, wanted: Array, size: int
) -> Array:
    """For each item below `size`, how many of these distinct baskets hold it in a line of a `wanted` kind.

    A basket's lines are the `packed` ones from its start to its stop that are not `void`, and any of the `loose`.
    """
    first, following = _chain(baskets, loose, wanted)
    counts, last_holder = np.zeros(size, np.int32), np.full(size, NONE, np.int32)
    for place in range(len(baskets)):
        for row in range(starts[place], stops[place]):
            if wanted[packed.kind[row]] and not void[row]:
                _count_once(counts, last_holder, packed.item[row], place)
        row = first[place]
        while row != NONE:
            _count_once(counts, last_holder, loose.pair[row] >> 32, place)
            row = following[row]
    return counts


@inner_helper
def _count_once(counts: Array, last_holder: Array, item: int, place: int) -> None:
    counts[item] += last_holder[item] != place
    last_holder[item] = place


@helper
def _chain(baskets: Array, lines: Lines, wanted: Array) -> tuple[Array, Array]:
    """Link each basket's wanted lines: the first row for each basket, and the following row for each row."""
    table = np.full(CELLS_A_BASKET * len(baskets) + 1, NONE, np.int32)
    for place in range(len(baskets)):
        table[_cell_of(table, baskets, baskets[place])] = place
    first, following = np.full(len(baskets), NONE, np.int32), np.empty(len(lines.basket), np.int32)
    for row in range(len(lines.basket)):
        place = table[_cell_of(table, baskets, lines.basket[row])]
        if place != NONE and wanted[lines.kind[row]]:
            following[row], first[place] = first[place], row
    return first, following


@inner_helper
def _cell_of(table: Array, baskets: Array, basket: int) -> int:
    """The cell that holds this basket's place, or else the empty one where it belongs."""
    cell = np.int64(np.uint64(basket) * GOLDEN_RATIO >> np.uint64(32)) * len(table) >> 32
    while table[cell] != NONE and baskets[table[cell]] != basket:
        cell = (cell + 1) % len(table)
    return int(cell)
