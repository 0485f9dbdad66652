"""What the list kernels are given. They know five kinds of reading, and no signal by name or position."""

from typing import NamedTuple

import numpy as np

from tastegraph.sparse.kernels import inner_helper
from tastegraph.sparse.rows import Array, Rows

# Each situation has weights of its own. A history is short under SHORT picks, and long from LONG.
(
    UNKNOWN_USER,
    START_SHORT,
    START_MEDIUM,
    START_LONG,
    FIRST_STEPS,  # mid-visit, with a short history
    JUST_RETURNED,  # a short visit, after a history that is not
    ONE_STEP,  # the same, with a single pick so far
    VISIT_MEDIUM,
    VISIT_LONG,
    NEXT_MEDIUM,  # the very next pick was asked for
    NEXT_LONG,
    LIKE_AN_ITEM,
) = SITUATIONS = range(12)
SHORT, LONG = 5, 30
# So has each standing of a candidate: new to the user, seen by them, or known by its description alone.
FRESH, SEEN, COLD = STANDINGS = range(3)
COMING, VERY_NEXT, ALIKE = range(3)  # what a list is for
NO_REPEATS, WITH_REPEATS, ONLY_REPEATS = range(3)
# Where a Spread reading starts, if not from a memory of the history.
FROM_USER, FROM_ATTRIBUTES, FROM_TAGS = -1, -2, -3
NO_KEYS, NO_BONUS = np.zeros(0, np.int32), np.zeros(0, np.float32)
DESCRIBED = -1  # for the column at which a Dot's vectors end: they are the items' described ones


class Plan(NamedTuple):
    """A model's readings, kind by kind. In that order they are the columns of every table of values or weights."""

    memories: Array  # float32; a row of Memory's fields for each
    spreads: Array  # int64; for each: its memory or start, first row in `edges`, height, and most edges to follow
    dots: Array  # int64; for each: its memory, first column to start from, first to end at, and whether it is a cosine
    matches: Array  # int64; for each: its memory and channel
    weights: Array  # float32, by situation, standing and column: a and b in  a * x + b * sign(x) * sqrt(|x|)
    edges: Rows  # strongest first
    vectors: Array  # float32; a row for each known item
    known: Array  # int32; the items that had feedback at training, busiest first
    of_users: Array  # bool, by feature: a user's attribute


class Items(NamedTuple):
    """The items as they are now, by key."""

    row: Array  # int32; in `Plan.vectors`, or -1
    is_cold: Array  # bool
    described: Array  # float32; a vector guessed from the description
    numbers: Array  # float32; the values of the readings that are a number by item
    appeal: Array  # float32, by situation and key: their part of the score
    leaders: Array  # int32; the most appealing, which are candidates for everyone
    term_bounds: Array  # int64; each channel's cells in `term` and `amount` run from one bound to the next
    term: Array  # int32
    amount: Array  # float32
    holders: Rows  # of each term, at the snapshot
    new_holders: Rows  # among the items described since


class Ask(NamedTuple):
    """What the caller wants of a list."""

    n: int
    eligible: Array  # bool, by key
    excluded: Array = NO_KEYS
    bonus: Array = NO_BONUS  # by key, added to the score; empty without boosts
    purpose: int = COMING
    repeats: int = NO_REPEATS
    boosted: Array = NO_KEYS  # set by the ranker: the eligible items that have a bonus, busiest first


@inner_helper
def situation_of(purpose: int, picks: int, in_this_visit: int) -> int:
    if purpose == ALIKE:
        return LIKE_AN_ITEM
    if not picks:
        return UNKNOWN_USER
    if purpose == VERY_NEXT:
        return NEXT_LONG if picks >= LONG else NEXT_MEDIUM
    if not in_this_visit:
        return START_LONG if picks >= LONG else START_MEDIUM if picks >= SHORT else START_SHORT
    if in_this_visit < SHORT:
        return FIRST_STEPS if picks < SHORT else JUST_RETURNED if in_this_visit > 1 else ONE_STEP
    return VISIT_LONG if picks >= LONG else VISIT_MEDIUM


@inner_helper
def part_of_score(value: np.float32, linear: np.float32, root: np.float32) -> np.float32:
    part: np.float32 = linear * value + root * np.copysign(np.sqrt(np.abs(value)), value)
    return part
