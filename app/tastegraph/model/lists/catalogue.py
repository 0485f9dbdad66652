"""What the lists know of each item now, including those that arrived or changed after training."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from tastegraph.model.lists.layout import COLD, FRESH, SITUATIONS, START_MEDIUM, UNKNOWN_USER, Items, Plan
from tastegraph.model.lists.tables import ListTables
from tastegraph.model.signals.kinds import ByItem, ItemFacts
from tastegraph.model.terms import Descriptions, best_holders
from tastegraph.model.trends import ALL_TIME, Trends
from tastegraph.sparse.rows import Array, Rows, grown, spans
from tastegraph.sparse.short_vectors import RANK

HOLDERS = 100  # of a term, through which an item's lookalikes are found
LEADERS = 400
WARM_FROM = 3.0  # typical votes; from then on its takers say more of a new item than its description does
SPARE = 1.125  # room to grow, so that items arriving one by one do not each copy every table


class Catalogue:
    def __init__(self, tables: ListTables, plan: Plan, descriptions: Descriptions) -> None:
        self._tables, self._plan, self._numbers = tables, plan, tables.of_kind(ByItem)
        size = max(descriptions.words.height, tables.known.max(initial=0) + 1)
        self.codes = np.unique(np.concatenate([channel.indices for channel in descriptions]))  # of each term
        self._snapshot_terms, self._later_terms = len(self.codes), dict[int, int]()
        self._cells, self._described_since = 0, np.zeros(0, np.int32)
        row, keys = np.full(size, -1, np.int32), np.zeros(0, np.int32)
        row[tables.known] = np.arange(len(tables.known))
        self.items = Items(
            row,
            np.zeros(size, bool),
            np.zeros((size, RANK + 1), np.float32),
            np.zeros((size, len(self._numbers)), np.float32),
            np.zeros((len(SITUATIONS), size), np.float32),
            keys,
            np.zeros((size, len(descriptions) + 1), np.int64),
            keys,
            np.zeros(0, np.float32),
            *[Rows.empty(len(self.codes))] * 2,
        )
        self._stale: set[int] | None = None
        self._is_counted = np.zeros(size, bool)
        keys = np.arange(descriptions.words.height, dtype=np.int32)
        self._set_terms(keys, descriptions)
        self.items = self.items._replace(holders=self._holders(keys))

    def __len__(self) -> int:
        return len(self.items.row)

    def cover(self, size: int) -> None:
        """Make room for every key below `size`."""
        if size > len(self):
            size, old, self._stale = int(size * SPARE), self.items, None
            longer: dict[str, Any] = {
                name: grown(getattr(old, name), size) for name in ("is_cold", "described", "numbers", "term_bounds")
            }
            appeal = np.zeros((len(SITUATIONS), size), np.float32)
            self.items = old._replace(row=grown(old.row, size, -1), appeal=appeal, **longer)

    def describe(self, keys: Array, descriptions: Descriptions) -> None:
        """Items that are new, or have changed, since the snapshot."""
        self.cover(keys.max() + 1)
        self._set_terms(keys, descriptions)
        self._described_since = np.union1d(self._described_since, keys)
        holders = self.items.holders.padded(len(self.codes))
        self.items = self.items._replace(holders=holders, new_holders=self._holders(self._described_since))
        if self._stale is not None:
            self._stale.update(keys.tolist())

    def follow(self, trends: Trends) -> None:
        """Bring the numbers by item up to date with the counts."""
        if trends.changed is None or self._stale is None:
            self.cover(trends.counts.shape[1])
            trends.grow(len(self))
            is_counted = trends.counts[ALL_TIME, : len(self)] != 0
            if self._stale is None:
                self._set_numbers(np.arange(len(self)), trends)
            else:  # time does nothing to an item that nobody took
                self._is_counted[list(self._stale)] = True
                self._set_numbers(np.flatnonzero(is_counted | self._is_counted | (self.items.row >= 0)), trends)
            self._is_counted = is_counted
        elif trends.changed or self._stale:
            self._set_numbers(keys := np.array([*trends.changed, *self._stale]), trends)
            self._is_counted[keys] = True
        else:
            return
        trends.changed, self._stale = set(), set()

    def _set_numbers(self, keys: Array, trends: Trends) -> None:
        items, first = self.items, sum(map(len, (self._plan.spreads, self._plan.dots, self._plan.matches)))
        counts = np.maximum(trends.counts.take(keys, axis=1), 0, dtype=np.float32) / np.float32(trends.typical_vote)
        facts = ItemFacts(counts, trends.pace, items.row[keys] < 0, items.described[keys, -1], np.zeros(len(keys)))
        values = np.empty((len(self._numbers), len(keys)), np.float32)
        for row, (name, reading) in zip(values, self._numbers, strict=True):
            if (learned := self._tables.numbers.get(name)) is not None:
                facts = facts._replace(learned=np.where(facts.is_new, 0, learned.take(keys, mode="clip")))
            row[:] = reading.value(facts)
        weights = self._plan.weights[:, :, first : first + len(values), 0].copy()  # a number by item has no root
        items.numbers[keys], items.is_cold[keys] = values.T, facts.is_new & (counts[ALL_TIME] < WARM_FROM)
        items.appeal[:, keys] = np.where(items.is_cold[keys], weights[:, COLD] @ values, weights[:, FRESH] @ values)

        rivals = keys if trends.changed is None or self._stale is None else np.union1d(items.leaders, keys)
        rivals = rivals[~items.is_cold[rivals]]
        if len(rivals) > LEADERS:
            appeal = items.appeal[UNKNOWN_USER, rivals] + items.appeal[START_MEDIUM, rivals]
            rivals = np.sort(rivals[np.argpartition(-appeal, LEADERS)[:LEADERS]])
        self.items = items._replace(leaders=rivals.astype(np.int32))

    def _set_terms(self, keys: Array, descriptions: Descriptions) -> None:
        """Append the items' cells; those that they had are left behind until the next snapshot."""
        terms, items = self._tables.terms, self.items
        channels = [terms.weigh(channel)._replace(indices=self._terms_of(channel.indices)) for channel in descriptions]
        width = len(self.codes)
        cells = Rows.of(sp.hstack([channel.matrix(width) for channel in channels], format="csr").sorted_indices())
        first, self._cells = self._cells, self._cells + len(cells.data)
        if self._cells > len(items.term):
            size = int(self._cells * SPARE)
            self.items = items = items._replace(term=grown(items.term, size), amount=grown(items.amount, size))
        items.term[first : self._cells], items.amount[first : self._cells] = cells.indices % max(width, 1), cells.data
        lengths = [first + cells.indptr[:-1], *(np.diff(channel.indptr) for channel in channels)]
        items.term_bounds[keys] = np.cumsum(lengths, axis=0).T
        if self._tables.guess:
            items.described[keys] = self._tables.guess.of(terms, descriptions)

    def _terms_of(self, codes: Array) -> Array:
        """Each code's term. One that no item had at the snapshot gets the next."""
        ordered, later = self.codes[: self._snapshot_terms], self._later_terms
        terms = ordered.searchsorted(codes).astype(np.int32)
        unknown = np.flatnonzero(np.append(ordered, -1)[terms] != codes)
        terms[unknown] = [later.setdefault(code, len(ordered) + len(later)) for code in codes[unknown].tolist()]
        self.codes = np.append(ordered, np.array(list(later), np.int32))
        return terms

    def _holders(self, keys: Array) -> Rows:
        items = self.items
        starts, stops = items.term_bounds[keys, 0], items.term_bounds[keys, -1]
        cells = spans(starts, stops)
        vectors = Rows(np.append(0, np.cumsum(stops - starts)), items.term[cells], items.amount[cells])
        # Among equals the busier come first, and new items before all, since nothing else leads to them.
        holders = best_holders(vectors.matrix(len(self.codes)), (items.row[keys] + 2.0) ** -0.01, HOLDERS)
        return holders._replace(indices=keys[holders.indices].astype(np.int32))
