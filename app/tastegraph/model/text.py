"""The words of titles and descriptions, in any language. A word is stored as its hash, so there is no word list."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from tastegraph.sparse.rows import Rows

CHARACTERS_READ = 1_500
WORD_CODES = 2**30
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Burmese, Khmer, kana, Han
VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # of the Indic scripts, which \w leaves out
SPACED_WORD = re.compile(rf"[^\W{UNSPACED}]+(?:[{VOWEL_SIGNS}]+[^\W{UNSPACED}]*)*")
TWO_UNSPACED = re.compile(f"(?=([{UNSPACED}]{{2}}))")  # where words have no spaces, each two characters stand for one


def words_in(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text[:CHARACTERS_READ]).casefold()
    return SPACED_WORD.findall(plain) + ([] if plain.isascii() else TWO_UNSPACED.findall(plain))


def terms_in(text: str) -> list[str]:
    """The first line is the title, which says most: its words count twice, and each two in a row are a term."""
    title = words_in(text.partition("\n")[0])
    return words_in(text) + title + [f"{first} {second}" for first, second in pairwise(title)]


def word_counts(texts: Sequence[str]) -> Rows:
    """A row for each text."""
    if not any(texts):
        return Rows.empty(len(texts))
    from sklearn.feature_extraction.text import HashingVectorizer  # a second to load, and many stores have no text

    hashing = HashingVectorizer(analyzer=terms_in, n_features=WORD_CODES, norm=None, alternate_sign=False)
    return Rows.of(hashing.transform(texts))
