"""Rows held out of the user's own data, on which the blends are fitted and each version is scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tastegraph.model.data import Dataset, Histories, take
from tastegraph.model.feedback import pair_codes
from tastegraph.model.replay import VISIT_START, Log, chance, replay, visit_questions
from tastegraph.model.trends import Trends
from tastegraph.sparse.rows import Array, largest, run_starts

LATEST_SHARE, RANDOM_SHARE = 0.1, 0.2
FEWEST_LATEST = 10_000  # rows; small data holds out more, up to RANDOM_SHARE
MOST_CELLS = 3_000_000  # past this, the trial works on a sample of the users
MOST_RANDOM_USERS = 6_000
# Where the held rows have too few newcomers to learn from, other users are hidden whole and stand in for them.
FEWEST_NEWCOMERS, NEWCOMERS = 150, 600
MOST_HIDDEN_USERS, HIDDEN_ITEMS = 0.15, 0.05  # as shares
FIRST_CELLS = np.array([1, 2, 3, 5, 8, 13])  # how much a newcomer may have told us


def latest_stretch(times: Array, share: float) -> Array | None:
    """Marks the latest share of the rows; None if their times cannot tell that from the rest."""
    timed = times[~np.isnan(times)]
    if len(timed) < 2 * share * len(times):
        return None
    cut = np.quantile(timed, 1 - share * len(times) / len(timed))
    # Where the cut falls among rows of one time, they all go to whichever side leaves a usable share.
    return next((held for held in (times > cut, times >= cut) if share / 4 < held.mean() < 3 * share), None)


def random_pairs(log: Log, share: float, seed: int) -> Array:
    """Marks rows by chance. A user's rating of an item and their events on it fall on the same side."""
    return chance(pair_codes(log.rows), seed) < share


def places_from_end(histories: Histories, rng: np.random.Generator) -> Array:
    """Each cell's place in its history, the latest being 0. Ties fall at random, and untimed cells are oldest."""
    users = histories.users
    places = np.empty(len(users), np.int64)
    places[np.lexsort((rng.random(len(users)), -histories.cells.time, users))] = (
        np.arange(len(users)) - histories.indptr[users]
    )
    return places


def with_cells(data: Dataset, cells: Array) -> Dataset:
    """With only these cells, and the events that they were made of."""
    histories = data.histories.where(cells)
    pairs = histories.users.astype(np.int64) << 32 | histories.cells.item
    return replace(data, histories=histories, events=take(data.events, np.isin(pair_codes(data.events), pairs)))


@dataclass(frozen=True)
class Holdout:
    """The latest stretch of time or, with no times, a random fifth; and some users and items, hidden whole."""

    log: Log  # without the hidden items. Each user's held rows come last
    held: Array
    is_timed: bool
    hidden_users: Array
    of_hidden_items: Log
    seed: int

    @classmethod
    def of(cls, data: Dataset, seed: int) -> Self:
        everyone, size = np.arange(data.n_users), len(data.histories.cells.item)
        log = Log.of(data, seed, chance(everyone, seed) < MOST_CELLS / size)
        rows, active = log.rows, np.diff(log.first_row) > 0
        held = latest_stretch(rows.time, float(np.clip(FEWEST_LATEST / size, LATEST_SHARE, RANDOM_SHARE)))
        if not (is_timed := held is not None) or held is None:
            asked = chance(everyone, seed + 1) < MOST_RANDOM_USERS / active.sum()
            held = random_pairs(log, RANDOM_SHARE, seed + 1) & asked[rows.user]
        is_newcomer = active & (np.bincount(rows.user[~held], minlength=data.n_users) == 0)
        has_newcomers = is_timed and is_newcomer.sum() >= FEWEST_NEWCOMERS
        share = 0 if has_newcomers else min(NEWCOMERS / active.sum(), MOST_HIDDEN_USERS)
        hidden_users = np.flatnonzero(active & ~is_newcomer & (chance(everyone, seed + 2) < share))

        # Every so-manyth item by popularity, so that the hidden ones are neither all hits nor all obscure.
        step = round(1 / HIDDEN_ITEMS)
        of_item = np.isin(rows.item, largest(np.bincount(rows.item), data.n_items)[step - 1 :: step])
        order = np.lexsort((held, rows.user))
        order = order[~of_item[order]]
        return cls(
            Log(data, take(rows, order)), held[order], is_timed, hidden_users, Log(data, take(rows, of_item)), seed
        )

    @cached_property
    def of_hidden_users(self) -> Array:
        return np.isin(self.log.rows.user, self.hidden_users)

    @property
    def n_hidden_items(self) -> int:
        return len(np.unique(self.of_hidden_items.rows.item))

    @cached_property
    def kept(self) -> Dataset:
        return self.log.dataset(~self.held & ~self.of_hidden_users)

    def questions(self, trends: Trends, most: int) -> Iterator[tuple[int, int, int]]:
        """Each as (kind, row, stop). `trends` starts with the kept rows, and is moved up to each question."""
        log, held = self.log, self.held & ~self.of_hidden_users
        if self.is_timed:
            shown = ~self.of_hidden_users
            place = np.flatnonzero(shown)
            live = Log(log.data, take(log.rows, shown))
            for kind, row, stop in replay(
                live, held[shown], visit_questions(live, held[shown], most, self.seed), trends
            ):
                yield kind, place[row], place[stop - 1] + 1
            return
        rows = np.flatnonzero(held)
        rows = rows[run_starts(log.rows.user[rows])]
        rows = rows[np.argsort(chance(log.rows.user[rows], self.seed))[: 2 * most]]
        yield from ((VISIT_START, row, log.first_row[log.rows.user[row] + 1]) for row in rows.tolist())

    def newcomers(self) -> Iterator[tuple[int, int, int]]:
        """Each hidden user with no history, and again with their first few rows."""
        rng, first_row = np.random.default_rng(self.seed), self.log.first_row
        for user in self.hidden_users.tolist():
            for known in (0, *rng.choice(FIRST_CELLS, 2, replace=False).tolist()):
                if first_row[user] + known < first_row[user + 1]:
                    yield VISIT_START, first_row[user] + known, first_row[user + 1]

    def ratings_to_predict(self) -> tuple[Histories, Histories]:
        """The known rows and the asked. Of a user's latest stretch, the first half has arrived live."""
        users, asked = self.log.rows.user, self.held & ~self.of_hidden_users
        if self.is_timed:
            from_end = self.log.first_row[users + 1] - 1 - np.arange(len(users))
            asked &= 2 * from_end < np.bincount(users[asked], minlength=self.log.data.n_users)[users]
        return self.log.dataset(~asked & ~self.of_hidden_users).histories, self.log.dataset(asked).histories
