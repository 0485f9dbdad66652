"""A sparse matrix by rows, in the layout that kernels take."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Array = NDArray[Any]


class Rows(NamedTuple):
    """A sparse matrix by rows, in the one layout that every kernel is compiled for."""

    indptr: Array  # int64
    indices: Array  # int32
    data: Array  # float32

    @classmethod
    def of(cls, matrix: Any) -> Self:
        csr = sp.csr_array(matrix)
        return cls(
            csr.indptr.astype(np.int64, copy=False),
            csr.indices.astype(np.int32, copy=False),
            csr.data.astype(np.float32, copy=False),
        )

    @classmethod
    def empty(cls, height: int) -> Self:
        return cls(np.zeros(height + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    def row(self, key: int) -> tuple[Array, Array]:
        """One row's columns and values; none for a key outside the matrix."""
        cells = row_slice(self.indptr, key)
        return self.indices[cells], self.data[cells]

    def scaled(self, factors: Array) -> Rows:
        """Each row times its factor."""
        return Rows(self.indptr, self.indices, self.data * for_each_cell(self.indptr, factors))

    def normalised(self, power: int = 1) -> Rows:
        """Each row over its norm: with power 1 it sums to 1, and with power 2 it has unit length."""
        norms = row_totals(self.indptr, abs(self.data) ** power) ** (1 / power)
        return self.scaled(1 / np.where(norms > 0, norms, 1))

    def padded(self, height: int) -> Rows:
        """With empty rows added, up to `height`."""
        return self._replace(indptr=grown(self.indptr, height + 1, len(self.data)))

    def where(self, keep: Array) -> Rows:
        return Rows(np.searchsorted(np.flatnonzero(keep), self.indptr), self.indices[keep], self.data[keep])

    def relabel(self, rows: Array, columns: Array, height: int) -> Rows:
        """Row r becomes row `rows[r]` of `height`, and column c becomes `columns[c]`. A row keeps its order."""
        row = rows[row_of_each_cell(self.indptr)]
        order = np.argsort(row, kind="stable")
        return Rows(row_pointers(row, height), columns[self.indices[order]].astype(np.int32), self.data[order])

    def matrix(self, width: int) -> Any:
        # SciPy would otherwise widen every index to match the row pointers.
        indptr = self.indptr.astype(np.int32) if len(self.data) < 2**31 else self.indptr
        return sp.csr_array((self.data, self.indices, indptr), shape=(self.height, width))


def row_slice(indptr: Array, key: int) -> slice:
    return slice(indptr[key], indptr[key + 1]) if 0 <= key < len(indptr) - 1 else slice(0, 0)


def row_pointers(rows: Array, height: int) -> Array:
    """The `indptr` of cells that are sorted by row."""
    indptr = np.zeros(height + 1, np.int64)
    np.cumsum(np.bincount(rows, minlength=height), out=indptr[1:])
    return indptr


def row_of_each_cell(indptr: Array) -> Array:
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def for_each_cell(indptr: Array, of_rows: Array, dtype: type = np.float32) -> Array:
    return np.repeat(of_rows.astype(dtype), np.diff(indptr))


def row_totals(indptr: Array, values: Array) -> Array:
    totals, has_cells = np.zeros(len(indptr) - 1), np.diff(indptr) > 0
    totals[has_cells] = np.add.reduceat(values, indptr[:-1][has_cells], dtype=np.float64)
    return totals


def spans(starts: Array, stops: Array) -> Array:
    """Every place from each start up to its stop."""
    lengths = stops - starts
    places: Array = np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    return places


def run_starts(*columns: Array) -> Array:
    """Where each run of equal rows begins."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(starts)


def largest(amounts: Array, most: int) -> Array:
    """The places of the largest amounts that are not zero, largest first."""
    return np.argsort(-amounts, kind="stable")[: min(most, np.count_nonzero(amounts))].astype(np.int32)


def grown(array: Array, size: int, fill: int = 0) -> Array:
    """The array, with rows of `fill` added up to `size`."""
    if len(array) >= size:
        return array
    return np.concatenate([array, np.full((size - len(array), *array.shape[1:]), fill, array.dtype)])
