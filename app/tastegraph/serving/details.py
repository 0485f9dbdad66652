"""Items' attributes and tags as they were written, for `fields` and `interests`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import orjson

from tastegraph.serving.facets import TAG_NAME
from tastegraph.sparse.rows import Array
from tastegraph.store.attributes import values_of
from tastegraph.store.entities import Entity
from tastegraph.store.records import Value


class PackedDetails(NamedTuple):
    """Each item's attributes as JSON, end to end in one array, which workers share."""

    text: Array  # uint8
    bounds: Array  # int64, by key

    @classmethod
    def of(cls, items: Sequence[Entity | None]) -> Self:
        texts = [orjson.dumps(_values(item)) for item in items]
        return cls(np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)]))


class Details:
    def __init__(self, packed: PackedDetails) -> None:
        self._text, self._bounds = packed.text.data, packed.bounds
        self._changed: dict[int, dict[str, Value]] = {}

    def update(self, items: Mapping[int, Entity | None]) -> None:
        self._changed |= {key: _values(item) for key, item in items.items()}

    def of(self, key: int) -> dict[str, Value]:
        if key in self._changed or not 0 <= key < len(self._bounds) - 1:
            return self._changed.get(key, {})
        text = self._text[self._bounds.item(key) : self._bounds.item(key + 1)]
        attributes: dict[str, Value] = orjson.loads(text)
        return attributes

    def named(self, key: int, names: Sequence[str]) -> dict[str, Value]:
        """Those of the names that the item has."""
        attributes = self.of(key)
        return {name: attributes[name] for name in names if name in attributes}


def _values(item: Entity | None) -> dict[str, Value]:
    """As in a filter, `tag` means the tags, and also an attribute of that name."""
    if item is None or not item.tags:
        return item.attributes if item else {}
    return item.attributes | {TAG_NAME: [*values_of(item.attributes.get(TAG_NAME, [])), *item.tags]}
