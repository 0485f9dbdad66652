"""The weights that turn signals into a rating and a confidence. Both start from fixed values and move with the rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from tastegraph.sparse.rows import Array

Signals = Mapping[str, Array]

TOLERANCE = 0.5  # confidence is the chance of an error under this many standard deviations of the ratings
TYPICAL_SQUARED_ERROR = 0.7
CALIBRATION_ROUNDS = 6


class Belief(NamedTuple):
    """A weight before any row is seen, and how far from that the right one may well be."""

    weight: float
    leeway: float


RATING_BELIEFS = {
    "factors": Belief(0.95, 0.05),
    "neighbours": Belief(0.05, 0.05),
    "similar_taste": Belief(0.4, 0.15),
    "similar_traits": Belief(0.25, 0.15),
    "same_minute": Belief(0.3, 0.15),
    "same_hour": Belief(0.3, 0.15),
    "constant": Belief(0.0, 0.02),
}
# For the log of the expected squared error.
DOUBT_BELIEFS = {
    "log_variance": Belief(1.0, 0.2),
    "few_neighbours": Belief(0.2, 0.3),
    "rating": Belief(-0.1, 0.1),
    "rating_squared": Belief(0.0, 0.05),
    "constant": Belief(0.0, 0.3),
}


@dataclass(frozen=True)
class RatingBlend:
    rating_weights: dict[str, float]
    doubt_weights: dict[str, float]

    def rating(self, signals: Signals) -> Array:
        return _weighted_sum(self.rating_weights, signals)

    def confidence(self, doubts: Signals) -> Array:
        deviation = np.exp(_weighted_sum(self.doubt_weights, doubts) / 2)
        confidence: Array = erf(TOLERANCE / np.sqrt(2) / deviation).astype(np.float32)
        return confidence


def fit_rating_weights(signals: Signals, ratings: Array, without: Collection[str]) -> tuple[dict[str, float], Array]:
    """The weights, and for each row the rating that they would have given had it been left out."""
    beliefs = {name: belief for name, belief in RATING_BELIEFS.items() if name not in without}
    design = np.column_stack([signals[name] for name in beliefs]).astype(np.float64)
    weights, leverage = _regress(design, ratings, TYPICAL_SQUARED_ERROR, beliefs)
    return dict(zip(beliefs, weights.tolist(), strict=True)), ratings - (ratings - design @ weights) / (1 - leverage)


def fit_doubt_weights(doubts: Signals, errors: Array) -> dict[str, float]:
    """Gamma regression of the squared errors, by Fisher scoring."""
    design = np.column_stack([doubts[name] for name in DOUBT_BELIEFS]).astype(np.float64)
    weights = np.array([belief.weight for belief in DOUBT_BELIEFS.values()])
    for _ in range(CALIBRATION_ROUNDS):
        logs = design @ weights
        # The square of a normal error, over its mean, has variance 2. The cap keeps one wild row from ruling the fit.
        ratios = np.minimum(np.square(errors) / np.exp(logs), 25)
        weights, _ = _regress(design, logs + ratios - 1, 2.0, DOUBT_BELIEFS)
    return dict(zip(DOUBT_BELIEFS, weights.tolist(), strict=True))


def _regress(design: Array, targets: Array, noise: float, beliefs: Mapping[str, Belief]) -> tuple[Array, Array]:
    """The most probable weights, and each row's pull on its own fitted value."""
    prior, leeway = np.array(list(beliefs.values())).T
    inverse = np.linalg.inv(design.T @ design + np.diag(noise / leeway**2))
    return prior + inverse @ (design.T @ (targets - design @ prior)), np.sum(design @ inverse * design, axis=1)


def _weighted_sum(weights: Mapping[str, float], signals: Signals) -> Array:
    total: Array = np.fromiter(weights.values(), np.float64) @ np.array([signals[name] for name in weights])
    return total
