"""Finding items by title or id. It reads the catalogue in memory, so it works alike on every database."""

import asyncio
import re
import threading
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.serving.catalogue import Catalogue
from tastegraph.sparse.rows import Array

MOST_WORDS = 20  # of a search; each is a pass over the matches so far

_BRACKETED = re.compile(r"\(.*?\)|\[.*?\]")
_JOINT = "\x01"  # stands for any punctuation
# Letters whose stroke or ligature Unicode does not take apart.
_PLAIN = {
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "æ": "ae",
    "œ": "oe",
    "þ": "th",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
}
# A match's rank is its fit, then its title's length, then its key, in one number.
_FIT_SHIFT, _LENGTH_SHIFT = 56, 32

Texts = list[str | None]  # by key


class Fit(IntEnum):
    """How well an item matches, best first."""

    TITLE = 0  # the same words in any order, but for a part in brackets, such as a year
    ID = 1
    WORDS = 2
    BEGINNINGS = 3
    PARTS = 4


class Match(NamedTuple):
    key: int
    item_id: str
    title: str | None
    fit: Fit


class Found(NamedTuple):
    matches: list[Match]
    total: int  # over all pages
    next_cursor: str | None


class ItemSearch:
    """The first search folds every title. Later ones fold only those that have changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._folded_from: tuple[Texts, Texts] = ([], [])
        # Plain lists: Python's `in` passes over them several times as fast as NumPy's string functions do.
        self._ids: list[str] = []
        self._words: list[str] = []
        self._bare_titles: list[int] = []  # hashed

    async def find(self, catalogue: Catalogue, text: str, limit: int, cursor: str | None = None) -> Found:
        """Items whose title holds every word of the text, or whose id holds all of it. Hidden ones count."""
        if cursor and not re.fullmatch(r"[0-9]{1,18}", cursor):
            raise InvalidInputError(
                "cursor: this is not of a search. Pass next_cursor from the page before, unchanged."
            )
        ids, titles = list(catalogue.names.ids), list(catalogue.titles)  # a write may change them while the thread runs
        return await asyncio.to_thread(self._find, ids, titles, text, limit, int(cursor or -1))

    def _find(self, ids: Texts, titles: Texts, text: str, limit: int, after: int) -> Found:
        with self._lock:
            self._catch_up(ids, titles)
            keys, fits = self._matches(text)
            lengths = np.array([len(self._words[key]) for key in keys.tolist()], np.int64)
        ranks = fits << _FIT_SHIFT | lengths << _LENGTH_SHIFT | keys
        rest = np.sort(ranks[ranks > after])
        page = [(rank % 2**_LENGTH_SHIFT, Fit(rank >> _FIT_SHIFT)) for rank in rest[:limit].tolist()]
        matches = [Match(key, ids[key] or "", titles[key], fit) for key, fit in page]
        return Found(matches, len(keys), str(rest[limit - 1]) if len(rest) > limit else None)

    def _catch_up(self, ids: Texts, titles: Texts) -> None:
        if (ids, titles) == self._folded_from:
            return
        old_ids, old_titles = self._folded_from
        added = len(ids) - len(old_ids)
        self._ids, self._words = self._ids[: len(ids)] + [""] * added, self._words[: len(ids)] + [""] * added
        self._bare_titles = self._bare_titles[: len(ids)] + [0] * added
        for key, (item_id, title) in enumerate(zip(ids, titles, strict=False)):
            if key >= len(old_ids) or item_id != old_ids[key] or title != old_titles[key]:
                self._ids[key], self._words[key] = (item_id or "").casefold(), _searchable(title or "")
                self._bare_titles[key] = _hash_of_words(_BRACKETED.sub(" ", title or ""))
        self._folded_from = ids, titles

    def _matches(self, text: str) -> tuple[Array, Array]:
        """Their keys and fits."""
        words = sorted(set(_words_of(text)[:MOST_WORDS]), key=len, reverse=True)
        fits = np.full(len(self._ids), len(Fit))
        wanted_id, wanted_title = text.strip().casefold(), _hash_of_words(text)
        by_id = _holding(wanted_id, self._ids, range(len(self._ids) if wanted_id else 0))
        fits[by_id] = Fit.PARTS
        keys: Sequence[int] = range(len(self._ids) if words else 0)
        for fit, pattern in ((Fit.PARTS, "{}"), (Fit.BEGINNINGS, " {}"), (Fit.WORDS, " {} ")):
            for word in words:
                keys = _holding(pattern.format(word), self._words, keys)
            fits[list(keys)] = fit
        fits[[key for key in by_id if self._ids[key] == wanted_id]] = Fit.ID
        fits[[key for key in keys if self._bare_titles[key] == wanted_title]] = Fit.TITLE
        found = np.flatnonzero(fits < len(Fit))
        return found, fits[found]


def _holding(part: str, texts: list[str], keys: Sequence[int]) -> list[int]:
    return [key for key in keys if part in texts[key]]


class _Folding(dict[int, str]):
    """A table for `str.translate`, which learns each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        if character.isspace():
            self[code] = " "
        elif kind in ("Mn", "Cf"):  # accents, and what is invisible
            self[code] = ""
        else:
            self[code] = _JOINT if kind[0] == "P" or kind in ("Cc", "Cs") else _PLAIN.get(character, character)
        return self[code]


_FOLDING = _Folding()
_ASCII_FOLDING = "".join(_FOLDING[code] for code in range(128)).lower().encode().ljust(256)


def _folded(text: str) -> str:
    if text.isascii():  # the same result, several times as fast
        return text.encode().translate(_ASCII_FOLDING).decode()
    return unicodedata.normalize("NFKD", text).casefold().translate(_FOLDING)


def _words_of(text: str) -> list[str]:
    return _folded(text).replace(_JOINT, " ").split()


def _hash_of_words(text: str) -> int:
    return hash(tuple(sorted(_words_of(text))))


def _searchable(title: str) -> str:
    """Its words between spaces. `Spider-Man` gives `spider`, `man` and `spiderman`."""
    folded = _folded(title)
    joined = (word.replace(_JOINT, "") for word in folded.split() if _JOINT in word.strip(_JOINT))
    return " ".join(["", *folded.replace(_JOINT, " ").split(), *joined, ""])
