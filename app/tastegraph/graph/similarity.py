"""Each row's most similar rows, by one of the `measures` alone or mixed with attributes as in Fan (10).

RIT-UA(u, v) = alpha * RI(u, v) + (1 - alpha) * UA(u, v)
"""

from typing import NamedTuple

import numpy as np

from tastegraph.graph.attributes import Attributes, agreement
from tastegraph.graph.measures import Comparison, Workspace, compare_row, workspace
from tastegraph.sparse.blocks import RunBlocks, run_on_threads, stack
from tastegraph.sparse.hubs import reversed_edges
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import add_rows, append_row, drain, finished, keep_best, new_block
from tastegraph.sparse.rows import Rows


class AttributeMix(NamedTuple):
    alpha: float
    attributes: Attributes
    holders: Rows  # of each value, sampled: they are candidates even with no feedback in common


def attribute_mix(alpha: float, attributes: Attributes, data: Comparison, most_members: int) -> AttributeMix:
    width, activity = len(attributes.attribute_of), np.diff(data.rows.indptr)
    return AttributeMix(alpha, attributes, reversed_edges(attributes.values, width, most_members, activity))


def most_similar(
    data: Comparison, k: int, run_blocks: RunBlocks = run_on_threads, mix: AttributeMix | None = None
) -> Rows:
    """The `k` best other rows of each row, best first. Negative similarities are dropped."""
    return stack(run_blocks(similarity_block, data.rows.height, data, min(k, data.rows.height), mix))


@kernel
def similarity_block(start: int, stop: int, data: Comparison, k: int, mix: AttributeMix | None) -> Rows:
    work, block = workspace(len(data.rows.indptr) - 1), new_block(stop - start, k)
    for row in range(start, stop):
        count = compare_row(data, row, work)
        if mix is not None:
            count = _mix_in_attributes(mix, row, work, count)
        count = keep_best(work.others, work.similarities, count, k)
        append_row(block, row - start, work.others, work.similarities, count)
    return finished(block)


@helper
def _mix_in_attributes(mix: AttributeMix, row: int, work: Workspace, with_feedback: int) -> int:
    indptr, values, ones = mix.attributes.values
    own = slice(indptr[row], indptr[row + 1])
    add_rows(work.shared, mix.holders, values[own], ones[own])
    work.shared[row] = 0
    for place in range(with_feedback):
        work.shared[work.others[place]] = 0
    rest = slice(with_feedback, None)
    count = with_feedback + drain(work.shared, mix.holders, values[own], work.others[rest], work.similarities[rest])
    agreed = agreement(mix.attributes, row, work.others[:count], mix.attributes.weights)
    for place in range(count):
        by_feedback = work.similarities[place] if place < with_feedback else 0
        work.similarities[place] = mix.alpha * by_feedback + (1 - mix.alpha) * agreed[place]
    return count
