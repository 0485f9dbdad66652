"""The weights of a conditional logit: a softmax over each question's candidates, drawn toward prior weights.

loss = -sum of wanted * log softmax(base + terms @ weights)  +  pull / 2 * |weights - prior|^2
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from tastegraph.sparse.rows import Array

NEWTON_STEPS = 10
SETTLED = 0.2  # a step that promises less than this is not taken
ABSENT = -1e4  # the base score of a place with no candidate


class Choices(NamedTuple):
    terms: Array  # float32, by question, candidate and term
    base: Array  # float32, by question and candidate: the part of the score that is not fitted
    wanted: Array  # the same

    def scores(self, weights: Array) -> Array:
        scores: Array = self.base + (self.terms.reshape(-1, len(weights)) @ weights.astype("f4")).reshape(
            self.base.shape
        )
        return scores

    def leaders(self, weights: Array, count: int) -> Choices:
        """With only the candidates that these weights put first, so that a fit is spent on the top of the list."""
        best = np.argsort(-self.scores(weights), axis=1)[:, :count]
        return Choices(*(column[np.arange(len(best))[:, None], best] for column in self))


def fit_logit(choices: Choices, prior: Array, floor: Array, pull: float) -> Array:
    """Newton's method, with each step held above `floor` by bounded least squares."""
    weights, mass = np.maximum(prior, floor), choices.wanted.sum(axis=1, keepdims=True)
    flat, step, least = choices.terms.reshape(-1, len(prior)), np.zeros_like(prior), np.inf
    for _ in range(NEWTON_STEPS):
        scores = choices.scores(weights + step)
        chances = np.exp(scores - (peaks := scores.max(axis=1, keepdims=True)))
        totals = chances.sum(axis=1, keepdims=True)
        offset = weights + step - prior
        loss = np.vdot(choices.wanted, peaks + np.log(totals) - scores) + pull / 2 * offset @ offset
        if loss > least:
            step /= 3
            continue
        weights, least = weights + step, loss
        chances *= mass / totals
        means = (chances[:, None] @ choices.terms)[:, 0] / np.sqrt(np.maximum(mass, 1e-9))
        scaled = flat * np.sqrt(chances).reshape(-1, 1)
        hessian = (scaled.T @ scaled - means.T @ means).astype(np.float64) + pull * np.eye(len(prior))
        gradient = (chances - choices.wanted).ravel() @ flat + pull * offset
        root = np.linalg.cholesky(hessian)
        step = lsq_linear(root.T, -np.linalg.solve(root, gradient), (floor - weights, np.inf), method="bvls").x
        if -step @ gradient < SETTLED:
            break
    return weights
