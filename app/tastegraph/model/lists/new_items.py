"""What an item with no feedback is expected to be like: a regression on its features and the words of its title."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from tastegraph.graph.arrays import Array, Rows, for_each_cell
from tastegraph.graph.regression import sparse_ridge
from tastegraph.model.lists.content import largest
from tastegraph.model.lists.signals import Effects

RIDGE = 6.0
PAIRED = 40
MOST_WORDS = 50_000
TITLE_READ = 200  # characters
WORD_WEIGHT = 1.8
WORD = re.compile(r"\w+")


def learn_effects(content: Any, titles: Sequence[str | None], targets: Array, n_features: int) -> Effects:
    """From the items that have feedback: a row of `content` and of `targets`, and a title, for each."""
    words = _words_of(titles)
    codes, counts = np.unique(words.indices, return_counts=True)
    paired = largest(np.bincount(content.indices, minlength=n_features)[:n_features], PAIRED)
    vocabulary = codes[largest(counts, MOST_WORDS)]
    return Effects(paired, vocabulary, sparse_ridge(_design(content, words, paired, vocabulary), targets, RIDGE))


def expected(effects: Effects, content: Any, titles: Sequence[str | None]) -> Array:
    found: Array = _design(content, _words_of(titles), effects.paired, effects.words) @ effects.table
    return found


def _design(content: Any, words: Rows, paired: Array, vocabulary: Array) -> Any:
    """Each two of the `paired` features have a column too: a 1970s thriller is a thing of its own."""
    first, second = (content[:, paired[places]] for places in np.triu_indices(len(paired), 1))
    known = words.where(np.isin(words.indices, vocabulary))
    columns = known._replace(indices=vocabulary.searchsorted(known.indices).astype(np.int32))
    return sp.hstack([content, first * second, columns.matrix(len(vocabulary))], format="csr")


def _words_of(titles: Sequence[str | None]) -> Rows:
    """A word's column is its checksum, so that a model holds no list of words. A long title's count for less."""
    texts = (unicodedata.normalize("NFKC", (title or "")[:TITLE_READ]).casefold() for title in titles)
    codes = [sorted({zlib.crc32(word.encode()) >> 1 for word in WORD.findall(text)}) for text in texts]
    indptr = np.cumsum([0, *map(len, codes)])
    weights = for_each_cell(indptr, WORD_WEIGHT * (np.diff(indptr) + 1) ** -0.35)
    return Rows(indptr, np.array([code for own in codes for code in own], np.int32), weights)
