"""The list kernels, with the tables and the memory that they work in."""

from collections.abc import Mapping

import numpy as np

from tastegraph.model.answers import Accounts, Profile
from tastegraph.model.lists.blend import EVERY, Scored, score_items
from tastegraph.model.lists.catalogue import Catalogue
from tastegraph.model.lists.causes import find_causes
from tastegraph.model.lists.evidence import Workspace, read_history
from tastegraph.model.lists.layout import NO_KEYS, NO_REPEATS, WITH_REPEATS, Ask
from tastegraph.model.lists.tables import ListTables
from tastegraph.model.signals.kinds import Habit
from tastegraph.model.terms import Descriptions
from tastegraph.model.trends import Trends
from tastegraph.sparse.rows import Array

CAUSES_NAMED = 5  # for each signal; a long history has hundreds
BOOSTS_KEPT = 32
NO_MASK, NO_HABITS = np.zeros(0, bool), np.zeros((0, 0), np.float32)


class Ranker:
    """For one thread at a time."""

    def __init__(
        self,
        tables: ListTables,
        weights: Mapping[str, Array],
        of_users: Array,
        descriptions: Descriptions,
        trends: Trends,
    ) -> None:
        self.tables, self.trends, self.plan = tables, trends, tables.plan(weights, of_users)
        self.catalogue = Catalogue(tables, self.plan, descriptions)
        self.signals = tuple(dict.fromkeys(signal.name for signal, _ in tables.columns))
        self._signal_of = np.array([self.signals.index(signal.name) for signal, _ in tables.columns])
        self._habits = [reading for _, reading in tables.of_kind(Habit)]
        self._work = Workspace.of(self.plan, 0, 0)
        self._boosts: dict[tuple[int, int], tuple[Array, Array, Array]] = {}

    def top(self, profile: Profile, ask: Ask, given: Array = NO_KEYS) -> Scored:
        own, catalogue = profile.history.item, self.catalogue
        catalogue.cover(max(len(ask.eligible), own.item(-1) + 1 if len(own) else 0))
        catalogue.follow(self.trends)
        if self._work.slot.size < len(catalogue) or self._work.by_term.shape[1] < len(catalogue.codes):
            self._work = Workspace.of(self.plan, len(catalogue), 2 * len(catalogue.codes))
        if len(ask.bonus) and len(ask.eligible):
            ask = ask._replace(boosted=self._boosted(ask.bonus, ask.eligible))
        habits = NO_HABITS
        if ask.repeats != NO_REPEATS and len(own) and self._habits:
            made = {
                values: values(profile.history, self.trends.present) for values in {own.values for own in self._habits}
            }
            habits = np.array([made[reading.values][reading.row] for reading in self._habits])
        scale, since = self.tables.scale, self.trends.visits_since
        return score_items(self.plan, catalogue.items, self._work, scale, profile, habits, since, ask, given)

    def _boosted(self, bonus: Array, eligible: Array) -> Array:
        """Callers keep one array for each boost and filter, and never change it, so it is known by its identity."""
        if (known := self._boosts.get(name := (id(bonus), id(eligible)))) is None:
            if len(self._boosts) >= BOOSTS_KEPT:
                self._boosts.clear()
            keys = np.flatnonzero((bonus[: len(eligible)] > 0) & eligible).astype(np.int32)
            busiest_first = np.argsort(self.catalogue.items.row[keys].view(np.uint32), kind="stable")
            known = self._boosts[name] = keys[busiest_first], bonus, eligible
        return known[0]

    def given(self, profile: Profile, purpose: int, keys: Array) -> Scored:
        """These items, in this order."""
        if keys.min(initial=0) < 0:
            raise ValueError("Only items that have a key can be scored.")
        self.catalogue.cover(keys.max(initial=0) + 1)
        own = profile.history.item
        is_own = len(own) and (own.take(own.searchsorted(keys), mode="clip") == keys).any()
        return self.top(
            profile, Ask(EVERY, NO_MASK, purpose=purpose, repeats=WITH_REPEATS if is_own else NO_REPEATS), keys
        )

    def explain(self, profile: Profile, purpose: int, keys: Array) -> Accounts:
        """No key may come twice."""
        scored, accounts = self.given(profile, purpose, keys), Accounts.blank(self.signals, len(keys), CAUSES_NAMED)
        weights = self.plan.weights[scored.situation, scored.standings]
        shares = np.einsum("ict,cit->ci", weights, terms_of(scored.values), order="C")
        np.add.at(accounts.shares.T, self._signal_of, shares)
        own = read_history(self.plan, self.tables.scale, profile, purpose, self.trends.visits_since, True)
        out = accounts.counts, accounts.causes, accounts.portions
        find_causes(self.plan, self.catalogue.items, self._work, profile, own, keys, shares, self._signal_of, out)
        return accounts


def terms_of(values: Array) -> Array:
    """What the two weights of a reading multiply, along a new last axis."""
    return np.stack([values, np.copysign(np.sqrt(abs(values)), values)], axis=-1)
