"""Which items may be listed.

Where the catalogue describes nearly every item with feedback, an id outside it is most likely a slip, such as
`undefined`. These strays are kept, and ranked for whoever names them, but are in no other list until described.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.sparse.rows import Array, grown
from tastegraph.store.entities import Entity
from tastegraph.store.hiding import NEARLY_ALL


@dataclass
class Visibility:
    """By item key. It follows from the store's contents alone, so replicas and restarts agree."""

    shown: Array  # neither hidden nor deleted
    described: Array
    detailed: Array  # with a title or an attribute; a mere list of ids is no catalogue
    users: Array  # how many have feedback on the item

    @classmethod
    def of(cls, items: list[Entity | None], deleted_ids: Container[str], feedback_items: Array) -> Self:
        shown, described, detailed = np.zeros((3, len(items)), bool)
        visibility = cls(shown, described, detailed, np.bincount(feedback_items, minlength=len(items)))
        visibility.update(dict(enumerate(items)), deleted_ids)
        return visibility

    def grow(self, size: int) -> None:
        vars(self).update({name: grown(array, size) for name, array in vars(self).items()})

    def update(self, items: Mapping[int, Entity | None], deleted_ids: Container[str]) -> None:
        for key, item in items.items():
            self.shown[key] = item is not None and item.is_shown(deleted_ids)
            self.described[key] = item is not None and item.described
            self.detailed[key] = item is not None and bool(item.title or item.attributes)

    def count_feedback(self, removed: Array, added: Array) -> bool:
        """Both hold an item's key for each user. Returns whether any item gained its first user or lost its last."""
        touched = np.concatenate([removed, added])
        before = self.users[touched] > 0
        np.subtract.at(self.users, removed, 1)
        np.add.at(self.users, added, 1)
        return not np.array_equal(before, self.users[touched] > 0)

    def strays(self) -> Array:
        in_use = self.shown & (self.users > 0)
        has_catalogue = np.count_nonzero(self.detailed & in_use) >= NEARLY_ALL * max(int(np.count_nonzero(in_use)), 1)
        strays: Array = self.shown & ~self.described & has_catalogue
        return strays
