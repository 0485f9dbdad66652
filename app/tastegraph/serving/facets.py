"""Items' attributes and tags as columns, for filters and caps. Filter-only attributes are here too.

Values are held as hashes. Filters and caps only ask whether two are equal, and so every column is a plain array that
workers can share, however long its text.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from tastegraph.serving.rules import Filter
from tastegraph.sparse.rows import Array
from tastegraph.store.attributes import as_number, as_text, values_of
from tastegraph.store.entities import Entity
from tastegraph.store.histories import text_codes

TAG_NAME = "tag"  # in a rule it means the tags, and also an attribute of that name


class Column(NamedTuple):
    """A cell for each value of each item, in order of item."""

    items: Array  # intp
    codes: Array  # int64
    numbers: Array  # float64; NaN for text

    def take(self, cells: Array) -> Column:
        return Column(self.items[cells], self.codes[cells], self.numbers[cells])

    def codes_of(self, items: Array) -> list[list[int]]:
        starts, stops = np.searchsorted(self.items, items), np.searchsorted(self.items, items, "right")
        return [self.codes[start:stop].tolist() for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]

    def holders(self, codes: Array | list[int]) -> Array:
        return self.items[np.isin(self.codes, codes, kind="sort")]


EMPTY = Column(np.zeros(0, np.intp), np.zeros(0, np.int64), np.zeros(0, np.float64))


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


def passing(column: Column, rule: Filter, size: int) -> Array:
    """For each item key, whether it passes."""
    matched = np.zeros(size, bool)
    if rule.values:
        texts = [_spelling(rule.attribute, text) for text in rule.values]
        texts += [as_text(number) for number in map(as_number, texts) if number is not None]  # 19.90 is 19.9
        matched[column.holders(np.unique(text_codes(texts)))] = True
    for low, high in rule.ranges:
        matched[column.items.compress((low <= column.numbers) & (column.numbers <= high))] = True
    return ~matched if rule.negated else matched


def _column(cells: list[tuple[int, str]]) -> Column:
    items, texts = zip(*sorted(set(cells)), strict=True)
    numbers = {text: as_number(text) for text in set(texts)}
    return Column(np.array(items, np.intp), text_codes(texts), np.array([numbers[text] for text in texts], np.float64))


def _spelling(name: str, text: str) -> str:
    """People type tags, in any case."""
    return text.casefold() if name == TAG_NAME else text
