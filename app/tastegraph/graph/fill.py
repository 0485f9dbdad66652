"""The ordered fill, Yin, section 4.3: users' missing cells are predicted by (22), in the anti-centrality order.

A later user sees earlier users' filled cells, each as `filled_weight` of a rating. The paper fills every cell. Here a
user gets only those with the most support, where a neighbour's filled cell counts for `filled_weight` again:

    support(u, i) = theta * sum of sim(u, v) over the neighbours v who have i
                    + (1 - theta) * sum of sim(i, j) over u's own items j
"""

import numpy as np

from tastegraph.graph.feedback import Means
from tastegraph.graph.prediction import Predictor, Rule, new_predictor, predict
from tastegraph.sparse.blocks import RunBlocks, stack
from tastegraph.sparse.hubs import members
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import accumulator, add_rows, append_row, drain, finished, keep_best, new_block
from tastegraph.sparse.rows import Array, Rows

# weights @ matrix[rows], as `add_rows` takes it
Term = tuple[Rows, Array, Array]


def candidates(
    ratings: Rows, users: Rows, items: Rows, theta: float, cells_a_user: int, most_members: int, run_blocks: RunBlocks
) -> Rows:
    """Each user's missing cells with the most support from real feedback, which needs no order."""
    if not cells_a_user:
        return Rows.empty(ratings.height)
    popularity = np.bincount(ratings.indices, minlength=items.height)
    indptr, indices, origins = members(items.indptr, items.indices, items.height, most_members, popularity)
    neighbour_of = Rows(indptr, indices, items.data[origins] * (1 - theta))
    feedback = ratings._replace(data=np.ones_like(ratings.data))
    shared = feedback, users._replace(data=users.data * theta), neighbour_of, min(cells_a_user, items.height)
    return stack(run_blocks(candidates_block, ratings.height, *shared))


def fill(
    ratings: Rows, order: Array, users: Rows, items: Rows, supported: Rows, means: Means, rule: Rule, cells_a_user: int
) -> tuple[Rows, Array]:
    """Each user's best-supported missing cells, sorted by item, and their support.

    Earlier users' cells add their support to that of the candidates. One that only events support is rated NaN.
    """
    room = min(cells_a_user, items.height)
    # Every row has its full room from the start, padded with an item that sorts last and does not exist.
    indptr, size = np.arange(ratings.height + 1) * room, ratings.height * room
    filled = Rows(indptr, np.full(size, items.height, np.int32), np.full(size, np.nan, np.float32))
    trust, support = filled._replace(data=np.zeros(size, np.float32)), np.zeros(size, np.float32)
    model = new_predictor(rule, means, items, filled, ratings, np.zeros(0, bool), items.height)
    _fill_in_order(model, order, users, supported, trust, support)
    made = filled.indices < items.height
    return filled.where(made), support[made]


@kernel
def candidates_block(start: int, stop: int, feedback: Rows, users: Rows, neighbour_of: Rows, k: int) -> Rows:
    totals, items, supports = accumulator(len(neighbour_of.indptr) - 1)
    block = new_block(stop - start, k)
    for user in range(start, stop):
        (neighbours, similarities), (own, ones) = _row(users, user), _row(feedback, user)
        terms = (feedback, neighbours, similarities), (neighbour_of, own, ones)
        append_row(block, user - start, items, supports, _best_missing(terms, own, k, totals, items, supports))
    return finished(block)


@kernel
def _fill_in_order(model: Predictor, order: Array, users: Rows, supported: Rows, trust: Rows, support: Array) -> None:
    totals, items, supports = accumulator(len(model.places))
    filled, whole = model.filled, np.ones(1, np.float32)
    for turn, user in enumerate(order):
        (neighbours, similarities), (own, ratings) = _row(users, user), _row(model.ratings, user)
        first, last = filled.indptr[user], filled.indptr[user + 1]
        terms = (supported, order[turn : turn + 1], whole), (trust, neighbours, similarities)
        chosen = items[: _best_missing(terms, own, last - first, totals, items, supports)]
        estimates = predict(model, neighbours, similarities, own, ratings, chosen, chosen)
        for n in range(len(chosen)):
            cell = first
            for other in range(len(chosen)):
                cell += chosen[other] < chosen[n]
            filled.indices[cell], filled.data[cell], support[cell] = chosen[n], estimates.hybrid[n], supports[n]
            trust.data[cell] = model.rule.theta * model.rule.filled_weight


@helper
def _best_missing(terms: tuple[Term, Term], own: Array, k: int, totals: Array, items: Array, supports: Array) -> int:
    for matrix, rows, weights in terms:
        add_rows(totals, matrix, rows, weights)
    for item in own:
        totals[item] = 0
    count = 0
    for matrix, rows, _ in terms:
        count += drain(totals, matrix, rows, items[count:], supports[count:])
    return keep_best(items, supports, count, k)


@kernel
def _row(matrix: Rows, row: int) -> tuple[Array, Array]:
    cells = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[cells], matrix.data[cells]
