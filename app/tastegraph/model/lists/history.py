"""How much each cell of a history counts. Training and serving weigh histories with the same kernel."""

from typing import NamedTuple, Self

import numpy as np

from tastegraph.graph.sequences import MOST_TIED
from tastegraph.model.data import Histories, History
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.products import keep_best
from tastegraph.sparse.rows import Array

AVERSION = -1.0  # the liking of a lowest rating or a dislike
MOST_LIKING = 3.0


class LikingScale(NamedTuple):
    """Puts ratings and events on one scale of liking, where a typical event or a clearly good rating is 1."""

    lowest: float
    lukewarm: float  # the rating that is half liked
    spread: float
    typical_strength: float

    @classmethod
    def of(cls, cells: History) -> Self:
        strengths = cells.strength[cells.strength > 0]
        typical = float(strengths.mean(dtype=np.float64)) if len(strengths) else float(np.log(2))
        ratings = cells.rating[~np.isnan(cells.rating)]
        if not len(ratings) or ratings.min() == ratings.max():
            # With no scale to judge by, any rating is a liking.
            return cls(-1e30, -1e29, 1.0, typical)
        lowest, highest = float(ratings.min()), float(ratings.max())
        # Where nearly everyone gives top marks, the top quarter of the scale still means well.
        lukewarm = min(float(ratings.mean(dtype=np.float64)), lowest + 0.75 * (highest - lowest))
        return cls(lowest, lukewarm, float(ratings.std(dtype=np.float64)), typical)


class Weighed(NamedTuple):
    """A history's latest cells, latest first."""

    item: Array  # int32
    liking: Array  # float32, from AVERSION to MOST_LIKING
    presence: Array  # float32, from 0 to 1: any feedback short of an aversion shows interest
    place: Array  # float32; steps from the end. Cells of one moment share the mean of their places
    timed: Array  # bool


@helper
def liking_of(rating: float, strength: float, scale: LikingScale) -> float:
    if np.isnan(rating):
        return AVERSION if strength < 0 else min(strength / scale.typical_strength, MOST_LIKING)
    if rating <= scale.lowest:
        return AVERSION
    return min(max(0.5 + (rating - scale.lukewarm) / scale.spread, 0.0), 1.0)


@helper
def interest[Amount: (np.float32, Array)](liking: Amount, presence: Amount) -> Amount:
    """How much a cell, or each of many, says of what its user takes next."""
    mean: Amount = (presence + np.maximum(liking, np.float32(0))) / np.float32(2)
    return mean


@kernel
def likings(history: History, scale: LikingScale) -> Array:
    liking = np.empty(len(history.item), np.float32)
    for cell in range(len(liking)):
        liking[cell] = liking_of(history.rating[cell], history.strength[cell], scale)
    return liking


@inner_helper
def latest_time(times: Array) -> float:
    latest = -np.inf
    for time in times:
        if time > latest:
            latest = time
    return latest


@helper
def weigh(history: History, scale: LikingScale, depth: int) -> Weighed:
    items, ratings, strengths, times, _ = history
    length, latest = len(items), latest_time(times)
    cell, recency = np.empty(length, np.int32), np.empty(length, np.float32)
    for own in range(length):
        cell[own] = own
        # Cells with no time come last, the better liked of them first.
        untimed = 1e-30 * (2 + liking_of(ratings[own], strengths[own], scale))
        recency[own] = untimed if np.isnan(times[own]) else 1 / (1 + latest - times[own])
    length = keep_best(cell, recency, length, depth)

    item, timed, rows = np.empty(length, np.int32), np.empty(length, np.bool_), np.empty((3, length), np.float32)
    liking, presence, place = rows[0], rows[1], rows[2]
    first_of_moment = 0
    for step in range(length):
        own = cell[step]
        item[step], timed[step] = items[own], not np.isnan(times[own])
        liking[step] = liking_of(ratings[own], strengths[own], scale)
        presence[step] = min(np.sqrt(max(liking[step], 0)), 1) if np.isnan(ratings[own]) else liking[step] >= 0
        if step + 1 == length or recency[step + 1] != recency[step] or step + 1 - first_of_moment == MOST_TIED:
            for tied in range(first_of_moment, step + 1):
                place[tied] = (first_of_moment + step) / 2
            first_of_moment = step + 1
    return Weighed(item, liking, presence, place, timed)


def weigh_all(histories: Histories, scale: LikingScale, depth: int) -> tuple[Array, Weighed]:
    """`weigh` for every user, end to end, with the `indptr` of the result."""
    indptr = np.append(0, np.cumsum(np.minimum(np.diff(histories.indptr), depth)))
    weighed = Weighed(*(np.empty(indptr[-1], dtype) for dtype in ("i4", "f4", "f4", "f4", "?")))
    run_on_threads(_weigh_block, len(indptr) - 1, histories, scale, depth, indptr, weighed)
    return indptr, weighed


def evening_out(lengths: Array) -> Array:
    """Each user's weight in a regression. Long histories would otherwise drown the short ones."""
    weights: Array = (lengths / np.average(lengths, weights=lengths) + 1e-9) ** -0.2
    return weights


@kernel
def _weigh_block(
    start: int, stop: int, histories: Histories, scale: LikingScale, depth: int, indptr: Array, out: Weighed
) -> None:
    item, rating, strength, time, seen = histories.cells
    for user in range(start, stop):
        own = slice(histories.indptr[user], histories.indptr[user + 1])
        weighed = weigh(History(item[own], rating[own], strength[own], time[own], seen[own]), scale, depth)
        for step in range(len(weighed.item)):
            cell = indptr[user] + step
            out.item[cell], out.liking[cell], out.presence[cell] = (
                weighed.item[step],
                weighed.liking[step],
                weighed.presence[step],
            )
            out.place[cell], out.timed[cell] = weighed.place[step], weighed.timed[step]
