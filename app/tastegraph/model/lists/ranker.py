"""The list kernels, with the memory that they work in."""

import numpy as np

from tastegraph.model.answers import Profile, Ranked
from tastegraph.model.features import Features
from tastegraph.model.lists.candidates import Limits, Slots
from tastegraph.model.lists.catalogue import ItemTables
from tastegraph.model.lists.exposure import Exposure
from tastegraph.model.lists.ranking import CANDIDATES, Scored, score_items
from tastegraph.model.lists.signals import Blend, ListParts
from tastegraph.sparse.rows import Array

NO_KEYS = np.zeros(0, np.int32)
NO_BONUS = np.zeros(0, np.float32)
NO_LIMITS = Limits(np.zeros(0, bool), NO_KEYS, NO_BONUS, False)


class Ranker:
    """For one thread at a time."""

    def __init__(self, parts: ListParts, blend: Blend, features: Features) -> None:
        self.parts, self.blend = parts, blend
        self.catalogue = ItemTables(parts, features)
        self.exposure = Exposure(NO_KEYS, 0.0)
        self.slots = Slots.of(parts.head, len(self.catalogue))

    def top(self, profile: Profile, purpose: int, limits: Limits, n: int) -> Ranked:
        return Ranked(*self._score(profile, purpose, limits, n, max(CANDIDATES, 2 * n), NO_KEYS)[:3])

    def candidates(self, profile: Profile, purpose: int, limits: Limits) -> Scored:
        return self._score(profile, purpose, limits, -1, CANDIDATES, NO_KEYS)

    def given(self, profile: Profile, purpose: int, keys: Array) -> Scored:
        if keys.min(initial=0) < 0:
            raise ValueError("Only items that have a key can be scored.")
        self.catalogue.cover(keys.max(initial=0) + 1)
        return self._score(profile, purpose, NO_LIMITS, -1, 0, keys)

    def _score(self, profile: Profile, purpose: int, limits: Limits, n: int, count: int, given: Array) -> Scored:
        own, size = profile.history.item, len(limits.eligible)
        self.catalogue.cover(max(size, own.item(-1) + 1) if len(own) else size)
        items = self.catalogue.items
        if len(self.slots.slot) < len(items.is_new):
            self.slots = Slots.of(self.parts.head, len(items.is_new))
        return score_items(
            self.parts, self.blend, items, self.exposure, self.slots, profile, purpose, limits, n, count, given
        )
