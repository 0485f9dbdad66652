"""Ridge regressions. The only dense solves are here, between the busiest few thousand columns."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.linalg import lapack

from tastegraph.sparse.blocks import run_on_threads, stack, thread_count
from tastegraph.sparse.kernels import kernel
from tastegraph.sparse.products import accumulator, add_rows, append_row, finished, keep_best, new_block
from tastegraph.sparse.rows import Array, Rows

SUBSPACE_STEPS = 4
GRADIENT_STEPS = 30
PRODUCT_PARTS = 8  # BLAS repacks the right side for each, so the usual small blocks would be slow


def gram(matrix: Rows, width: int) -> Array:
    """matrix.T @ matrix, dense."""
    return np.concatenate(run_on_threads(_dense_product_block, width, Rows.of(matrix.matrix(width).T), matrix, width))


def ridge_inverse(products: Array, ridge: float) -> Array:
    """(products + ridge * I)^-1. The ridge is added to the symmetric `products` in place."""
    if not products.size:
        return products
    # Rounding in very large sums can outweigh the ridge, and a larger one then costs nothing.
    for added in ridge * 10.0 ** np.arange(6):
        products[np.diag_indices_from(products)] += added
        factor, failed = lapack.spotrf(products.T, clean=False)
        if not failed:
            inverse: Array = lapack.spotri(factor, overwrite_c=True)[0].T
            _mirror_lower_half(inverse)
            return inverse
    raise np.linalg.LinAlgError("The sums of products are not positive definite.")


def sparse_ridge(design: Any, targets: Array, ridge: float) -> Array:
    """The coefficients for each column of `targets`, by conjugate gradients with a diagonal preconditioner."""
    scale = 1 / ((design * design).sum(axis=0) + ridge)[:, None]
    residual = design.T @ targets.astype(np.float32)
    solved, direction, before = np.zeros_like(residual), np.zeros_like(residual), 1.0
    for _ in range(GRADIENT_STEPS):
        size = (scale * residual**2).sum(axis=0) + 1e-20
        direction = scale * residual + size / before * direction
        curved = design.T @ (design @ direction) + ridge * direction
        step, before = size / ((direction * curved).sum(axis=0) + 1e-20), size
        solved += step * direction
        residual -= step * curved
    return np.asarray(solved, np.float32)


def dense_product(left: Array, right: Array) -> Array:
    parts = np.array_split(left, PRODUCT_PARTS)
    with ThreadPoolExecutor(thread_count()) as pool:
        return np.concatenate(list(pool.map(lambda part: part @ right, parts)))


def leading_directions(times: Callable[[Array], Array], size: int, rank: int) -> tuple[Array, Array]:
    """The eigenvectors of a symmetric matrix that have the largest eigenvalues, and those, by subspace iteration."""
    basis = np.random.default_rng(0).normal(size=(size, rank + rank // 2)).astype(np.float32)
    for _ in range(SUBSPACE_STEPS):
        basis = np.linalg.qr(times(basis))[0]
    values, turn = np.linalg.eigh(basis.T @ times(basis))
    return basis @ turn[:, -rank:], values[-rank:]


def strongest_edges(edges: Array, k: int) -> Rows:
    """The `k` cells of each row that are farthest from zero, farthest first."""
    return stack(run_on_threads(_strongest_block, len(edges), np.ascontiguousarray(edges, np.float32), k))


@kernel
def _dense_product_block(start: int, stop: int, left: Rows, right: Rows, width: int) -> Array:
    block = np.zeros((stop - start, width), np.float32)
    for row in range(start, stop):
        cells = slice(left.indptr[row], left.indptr[row + 1])
        add_rows(block[row - start], right, left.indices[cells], left.data[cells])
    return block


@kernel
def _mirror_lower_half(matrix: Array) -> None:
    tile = 64  # reading down a column is only fast while its rows stay in the cache
    for first in range(0, len(matrix), tile):
        for column in range(first, len(matrix)):
            for row in range(first, min(first + tile, column)):
                matrix[row, column] = matrix[column, row]


@kernel
def _strongest_block(start: int, stop: int, edges: Array, k: int) -> Rows:
    width = edges.shape[1]
    _, columns, values = accumulator(width)
    block = new_block(stop - start, k)
    for row in range(start, stop):
        for column in range(width):
            columns[column], values[column] = column, abs(edges[row, column])
        kept = keep_best(columns, values, width, k)
        for place in range(kept):
            values[place] = edges[row, columns[place]]
        append_row(block, row - start, columns, values, kept)
    return finished(block)
