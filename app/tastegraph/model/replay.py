"""Feedback as a log of rows, and its replay: rows arrive in time order, with questions asked between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tastegraph.model.data import NO_BASKET, Dataset, Events, Histories, History, Ratings, joined, take
from tastegraph.model.feedback import PAUSE, combine, pair_codes, says_something
from tastegraph.model.trends import Trends
from tastegraph.sparse.rows import Array, row_pointers, run_starts, spans

RATING = 0  # stands beside the event types' keys, which start at 1; such a row's count is its rating
VISIT_START, MID_VISIT, NEXT_PICK = range(3)
TICKS = 200  # in a replay; the trends move at each


def chance(keys: Array, seed: int) -> Array:
    """A number from 0 to 1 for each key, whatever the other keys are, so a few more rows change few choices."""
    mixed = (keys.astype(np.uint64) + np.uint64(seed << 40 | 1)) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers: Array = mixed / 2.0**64
    return numbers


class Questions(NamedTuple):
    """For each: given the user's rows before `row`, which items come in the rows from there up to `stop`?"""

    kind: Array
    row: Array
    stop: Array


@dataclass(frozen=True)
class Log:
    data: Dataset
    rows: Events  # by user, oldest first. Ties fall by chance, and rows with no time are oldest

    @classmethod
    def of(cls, data: Dataset, seed: int = 0, users: Array | None = None) -> Self:
        """`users` marks those who are wanted; by default, all."""
        owners, cells, events = data.histories.users, data.histories.cells, data.events
        rated = ~np.isnan(cells.rating) & (True if users is None else users[owners])
        kinds, baskets = np.full(rated.sum(), RATING), np.full(rated.sum(), NO_BASKET)
        rows = Events.of(owners[rated], cells.item[rated], kinds, cells.rating[rated], cells.time[rated], baskets)
        if data.meanings:
            telling = says_something(data.meanings)[events.type] & (True if users is None else users[events.user])
            rows = joined([rows, take(events, telling)])
        return cls(
            data, take(rows, np.lexsort((chance(pair_codes(rows), seed), np.fmax(rows.time, -np.inf), rows.user)))
        )

    @cached_property
    def first_row(self) -> Array:
        """Of each user, with one more for the end."""
        return row_pointers(self.rows.user, self.data.n_users)

    def cells(self, rows: Array | slice) -> tuple[Array, History]:
        """These rows, combined, with the user of each cell."""
        return combine(*self._apart(rows), self.data.meanings)

    def history_before(self, row: int) -> History:
        return self.cells(slice(self.first_row[self.rows.user[row]], row))[1]

    def dataset(self, rows: Array) -> Dataset:
        """With only this feedback."""
        (users, cells), events = self.cells(rows), self._apart(rows)[1]
        return replace(self.data, histories=Histories(row_pointers(users, self.data.n_users), cells), events=events)

    def _apart(self, rows: Array | slice) -> tuple[Ratings, Events]:
        some = take(self.rows, rows)
        is_rating = some.type == RATING
        user, item, _, rating, time, _ = take(some, is_rating)
        return Ratings.of(user, item, rating, time), take(some, ~is_rating)


def visit_questions(log: Log, held: Array, most: int, seed: int = 0) -> Questions:
    """Up to `most` of each kind, on the held rows. A long visit is asked about more often, but not in proportion."""
    rows = log.rows
    opens = np.append(True, (np.diff(rows.user) != 0) | ~(np.diff(rows.time) <= PAUSE))
    visit_stop, lengths = _run_stops(np.flatnonzero(opens), len(opens))
    step_stop, _ = _run_stops(run_starts(rows.user, rows.time), len(opens))
    has_history = np.append(False, np.diff(rows.user) == 0)
    found = []
    for kind, wanted, odds, stop in (
        (VISIT_START, opens, 1, visit_stop),
        (MID_VISIT, ~opens, lengths**-0.5, visit_stop),
        (NEXT_PICK, has_history, lengths**-0.5, step_stop),
    ):
        places = np.flatnonzero(held & wanted)
        chosen = places[np.argsort((chance(pair_codes(rows), seed + 1 + kind) / odds)[places])[:most]]
        found.append((np.full(len(chosen), kind), chosen, stop[chosen]))
    return Questions(*map(np.concatenate, zip(*found, strict=True)))


def replay(log: Log, held: Array, questions: Questions, trends: Trends) -> Iterator[tuple[int, int, int]]:
    """Each question in its turn, as (kind, row, stop), with `trends` moved up to it. They lack the held rows."""
    rows, live = log.rows, np.flatnonzero(held)
    live = live[np.lexsort((chance(rows.user[live], 0), rows.time[live]))]
    tick_of = np.full(len(held), -1)
    tick_of[live] = np.arange(len(live)) * TICKS // max(len(live), 1)
    pairs = pair_codes(rows)
    by_pair = np.flatnonzero(np.isin(pairs, pairs[live]))
    by_pair = by_pair[np.argsort(pairs[by_pair], kind="stable")]
    ordered, asked_at = pairs[by_pair], tick_of[questions.row]
    for tick in range(TICKS):
        yield from zip(*(column[asked_at == tick].tolist() for column in questions), strict=True)
        touched = np.unique(pairs[live[tick_of[live] == tick]])
        own = by_pair[spans(ordered.searchsorted(touched), ordered.searchsorted(touched, "right"))]
        if len(own):
            trends.replace(*log.cells(own[tick_of[own] < tick]), *log.cells(own[tick_of[own] <= tick]))


def _run_stops(starts: Array, size: int) -> tuple[Array, Array]:
    """For each place, where its run stops and how long that is."""
    lengths = np.diff(starts, append=size)
    return (starts + lengths).repeat(lengths), lengths.repeat(lengths)
