"""One user's list, from history to order, in one compiled call.

    score(item) = sum over the readings of  a * x + b * sign(x) * sqrt(|x|)

x is the reading's value for the item, and a and b depend on the user's situation and the item's standing. A score
never depends on which other items are scored with it.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile, Source
from tastegraph.model.liking import LikingScale
from tastegraph.model.lists.candidates import draw
from tastegraph.model.lists.evidence import NO_SLOT, Recall, Workspace, gather_terms, headings_of, read_history, spread
from tastegraph.model.lists.layout import (
    COLD,
    DESCRIBED,
    FRESH,
    FROM_USER,
    NO_REPEATS,
    SEEN,
    Ask,
    Items,
    Plan,
    part_of_score,
)
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import keep_best
from tastegraph.sparse.rows import Array
from tastegraph.sparse.short_vectors import dot_at

CANDIDATES = 200  # or twice the list's length, if that is more
EVERY = -1  # for `Ask.n`: all that were scored, in no order
HISTORY, ATTRIBUTES, POPULARITY = (int(source) for source in Source)


class Scored(NamedTuple):
    keys: Array  # int32
    scores: Array  # float32
    sources: Array  # int8
    # The rest is for every item that was scored, in the order of a request for EVERY.
    values: Array  # float32, by column and item
    standings: Array  # int8
    situation: int


@kernel
def score_items(
    plan: Plan,
    items: Items,
    work: Workspace,
    scale: LikingScale,
    profile: Profile,
    habits: Array,
    visits_since: float,
    ask: Ask,
    given: Array,
) -> Scored:
    """Score the `given` items, or else candidates that the caller allows. `habits` is by Habit reading and cell."""
    own = read_history(plan, scale, profile, ask.purpose, visits_since, ask.repeats != NO_REPEATS)
    weights, headings = plan.weights[own.situation], headings_of(plan, items, own)
    spread(plan, work, profile, own)
    count = max(CANDIDATES, 2 * ask.n)
    keys = draw(plan, items, work, profile.history, own, headings, ask, count) if len(ask.eligible) else given
    values, standings = _measure(plan, items, work, profile, own, headings, habits, keys)

    scores = np.zeros(len(keys), np.float32)
    for column in range(len(values)):
        linear, root = weights[FRESH, column, 0], weights[FRESH, column, 1]
        for place in range(len(keys) if own.is_weighed[FRESH, column] else 0):
            scores[place] += part_of_score(values[column, place], linear, root)
    for place, standing in enumerate(standings):
        if standing != FRESH:
            scores[place] = 0
            for column in range(len(values)):
                linear, root = weights[standing, column, 0], weights[standing, column, 1]
                scores[place] += part_of_score(values[column, place], linear, root)
        if len(ask.bonus):
            scores[place] += ask.bonus[keys[place]]

    places = _best_first(scores, ask.n)
    best, best_scores = np.empty(len(places), np.int32), np.empty(len(places), np.float32)
    sources = np.empty(len(places), np.int8)
    for rank, place in enumerate(places):
        best[rank], best_scores[rank] = keys[place], scores[place]
        sources[rank] = _source(plan, items, profile, own, values, place, keys[place])
    return Scored(best, best_scores, sources, values, standings, own.situation)


@helper
def _measure(
    plan: Plan,
    items: Items,
    work: Workspace,
    profile: Profile,
    own: Recall,
    headings: Array,
    habits: Array,
    keys: Array,
) -> tuple[Array, Array]:
    """Every reading's value for each item, and each item's standing."""
    values, standings = np.zeros((plan.weights.shape[2], len(keys)), np.float32), np.empty(len(keys), np.int8)
    slots, rows, seen = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32), profile.history.seen
    is_present, is_needed = np.zeros(len(own.is_weighed), np.bool_), np.zeros(len(values), np.bool_)
    for place, item in enumerate(keys):
        slots[place], rows[place] = work.slot[item], items.row[item]
        is_seen = 0 <= slots[place] < len(seen) and seen[slots[place]]
        standings[place] = SEEN if is_seen else COLD if items.is_cold[item] else FRESH
        is_present[standings[place]] = True
    for standing in range(len(is_present)):
        for column in range(len(is_needed) if is_present[standing] else 0):
            is_needed[column] |= own.is_weighed[standing, column]

    for reading, unit in enumerate(work.units):
        sums, found = work.spread[reading], values[reading]
        for place in range(len(keys) if unit else 0):
            value = min(max(sums[np.uint32(max(slots[place], 0))] * unit, np.float32(-1)), np.float32(1))
            found[place] = value * np.float32(slots[place] != NO_SLOT)

    first, vectors, described = len(plan.spreads), plan.vectors, items.described
    for dot in range(len(plan.dots)):
        end, heading, found = plan.dots[dot, 2], headings[dot], values[first + dot]
        for place in range(len(keys) if is_needed[first + dot] else 0):
            if end == DESCRIBED:
                found[place] = dot_at(heading, described, keys[place], 0)
            elif rows[place] >= 0:
                found[place] = dot_at(heading, vectors, rows[place], end)

    first, bounds, term, amount = first + len(plan.dots), items.term_bounds, items.term, items.amount
    for match, unit in enumerate(gather_terms(plan, items, work, own, is_needed, 1)):
        channel, sums, found = plan.matches[match, 1], work.by_term[match], values[first + match]
        for place in range(len(keys) if is_needed[first + match] else 0):
            item, total = np.uint32(keys[place]), np.float32(0)
            for cell in range(np.uint64(bounds[item, channel]), np.uint64(bounds[item, channel + 1])):
                total += sums[np.uint32(term[cell])] * amount[cell]
            found[place] = total * unit
    gather_terms(plan, items, work, own, is_needed, 0)

    first, numbers = first + len(plan.matches), items.numbers
    for place in range(len(keys)):
        for number in range(numbers.shape[1]):
            values[np.uint64(first + number), place] = numbers[np.uint32(keys[place]), number]
        for habit in range(len(habits) if standings[place] == SEEN else 0):
            values[first + numbers.shape[1] + habit, place] = habits[habit, slots[place]]
    return values, standings


@helper
def _best_first(scores: Array, n: int) -> Array:
    """The places of the `n` highest scores."""
    places, above_zero, lowest = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32), np.float32(0)
    for score in scores:
        lowest = min(lowest, score)
    for place in range(len(scores)):
        places[place], above_zero[place] = place, scores[place] - lowest + np.float32(1e-6)
    return places if n == EVERY else places[: keep_best(places, above_zero, len(scores), n)]


@helper
def _source(plan: Plan, items: Items, profile: Profile, own: Recall, values: Array, place: int, item: int) -> int:
    """The best kind of evidence for an item. What rests on descriptions alone counts as attributes."""
    source, first_match = POPULARITY, len(plan.spreads) + len(plan.dots)
    for column in range(first_match + len(plan.matches)):
        if values[column, place] > 0:
            start = plan.spreads[column, 0] if column < len(plan.spreads) else 0
            if start >= FROM_USER and column < first_match and items.row[item] >= 0 and len(own.picks.item):
                return HISTORY
            if start >= 0 or len(profile.features):
                source = ATTRIBUTES
    return source
