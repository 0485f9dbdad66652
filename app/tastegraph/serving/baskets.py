"""Which items turn up together. A basket is the events that share a basket id, or else one user's feedback in a day.

    together(i, j) = votes of the people who had i and j in one basket / (people(j) + DAMPING * people(i) + 1)

A person has one vote, however many such baskets they have. It shrinks if their baskets with i hold far more items than
other people's do, and again if their history is far longer.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tastegraph.model.data import DAY, NO_BASKET, Events, History
from tastegraph.model.feedback import HOUR
from tastegraph.model.replay import RATING
from tastegraph.serving.companions import NONE, Lines, Packing, Reading, count_votes, gather_items
from tastegraph.sparse.rows import Array, grown, run_starts, spans

LATEST_ROWS = 2_000_000  # of events, and again of ratings; older ones say little of what sells together now
# For one answer; a hit item's people are sampled.
ROWS_READ, BASKETS_READ = 100_000, 2_000
ROWS_A_BASKET, BASKETS_A_PERSON = 1_000, 20  # so that no one person uses up the sample
DAMPING = 0.2  # of the item's own people; without it, the rarest companion would always win
FAR_MORE = 3  # times the median
SMALL_BASKET, SHORT_HISTORY = 5, 30  # items; the least that a median is taken to be
FEWEST_VOTES = 0.3  # or a crawler's items would fill the end of every short list
LOW_HALF = 0xFFFFFFFF
PERIODS_REMEMBERED = 12
SCORES_REMEMBERED = 2**20  # in all, and 8 bytes each
LEAST_COST = 64  # of remembering one item, in scores


class Period(NamedTuple):
    """The lines to count."""

    kinds: tuple[int, ...]
    first_hour: float = -np.inf


class Companions(NamedTuple):
    keys: Array  # int32, each once
    scores: Array  # float32


NO_COMPANIONS = Companions(np.zeros(0, np.int32), np.zeros(0, np.float32))


def lines_of(users: Array, cells: History, events: Events, liked_from: float) -> Lines:
    """In order of pair. A line's kind is an event type's key, or RATING."""
    liked = _latest(cells.time, cells.rating >= liked_from)
    acted = _latest(events.time, np.ones(len(events.time), bool))
    user, item = np.append(users[liked], events.user[acted]), np.append(cells.item[liked], events.item[acted])
    kind = np.append(np.full(len(liked), RATING, np.int32), events.type[acted])
    named = np.append(np.full(len(liked), NO_BASKET), events.basket[acted])
    time = np.nan_to_num(np.append(cells.time[liked], events.time[acted]))
    basket = np.where(named == NO_BASKET, pair_of(time // DAY, user), named)
    lines = Lines(pair_of(item, user), kind, basket, (time // HOUR).astype(np.int32))
    lines = lines.take(np.lexsort((-lines.hour, lines.kind, lines.basket, lines.pair)))
    return lines.take(run_starts(lines.pair, lines.kind, lines.basket))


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
        pair, kind, basket, _ = lines.take(order)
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
        # For a period, once asked for: each item's number of people, and each person's number of items.
        self._totals: dict[Period, list[Array]] = {}
        self._room = np.zeros(0, np.int32)  # for the kernels, by item
        self.forget()

    def forget(self) -> None:
        """Any feedback may change any item's companions, so they are kept only until the next."""
        self._remembered: dict[tuple[int, tuple[int, ...]], Companions] = {}
        self._remembered_scores = 0

    def replace(self, pairs: Array, lines: Lines) -> None:
        """`lines` are all that is left of these pairs."""
        self.forget()
        index, recent = self._index, self._recent
        rows, stale = _rows_of(index.lines, pairs), _rows_of(recent, pairs)
        rows = rows[~self._replaced[index.places[rows]]]
        self._replaced[index.places[rows]] = True
        kept = Lines(*(np.delete(column, stale) for column in recent)) if len(stale) else recent
        places = np.searchsorted(kept.pair, lines.pair)
        self._recent = Lines(*(np.insert(old, places, new) for old, new in zip(kept, lines, strict=True)))
        self._highest_kind = int(lines.kind.max(initial=self._highest_kind))
        for period in self._totals:
            self._add_to_totals(period, index.lines.take(rows), -1)
            self._add_to_totals(period, recent.take(stale), -1)
            self._add_to_totals(period, lines, 1)

    def people(self, kinds: tuple[int, ...], since: float, size: int) -> Array:
        """For each item, how many users have a line of these kinds from the hour of `since` on."""
        return grown(self._totals_of(Period(kinds, np.floor(since / HOUR)))[0], size)[:size].astype(np.float32)

    def kinds_of(self, item: int, user: int) -> set[int]:
        """The kinds of feedback that the user gave the item."""
        pair, index = np.array([item << 32 | user]), self._index
        rows = _rows_of(index.lines, pair)
        stored = index.lines.kind[rows[~self._replaced[index.places[rows]]]]
        return {*stored.tolist(), *self._recent.kind[_rows_of(self._recent, pair)].tolist()}

    def companions(self, item: int, kinds: tuple[int, ...], size: int) -> Companions:
        """Each j that has enough votes, with the log of together(item, j). Every key is below `size`."""
        if (found := self._remembered.get((item, kinds))) is None:
            if self._remembered_scores > SCORES_REMEMBERED:
                self.forget()
            self._room = grown(self._room, size, NONE)
            found = self._remembered[item, kinds] = self._count(item, kinds)
            self._remembered_scores += LEAST_COST + len(found.keys)
        return found

    def _count(self, item: int, kinds: tuple[int, ...]) -> Companions:
        wanted = self._wanted(kinds)
        users, baskets = self._baskets_of(item, wanted)
        if not len(users):
            return NO_COMPANIONS
        sample, read = self._sample(users, baskets)
        items, counts = gather_items(read, self._index.packed, self._replaced, self._recent, wanted, self._room)
        people, histories = self._totals_of(Period(kinds))
        weights = _weights(counts, SMALL_BASKET) * _weights(histories[sample], SHORT_HISTORY)
        # A basket with an id is an order and no crawl, so its items are listed however little each weighs.
        has_order = np.bincount(read.person, read.basket & LOW_HALF != sample[read.person]) > 0
        others, votes = count_votes(items, counts, weights, has_order, FEWEST_VOTES, self._room)
        own = people.item(item)
        scores = np.log(votes * (own / len(sample)) / (people.take(others) + (DAMPING * own + 1)))
        return Companions(others.copy(), scores.astype(np.float32))

    def _sample(self, users: Array, baskets: Array) -> tuple[Array, Reading]:
        """As many of these users as one answer can afford, and their baskets."""
        firsts = run_starts(users)
        ends = np.concatenate((firsts[1:], [len(users)]))
        firsts, most = np.maximum(firsts, ends - BASKETS_A_PERSON), BASKETS_READ
        for _ in range(2):  # the first round finds how much a person costs
            first, end = _thinned(firsts, most), _thinned(ends, most)
            own = baskets[spans(first, end)]
            starts, stops = self._index.runs(own)
            stops = np.minimum(stops, starts + ROWS_A_BASKET)
            if (cost := max(len(own) / BASKETS_READ, (stops - starts).sum() / ROWS_READ)) <= 1:
                break
            most = max(int(len(first) / cost), 1)
        return users[first], Reading(np.arange(len(first)).repeat(end - first), own, starts, stops)

    def _wanted(self, kinds: tuple[int, ...]) -> Array:
        """A mask over every kind that a line has."""
        wanted = np.zeros(max((self._highest_kind, *kinds)) + 1, bool)
        wanted[list(kinds)] = True
        return wanted

    def _baskets_of(self, item: int, wanted: Array) -> tuple[Array, Array]:
        """The user and the basket of each of its lines, by user."""
        stored, recent, bounds = self._index.lines, self._recent, (item << 32, item + 1 << 32)
        old, new = slice(*stored.pair.searchsorted(bounds)), slice(*recent.pair.searchsorted(bounds))
        standing = wanted.take(stored.kind[old]) & ~self._replaced.take(self._index.places[old])
        pairs, baskets = stored.pair[old][standing], stored.basket[old][standing]
        if new.start < new.stop:
            fresh = wanted.take(recent.kind[new])
            pairs, baskets = np.append(pairs, recent.pair[new][fresh]), np.append(baskets, recent.basket[new][fresh])
            order = np.argsort(pairs, kind="stable")
            pairs, baskets = pairs[order], baskets[order]
        return pairs & LOW_HALF, baskets

    def _totals_of(self, period: Period) -> list[Array]:
        if period not in self._totals:
            if len(self._totals) >= PERIODS_REMEMBERED:
                del self._totals[next(iter(self._totals))]
            self._totals[period] = [np.zeros(0, np.int32)] * 2
            self._add_to_totals(period, self._index.lines, 1, ~self._replaced[self._index.places])
            self._add_to_totals(period, self._recent, 1)
        return self._totals[period]

    def _add_to_totals(self, period: Period, lines: Lines, amount: int, only: Array | bool = True) -> None:
        """`lines` has each pair's lines side by side."""
        if len(pairs := lines.pair[self._wanted(period.kinds)[lines.kind] & (lines.hour >= period.first_hour) & only]):
            pairs, totals = pairs[run_starts(pairs)], self._totals[period]
            for side, keys in enumerate((pairs >> 32, pairs & LOW_HALF)):
                totals[side] = grown(totals[side], keys.max() + 1)
                np.add.at(totals[side], keys, np.int32(amount))


def warm_basket_kernel() -> None:
    lines = lines_of(np.zeros(1, np.int32), History.of([0], rating=1), Events.of(), 0)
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


def _weights(sizes: Array, least: int) -> Array:
    """1 up to FAR_MORE times the median, then in inverse proportion. Of a crawler alone, the median is `least`."""
    middle, ordered = len(sizes) // 2, np.concatenate((sizes, [least]))
    ordered.partition(middle)
    median = max(ordered.item(middle), least)
    weights: Array = np.minimum(FAR_MORE * median / np.maximum(sizes, 1), 1)
    return weights


def _thinned(values: Array, most: int) -> Array:
    """Evenly spaced. Users' keys are in order of arrival, so every period gets its share."""
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]
