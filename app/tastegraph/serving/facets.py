"""Items' attributes and tags as columns, for filters and caps. Filter-only attributes are here too.

Values are held as hashes. Filters and caps only ask whether two are equal, and so every column is a plain array that
workers can share, however long its text.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tastegraph.serving.rules import Filter, Range, as_time, day_of
from tastegraph.sparse.rows import Array, spans
from tastegraph.store.attributes import as_number, as_text, values_of
from tastegraph.store.entities import Entity
from tastegraph.store.histories import text_codes

TAG_NAME = "tag"  # in a rule it means the tags, and also an attribute of that name
ITEMS_REMEMBERED = 50_000

_GAP = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])")  # between letters


class Column(NamedTuple):
    """A cell for each value of each item, in order of item."""

    items: Array  # intp
    codes: Array  # int64
    loose_codes: Array  # of the value without regard to case or spacing
    numbers: Array  # float64; NaN for text
    times: Array  # float64; NaN unless the text is a date

    def take(self, cells: Array | slice) -> Column:
        return Column(*(part[cells] for part in self))

    def cells_of(self, items: Array) -> Array:
        return spans(self.items.searchsorted(items), self.items.searchsorted(items, "right"))

    def holders(self, codes: Array | list[int]) -> Array:
        return self.items[np.isin(self.codes, codes, kind="sort")]

    def cells_like(self, texts: Sequence[str]) -> Array:
        """Whether each cell has one of the values: as it is written or, if no cell has that, in another case."""
        texts = _with_numbers(texts)
        cells = np.isin(self.codes, codes := text_codes(texts), kind="sort")
        if missing := [texts[at] for at in np.flatnonzero(~np.isin(codes, self.codes[cells]))]:
            cells |= np.isin(self.loose_codes, loose_codes(missing), kind="sort")
        return cells


class ValueCodes(dict[int, tuple[int, ...]]):
    """By item key. Caps ask about the same few items again and again, so each is looked up once."""

    def __init__(self, column: Column) -> None:
        self.column = column

    def __missing__(self, item: int) -> tuple[int, ...]:
        if len(self) >= ITEMS_REMEMBERED:
            self.clear()
        start, stop = self.column.items.searchsorted((item, item + 1)).tolist()
        codes = self[item] = tuple(filter(None, self.column.codes[start:stop].tolist()))
        return codes


class Variants:
    """Finds the items that share a value with some others, with no pass over the column."""

    def __init__(self, column: Column) -> None:
        self.column = column
        cells = np.flatnonzero(column.codes != 0)  # empty text joins nothing
        cells = cells[np.argsort(column.codes[cells], kind="stable")]
        self._codes, self._items = column.codes[cells], column.items[cells].astype(np.int32)

    def of(self, items: Array) -> Array:
        """They include the items themselves, if those have a value."""
        codes = np.unique(self.column.codes[self.column.cells_of(items)])
        return self._items[spans(self._codes.searchsorted(codes), self._codes.searchsorted(codes, "right"))]


EMPTY = Column(*(np.zeros(0, kind) for kind in (np.intp, np.int64, np.int64, np.float64, np.float64)))


def columns_of(items: Iterable[Entity]) -> dict[str, Column]:
    cells: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for item in items:
        for name, value in item.attributes.items():
            cells[name] += [(item.key, _spelling(name, as_text(part))) for part in values_of(value)]
        cells[TAG_NAME] += [(item.key, _spelling(TAG_NAME, tag)) for tag in item.tags]
    return {name: _column(pairs) for name, pairs in cells.items() if pairs}


def replaced(columns: Mapping[str, Column], touched: Array, fresh: Mapping[str, Column]) -> dict[str, Column]:
    """The columns that differ once the `touched` items hold only the `fresh` cells."""
    changed = {}
    for name in columns.keys() | fresh.keys():
        old, new = columns.get(name, EMPTY), fresh.get(name, EMPTY)
        stale = touched[old.items]
        if not (np.array_equal(old.items[stale], new.items) and np.array_equal(old.codes[stale], new.codes)):
            joined = Column(*map(np.concatenate, zip(old.take(~stale), new, strict=True)))
            changed[name] = joined.take(np.argsort(joined.items, kind="stable"))
    return changed


def passing(column: Column, rule: Filter, size: int, further: Sequence[int] = ()) -> Array:
    """For each item key, whether it passes. `further` are the loose codes of more values."""
    matched = np.zeros(size, bool)
    if rule.values:
        matched[column.items[column.cells_like([_spelling(rule.attribute, text) for text in rule.values])]] = True
    if further:
        matched[column.items[np.isin(column.loose_codes, further, kind="sort")]] = True
    for low, high, of_dates in (*rule.ranges, *_wanted(rule.values)[1]):
        values = column.times if of_dates else column.numbers
        matched[column.items.compress((low <= values) & (values <= high))] = True
    return ~matched if rule.negated else matched


def any_passes(cells: Column, rule: Filter) -> bool:
    """Whether the one user who has these cells passes."""
    codes, days = _wanted(rule.values)
    matched = not codes.isdisjoint(cells.loose_codes.tolist()) or any(
        low <= value <= high
        for low, high, of_dates in (*rule.ranges, *days)
        for value in (cells.times if of_dates else cells.numbers).tolist()
    )
    return matched != rule.negated


@lru_cache(1024)
def _wanted(values: tuple[str, ...]) -> tuple[frozenset[int], list[Range]]:
    """Their loose codes, and the days that they name: a date alone finds the times within it."""
    days = list(filter(None, (day_of(text.strip()) for text in values)))
    return frozenset(loose_codes(_with_numbers(values)).tolist()), days


def _with_numbers(texts: Sequence[str]) -> list[str]:
    """`7.0` also finds 7."""
    return [*texts, *(as_text(number) for text in texts if (number := as_number(text.strip())) is not None)]


def _column(cells: list[tuple[int, str]]) -> Column:
    items, texts = zip(*sorted(set(cells)), strict=True)
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    distinct, of_cell = list(places), np.array([places[text] for text in texts])
    numbers, times = (np.array([read(text) for text in distinct], np.float64) for read in (as_number, as_time))
    parts = text_codes(distinct), loose_codes(distinct), numbers, times
    return Column(np.array(items, np.intp), *(part[of_cell] for part in parts))


def loose_codes(texts: Sequence[str]) -> Array:
    """`Sci-Fi`, `sci fi` and ` SciFi` share one; `C` and `C++`, or `1-2` and `12`, do not."""
    return text_codes([_GAP.sub("", text.strip().casefold()) for text in texts])


def _spelling(name: str, text: str) -> str:
    """People type tags, in any case."""
    return text.casefold() if name == TAG_NAME else text
