"""Rotation: what a user has been shown and has ignored sinks for them, and comes back over days.

    shown = sum over the impressions since their last feedback on the item of  0.5 ^ (age / 3 days)

The item's odds are halved for each showing beyond the first two, at most eight times.
"""

import math
import time
from collections.abc import Mapping

import numpy as np

from tastegraph.model.data import DAY, Events, History, joined, take
from tastegraph.store.changes import Changes
from tastegraph.store.contents import IMPRESSION_DAYS

HALF_LIFE = 3 * DAY
FREE_SHOWINGS = 2
MOST_HALVINGS = 8

_NONE = Events.of()


class Impressions:
    """A snapshot's, in order of user, and all those of each user who has had a change since."""

    def __init__(self, stored: Events) -> None:
        self._stored = stored
        self._changed: dict[int, Events] = {}

    def of(self, user: int) -> Events:
        if (changed := self._changed.get(user)) is not None:
            return changed
        if not len(self._stored.user):
            return _NONE
        # Bounds of another type would have the whole column converted.
        return take(self._stored, slice(*self._stored.user.searchsorted(np.array([user, user + 1], np.int32))))

    def after(self, changes: Changes, types: list[int]) -> dict[int, Events]:
        """What to `update` with. It changes nothing, so it may run beside reads."""
        fresh, oldest = {}, time.time() - IMPRESSION_DAYS * DAY
        for user, (items, _, events) in changes.feedback.items():
            old, is_shown = self.of(user), np.isin(events.type, types)
            if len(old.item) or is_shown.any():
                whole = joined([take(old, ~np.isin(old.item, items)), take(events, is_shown)])
                fresh[user] = take(whole, whole.time >= oldest)
        return fresh | {user: _NONE for user, entity in changes.users.items() if entity is None}

    def update(self, users: Mapping[int, Events]) -> None:
        self._changed |= users


def sinking(shown: Events, history: History, now: float) -> dict[int, float]:
    """By item key, what to add to the score."""
    ages = np.maximum(now - shown.time, 0)
    amounts = shown.count * np.exp2(-ages / HALF_LIFE) * (ages <= IMPRESSION_DAYS * DAY)
    if len(history.item):
        at = np.minimum(history.item.searchsorted(shown.item), len(history.item) - 1)
        amounts[(history.item[at] == shown.item) & (history.time[at] >= shown.time)] = 0
    keys, places = np.unique(shown.item, return_inverse=True)
    halvings = np.minimum(np.bincount(places, amounts) - FREE_SHOWINGS, MOST_HALVINGS)
    return dict(zip(keys[halvings > 0].tolist(), (halvings[halvings > 0] * -math.log(2)).tolist(), strict=True))
