"""Items' descriptions as TF-IDF vectors, in two channels: attributes and tags, and words.

    weight(item, term) = (1 + log count) * log((1 + items) / items that have the term),  each row of unit length

A term is a hash, so one that first appears after training still joins the items that share it.
"""

import zlib
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from tastegraph.model.data import Traits
from tastegraph.model.features import Feature, Vocabulary
from tastegraph.model.text import WORD_CODES
from tastegraph.sparse.blocks import RunBlocks, run_on_threads
from tastegraph.sparse.products import top_product
from tastegraph.sparse.rows import Array, Rows, largest

ATTRIBUTES, WORDS = range(2)
MOST_TERMS = 100_000
LONE_WORD = 0.25  # what a word counts for when no other item is known to have it; it would only dilute the rest


class Descriptions(NamedTuple):
    """How often each item has each term. A column is a term's code."""

    attributes: Rows
    words: Rows

    @classmethod
    def of(cls, vocabulary: Vocabulary, traits: Traits, words: Rows) -> Self:
        codes = np.array([code_of(vocabulary.feature_of("item", trait)) for trait in traits.table], np.int32)
        counts = Rows(traits.indptr, codes[traits.code], traits.count.copy()).matrix(2 * WORD_CODES - 1)
        counts.sum_duplicates()
        return cls(Rows.of(counts), words.padded(counts.shape[0]))


class Terms(NamedTuple):
    """The commonest terms at training."""

    codes: Array  # int32, in order
    holders: Array  # float32; how many items had each
    n_items: int

    @classmethod
    def of(cls, descriptions: Descriptions) -> Self:
        codes, holders = np.unique(np.concatenate([rows.indices for rows in descriptions]), return_counts=True)
        kept = np.sort(largest(holders, MOST_TERMS))
        return cls(codes[kept], holders[kept].astype(np.float32), descriptions.words.height)

    def places(self, codes: Array) -> Array:
        """Where each is in `self.codes`; for an unknown one, just past the end."""
        places = self.codes.searchsorted(codes)
        return np.where(np.append(self.codes, -1)[places] == codes, places, len(self.codes)).astype(np.int32)

    def weigh(self, counts: Rows) -> Rows:
        holders = np.append(self.holders, np.float32(1))[self.places(counts.indices)]
        rarity = np.log((max(self.n_items, 2) + 1) / np.maximum(holders, 2), dtype=np.float32)
        rarity[(holders < 2) & (counts.indices < WORD_CODES)] *= LONE_WORD
        return counts._replace(data=(1 + np.log(counts.data)) * rarity).normalised(2)

    def matrix(self, rows: Rows) -> sp.csr_array:
        """With a column for each known term."""
        places = self.places(rows.indices)
        return rows._replace(indices=places).where(places < len(self.codes)).matrix(len(self.codes))


def code_of(feature: Feature) -> int:
    """Above every word's code."""
    return WORD_CODES + zlib.crc32(f"{feature.attribute}\0{feature.value}".encode()) % (WORD_CODES - 1)


def best_holders(vectors: sp.csr_array, appeal: Array, most: int, run_blocks: RunBlocks = run_on_threads) -> Rows:
    """From each term to the `most` items in which it weighs most, times each one's `appeal`."""
    return top_product(Rows.of(vectors.T), Rows.of(sp.diags_array(appeal)), len(appeal), most, run_blocks)
