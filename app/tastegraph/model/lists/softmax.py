"""Newton's method for a blend's weights: a softmax over each question's candidates, drawn toward fixed weights."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from tastegraph.model.lists import signals as s
from tastegraph.model.lists.measuring import signed_root
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.kernels import kernel
from tastegraph.sparse.rows import Array

PULL_TO_FIXED = 0.5  # in questions
PULL_WITH_NO_HISTORY = 5.0
PULL_TO_NEXT_KNOT = 0.5
NEWTON_STEPS = 12
SETTLED = 0.1  # a step that promises less than this is not taken
TERMS = 2 * s.N_SIGNALS
# The signals that carry dislikes never count against an item, so that a dislike cannot count for one.
FLOORS = np.full((s.N_SIGNALS, 2), -np.inf)
FLOORS[[s.TAKEN, s.SIMILAR]], FLOORS[s.AUDIENCE] = 0, 0.2


class Sample(NamedTuple):
    keys: Array  # by question and candidate
    values: Array  # by question, signal and candidate
    sizes: Array  # how many candidates each question has
    wanted: Array  # by question and candidate; a question weighs 1 on average
    knots: Array  # by question and knot

    def leaders(self, weights: Array, count: int) -> Sample:
        """Each question with only the candidates that these weights put first."""
        each = np.einsum("qk,kst->qts", self.knots, weights).astype(np.float32)
        roots = np.copysign(np.sqrt(abs(self.values)), self.values)
        scores = (each[:, :1] @ self.values + each[:, 1:] @ roots)[:, 0]
        scores[np.arange(scores.shape[1]) >= self.sizes[:, None]] = -np.inf
        best = np.argsort(-scores, axis=1)[:, :count]
        keys, wanted = (np.take_along_axis(column, best, 1) for column in (self.keys, self.wanted))
        values = np.take_along_axis(self.values, best[:, None], 2)
        return Sample(keys, values, np.minimum(self.sizes, count), wanted, self.knots)


def fit_weights(sample: Sample, fixed: Array) -> Array:
    """A signal that `fixed` leaves out stays out."""
    if not len(sample.sizes):
        return fixed
    knots, start = len(fixed), fixed.ravel().astype(np.float64)
    # The first of several knots is for users with no history: they are few, and have little in common with the next.
    pulls = [PULL_WITH_NO_HISTORY if knot == 0 < knots - 1 else PULL_TO_FIXED for knot in range(knots)]
    steps = np.diff(np.eye(knots), axis=0)[1:]
    penalty = np.kron(np.diag(pulls) + PULL_TO_NEXT_KNOT * steps.T @ steps, np.eye(TERMS))
    pairs = (sample.knots[:, :, None] * sample.knots[:, None, :]).reshape(-1, knots * knots).astype(np.float32)

    # The search is over each signal's slope at 1 and its root's weight. With both above zero, more is never worse.
    to_weights: Array = np.kron(np.eye(len(start) // 2), np.array([[1, -0.5], [0, 1]]))
    free = (fixed != 0).any(axis=2).repeat(2)
    floor = np.where(free, np.tile(FLOORS.ravel(), knots), 0)

    def assess(point: Array) -> tuple[float, Array, Array]:
        weights = to_weights @ point
        each = (sample.knots @ weights.reshape(knots, TERMS)).astype(np.float32)
        blocks = run_on_threads(_softmax_block, len(each), sample.values, sample.sizes, sample.wanted, each)
        losses, slopes, bends = (np.concatenate(part) for part in zip(*blocks, strict=True))
        bend = (pairs.T @ bends.reshape(len(each), -1)).reshape(knots, knots, TERMS, TERMS).transpose(0, 2, 1, 3)
        pull = penalty @ (weights - start)
        slope, bend = (sample.knots.T @ slopes).ravel() + pull, bend.reshape(penalty.shape) + penalty
        return losses.sum() + pull @ (weights - start) / 2, slope @ to_weights, to_weights.T @ bend @ to_weights

    point, reach = np.maximum(np.linalg.solve(to_weights, start), floor), 1.0
    loss, slope, bend = assess(point)
    for _ in range(NEWTON_STEPS):
        step, root = np.zeros_like(point), np.linalg.cholesky(bend[free][:, free])
        bounds = (floor - point)[free], np.inf
        step[free] = lsq_linear(root.T, -np.linalg.solve(root, slope[free]), bounds, method="bvls").x
        if -step @ slope < SETTLED:
            break
        trial = assess(point + reach * step)
        if trial[0] < loss:
            point, reach, (loss, slope, bend) = point + reach * step, 1.0, trial
        else:
            reach /= 3
    return np.array(to_weights @ point, np.float32).reshape(fixed.shape)


@kernel
def _softmax_block(
    start: int, stop: int, values: Array, sizes: Array, wanted: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Each question's loss, with its gradient and Hessian in that question's own weights."""
    loss, slope = np.zeros(stop - start), np.zeros((stop - start, TERMS))
    bend = np.empty((stop - start, TERMS, TERMS), np.float32)
    terms, chance = np.empty((TERMS, wanted.shape[1]), np.float32), np.empty(wanted.shape[1], np.float32)
    for question in range(start, stop):
        row, size = question - start, sizes[question]
        chance[:] = 0
        for signal in range(s.N_SIGNALS):
            for place in range(size):
                terms[2 * signal, place] = values[question, signal, place]
                terms[2 * signal + 1, place] = signed_root(values[question, signal, place])
        for term in range(TERMS):
            for place in range(size):
                chance[place] += weights[question, term] * terms[term, place]
        highest, total, mass = np.float32(-np.inf), 0.0, 0.0
        for place in range(size):
            highest = max(highest, chance[place])
        for place in range(size):
            loss[row] -= wanted[question, place] * (chance[place] - highest)
            chance[place] = np.exp(chance[place] - highest)
            total, mass = total + chance[place], mass + wanted[question, place]
        loss[row] += mass * np.log(total)
        for term in range(TERMS):
            mean, pull = np.float32(0), np.float32(0)
            for place in range(size):
                mean += chance[place] * terms[term, place]
            mean = np.float32(mean / total)
            for place in range(size):
                terms[term, place] -= mean
                pull += wanted[question, place] * terms[term, place]
            slope[row, term] = -pull
            for other in range(term + 1):
                together = np.float32(0)
                for place in range(size):
                    together += chance[place] * terms[term, place] * terms[other, place]
                bend[row, term, other] = bend[row, other, term] = together * mass / total
    return loss, slope, bend
