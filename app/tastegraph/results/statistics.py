"""Comparing the arms of a test, in ways that stay valid however often someone looks.

The unit is the user. The last axis of every array is the arm, with the control first; any axes before it hold
separate tests, so a simulation runs the same code as the service.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from tastegraph.sparse.rows import Array

ALPHA = 0.05  # the chance that a test of equal arms is ever called
SHARES_ALPHA = 0.001  # the chance that a fair split is ever doubted
MIXING_USERS = 250  # intervals are tightest, for their number of users, at about eight times this
SHARES_PRIOR_USERS = 100
# An arm with few buyers shows too little spread, and one with none shows none. So each arm's variance is reckoned as
# if it had this many more, much as Agresti and Coull (1998) do for a proportion.
EXTRA_SUCCESSES = 4
SMALLEST_LIFT = 0.05  # worth waiting for
_GROWTH = np.geomspace(1, 1e7, 1000)


class Sample(NamedTuple):
    """One figure of each user, which is never negative, summed by arm. For a rate it is 0 or 1."""

    users: Array
    total: Array
    squares: Array

    @property
    def mean(self) -> Array:
        return np.asarray(self.total / np.maximum(self.users, 1))

    @property
    def variance(self) -> Array:
        """Of the mean."""
        with np.errstate(divide="ignore", invalid="ignore"):
            success = self.squares.sum(-1, keepdims=True) / self.total.sum(-1, keepdims=True)
            spread = self.squares - self.total * self.mean + EXTRA_SUCCESSES * success**2
            return np.asarray(spread / self.users**2)


class Lift(NamedTuple):
    """For each arm after the control; 0.1 is 10% over it. What cannot be told yet is not finite."""

    estimate: Array
    low: Array
    high: Array


def critical_value(users: Array, alpha: float) -> Array:
    """What stands in for 1.96: sqrt((1 + m/n) log((1 + n/m) / alpha^2)), for n users and m = MIXING_USERS.

    This is Robbins's normal mixture boundary, with an estimated variance as in Waudby-Smith et al. (2024),
    "Time-uniform central limit theory and asymptotic confidence sequences".
    """
    ratio = np.maximum(users, 1) / MIXING_USERS
    return np.asarray(np.sqrt((1 + 1 / ratio) * np.log((1 + ratio) / alpha**2)))


def lift(sample: Sample) -> Lift:
    """Fieller's interval: each r with (b - r a)^2 <= z^2 (var b + r^2 var a), where a is the control's mean."""
    mean, variance = sample.mean, sample.variance
    z2 = _critical_values(sample.users) ** 2
    a, b = mean[..., :1], mean[..., 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        clear_a, clear_b = a**2 - z2 * variance[..., :1], b**2 - z2 * variance[..., 1:]  # above 0 if the mean surely is
        far = a * b + np.sqrt((a * b) ** 2 - clear_a * clear_b)
        low, high = np.where(clear_b > 0, clear_b / far, 0), np.where(clear_a > 0, far / clear_a, np.inf)
        return Lift(b / a - 1, low - 1, high - 1)


def _critical_values(users: Array) -> Array:
    """The arms share ALPHA (Bonferroni)."""
    return critical_value(users[..., :1] + users[..., 1:], ALPHA / (users.shape[-1] - 1))


def users_needed(sample: Sample) -> float:
    """How many more would settle any arm of one test, if each lift stayed as it is, but at least SMALLEST_LIFT."""
    mean, variance = sample.mean, sample.variance
    difference = np.maximum(abs(mean[1:] - mean[0]), SMALLEST_LIFT * mean[0])
    growth = _GROWTH[:, None]
    margin = _critical_values(sample.users * growth) * np.sqrt((variance[0] + variance[1:]) / growth)
    is_settled = (margin < difference).any(axis=1)
    return float((_GROWTH[is_settled.argmax()] - 1) * sample.users.sum()) if is_settled.any() else np.inf


def shares_are_off(users: Array, shares: Array) -> Array:
    """The sequential multinomial test of Lindon and Malek (2022): a Dirichlet mixture against the planned shares."""
    prior = SHARES_PRIOR_USERS * shares
    mixture = _log_beta(prior + users) - _log_beta(prior)
    return np.asarray(mixture - xlogy(users, shares).sum(-1) > -np.log(SHARES_ALPHA))


def _log_beta(counts: Array) -> Array:
    return np.asarray(gammaln(counts).sum(-1) - gammaln(counts.sum(-1)))
