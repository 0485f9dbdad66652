"""Implicit ALS (Hu, Koren and Volinsky 2008). Each user's or item's vector x minimises

    sum over its cells of w (1 - x.v)^2  +  UNSEEN * sum over all v of (x.v)^2  +  ridge |x|^2

The vectors v are kept whitened, so that the last two terms are just |x|^2 and a few gradient steps suffice.
"""

import numpy as np

from tastegraph.model.lists.evidence import add_scaled, dot_product
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import LIKED, Dot, First, Signal, Vectors
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.kernels import kernel
from tastegraph.sparse.rows import Array, Rows
from tastegraph.sparse.short_vectors import RANK

UNSEEN = 0.25
RIDGE = 0.35  # times the fourth root of the number of cells
SWEEPS = 6
GRADIENT_STEPS = 3
TYPICAL_HITS = 200  # the busiest items, whose vectors have a mean length of 1


def item_vectors(corpus: Corpus) -> Array:
    likes = corpus.by_user(corpus.picks.liking)
    by_item, ridge = Rows.of(likes.matrix(corpus.n_items).T), RIDGE * (len(likes.data) + 1) ** 0.25
    liked = np.diff(by_item.indptr) > 0
    items = np.zeros((corpus.n_items, RANK), np.float32)
    items[liked] = np.random.default_rng(0).normal(0, 0.1, (liked.sum(), RANK))
    for _ in range(SWEEPS):
        items = solve_rows(by_item, solve_rows(likes, items, ridge), ridge)
    items @= _whitening(items, ridge)
    items /= np.linalg.norm(items[corpus.head[:TYPICAL_HITS]], axis=1).mean() + 1e-9
    return items


def solve_rows(cells: Rows, vectors: Array, ridge: float) -> Array:
    whitening = _whitening(vectors, ridge)
    solved: Array = np.concatenate(run_on_threads(_solve_block, cells.height, cells, vectors @ whitening)) @ whitening
    return solved


def _whitening(vectors: Array, ridge: float) -> Array:
    spread, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    whitening: Array = (axes / np.sqrt(UNSEEN * np.maximum(spread, 0) + ridge)) @ axes.T
    return whitening.astype(np.float32)


@kernel
def _solve_block(start: int, stop: int, cells: Rows, vectors: Array) -> Array:
    """Conjugate gradients on (I + sum w v v') x = sum w v."""
    solved, scratch = (
        np.zeros((stop - start, vectors.shape[1]), np.float32),
        np.empty((3, vectors.shape[1]), np.float32),
    )
    residual, direction, curved = scratch[0], scratch[1], scratch[2]
    for row in range(start, stop):
        scratch[:], before = 0, np.float32(1)
        for cell in range(cells.indptr[row], cells.indptr[row + 1]):
            add_scaled(residual, vectors[cells.indices[cell]], cells.data[cell])
        for _ in range(GRADIENT_STEPS):
            size = dot_product(residual, residual)
            if size < 1e-12:
                break
            for axis in range(len(residual)):
                direction[axis] = curved[axis] = residual[axis] + size / before * direction[axis]
            for cell in range(cells.indptr[row], cells.indptr[row + 1]):
                vector = vectors[cells.indices[cell]]
                add_scaled(curved, vector, cells.data[cell] * dot_product(vector, direction))
            step, before = size / dot_product(direction, curved), size
            add_scaled(solved[row - start], direction, step)
            add_scaled(residual, curved, -step)
    return solved


IMPLICIT_ALS = Signal(
    "taste",
    "It suits the broad taste that the user's likes show.",
    "item",
    (Dot(LIKED, 0, 0, True, First(0.5, alike=0.5)),),
    lambda corpus: Vectors(corpus.once(item_vectors)),
)
