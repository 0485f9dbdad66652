"""How alike two rows of feedback are, over the set C of cells that they share. The formulas are written for users.

`pearson`: Yin (2) for users and (8) for items, with x = r(u, i) - mean(u) and y = r(v, i) - mean(v). Where it is
undefined, Jaccard stands in: (3) and (9).

    sim(u, v) = sum(x y) / sqrt(sum(x^2) * sum(y^2))
    sim(u, v) = |C| / (the number of items that either has)

`ri`: Fan's rating-interest similarity, with s(d) = 2 / (1 + exp(|d|)).

    rating(i)   = s(r(u, i) - r(v, i))                             (1)
    interest(i) = s(x - y)                                         (3)
    time(i)     = exp(-forgetting * days between the two ratings)  (5)
    confidence  = exp(|C| / the largest |C| that u has - 1)        (7)
    RI(u, v)    = confidence * mean(rating * interest * time)      (4), (6), (8)

`cosine`, for tags in Yin (13), is sum(x y) over rows of unit length; an event counts as 1. Fan's baselines are:

    adjusted-cosine  Pearson, with each rating centred on its column's mean
    pip              sum(proximity * impact * popularity), from Ahn (2008)
    nhsm             sum(proximity * significance * singularity) * |C| / (length(u) * length(v)) * likeness of habits,
                     from Liu et al. (2014)

All but cosine are then clipped at 0 and multiplied by |C| / (|C| + shrinkage), which neither paper does.
"""

from typing import Any, NamedTuple

import numpy as np

from tastegraph.graph.feedback import Feedback, column_means, row_means
from tastegraph.sparse.hubs import members
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import accumulator, add_rows, drain
from tastegraph.sparse.rows import Array, Rows, for_each_cell, row_totals

PEARSON, COSINE, RI, PIP, NHSM = range(5)
FORMULAS = {"pearson": PEARSON, "adjusted-cosine": PEARSON, "cosine": COSINE, "ri": RI, "pip": PIP, "nhsm": NHSM}

SPAN = 4.0  # the formulas were made for ratings from 1 to 5, so every scale is stretched to that width
NO_VARIANCE = 1e-8
SECONDS_A_DAY = 86_400
LARGEST_EXPONENT = 80  # float32 ends near exp(88)


class Comparison(NamedTuple):
    """Feedback laid out for one measure. A cell holds a value, and up to two more terms."""

    formula: int
    shrinkage: float
    rows: Rows
    row_terms: Array  # float32, terms x cells
    columns: Rows  # sampled
    column_terms: Array
    habits: Array  # float32, 2 x rows: the mean and deviation of each row's ratings; for NHSM alone


class Workspace(NamedTuple):
    shared: Array
    sums: Array
    terms: Array
    others: Array
    similarities: Array


def comparison(
    feedback: Feedback, measure: str, most_members: int, shrinkage: float = 0.0, forgetting: float = 0.0
) -> Comparison:
    """Prepare to compare the rows, through at most `most_members` of each column. `forgetting` is per day."""
    values, *more = _cell_terms(feedback, measure, forgetting)
    rows, terms = feedback.with_values(values), np.array(more, np.float32).reshape(len(more), len(values))
    habits = np.zeros((2, 0), np.float32)
    if measure == "nhsm":
        means = row_means(rows.indptr, values)
        deviations = np.sqrt(row_means(rows.indptr, (values - for_each_cell(rows.indptr, means)) ** 2))
        habits = np.array([means, deviations], np.float32)
    indptr, indices, origins = members(rows.indptr, rows.indices, feedback.width, most_members, feedback.lengths)
    columns = Rows(indptr, indices, rows.data[origins])
    return Comparison(FORMULAS[measure], float(shrinkage), rows, terms, columns, terms.take(origins, axis=1), habits)


def _cell_terms(feedback: Feedback, measure: str, forgetting: float) -> list[Array]:
    if measure == "cosine":
        values = np.where(np.isnan(feedback.rating), np.float32(1), feedback.rating)
        norms = np.sqrt(row_totals(feedback.indptr, values * values))
        return [values / for_each_cell(feedback.indptr, np.where(norms > 0, norms, 1))]
    low, high = _extremes(feedback.rating)
    stretch = SPAN / (high - low) if high > low else 1.0
    if measure == "pearson":
        return [feedback.residual * stretch]
    stars = (feedback.rating - (low + high) / 2) * stretch
    if measure == "ri":
        # Raised to exponentials once here, so that the loop over pairs needs none.
        age = (feedback.time - sum(_extremes(feedback.time)) / 2).astype(np.float32) * (forgetting / SECONDS_A_DAY)
        return [
            np.exp(stars),
            np.exp(feedback.residual * stretch),
            np.exp(age.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)),
        ]
    off_column = stars - column_means(feedback.indices, stars, feedback.width)[feedback.indices]
    return [off_column] if measure == "adjusted-cosine" else [stars, off_column]


def _extremes(values: Array) -> tuple[float, float]:
    return float(np.fmin.reduce(values, initial=np.nan)), float(np.fmax.reduce(values, initial=np.nan))


@kernel
def workspace(height: int) -> Workspace:
    shared, others, similarities = accumulator(height)
    return Workspace(shared, np.zeros((height, 4), np.float32), np.empty(height, np.float32), others, similarities)


@kernel
def compare_row(data: Comparison, row: int, work: Workspace) -> int:
    """List the other rows that share a column with this one, in `work.others` and `work.similarities`."""
    first, last = data.rows.indptr[row], data.rows.indptr[row + 1]
    own = data.rows.indices[first:last]
    if data.formula == COSINE:
        add_rows(work.shared, data.columns, own, data.rows.data[first:last])
    elif data.formula == PEARSON:
        _add_products(data.columns, own, data.rows.data[first:last], work.shared, work.sums)
    else:
        _add_agreements(data, first, last, work)
    work.shared[row] = work.sums[row, 0] = work.sums[row, 1] = work.sums[row, 2] = work.sums[row, 3] = 0
    count = drain(work.shared, data.columns, own, work.others, work.similarities)
    if data.formula != COSINE:
        _finish(data, row, work.others[:count], work.similarities[:count], work.sums)
    return count


@helper
def _add_products(columns: Rows, own: Array, values: Array, shared: Array, sums: Array) -> None:
    indptr, indices, data = columns
    for place in range(len(own)):
        x = values[place]
        for cell in range(np.uint64(indptr[own[place]]), np.uint64(indptr[own[place] + 1])):
            other, y = np.uint32(indices[cell]), data[cell]
            shared[other] += np.float32(1)
            if not np.isnan(x * y):
                sums[other, 0] += x * y
                sums[other, 1] += x * x
                sums[other, 2] += y * y
                sums[other, 3] += np.float32(1)


@helper
def _add_agreements(data: Comparison, first: int, last: int, work: Workspace) -> None:
    indptr, indices, values = data.columns
    mine, theirs, terms, shared, sums = data.row_terms, data.column_terms, work.terms, work.shared, work.sums
    for own in range(first, last):
        x, column = data.rows.data[own], data.rows.indices[own]
        start, length = np.uint64(indptr[column]), np.uint64(indptr[column + 1] - indptr[column])
        # The terms have a loop of their own, which vectorises.
        if data.formula == RI:
            interest, time = mine[0, own], mine[1, own]
            for n in range(length):
                cell = start + n
                terms[n] = _rating_interest(x, values[cell], interest, theirs[0, cell], time, theirs[1, cell])
        else:
            for n in range(length):
                pair = x, values[start + n], mine[0, own], theirs[0, start + n]
                terms[n] = 0 if np.isnan(pair[0] * pair[1]) else _pip(*pair) if data.formula == PIP else _pss(*pair)
        for n in range(length):
            other = np.uint32(indices[start + n])
            shared[other] += np.float32(1)
            sums[other, 0] += terms[n]


@helper
def _finish(data: Comparison, row: int, others: Array, values: Array, sums: Array) -> None:
    """Turn `values` from counts of shared cells into similarities, and zero the sums."""
    indptr, habits, shrinkage = data.rows.indptr, data.habits, np.float32(data.shrinkage)
    length, most_shared = indptr[row + 1] - indptr[row], np.float32(0)
    for shared in values:
        most_shared = max(most_shared, shared)
    for place in range(len(others)):
        other, shared = np.uint32(others[place]), values[place]
        value, xx, yy = sums[other, 0], sums[other, 1], sums[other, 2]
        if data.formula == PEARSON:
            if min(xx, yy) > NO_VARIANCE:
                value, shared = value / np.sqrt(xx * yy), sums[other, 3]
            else:
                value = shared / (np.float32(length + indptr[other + 1] - indptr[other]) - shared)
        elif data.formula == RI:
            value *= np.exp(shared / most_shared - np.float32(1)) / shared
        elif data.formula == NHSM:
            apart = (habits[0, row] - habits[0, other]) * (habits[1, row] - habits[1, other])
            value *= np.float32(shared / (length * (indptr[other + 1] - indptr[other])) / (1 + np.exp(abs(apart))))
        values[place] = max(value, np.float32(0)) * shared / (shared + shrinkage)
        sums[other, 0] = sums[other, 1] = sums[other, 2] = sums[other, 3] = 0


@helper
def _rating_interest(x: float, y: float, x_interest: float, y_interest: float, x_time: float, y_time: float) -> Any:
    """Fan (1) * (3) * (5), from exponentials: 2 / (1 + e^|a - b|) = 2 min(e^a, e^b) / (e^a + e^b). NaN counts as 1."""
    liking = np.float32(4) * min(x, y) * min(x_interest, y_interest) / ((x + y) * (x_interest + y_interest))
    time = min(x_time, y_time) / max(x_time, y_time)
    one = np.float32(1)
    return (one if np.isnan(x + y) else liking) * (one if np.isnan(x_time + y_time) else time)


@helper
def _pip(x: float, y: float, x_off: float, y_off: float) -> float:
    """Ratings are measured from the middle of the scale, and `_off` from their column's mean."""
    agree = x * y >= 0
    proximity = (2 * SPAN + 1 - abs(x - y) * (1 if agree else 2)) ** 2
    strength = (abs(x) + 1) * (abs(y) + 1)
    popularity = 1 + ((x_off + y_off) / 2) ** 2 if x_off * y_off > 0 else 1
    return proximity * (strength if agree else 1 / strength) * popularity


@helper
def _pss(x: float, y: float, x_off: float, y_off: float) -> float:
    """NHSM's term for one shared cell. Its arguments are those of `_pip`."""
    proximity = 1 / (1 + np.exp(abs(x - y)))
    significance = 1 / (1 + np.exp(-abs(x * y)))
    singularity = 1 / (1 + np.exp(abs(x_off + y_off) / 2))
    return float(proximity * significance * singularity)
