"""Live counts of the people who took each item, fading toward the data's own present.

    count(item, half-life) = sum over its users of vote * 0.5 ^ ((present - their latest time) / half-life)

A person has one vote an item, of at most 1. The counts depend on the cells alone, not on the order in which they
arrived, so restarts and replicas agree.
"""

import math
import time

import numpy as np

from tastegraph.model.data import DAY, Histories, History
from tastegraph.model.feedback import HOUR, PAUSE
from tastegraph.model.liking import LikingScale, likings
from tastegraph.sparse.rows import Array, grown

HALF_LIVES = np.array([0.25, 2, 7, 30, 120, np.inf]) * DAY
SIX_HOURS, TWO_DAYS, WEEK, MONTH, SEASON, ALL_TIME = range(len(HALF_LIVES))
WITNESSES = 12  # the present is the latest time that this many people have reached; half of them, if they are few
VISIT_WITNESSES = 3  # a visit is over once this many others have been active a pause later
HELD_USERS = 4 * WITNESSES
ROUNDING = 1e-9
WHOLE_VOTE = 2 * math.log(2)  # the strength of one purchase, at the default weights
LUKEWARM_VOTE = 0.2
FADED_OUT = 40  # half-lives
LIFT_DAMPING = 3.0  # votes, so that a few people make no trend
TIE_BREAK = 1e-3
PACE_DAMPING, PACE_STEPS = 20.0, 3  # votes; and steps to a doubling, so that few writes change the pace


class Trends:
    def __init__(self, histories: Histories, n_items: int, scale: LikingScale) -> None:
        self.scale, self.counts = scale, np.zeros((len(HALF_LIVES), n_items))
        self.changed: set[int] | None = None  # the items whose counts changed since a reader emptied this; None for all
        self.totals = np.zeros(len(HALF_LIVES))  # of each half-life's counts
        self.pace = np.ones(len(HALF_LIVES))
        indptr, cells = histories
        self.typical_vote = 1.0 if scale.is_of_ratings else min(scale.typical_strength / WHOLE_VOTE, 1.0)
        latest = np.fmax.reduceat(cells.time, indptr[:-1][np.diff(indptr) > 0])
        latest = np.sort(latest[~np.isnan(latest)])
        # Cells up to `_settled` are behind the present for good. Later ones are held, each as (time, vote):
        # they say where the present is, and count in full until it passes them.
        self._settled = min(latest[-HELD_USERS], time.time()) if len(latest) >= HELD_USERS else -math.inf
        self._held: dict[int, dict[int, tuple[float, float]]] = {}
        self._latest: dict[int, float] = {}
        votes = self._votes(cells)
        held = np.flatnonzero(cells.time > self._settled)
        self._hold(indptr.searchsorted(held, "right") - 1, cells.take(held), votes[held])
        self._set_clocks()
        self._hour = _next_hour(self.present)
        self._add(cells.item, cells.time, votes)
        self._set_pace()

    def grow(self, size: int) -> None:
        if size > self.counts.shape[1]:
            self.counts, self.changed = np.ascontiguousarray(grown(self.counts.T, size).T), None

    def replace(self, old_users: Array, old: History, users: Array, cells: History) -> None:
        """Count the old cells out, and the new ones in."""
        if len(old_users):
            self._add(old.item, old.time, -self._votes(old))
            self._release(old_users.tolist(), old.item.tolist())
        votes = self._votes(cells)
        self._add(cells.item, cells.time, votes)
        self._hold(users, cells, votes)
        if self.changed is not None:
            self.changed.update(old.item.tolist(), cells.item.tolist())
        self._catch_up()
        self._set_pace()

    def forget(self, item: int) -> None:
        self.totals -= self.counts[:, item]
        self.counts[:, item], self.changed = 0, None
        self._release(list(self._held), [item] * len(self._held))
        self._catch_up()
        self._set_pace()

    def popularity(self) -> Array:
        # Adding 1 to a count is exact, and log1p is several times slower on a processor without AVX-512.
        popularity: Array = np.log(self.counts[ALL_TIME] + 1, dtype=np.float32)
        return popularity

    def trend(self) -> Array:
        """Recent votes, times their lift over what the item's long-run share would bring. Ties go to lasting hits."""
        recent, total = np.maximum(self.counts[TWO_DAYS], 0), self.counts[ALL_TIME]
        expected = total * (recent.sum() / max(total.sum(), 1))
        lifted = recent * (recent + LIFT_DAMPING) / (expected + LIFT_DAMPING)
        lasting = self.counts[SEASON] + total / 10
        trend: Array = np.log1p(lifted, dtype=np.float32) + TIE_BREAK * np.log(lasting + 1, dtype=np.float32)
        return trend

    def _votes(self, cells: History) -> Array:
        liking = likings(cells, self.scale).astype(np.float64)
        by_rating = np.maximum(liking, LUKEWARM_VOTE) * (liking >= 0)
        return np.where(np.isnan(cells.rating), np.minimum(np.maximum(cells.strength / WHOLE_VOTE, 0), 1), by_rating)

    def _hold(self, users: Array, cells: History, votes: Array) -> None:
        for user, item, at, vote in zip(
            *(part.tolist() for part in (users, cells.item, cells.time, votes)), strict=True
        ):
            if at > self._settled:
                self._held.setdefault(user, {})[item] = at, vote
                self._latest[user] = max(at, self._latest.get(user, at))

    def _release(self, users: list[int], items: list[int]) -> None:
        losers = {user for user, item in zip(users, items, strict=True) if self._held.get(user, {}).pop(item, None)}
        for user in losers:
            self._latest[user] = max(self._held[user].values(), default=(-math.inf,))[0]

    def _set_clocks(self) -> None:
        self._latest = {user: at for user, at in self._latest.items() if at > self._settled}
        times, now = sorted(self._latest.values(), reverse=True), time.time()
        if len(times) >= HELD_USERS:
            self._settled = max(min(times[HELD_USERS - 1], now), self._settled)
        times += [self._settled] * HELD_USERS if self._settled > -math.inf else [0.0] * (not times)
        witnesses = min(WITNESSES, (len(times) + 1) // 2)
        # A few clocks that run fast must not end everyone's visit.
        self.present = min(times[witnesses - 1], now)
        self.visits_since = min(times[min(VISIT_WITNESSES, witnesses) - 1], now) - PAUSE

    def _set_pace(self) -> None:
        """By half-life, the share of all votes that its counts still hold: what an item with no trend would have."""
        *recent, everything = (max(total, 0) + PACE_DAMPING for total in self.totals.tolist())
        pace = [2 ** (round(PACE_STEPS * math.log2(total / everything)) / PACE_STEPS) for total in recent] + [1]
        if pace != self.pace.tolist():
            self.pace, self.changed = np.array(pace), None

    def _catch_up(self) -> None:
        self._set_clocks()
        if (hour := _next_hour(self.present)) == self._hour:
            return
        held = [(item, *cell) for cells in self._held.values() for item, cell in cells.items()]
        keys, times, votes = np.array(held).reshape(-1, 3).T
        self._add(items := keys.astype(np.int32), times, -votes)
        self.counts[abs(self.counts) < ROUNDING] = 0  # or it would grow if the present went back, as after an erasure
        self.counts *= np.exp2(np.minimum((self._hour - hour) / HALF_LIVES, FADED_OUT))[:, None]
        self._hour, self.changed, self.totals = hour, None, self.counts.sum(axis=1)
        self._add(items, times, votes)
        self._held = {
            user: {item: cell for item, cell in self._held[user].items() if cell[0] > self._settled}
            for user in self._latest
        }

    def _add(self, items: Array, times: Array, votes: Array) -> None:
        ages = np.maximum(self._hour - times, 0)
        np.add.at(self.counts[ALL_TIME], items, votes)
        self.totals[ALL_TIME] += votes.sum()
        for row, half_life in enumerate(HALF_LIVES[:ALL_TIME].tolist()):
            near = np.flatnonzero(ages < FADED_OUT * half_life)
            faded = votes[near] * np.exp2(-ages[near] / half_life)
            np.add.at(self.counts[row], items[near], faded)
            self.totals[row] += faded.sum()


def _next_hour(moment: float) -> float:
    """Counts fade by the hour, so that most writes touch one item."""
    return math.ceil(moment / HOUR) * HOUR
