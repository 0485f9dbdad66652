"""The hybrid prediction, Yin (16)-(24), over the positive-K neighbours that have a value.

    by_users   = b(u, i) + sum(w * (r(v, i) - b(v, i))) / (sum(w) + damping)   UbCF (16), and Fan (11)
    by_items   = b(u, i) + sum(w * (r(u, j) - b(u, j))) / (sum(w) + damping)   IbCF (17)
    confidence = sum(w * sim) / sum(w), for each side                          (18), (19)
    share      = theta * confidence of users, over itself
                 + (1 - theta) * confidence of items                           (20), (21); again as (23), (24)
    hybrid     = share * by_users + (1 - share) * by_items                     (22)

A side with no neighbours has no confidence, so the other stands alone. In the papers the expected rating b(u, i) is
u's mean, w is the similarity and the damping is 0. The default model adds item biases and damping, and squares w.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.graph.feedback import Means
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.rows import Array, Rows

SEARCH_COST = 8  # a binary search takes as long as scanning about this many cells
AT_ONCE = 50  # neighbours
_SUM, _WEIGHT, _CONFIDENCE, _COUNT = range(4)


class Rule(NamedTuple):
    theta: float
    filled_weight: float
    squared: bool  # weigh by the similarity squared
    damping: float
    top_k: int  # the most neighbours with a value that a side uses


class Predictor(NamedTuple):
    """Keys may lie outside any of these: the ratings can be newer or older than the model."""

    rule: Rule
    means: Means
    item_neighbours: Rows  # best first
    filled: Rows  # sorted by item
    ratings: Rows  # every user's, sorted by item; NaN for an event
    erased: Array  # bool, by user
    # Scratch space by item, left as it was found. Items past its end count as unknown.
    places: Array
    own: Array


class Estimates(NamedTuple):
    """One value for each item asked about. An estimate is NaN without neighbours."""

    hybrid: Array
    expected: Array  # b(u, i)
    by_users: Array
    by_items: Array
    user_support: Array  # sum(w)
    item_support: Array
    user_neighbours: Array  # int32
    item_neighbours: Array  # int32


def new_predictor(
    rule: Rule, means: Means, item_neighbours: Rows, filled: Rows, ratings: Rows, erased: Array, n_items: int
) -> Predictor:
    """For one thread at a time."""
    places, own = np.zeros(n_items + 1, np.int32), np.full(n_items + 1, np.nan, np.float32)
    return Predictor(rule, means, item_neighbours, filled, ratings, erased, places, own)


def predict_pairs(model: Predictor, user_neighbours: Rows, users: Array, items: Array) -> Estimates:
    """Estimate each pair from the stored ratings."""
    order = np.argsort(users, kind="stable")
    users, items = users[order].astype(np.int32), items[order].astype(np.int32)
    estimates = predict_runs(model, user_neighbours, model.ratings, users, items, items)
    places = np.argsort(order)
    return Estimates(*(column[places] for column in estimates))


@kernel
def predict_runs(
    model: Predictor, neighbours: Rows, ratings: Rows, users: Array, items: Array, rows: Array
) -> Estimates:
    """`predict` for each run of pairs with one user, whose number is a row of `neighbours` and of `ratings`."""
    out, counts = np.empty((6, len(users)), np.float32), np.empty((2, len(users)), np.int32)
    start = 0
    for stop in range(1, len(users) + 1):
        if stop < len(users) and users[stop] == users[start]:
            continue
        near, similarities = row_of(neighbours, users[start])
        rated, values = row_of(ratings, users[start])
        run = predict(model, near, similarities, rated, values, items[start:stop], rows[start:stop])
        for n in range(stop - start):
            for column, estimates in enumerate(run[:6]):
                out[column, start + n] = estimates[n]
            counts[0, start + n], counts[1, start + n] = run.user_neighbours[n], run.item_neighbours[n]
        start = stop
    return Estimates(out[0], out[1], out[2], out[3], out[4], out[5], counts[0], counts[1])


@helper
def row_of(matrix: Rows, key: int) -> tuple[Array, Array]:
    """`Rows.row`, for kernels."""
    indptr, indices, data = matrix
    first, last = (indptr[key], indptr[key + 1]) if 0 <= key < len(indptr) - 1 else (0, 0)
    return indices[first:last], data[first:last]


@kernel
def predict(
    model: Predictor, neighbours: Array, similarities: Array, rated: Array, ratings: Array, items: Array, rows: Array
) -> Estimates:
    """Estimate `items` for the user who has these neighbours, best first, and gave `ratings` to `rated`.

    `rows` says which row of `model.item_neighbours` belongs to each item: `items` again, unless an item is new.
    """
    rule, size = model.rule, len(items)
    mean = _own_mean(model.means, rated, ratings)
    users, own = np.zeros((size, 4), np.float32), np.zeros((size, 4), np.float32)
    if rule.theta > 0:
        _add_user_side(model, neighbours, similarities, items, users)
    if rule.theta < 1:
        _add_item_side(model, rated, ratings, mean, items, rows, own)
    out, counts = np.empty((6, size), np.float32), np.empty((2, size), np.int32)
    for n in range(size):
        expected = mean + _offset(model.means.items, items[n])
        by_users, user_share = _estimate(users[n], rule.damping, rule.theta)
        by_items, item_share = _estimate(own[n], rule.damping, 1 - rule.theta)
        out[0, n] = expected + (user_share * by_users + item_share * by_items) / (user_share + item_share)
        out[1, n] = expected
        out[2, n] = expected + by_users if user_share else np.nan
        out[3, n] = expected + by_items if item_share else np.nan
        out[4, n], out[5, n] = users[n, _WEIGHT], own[n, _WEIGHT]
        counts[0, n], counts[1, n] = users[n, _COUNT], own[n, _COUNT]
    return Estimates(out[0], out[1], out[2], out[3], out[4], out[5], counts[0], counts[1])


@helper
def _add_user_side(model: Predictor, neighbours: Array, similarities: Array, items: Array, sums: Array) -> None:
    rule, means, places = model.rule, model.means, model.places
    ratings, filled, erased = model.ratings, model.filled, model.erased
    # Place 0 takes the cells that nobody asked about. An item asked about twice has one place.
    for n in range(len(items)):
        places[slot(places, items[n])] = n + 1
    places[-1] = 0
    place_of, offsets = np.empty(len(items), np.int32), np.empty(len(items), np.float32)
    for n in range(len(items)):
        place_of[n], offsets[n] = places[slot(places, items[n])], _offset(means.items, items[n])
    real, predicted = np.empty((AT_ONCE, len(items) + 1), np.float32), np.empty((AT_ONCE, len(items) + 1), np.float32)
    for first in range(0, len(neighbours), AT_ONCE):
        users = neighbours[first : first + AT_ONCE]
        _look_up(ratings, users, items, places, place_of, real)
        _look_up(filled, users, items, places, place_of, predicted)
        for k, user in enumerate(users):
            if user < len(erased) and erased[user]:
                continue
            for n in range(len(items)):
                rating, trust = real[k, place_of[n]], np.float32(1)
                if np.isnan(rating):
                    rating, trust = predicted[k, place_of[n]], np.float32(rule.filled_weight)
                if not np.isnan(rating):
                    _add(sums, n, rule, similarities[first + k], trust, rating - means.users[user] - offsets[n])
    for item in items:
        places[slot(places, item)] = 0


@helper
def _add_item_side(
    model: Predictor, rated: Array, ratings: Array, mean: float, items: Array, rows: Array, sums: Array
) -> None:
    rule, own, (indptr, indices, similarities) = model.rule, model.own, model.item_neighbours
    for n in range(len(rated)):
        own[slot(own, rated[n])] = ratings[n] - mean - _offset(model.means.items, rated[n])
    own[-1] = np.nan
    for n in range(len(items)):
        if 0 <= rows[n] < len(indptr) - 1:
            for cell in range(indptr[rows[n]], indptr[rows[n] + 1]):
                residual = own[slot(own, indices[cell])]
                if not np.isnan(residual):
                    _add(sums, n, rule, similarities[cell], np.float32(1), residual)
    for item in rated:
        own[slot(own, item)] = np.nan


@helper
def _look_up(matrix: Rows, rows: Array, items: Array, places: Array, place_of: Array, found: Array) -> None:
    """Put each row's value for each item, or NaN, at the item's place in that row of `found`."""
    indptr, indices, data = matrix
    searched, lows, spans = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    count, longest = 0, 1
    for k, row in enumerate(rows):
        for place in range(found.shape[1]):
            found[k, place] = np.nan
        first, last = (indptr[row], indptr[row + 1]) if row < len(indptr) - 1 else (0, 0)
        if last - first > SEARCH_COST * len(items):
            searched[count], lows[count], spans[count] = k, first, last - first
            count, longest = count + 1, max(longest, last - first)
        else:
            for cell in range(np.uint64(first), np.uint64(last)):
                found[k, np.uint32(places[slot(places, indices[cell])])] = data[cell]
            found[k, 0] = np.nan

    # The rows' binary searches advance together, a halving at a time, so that their reads from memory overlap.
    low, span = np.empty(count, np.int64), np.empty(count, np.int64)
    for n in range(len(items) if count else 0):
        item, widest = items[n], longest
        for j in range(count):
            low[j], span[j] = lows[j], spans[j]
        while widest > 1:
            for j in range(count):
                half = span[j] >> 1
                low[j] += half & -np.int64(indices[np.uint64(low[j] + half)] <= item)
                span[j] -= half
            widest -= widest >> 1
        for j in range(count):
            if indices[np.uint64(low[j])] == item:
                found[searched[j], place_of[n]] = data[np.uint64(low[j])]


@inner_helper
def _add(sums: Array, n: int, rule: Rule, similarity: float, trust: np.float32, residual: float) -> None:
    if sums[n, _COUNT] < rule.top_k:
        weight = trust * similarity * (similarity if rule.squared else np.float32(1))
        sums[n, _SUM] += weight * residual
        sums[n, _WEIGHT] += weight
        sums[n, _CONFIDENCE] += weight * similarity
        sums[n, _COUNT] += np.float32(1)


@helper
def _estimate(sums: Array, damping: float, preference: float) -> tuple[float, float]:
    """A side's distance from the expected rating, (16) or (17), and the numerator of its share, (20) or (21)."""
    if sums[_WEIGHT] == 0:
        return 0.0, 0.0
    return sums[_SUM] / (sums[_WEIGHT] + damping), preference * sums[_CONFIDENCE] / sums[_WEIGHT]


@helper
def _own_mean(means: Means, rated: Array, ratings: Array) -> float:
    total, count = 0.0, means.user_damping
    for n in range(len(rated)):
        if not np.isnan(ratings[n]):
            total += ratings[n] - means.overall - _offset(means.items, rated[n])
            count += 1
    return means.overall + total / max(count, 1)


@inner_helper
def _offset(offsets: Array, item: int) -> float:
    return float(offsets[item]) if 0 <= item < len(offsets) else 0.0


@inner_helper
def slot(scratch: Array, item: int) -> np.uint32:
    """The item's own slot, or the spare last one. A negative key wraps round to a huge one."""
    return min(np.uint32(item), np.uint32(len(scratch) - 1))
