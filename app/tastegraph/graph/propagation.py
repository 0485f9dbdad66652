"""Similarity propagation, Yin (14) and (15): a random walk over T, of up to L steps, that restarts at the rate a.

    R = sum over k = 1..L of a * (1 - a)^k * T^k

A row of R is worked out as (where the walk stands before its last step) @ T, so only the block asked for is built.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.sparse.blocks import RunBlocks, stack
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import accumulator, add_rows, append_row, drain, finished, new_block, top_product
from tastegraph.sparse.rows import Array, Rows, for_each_cell


class Walk(NamedTuple):
    restart: float
    steps: int
    walkers: int  # the most nodes that a walk goes on from after each step


def propagate(
    transitions: Rows,
    sources: range,
    targets: range,
    walk: Walk,
    k: int,
    run_blocks: RunBlocks,
    only: Array | None = None,
) -> Rows:
    """The `k` largest cells in each row of R[sources, targets], best first, without the diagonal.

    `only` marks the sources that are wanted; the others get an empty row.
    """
    wanted = np.ones(len(sources), bool) if only is None else only
    visits = stack(run_blocks(visits_block, len(sources), transitions, sources.start, walk, wanted))
    arrivals = transitions.where((transitions.indices >= targets.start) & (transitions.indices < targets.stop))
    arrivals.indices[:] -= targets.start
    return top_product(visits, arrivals, len(targets), k, run_blocks, diagonal=sources != targets)


def row_peaks(best_first: Rows) -> Array:
    """Each row's largest value; 0 for an empty row."""
    peaks, has_cells = np.zeros(best_first.height, np.float32), np.diff(best_first.indptr) > 0
    peaks[has_cells] = best_first.data[best_first.indptr[:-1][has_cells]]
    return peaks


def positive_k(best_first: Rows, threshold: float) -> Rows:
    """Yin (25): K(u) = {v: sim(u, v) >= threshold}, where sim is a row of R divided by its largest value."""
    relative = best_first.data / for_each_cell(best_first.indptr, row_peaks(best_first))
    return best_first._replace(data=relative).where(relative >= threshold)


@kernel
def visits_block(start: int, stop: int, transitions: Rows, first_source: int, walk: Walk, wanted: Array) -> Rows:
    """Rows of the sum over k = 0..L-1 of a (1 - a)^(k + 1) T^k. A node is listed once for each step that finds it."""
    size = len(transitions.indptr) - 1
    most = 1 + (walk.steps - 1) * min(walk.walkers, size)
    totals, nodes, masses = accumulator(size)
    visited, weights = np.empty(most, np.int32), np.empty(most, np.float32)
    block = new_block(stop - start, most)
    for row in range(start, stop):
        visited[0], weights[0] = first_source + row, walk.restart * (1 - walk.restart)
        latest, count = 0, 1 if wanted[row] else 0
        for _ in range(walk.steps - 1):
            add_rows(totals, transitions, visited[latest:count], weights[latest:count])
            reached = drain(totals, transitions, visited[latest:count], nodes, masses)
            latest = count
            for place in range(_prune(nodes, masses, reached, walk.walkers)):
                visited[count], weights[count] = nodes[place], masses[place] * (1 - walk.restart)
                count += 1
        append_row(block, row - start, visited, weights, count)
    return finished(block)


@helper
def _prune(nodes: Array, masses: Array, count: int, walkers: int) -> int:
    """Keep the heavy nodes, and an even sample of the light ones that carries their whole mass.

    Keeping only the heaviest would lose a hub, whose mass is spread over many light members.
    """
    if count <= walkers:
        return count
    share = 0.0
    for place in range(count):
        share += masses[place] / walkers
    kept, pooled = 0, share / 2
    for place in range(count):
        mass = masses[place]
        if mass < share:
            pooled += mass
            if pooled < share:
                continue
            pooled, mass = pooled - share, share
        nodes[kept], masses[kept] = nodes[place], mass
        kept += 1
    return min(kept, walkers)
