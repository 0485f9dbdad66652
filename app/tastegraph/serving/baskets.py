"""Which items turn up together. A basket is the events that share a basket id, or else one user's feedback in a day."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.model.data import DAY, NO_BASKET, Events, History
from tastegraph.model.replay import RATING
from tastegraph.serving.companions import Lines, Packing, count_holders
from tastegraph.sparse.rows import Array, grown, run_starts, spans

LATEST_ROWS = 2_000_000  # of events, and again of ratings; older ones say little of what sells together now
# For one answer; a hit item's baskets are sampled. On MovieLens 1M, this many rows find 9 of the exact top 10.
ROWS_READ = 100_000
BASKETS_READ = 2_000
DAMPING = 0.2  # of the item's own baskets; without it, the rarest companion would always win


def lines_of(users: Array, cells: History, events: Events, liked_from: float) -> Lines:
    """In order of pair. A line's kind is an event type's key, or RATING."""
    liked = _latest(cells.time, cells.rating >= liked_from)
    acted = _latest(events.time, np.ones(len(events.time), bool))
    user, item = np.append(users[liked], events.user[acted]), np.append(cells.item[liked], events.item[acted])
    kind = np.append(np.full(len(liked), RATING, np.int32), events.type[acted])
    named = np.append(np.full(len(liked), NO_BASKET), events.basket[acted])
    day = np.nan_to_num(np.append(cells.time[liked], events.time[acted]) // DAY).astype(np.int64)
    basket = np.where(named == NO_BASKET, pair_of(day, user), named)
    lines = Lines(pair_of(item, user), kind, basket)
    lines = lines.take(np.lexsort((lines.kind, lines.basket, lines.pair)))
    return lines.take(run_starts(*lines))


@dataclass(frozen=True)
class BasketIndex:
    lines: Lines
    places: Array  # int32; of each line in `packed`
    packed: Packing
    baskets: Array  # each once, in order
    bounds: Array  # of each one's run in `packed`

    @classmethod
    def of(cls, lines: Lines) -> Self:
        order = np.argsort(lines.basket, kind="stable")
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order), dtype=np.int32)
        pair, kind, basket = lines.take(order)
        packed, starts = Packing((pair >> 32).astype(np.int32), kind), run_starts(basket)
        return cls(lines, places, packed, basket[starts], np.append(starts, len(order)))

    def runs(self, baskets: Array) -> tuple[Array, Array]:
        """Where each starts and stops in `packed`. An unknown basket's run is empty."""
        return self.bounds[self.baskets.searchsorted(baskets)], self.bounds[self.baskets.searchsorted(baskets, "right")]


class Baskets:
    """A snapshot's lines, less those that were replaced, plus those written since."""

    def __init__(self, index: BasketIndex) -> None:
        self._index = index
        self._replaced = np.zeros(len(index.places), bool)  # in the order of `packed`
        self._recent = index.lines.take(slice(0))
        self._highest_kind = int(index.packed.kind.max(initial=RATING))
        self._totals: dict[tuple[int, ...], Array] = {}  # each item's lines of these kinds, once asked for

    def replace(self, pairs: Array, lines: Lines) -> None:
        """`lines` are all that is left of these pairs."""
        index, recent = self._index, self._recent
        rows, stale = _rows_of(index.lines, pairs), _rows_of(recent, pairs)
        rows = rows[~self._replaced[index.places[rows]]]
        self._replaced[index.places[rows]] = True
        kept = Lines(*(np.delete(column, stale) for column in recent)) if len(stale) else recent
        places = np.searchsorted(kept.pair, lines.pair)
        self._recent = Lines(*(np.insert(old, places, new) for old, new in zip(kept, lines, strict=True)))
        self._highest_kind = int(lines.kind.max(initial=self._highest_kind))
        for kinds in self._totals:
            self._add_to_totals(kinds, index.lines.take(rows), -1)
            self._add_to_totals(kinds, recent.take(stale), -1)
            self._add_to_totals(kinds, lines, 1)

    def companions(self, item: int, kinds: tuple[int, ...], size: int) -> Array:
        """For each item, the log of the share of its baskets that hold `item` too; minus infinity if none does."""
        index, wanted = self._index, self._wanted(kinds)
        every = self._baskets_of(item, wanted)
        sample = _thinned(every, BASKETS_READ)
        starts, stops = index.runs(sample)
        if (rows := int((stops - starts).sum())) > ROWS_READ:
            most = max(len(sample) * ROWS_READ // rows, 1)
            sample, starts, stops = (_thinned(column, most) for column in (sample, starts, stops))
        shared = count_holders(sample, starts, stops, index.packed, self._replaced, self._recent, wanted, size)

        others = np.flatnonzero(shared > 0)
        estimates = shared[others] * (len(every) / max(len(sample), 1))
        scores = np.full(size, -np.inf, np.float32)
        scores[others] = np.log(estimates / (self._totals_of(kinds)[others] + (DAMPING * len(every) + 1)))
        return scores

    def _wanted(self, kinds: tuple[int, ...]) -> Array:
        """A mask over every kind that a line has."""
        wanted = np.zeros(max((self._highest_kind, *kinds)) + 1, bool)
        wanted[list(kinds)] = True
        return wanted

    def _baskets_of(self, item: int, wanted: Array) -> Array:
        """Each once, in order."""
        stored, recent, bounds = self._index.lines, self._recent, (item << 32, item + 1 << 32)
        old, new = slice(*stored.pair.searchsorted(bounds)), slice(*recent.pair.searchsorted(bounds))
        standing = wanted.take(stored.kind[old]) & ~self._replaced.take(self._index.places[old])
        found = np.concatenate([stored.basket[old][standing], recent.basket[new][wanted.take(recent.kind[new])]])
        found.sort()
        distinct: Array = found[run_starts(found)]
        return distinct

    def _totals_of(self, kinds: tuple[int, ...]) -> Array:
        if kinds not in self._totals:
            packed = self._index.packed
            self._totals[kinds] = np.bincount(packed.item[self._wanted(kinds)[packed.kind] & ~self._replaced])
            self._add_to_totals(kinds, self._recent, 1)
        return self._totals[kinds]

    def _add_to_totals(self, kinds: tuple[int, ...], lines: Lines, amount: int) -> None:
        if len(lines.pair):
            items = lines.pair[self._wanted(kinds)[lines.kind]] >> 32
            self._totals[kinds] = grown(self._totals[kinds], items.max(initial=0) + 1)
            np.add.at(self._totals[kinds], items, amount)


def warm_basket_kernel() -> None:
    lines = lines_of(np.zeros(0, np.int32), History.of(), Events.of(), 0)
    Baskets(BasketIndex.of(lines)).companions(0, (RATING,), 1)


def pair_of(high: Array, low: Array) -> Array:
    pairs: Array = high.astype(np.int64) << 32 | low
    return pairs


def _latest(times: Array, wanted: Array) -> Array:
    """The places of the newest wanted rows."""
    rows = np.flatnonzero(wanted)
    if len(rows) <= LATEST_ROWS:
        return rows
    return rows[np.argpartition(np.nan_to_num(times[rows], copy=False), -LATEST_ROWS)[-LATEST_ROWS:]]


def _rows_of(lines: Lines, pairs: Array) -> Array:
    return spans(np.searchsorted(lines.pair, pairs), np.searchsorted(lines.pair, pairs, "right"))


def _thinned(values: Array, most: int) -> Array:
    """Evenly spaced. Baskets are in order of day, or of a hash, so every period gets its share."""
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]
