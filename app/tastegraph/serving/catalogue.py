"""The items as they are now: their ids and titles, and which of them a list may hold."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from copy import deepcopy
from typing import TypedDict

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.model.data import NOBODY
from tastegraph.serving.facets import EMPTY, TAG_NAME, Column, ValueCodes, Variants, columns_of, passing, replaced
from tastegraph.serving.rules import Bound, parse_filter
from tastegraph.serving.slips import misspelling_in, slip_in, unknown_attribute
from tastegraph.serving.visibility import Visibility
from tastegraph.sparse.rows import Array, grown
from tastegraph.store.entities import Entity

logger = logging.getLogger(__name__)

STRAYS_SHOWN = 10
REMEMBERED_CELLS = 2**24  # of masks and boosts, each with a cell for every item
MOST_REMEMBERED = 512
REMEMBERED_SECONDS = 60  # a range such as `-30d..` moves with the clock

type ChangedColumns = dict[str, tuple[Column, set[int]]]  # each with the codes of the values that it replaces


class Strays(TypedDict):
    count: int
    examples: list[str]


class Names:
    """Ids and keys, both ways."""

    def __init__(self, ids: Iterable[str | None]) -> None:
        self.ids = list(ids)
        self.keys = {name: key for key, name in enumerate(self.ids) if name is not None}

    def key_of(self, name: str) -> int:
        return self.keys.get(name, NOBODY)

    def keys_of(self, names: Collection[str]) -> Array:
        find = self.keys.get
        return np.array([find(name, NOBODY) for name in names], np.int32)

    def id_of(self, key: int) -> str | None:
        return self.ids[key] if 0 <= key < len(self.ids) else None

    def assign(self, key: int, name: str | None) -> None:
        """None removes the id, unless it has been created again under a new key."""
        self.ids += [None] * (key + 1 - len(self.ids))
        if (old := self.ids[key]) is not None and self.keys.get(old) == key:
            del self.keys[old]
        self.ids[key] = name
        if name is not None:
            self.keys[name] = key


class Catalogue:
    visible: Array  # by key

    def __init__(
        self,
        ids: list[str | None],
        titles: list[str | None],
        visibility: Visibility,
        columns: Mapping[str, Column],
        deleted_ids: Iterable[str],
    ) -> None:
        self.names, self.titles, self._visibility = Names(ids), list(titles), deepcopy(visibility)
        self.deleted_ids = set(deleted_ids)
        self.deleted, self.has_deletions = np.zeros(len(ids), bool), False  # since the snapshot
        self.attributes: Collection[str] = ()  # every name that the store has had, even if no item has it now
        self._columns = dict(columns)
        self._remembered: dict[Hashable, Array] = {}
        self._remembered_until = 0.0
        self._sound: set[str] = set()  # filters that have passed `check_filter`
        self._former: dict[str, set[int]] = defaultdict(set)  # loose codes that items have had, since the snapshot
        self._codes: dict[str, ValueCodes] = {}
        self._variants: dict[str, Variants] = {}
        self._strays_told = 0
        self._review_visibility()

    @property
    def size(self) -> int:
        """Every item key is below this."""
        return len(self.visible)

    def grow(self, size: int) -> None:
        if size > self.size:
            self.visible, self.deleted = grown(self.visible, size), grown(self.deleted, size)
            self._visibility.grow(size)
            self.titles += [None] * (size - len(self.titles))
            self._remembered.clear()

    def columns_after(self, items: Mapping[int, Entity | None]) -> ChangedColumns:
        """The slow part of `update`, which changes nothing. No list holds a deleted item, so its cells may stay."""
        if not (written := list(filter(None, items.values()))):
            return {}
        touched = np.zeros(max(self.size, max(items) + 1), bool)
        touched[[item.key for item in written]] = True
        return {
            name: (column, set(self.column(name).loose_codes[touched[self.column(name).items]].tolist()))
            for name, column in replaced(self._columns, touched, columns_of(written)).items()
        }

    def update(self, items: Mapping[int, Entity | None], columns: ChangedColumns) -> None:
        """None is an item that was deleted."""
        self.grow(max(items) + 1)
        for key, item in items.items():
            if item is None and self.names.id_of(key) is not None:
                self.deleted[key] = self.has_deletions = True
            self.names.assign(key, item.id if item else None)
            self.titles[key] = item.title if item else None
        self._visibility.update(items, self.deleted_ids)
        for name, (column, former_codes) in columns.items():
            self._columns[name] = column
            self._former[name].update(former_codes)
        self._review_visibility()

    def count_feedback(self, removed: Array, added: Array) -> None:
        if self._visibility.count_feedback(removed, added):
            self._review_visibility()

    def strays(self) -> Strays:
        """The items that are not listed because the catalogue lacks them, with those that have the most users."""
        keys = np.flatnonzero(self._visibility.strays())
        busiest = keys[np.argsort(-self._visibility.users[keys], kind="stable")[:STRAYS_SHOWN]]
        return {"count": len(keys), "examples": [self.names.ids[key] or "" for key in busiest]}

    def _review_visibility(self) -> None:
        strays = self._visibility.strays()
        self.visible = self._visibility.shown & ~strays
        self._remembered.clear()
        self._sound.clear()
        if (count := int(np.count_nonzero(strays))) > 2 * self._strays_told:  # so that they cannot flood the log
            self._strays_told = count
            logger.warning(
                "Items that the catalogue lacks are not listed until they are described: %d, such as %s.",
                *self.strays().values(),
            )

    def eligible(self, where: tuple[Bound, ...], with_strays: bool = False) -> Array:
        """For each key, whether the item is visible and passes every filter. Do not change the array."""
        allowed = self._visibility.shown if with_strays else self.visible
        if not where:
            return allowed
        return self._remember(("where", where, with_strays), lambda: self._passing_all(allowed, where))

    def bonus(self, boosts: tuple[tuple[Bound, float], ...]) -> Array | None:
        """What the boosts add to each item's score."""
        return self._remember(("boost", boosts), lambda: self._sum_of(boosts)) if boosts else None

    def passing(self, bound: Bound) -> Array:
        """For each key, whether the item passes this filter, be it hidden or not."""

        def make() -> Array:
            rule = parse_filter(bound.text)
            return passing(self.column(rule.attribute), rule, self.size, bound.codes)

        return self._remember(bound, make)

    def excluded(self, item_ids: Collection[str]) -> Array:
        """Their keys. An unknown id is passed over, unless it is known ones joined by commas."""
        known = self.names.keys
        for name in item_ids:
            if name not in known and "," in name and all(part.strip() in known for part in name.split(",")):
                raise InvalidInputError(f"exclude: no item has the id {name!r}. Give each id as a value of its own.")
        return self.names.keys_of(item_ids)

    def column(self, name: str) -> Column:
        return self._columns.get(name, EMPTY)

    def codes(self, name: str) -> ValueCodes:
        if name not in self._codes or self._codes[name].column is not self.column(name):
            self._codes[name] = ValueCodes(self.column(name))
        return self._codes[name]

    def variants(self, name: str) -> Variants:
        if name not in self._variants or self._variants[name].column is not self.column(name):
            self._variants[name] = Variants(self.column(name))
        return self._variants[name]

    def check_attribute(self, name: str, field: str) -> None:
        """A name that the store has never had is a slip. Before there are any items, nobody can tell."""
        if name not in self.attributes and name != TAG_NAME and self.names.keys:
            raise unknown_attribute(field, "item", name, self.attributes)

    def check_filter(self, text: str, field: str) -> None:
        """With a backslash in it, a filter is taken to be meant as written."""
        if text in self._sound:
            return
        rule = parse_filter(text, field)
        self.check_attribute(rule.attribute, field)
        if "\\" not in text and (slip := slip_in(rule, self.column(rule.attribute), {*self.attributes, TAG_NAME})):
            raise InvalidInputError(f"{field}: {text!r}: {slip}")
        if len(self._sound) >= MOST_REMEMBERED:
            self._sound.clear()
        self._sound.add(text)

    def check_spelling(self, text: str, field: str) -> None:
        rule = parse_filter(text, field)
        column, former = self.column(rule.attribute), self._former.get(rule.attribute, ())
        if "\\" not in text and (slip := misspelling_in(rule, column, former)):
            raise InvalidInputError(f"{field}: {text!r}: {slip}")

    def _passing_all(self, mask: Array, where: tuple[Bound, ...]) -> Array:
        for bound in where:
            mask = mask & self.passing(bound)
        return mask

    def _sum_of(self, boosts: tuple[tuple[Bound, float], ...]) -> Array:
        bonus = np.zeros(self.size, np.float32)
        for bound, amount in boosts:
            bonus += self.passing(bound) * np.float32(amount)
        return bonus

    def _remember(self, name: Hashable, make: Callable[[], Array]) -> Array:
        if (now := time.time()) > self._remembered_until:
            self._remembered, self._remembered_until = {}, now + REMEMBERED_SECONDS
        if (array := self._remembered.get(name)) is None:
            array = make()
            if len(self._remembered) >= min(MOST_REMEMBERED, REMEMBERED_CELLS // self.size + 1):
                del self._remembered[next(iter(self._remembered))]
            self._remembered[name] = array
        return array
