"""The signals that come from the factors. The user's vector is solved afresh, so a new rating counts at once."""

import numpy as np

from tastegraph.graph.prediction import row_of, slot
from tastegraph.model.data import Histories
from tastegraph.model.ratings.factors import Items, UserPrior
from tastegraph.model.ratings.gibbs import OWN_NOISE_DAMPING, WIDTH, estimate
from tastegraph.model.ratings.scale import RatingUnits
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.rows import Array, Rows

# After the first, each is a damped, weighted mean of the factors' errors on the user's own ratings.
FACTOR_SIGNALS = ("factors", "similar_taste", "similar_traits", "same_minute", "same_hour")
_ESTIMATE, _FACTORS, _TRAITS, _MINUTE, _HOUR = range(len(FACTOR_SIGNALS))
SPANS = (30.0, 1_800.0)  # seconds apart at which a rating counts half
DAMPING = 2.0
LANES = 16  # sums padded to a multiple of this run wholly in vector registers

# The item vectors were fitted to these very ratings, so only part of the doubt about them is left to allow for.
DOUBT_SHARE = 0.5


@kernel
def factor_signals(
    scale: RatingUnits,
    prior: UserPrior,
    table: Items,
    traits: Array,
    histories: Histories,
    features: Rows,
    users: Array,
    items: Array,
    times: Array,
) -> tuple[Array, Array]:
    """FACTOR_SIGNALS for each pair, and the variance of its estimate. A user's pairs should be side by side.

    `users` are rows of `histories` and `features`. The last row of `table` and `traits` stands for any unknown item.
    """
    signals = np.zeros((len(users), len(FACTOR_SIGNALS)), np.float32)
    variances = np.empty(len(users), np.float32)
    indptr, cells = histories
    start = 0
    while start < len(users):
        user = users[start]
        first, last = (indptr[user], indptr[user + 1]) if 0 <= user < len(indptr) - 1 else (0, 0)
        rated, ratings, count = np.empty(last - first, np.uint32), np.empty(last - first, np.float32), 0
        moments = np.empty(last - first)
        for cell in range(first, last):
            if not np.isnan(cells.rating[cell]):
                rated[count] = slot(table.doubt, cells.item[cell])
                ratings[count] = (cells.rating[cell] - scale.mean) / scale.deviation
                moments[count] = cells.time[cell]
                count += 1
        nodes = row_of(features, user)[0]
        expected = _expected_vector(prior, table, cells.item[first:last], nodes)
        precision = prior.precision if len(nodes) else prior.precision_without_traits
        vector, root, noise, errors = _solve(prior, table, expected, precision, rated[:count], ratings)
        column = np.empty(WIDTH, np.float32)
        while start < len(users) and users[start] == user:
            item, out = slot(table.doubt, items[start]), signals[start]
            out[_ESTIMATE] = estimate(vector, 0, table.vector, item)
            out[_FACTORS] = _among_alike(table.direction, item, rated, errors)
            out[_TRAITS] = _among_alike(traits, item, rated, errors)
            for n, span in enumerate(SPANS):
                out[_MINUTE + n] = _around(times[start], span, moments, errors)
            for f in range(WIDTH):
                column[f] = table.vector[item, f] if f else 1
            variances[start] = noise / table.precision[item] + table.doubt[item] + _substitute(root, column)
            start += 1
    return signals, variances


@helper
def _expected_vector(prior: UserPrior, table: Items, history: Array, nodes: Array) -> Array:
    """From how much the user has rated, which items those were, and their traits."""
    audience, traits, squares = np.zeros(WIDTH, np.float32), np.zeros(WIDTH, np.float32), 0.0
    for key in history:
        item = slot(table.doubt, key)
        weight = table.audience_weight[item]
        squares += weight * weight
        for f in range(table.audience.shape[1]):
            audience[f] += weight * table.audience[item, f]
    for node in nodes:
        for f in range(WIDTH):
            traits[f] += prior.by_traits.weights[node, f]
    expected, x = np.empty(WIDTH, np.float32), np.log(min(max(len(history), prior.fewest_cells), prior.most_cells))
    for f in range(WIDTH):
        expected[f] = prior.by_count[0, f] + x * prior.by_count[1, f] + x * x * prior.by_count[2, f]
        if squares:
            expected[f] += audience[f] / np.sqrt(squares) - prior.audience_centre[f]
        if len(nodes):
            expected[f] += traits[f] / np.sqrt(len(nodes)) - prior.by_traits.centre[f]
    return expected


@helper
def _solve(
    prior: UserPrior, table: Items, expected: Array, precision: Array, rated: Array, ratings: Array
) -> tuple[Array, Array, float, Array]:
    """Bayesian regression of the ratings on the item vectors, once at the usual noise and once at the user's own.

    Returns the vector as a matrix of one row, the Cholesky root of its precision, the noise and the errors.
    """
    count, column = len(rated), np.empty(WIDTH, np.float32)
    gram, doubt = _gram(table, rated, ratings)
    vector, root = np.empty((1, WIDTH), np.float32), np.empty((WIDTH, WIDTH), np.float32)
    errors, noise = np.empty(count, np.float32), prior.noise
    for _ in range(2):
        for f in range(WIDTH):
            for g in range(f, WIDTH):
                root[f, g] = gram[f, g] / noise
            root[f, f] += precision[f] + DOUBT_SHARE * doubt * prior.doubt[f] / noise
            column[f] = precision[f] * expected[f] + gram[f, WIDTH] / noise
        _cholesky(root)
        _substitute(root, column)
        squares = doubt
        for f in range(WIDTH - 1, -1, -1):
            for g in range(f + 1, WIDTH):
                column[f] -= root[f, g] * vector[0, g]
            vector[0, f] = column[f] / root[f, f]
            # Each cell that the ratings pin down has absorbed one rating's worth of noise.
            squares += noise * (1 - precision[f] / root[f, f] ** 2)
        for n in range(count):
            errors[n] = ratings[n] - estimate(vector, 0, table.vector, rated[n])
            squares += table.precision[rated[n]] * errors[n] ** 2
        noise = (squares + OWN_NOISE_DAMPING * prior.noise) / (count + OWN_NOISE_DAMPING)
    return vector, root, noise, errors


@helper
def _gram(table: Items, rated: Array, ratings: Array) -> tuple[Array, float]:
    """The upper triangle of X'X for the weighted item vectors X, with X'y as one more column, and the summed doubt."""
    length, doubt = -(-len(rated) // LANES) * LANES, 0.0
    design = np.zeros((WIDTH + 4, length), np.float32)
    for n, item in enumerate(rated):
        weight = np.sqrt(table.precision[item])
        doubt += table.precision[item] * table.doubt[item]
        design[0, n], design[WIDTH, n] = weight, weight * (ratings[n] - table.vector[item, 0])
        for f in range(1, WIDTH):
            design[f, n] = weight * table.vector[item, f]
    gram = np.empty((WIDTH, WIDTH + 4), np.float32)
    for f in range(WIDTH):
        for g in range(f, WIDTH + 1, 4):  # four sums at a time share their loads
            a = b = c = d = np.float32(0)
            for n in range(length):
                a += design[f, n] * design[g, n]
                b += design[f, n] * design[g + 1, n]
                c += design[f, n] * design[g + 2, n]
                d += design[f, n] * design[g + 3, n]
            gram[f, g], gram[f, g + 1], gram[f, g + 2], gram[f, g + 3] = a, b, c, d
    return gram, doubt


@inner_helper
def _cholesky(matrix: Array) -> None:
    """In place: the upper triangle becomes R, where R'R is the matrix."""
    width = np.uint64(len(matrix))  # unsigned indices need no check for wrapping round
    for f in range(width):
        shrink = np.float32(1) / np.sqrt(matrix[f, f])
        for g in range(f, width):
            matrix[f, g] *= shrink
        for row in range(f + np.uint64(1), width):
            multiple = matrix[f, row]
            for g in range(row, width):
                matrix[row, g] -= multiple * matrix[f, g]


@inner_helper
def _substitute(root: Array, column: Array) -> float:
    """Replace the column by x, where R'x is the column, and return x'x."""
    squares = 0.0
    for f in range(WIDTH):
        x = column[f] = column[f] / root[f, f]
        squares += x * x
        for g in range(f + 1, WIDTH):
            column[g] -= x * root[f, g]
    return squares


@inner_helper
def _among_alike(directions: Array, item: np.uint32, rated: Array, errors: Array) -> float:
    total, weights = np.float32(0), np.float32(DAMPING)
    for n in range(len(errors)):
        cosine = np.float32(0)
        for f in range(directions.shape[1]):
            cosine += directions[item, f] * directions[rated[n], f]
        square = cosine * max(cosine, np.float32(0))
        total += square * square * errors[n]
        weights += square * square
    return float(total / weights)


@inner_helper
def _around(time: float, span: float, moments: Array, errors: Array) -> float:
    """Fades to 0 far from the history, and is 0 without times."""
    total, weights = 0.0, DAMPING
    for n in range(len(errors)):
        weight = 1 / (1 + ((time - moments[n]) / span) ** 2)
        weight = weight if weight > 0 else 0.0  # NaN fails the comparison
        total += weight * errors[n]
        weights += weight
    return total / weights
