"""A history in order, and the pull of each of its cells. Training and serving read histories with the same kernels."""

from typing import NamedTuple

import numpy as np

from tastegraph.model.data import NO_BASKET, Histories, History
from tastegraph.model.feedback import PAUSE
from tastegraph.model.liking import LikingScale, liking_of
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.products import keep_best
from tastegraph.sparse.rows import Array

UNTIMED = 48.0  # a cell with no time is at least this many steps back, so only a long memory reaches it
FADED_OUT = 4.0  # a memory reaches this many times its steps


class Memory(NamedTuple):
    """A way to read a history:  pull = (liking * its liking + presence * its presence) * exp(-place / steps)."""

    steps: float
    cells: int  # the most that it reads, latest first
    liking: float
    presence: float
    dislike: float  # stands for `liking` where that is negative
    one_visit: bool = False  # whether it stops at the latest pause


class Picks(NamedTuple):
    """A history's latest cells, latest first. A basket, or one instant, is one step with no order."""

    item: Array  # int32
    liking: Array  # float32
    presence: Array  # float32, from 0 to 1: any feedback short of a dislike shows interest
    place: Array  # float32; steps from the end. A dislike takes no step of its own
    visit: Array  # int32; pauses from the end, or -1 with no time


@helper
def latest_picks(history: History, scale: LikingScale, depth: int, any_rating: bool) -> tuple[Picks, float]:
    """Also the time of the latest that is no dislike. With `any_rating`, a low rating is none."""
    items, ratings, strengths, times, _, baskets, _ = history
    length, latest = len(items), -np.inf
    for at in times:
        latest = at if at > latest else latest
    cell, recency = np.empty(length, np.int32), np.empty(length, np.float32)
    for own in range(length):
        cell[own], recency[own] = own, 1 / (1 + latest - times[own])
        if np.isnan(times[own]):  # these come last, the better liked first
            recency[own] = 1e-30 * (2 + liking_of(ratings[own], strengths[own], scale))
    length = keep_best(cell, recency, length, depth)

    whole, real = np.empty((2, length), np.int32), np.empty((3, length), np.float32)
    picks = Picks(whole[0], real[0], real[1], real[2], whole[1])
    place, visit, later, active_at = 0.0, 0, -1, -np.inf
    for step in range(length):
        own = cell[step]
        liking, is_rated = liking_of(ratings[own], strengths[own], scale), not np.isnan(ratings[own])
        liking = max(liking, 0.0) if is_rated and any_rating else liking
        presence = 1.0 * (liking >= 0) if is_rated else min(np.sqrt(max(liking, 0.0)), 1.0)
        if np.isnan(times[own]):
            place, visit = max(place, UNTIMED), -1
        elif presence:
            if later < 0:
                active_at = times[own]
            else:
                same_basket = baskets[own] == baskets[later] and baskets[own] != NO_BASKET
                place += times[later] > times[own] and not same_basket
                visit += times[later] - times[own] > PAUSE
            later = own
        picks.item[step], picks.liking[step], picks.presence[step] = items[own], liking, presence
        picks.place[step], picks.visit[step] = place, visit
    return picks, active_at


@inner_helper
def set_pulls(pulls: Array, picks: Picks, first: int, origin: float, memory: Array) -> int:
    """The pulls of the picks from `first` on, with squares that add up to 1, and how many there are.

    `memory` holds a Memory's fields, and `origin` is the place that counts as the end.
    """
    steps, cells, by_liking, by_presence, by_dislike, one_visit = memory
    count, squares, place, fading = 0, np.float32(1e-12), np.float32(-1), np.float32(1)
    for pick in range(first, min(len(picks.item), first + int(cells))):
        if picks.place[pick] - origin > FADED_OUT * steps or (one_visit and picks.visit[pick]):
            break
        if picks.place[pick] != place and steps < np.inf:
            place, fading = picks.place[pick], np.float32(np.exp((origin - picks.place[pick]) / steps))
        liking = picks.liking[pick]
        pulls[count] = fading * (
            liking * (by_liking if liking > 0 else by_dislike) + by_presence * picks.presence[pick]
        )
        squares += pulls[count] ** 2
        count += 1
    for pick in range(count):
        pulls[pick] /= np.sqrt(squares)
    return count


def all_picks(histories: Histories, scale: LikingScale, depth: int) -> tuple[Array, Picks]:
    """Every user's latest picks, end to end, with their `indptr`."""
    indptr = np.append(0, np.cumsum(np.minimum(np.diff(histories.indptr), depth)))
    picks = Picks._make(np.empty(indptr[-1], dtype) for dtype in "ifffi")
    run_on_threads(_picks_block, len(indptr) - 1, histories, scale, depth, indptr, picks)
    return indptr, picks


@kernel
def _picks_block(
    start: int, stop: int, histories: Histories, scale: LikingScale, depth: int, indptr: Array, out: Picks
) -> None:
    item, rating, strength, time, seen, basket, habit = histories.cells
    for user in range(start, stop):
        own = slice(histories.indptr[user], histories.indptr[user + 1])
        history = History(item[own], rating[own], strength[own], time[own], seen[own], basket[own], habit[own])
        picks = latest_picks(history, scale, depth, False)[0]
        for step in range(len(picks.item)):
            at = indptr[user] + step
            out.item[at], out.liking[at], out.presence[at] = picks.item[step], picks.liking[step], picks.presence[step]
            out.place[at], out.visit[at] = picks.place[step], picks.visit[step]
