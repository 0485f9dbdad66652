"""Gathering the items that each person's baskets hold, and counting their votes."""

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
    hour: Array  # int32, since 1970; 0 with no time

    def take(self, rows: Array | slice) -> Lines:
        return Lines(*(column[rows] for column in self))


class Packing(NamedTuple):
    """Lines in order of basket, so that each basket is read in one run."""

    item: Array  # int32
    kind: Array  # int32


class Reading(NamedTuple):
    """Baskets to read, person by person."""

    person: Array  # int64; counted from 0
    basket: Array  # int64
    start: Array  # int64; of its run in a Packing
    stop: Array


@kernel
def gather_items(
    read: Reading, packed: Packing, void: Array, loose: Lines, wanted: Array, last_holder: Array
) -> tuple[Array, Array]:
    """The items in each person's baskets, each once and end to end, and how many each person has.

    A basket's lines are those of a `wanted` kind: in its run of `packed` and not `void`, or among the `loose`.
    `last_holder` is room to work in: NONE for every item, before and after.
    """
    first, following, most = _chain(read.basket, loose, wanted)
    for place in range(len(first)):
        most += read.stop[place] - read.start[place]
    items = np.empty(most + 1, np.int32)
    counts, found = np.zeros(read.person[-1] + 1, np.int64), 0
    for place, person in enumerate(read.person):
        before = found
        for row in range(read.start[place], read.stop[place]):
            if wanted[packed.kind[row]] and not void[row]:
                found = _add_once(items, found, last_holder, packed.item[row], person)
        row = first[place]
        while row != NONE:
            found = _add_once(items, found, last_holder, loose.pair[row] >> 32, person)
            row = following[row]
        counts[person] += found - before
    for place in range(found):
        last_holder[items[place]] = NONE
    return items[:found], counts


@kernel
def count_votes(
    items: Array, counts: Array, weights: Array, is_trusted: Array, fewest: float, slot: Array
) -> tuple[Array, Array]:
    """The items that have `fewest` votes, or one from a trusted person, and their votes. `slot` is as `last_holder`."""
    most = min(len(items), len(slot))
    keys, votes, is_listed = np.empty(most, np.int32), np.empty(most), np.empty(most, np.bool_)
    start, found, listed = 0, 0, 0
    for person in range(len(counts)):
        for row in range(start, start + counts[person]):
            item = items[row]
            if slot[item] == NONE:
                slot[item], keys[found], votes[found], is_listed[found] = found, item, 0.0, False
                found += 1
            votes[slot[item]] += weights[person]
            if is_trusted[person]:
                is_listed[slot[item]] = True
        start += counts[person]
    for at in range(found):
        slot[keys[at]] = NONE
        if is_listed[at] or votes[at] >= fewest:
            keys[listed], votes[listed] = keys[at], votes[at]
            listed += 1
    return keys[:listed], votes[:listed]


@inner_helper
def _add_once(items: Array, found: int, last_holder: Array, item: int, person: int) -> int:
    is_new = last_holder[item] != person
    items[found], last_holder[item] = item, person
    return found + int(is_new)


@helper
def _chain(baskets: Array, lines: Lines, wanted: Array) -> tuple[Array, Array, int]:
    """Link each basket's wanted lines: its first row, each row's following one, and the length of all the chains."""
    table = np.full(CELLS_A_BASKET * len(baskets) + 1, NONE, np.int32)
    for place in range(len(baskets)):
        table[_cell_of(table, baskets, baskets[place])] = place
    first, following = np.full(len(baskets), NONE, np.int32), np.empty(len(lines.basket), np.int32)
    lengths, total = np.zeros(len(baskets), np.int32), 0
    for row in range(len(lines.basket)):
        place = table[_cell_of(table, baskets, lines.basket[row])]
        if place != NONE and wanted[lines.kind[row]]:
            following[row], first[place] = first[place], row
            lengths[place] += 1
    for place in range(len(baskets)):  # two people may share a basket, and the table has only its last place
        last = table[_cell_of(table, baskets, baskets[place])]
        first[place], total = first[last], total + lengths[last]
    return first, following, total


@inner_helper
def _cell_of(table: Array, baskets: Array, basket: int) -> int:
    """The cell that holds this basket's place, or else the empty one where it belongs."""
    cell = np.int64(np.uint64(basket) * GOLDEN_RATIO >> np.uint64(32)) * len(table) >> 32
    while table[cell] != NONE and baskets[table[cell]] != basket:
        cell = (cell + 1) % len(table)
    return int(cell)
