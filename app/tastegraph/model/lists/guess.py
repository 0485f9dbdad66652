"""What an item is expected to be like from its description alone: a ridge regression on its terms."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from tastegraph.model.terms import Descriptions, Terms
from tastegraph.model.text import WORD_CODES
from tastegraph.sparse.regression import sparse_ridge
from tastegraph.sparse.rows import Array, Rows, largest, row_totals

RIDGE = 6.0
PAIRED = 40  # each two of the commonest attribute values have a column too: a 1970s thriller is a thing of its own
WORD_WEIGHT, PAIR_WEIGHT = 1.5, 1.5


class Guess(NamedTuple):
    paired: Array  # int32 places among the terms
    coefficients: Array  # float32; a row for each column of the design

    @classmethod
    def fit(cls, terms: Terms, descriptions: Descriptions, keys: Array, targets: Array) -> Self:
        """From the items `keys`, with a row of `targets` for each."""
        paired = largest(terms.holders * (terms.codes >= WORD_CODES), PAIRED)
        return cls(paired, sparse_ridge(_design(terms, descriptions, paired)[keys], targets, RIDGE))

    def of(self, terms: Terms, descriptions: Descriptions) -> Array:
        guessed: Array = _design(terms, descriptions, self.paired) @ self.coefficients
        return guessed


def _design(terms: Terms, descriptions: Descriptions, paired: Array) -> sp.csr_array:
    """Attributes, words, pairs, a constant, and how much has been said of the item.

    Words and pairs are many, and each is rare, so together they are held to a fixed length.
    """
    counts, words = descriptions
    attributes = terms.matrix(counts._replace(data=np.log2(1 + counts.data)))
    common = attributes[:, paired]
    first, second = (common[:, places] for places in np.triu_indices(len(paired), 1))
    pairs = Rows.of(first * second).normalised(2).matrix(first.shape[1])
    totals = np.column_stack([np.ones(counts.height), np.log1p(row_totals(counts.indptr, counts.data))])
    parts = [attributes + WORD_WEIGHT * terms.matrix(terms.weigh(words)), PAIR_WEIGHT * pairs, sp.csr_array(totals)]
    return sp.hstack(parts, format="csr", dtype=np.float32)
