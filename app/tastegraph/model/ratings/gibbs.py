"""Bayesian matrix factorisation with side information, by Gibbs sampling.

Each user and each item has a vector: a bias, then factors. With ratings standardised,

    rating(u, i) ~ Normal(u[0] + i[0] + u[1:] . i[1:], noise * noise(u) * noise(i))
    vector       ~ Normal(covariates @ coefficients, diagonal variance)

The variances are drawn along with the vectors, so there is no regularisation to tune.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tastegraph.progress import Progress, silent
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.kernels import inner_helper, kernel
from tastegraph.sparse.rows import Array, Rows

WIDTH = 32
BURN_IN = 0.2  # the share of the sweeps that is not averaged
SETTLING = 6  # sweeps from the random start before the variances may move
# Each draw leans to the far side of its mean (Adler's over-relaxation), which is worth about twice the sweeps.
OVERSHOOT = 0.85

# Prior beliefs, each a variance and the number of observations that it counts for.
NOISE, NOISE_DAMPING = 0.7, 10
OWN_NOISE_DAMPING = 25
BIAS_VARIANCE, FACTOR_VARIANCE, VARIANCE_DAMPING = 0.12, 0.07, 4
COEFFICIENT_VARIANCE, COEFFICIENT_DAMPING = 0.05, 1


class Observed(NamedTuple):
    """What is known of all users, or of all items."""

    ratings: Rows  # standardised
    covariates: Sequence[Array]  # groups that each share a prior


class Posterior(NamedTuple):
    """Means over the sweeps, for all users or all items."""

    vectors: Array
    squares: Array  # of the vectors' cells
    noise: Array  # each row's, relative to the usual
    coefficients: Array  # of all the groups' covariates, end to end
    variance: Array  # of a vector about what its covariates predict


def factorise(
    users: Observed, items: Observed, sweeps: int, seed: int = 0, progress: Progress = silent
) -> tuple[Posterior, Posterior, float]:
    """The users' and the items' posterior means, and the usual variance of a rating's noise."""
    rng = np.random.default_rng(seed)
    user_chain, item_chain = _Chain(users, rng), _Chain(items, rng)
    noise, noises = NOISE, []
    for sweep in range(sweeps):
        progress("Learning the rating factors", sweep / sweeps)
        for own, other in ((user_chain, item_chain), (item_chain, user_chain)):
            squared_error = own.draw_vectors(other, noise, OVERSHOOT if sweep >= SETTLING else 0.0)
            noise = (squared_error + NOISE * NOISE_DAMPING) / (len(users.ratings.data) + NOISE_DAMPING)
            own.draw_prior(with_variances=sweep >= SETTLING)
        if sweep >= BURN_IN * sweeps:
            user_chain.keep()
            item_chain.keep()
            noises.append(noise)
    return user_chain.mean(), item_chain.mean(), float(np.mean(noises))


class _Chain:
    """The sampler's state for one side."""

    def __init__(self, observed: Observed, rng: np.random.Generator) -> None:
        self.ratings, self.rng = observed.ratings, rng
        self.counts = np.diff(self.ratings.indptr)
        self.covariates = np.hstack(observed.covariates, dtype=np.float32)
        self.rated = np.flatnonzero(self.counts)
        self.rated_covariates = self.covariates[self.rated]
        self.gram = (self.rated_covariates.T @ self.rated_covariates).astype(np.float64)
        edges = np.cumsum([0, *(group.shape[1] for group in observed.covariates)])
        self.groups = [slice(start, stop) for start, stop in pairwise(edges)]
        # Along these axes a group's coefficients are independent, so all can be drawn at once.
        self.group_axes = [np.linalg.eigh(self.gram[group, group]) for group in self.groups]

        self.vectors = self.centres = 0.1 * rng.standard_normal((len(self.counts), WIDTH), np.float32)
        self.prior = np.zeros_like(self.vectors)
        self.noise = np.ones(len(self.counts))
        self.coefficients = np.zeros((edges[-1], WIDTH))
        self.variance = self.first_variance = np.array([BIAS_VARIANCE] + [FACTOR_VARIANCE] * (WIDTH - 1))
        self.group_variance = np.full((len(self.groups), WIDTH), COEFFICIENT_VARIANCE)
        self.totals, self.kept = [np.zeros_like(part) for part in self._state()], 0

    def draw_vectors(self, other: _Chain, noise: float, overshoot: float) -> float:
        """Draw every vector, then every row's noise. Returns the squared error, weighted by those noises."""
        # The dice are thrown beforehand, so the draw is the same on any number of threads.
        dice = self.rng.standard_normal(self.vectors.shape, np.float32)
        precisions = (np.asarray(1 / part, np.float32) for part in (self.variance, noise * self.noise, other.noise))
        shared = self.ratings, self.vectors, other.vectors, self.prior, *precisions, dice, np.float32(overshoot)
        blocks = run_on_threads(draw_rows, len(self.counts), *shared)
        self.vectors, self.centres, errors = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        self.noise = self._draw_variance(errors / noise, self.counts, 1.0, OWN_NOISE_DAMPING)
        return float(np.sum(errors / self.noise))

    def draw_prior(self, with_variances: bool) -> None:
        """Regress the vectors on the covariates, a group at a time."""
        vectors = self.vectors[self.rated]
        moments = self.rated_covariates.T @ vectors
        for group, (strengths, axes), variance in zip(self.groups, self.group_axes, self.group_variance, strict=True):
            self.coefficients[group] = 0
            precision = strengths.clip(0)[:, None] / self.variance + 1 / variance
            mean = axes.T @ (moments[group] - self.gram[group] @ self.coefficients) / self.variance / precision
            self.coefficients[group] = drawn = axes @ (mean + self.rng.standard_normal(mean.shape) / np.sqrt(precision))
            if with_variances:
                squares = np.square(drawn).sum(0)
                variance[:] = self._draw_variance(squares, len(drawn), COEFFICIENT_VARIANCE, COEFFICIENT_DAMPING)
        self.prior = self.covariates @ self.coefficients.astype(np.float32)
        if with_variances:
            squares = np.square(vectors - self.prior[self.rated]).sum(0)
            self.variance = self._draw_variance(squares, len(vectors), self.first_variance, VARIANCE_DAMPING)

    def keep(self) -> None:
        self.kept += 1
        for total, part in zip(self.totals, self._state(), strict=True):
            total += part

    def mean(self) -> Posterior:
        return Posterior(*((total / self.kept).astype(np.float32) for total in self.totals))

    def _state(self) -> Posterior:
        # The centre of a draw has the same mean as the draw, and less noise.
        return Posterior(self.centres, np.square(self.vectors), self.noise, self.coefficients, self.variance)

    def _draw_variance(self, squares: Array, count: Array | int, belief: Array | float, damping: float) -> Array:
        variance: Array = (squares + belief * damping) / self.rng.chisquare(count + damping, squares.shape)
        return variance


@kernel
def draw_rows(
    start: int,
    stop: int,
    ratings: Rows,
    vectors: Array,
    others: Array,
    prior: Array,
    prior_precision: Array,
    own_precision: Array,
    other_precision: Array,
    dice: Array,
    overshoot: float,
) -> tuple[Array, Array, Array]:
    """Draw each row's vector a cell at a time: the draws, their centres, and each row's weighted squared error."""
    indptr, indices, values = ratings
    longest = 0
    for row in range(start, stop):
        longest = max(longest, indptr[row + 1] - indptr[row])
    scratch = np.empty((WIDTH + 1) * longest, np.float32)
    drawn, centres = np.empty((stop - start, WIDTH), np.float32), np.empty((stop - start, WIDTH), np.float32)
    squared_errors = np.empty(stop - start, np.float32)
    for row in range(start, stop):
        first, count = indptr[row], indptr[row + 1] - indptr[row]
        design, errors = scratch[: WIDTH * count].reshape(WIDTH, count), scratch[WIDTH * count :]
        for n in range(count):
            other = np.uint32(indices[first + n])
            weight = np.sqrt(other_precision[other])
            errors[n] = weight * (values[first + n] - estimate(vectors, row, others, other))
            design[0, n] = weight
            for f in range(1, WIDTH):
                design[f, n] = weight * others[other, f]
        for f in range(WIDTH):
            curvature = gradient = np.float32(0)
            for n in range(count):
                curvature += design[f, n] * design[f, n]
                gradient += design[f, n] * errors[n]
            old, variance = vectors[row, f], np.float32(1) / (prior_precision[f] + own_precision[row] * curvature)
            centre = old + variance * (prior_precision[f] * (prior[row, f] - old) + own_precision[row] * gradient)
            spread = np.sqrt(variance * (np.float32(1) - overshoot * overshoot))
            new = centre + overshoot * (centre - old) + spread * dice[row, f]
            drawn[row - start, f], centres[row - start, f] = new, centre
            for n in range(count):
                errors[n] -= (new - old) * design[f, n]
        total = np.float32(0)
        for n in range(count):
            total += errors[n] * errors[n]
        squared_errors[row - start] = total
    return drawn, centres, squared_errors


@inner_helper
def estimate(vectors: Array, row: int, others: Array, other: np.uint32) -> np.float32:
    """The two biases, plus the product of the factors."""
    bias, other_bias = vectors[row, 0], others[other, 0]
    # The loop vectorises only if it covers the whole vector, and its length is not a constant that can be unrolled.
    total: np.float32 = bias + other_bias - bias * other_bias
    for f in range(others.shape[1]):
        total += vectors[row, f] * others[other, f]
    return total
