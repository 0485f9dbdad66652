"""Taste vectors, by alternating least squares on implicit feedback (Hu, Koren and Volinsky 2008).

A row x minimises  sum over its cells of w (1 - x.v)^2 + UNSEEN * sum over all v of (x.v)^2 + ridge |x|^2.
The vectors v are kept whitened, so that the last two terms are just |x|^2 and a few gradient steps suffice.
"""

import numpy as np

from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.rows import Array, Rows

UNSEEN = 0.25
RIDGE = 0.35  # times the fourth root of the number of cells
SWEEPS = 6
STEPS = 3


def item_vectors(likes: Rows, n_items: int, rank: int) -> Array:
    """Whitened, ready for `solve_taste`."""
    by_item = Rows.of(likes.matrix(n_items).T)
    ridge = RIDGE * (len(likes.data) + 1) ** 0.25
    liked = np.diff(by_item.indptr) > 0
    items = np.zeros((n_items, rank), np.float32)
    items[liked] = np.random.default_rng(0).normal(0, 0.1, (liked.sum(), rank))
    for _ in range(SWEEPS):
        items = _solve_rows(by_item, _solve_rows(likes, items, ridge), ridge)
    whitened: Array = items @ _whitening(items, ridge)
    return whitened


def _whitening(vectors: Array, ridge: float) -> Array:
    spread, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    whitening: Array = (axes / np.sqrt(UNSEEN * np.maximum(spread, 0) + ridge)) @ axes.T
    return whitening.astype(np.float32)


def _solve_rows(cells: Rows, vectors: Array, ridge: float) -> Array:
    whitening = _whitening(vectors, ridge)
    solved: Array = np.concatenate(run_on_threads(_solve_block, cells.height, cells, vectors @ whitening)) @ whitening
    return solved


@kernel
def _solve_block(start: int, stop: int, cells: Rows, vectors: Array) -> Array:
    solved = np.zeros((stop - start, vectors.shape[1]), np.float32)
    for row in range(start, stop):
        own = slice(cells.indptr[row], cells.indptr[row + 1])
        solve_taste(solved[row - start], vectors, cells.indices[own], cells.data[own])
    return solved


@helper
def solve_taste(taste: Array, vectors: Array, keys: Array, weights: Array) -> None:
    """Conjugate gradients, from a zeroed `taste`, on (I + sum w v v') taste = sum w v."""
    rank = len(taste)
    residual, direction, bent = np.zeros(rank, np.float32), np.zeros(rank, np.float32), np.empty(rank, np.float32)
    for cell in range(len(keys)):
        key, weight = np.uint32(keys[cell]), weights[cell]
        for axis in range(rank):
            residual[axis] += weight * vectors[key, axis]
    before = np.float32(1)
    for _ in range(STEPS):
        size = dot(residual, residual)
        if size < 1e-12:
            return
        for axis in range(rank):
            direction[axis] = bent[axis] = residual[axis] + size / before * direction[axis]
        for cell in range(len(keys)):
            key, pull = np.uint32(keys[cell]), np.float32(0)
            for axis in range(rank):
                pull += vectors[key, axis] * direction[axis]
            pull *= weights[cell]
            for axis in range(rank):
                bent[axis] += pull * vectors[key, axis]
        step, before = size / dot(direction, bent), size
        for axis in range(rank):
            taste[axis] += step * direction[axis]
            residual[axis] -= step * bent[axis]


@inner_helper
def dot(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for axis in range(len(left)):
        total += left[axis] * right[axis]
    return total
