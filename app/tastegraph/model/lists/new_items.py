"""What an item with no feedback is expected to be like: a regression on its features and the words of its title."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from tastegraph.model.lists.content import largest
from tastegraph.model.lists.signals import Effects
from tastegraph.sparse.regression import sparse_ridge
from tastegraph.sparse.rows import Array, Rows, for_each_cell

RIDGE = 6.0
PAIRED = 40
MOST_WORDS = 50_000
TITLE_READ = 200  # characters
WORD_WEIGHT = 1.8
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han: each two characters stand for a word
VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # of the Indic scripts, which \w leaves out
WORDS = re.compile(rf"(?:(?![{UNSPACED}])[\w{VOWEL_SIGNS}])+"), re.compile(f"(?=([{UNSPACED}]{{2}}))")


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


def words_in(title: str) -> set[str]:
    text = unicodedata.normalize("NFKC", title[:TITLE_READ]).casefold()
    return {word for pattern in WORDS for word in pattern.findall(text)}


def _design(content: Any, words: Rows, paired: Array, vocabulary: Array) -> Any:
    """Each two of the `paired` features have a column too: a 1970s thriller is a thing of its own."""
    first, second = (content[:, paired[places]] for places in np.triu_indices(len(paired), 1))
    places = vocabulary.searchsorted(words.indices)
    is_known = vocabulary.searchsorted(words.indices, "right") > places
    columns = words._replace(indices=places.astype(np.int32)).where(is_known)
    return sp.hstack([content, first * second, columns.matrix(len(vocabulary))], format="csr")


def _words_of(titles: Sequence[str | None]) -> Rows:
    """A word's column is its checksum, so that a model holds no list of words. A long title's count for less."""
    codes = [sorted({zlib.crc32(word.encode()) >> 1 for word in words_in(title or "")}) for title in titles]
    indptr = np.cumsum([0, *map(len, codes)])
    weights = for_each_cell(indptr, WORD_WEIGHT * (np.diff(indptr) + 1) ** -0.35)
    return Rows(indptr, np.array([code for own in codes for code in own], np.int32), weights)
