"""What a user brings to a list, for each kind of reading, before any candidate is looked at."""

from typing import NamedTuple, Self

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.liking import LikingScale
from tastegraph.model.lists.history import Picks, latest_picks, set_pulls
from tastegraph.model.lists.layout import COMING, FROM_ATTRIBUTES, FROM_USER, SEEN, VERY_NEXT, Items, Plan, situation_of
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.prefetch import LINE, prefetch
from tastegraph.sparse.rows import Array
from tastegraph.sparse.short_vectors import RANK, add_at

DEPTH = 320  # of a history
MOST_FEATURES = 64  # of a user's attributes, and again of their tags
NO_SLOT = -1
ROWS_AHEAD = 6  # that are being fetched from memory while one is summed
MAGNITUDE = 0x7FFFFFFF  # a float32's bits without its sign. They sort as the magnitudes do, and vectorise better


class Workspace(NamedTuple):
    """One thread's memory. An item gets a slot when an edge first reaches it, so sums lie close together."""

    spread: Array  # float32, by Spread reading and slot
    units: Array  # float32, by Spread reading: what brings its strongest item outside the history to 1
    key: Array  # int32, by slot
    slot: Array  # int32, by key
    used: Array  # int64; a single count of the slots
    by_term: Array  # float32, by Match reading and term
    barred: Array  # bool, by key
    totals: Array  # float32, by key; left zeroed

    @classmethod
    def of(cls, plan: Plan, n_items: int, n_terms: int) -> Self:
        return cls(
            np.zeros((len(plan.spreads), n_items), np.float32),
            np.zeros(len(plan.spreads), np.float32),
            np.zeros(n_items + 1, np.int32),
            np.full(n_items, NO_SLOT, np.int32),
            np.zeros(1, np.int64),
            np.zeros((len(plan.matches), n_terms), np.float32),
            np.zeros(n_items, bool),
            np.zeros(n_items, np.float32),
        )


class Recall(NamedTuple):
    """A history, as each memory reads it."""

    situation: int
    picks: Picks
    pulls: Array  # float32, by memory and pick
    reach: Array  # int64, by memory: how many picks have a pull
    is_weighed: Array  # bool, by standing and column. A reading that has no weight is never worked out
    is_needed: Array  # bool, by column: for any standing


@kernel
def read_history(
    plan: Plan, scale: LikingScale, profile: Profile, purpose: int, visits_since: float, with_seen: bool
) -> Recall:
    picks, active_at = latest_picks(profile.history, scale, DEPTH, purpose == VERY_NEXT)
    length, in_this_visit, is_visiting = 0, 0, active_at >= visits_since or purpose != COMING
    for pick in range(len(picks.item)):
        length += picks.presence[pick] > 0
        in_this_visit += is_visiting and picks.presence[pick] > 0 and picks.visit[pick] == 0
    pulls, reach = np.empty((len(plan.memories), len(picks.item)), np.float32), np.empty(len(plan.memories), np.int64)
    for memory in range(len(reach)):
        reach[memory] = set_pulls(pulls[memory], picks, 0, 0.0, plan.memories[memory])

    situation = situation_of(purpose, length, in_this_visit)
    weights = plan.weights[situation]
    is_weighed, is_needed = np.empty(weights.shape[:2], np.bool_), np.zeros(weights.shape[1], np.bool_)
    for standing in range(len(weights)):
        for column in range(len(is_needed)):
            has_weight = weights[standing, column, 0] != 0 or weights[standing, column, 1] != 0
            is_weighed[standing, column] = has_weight and (with_seen or standing != SEEN)
            is_needed[column] |= is_weighed[standing, column]
    return Recall(situation, picks, pulls, reach, is_weighed, is_needed)


@helper
def sources_of(plan: Plan, spread: int, profile: Profile, own: Recall) -> tuple[Array, Array, Array]:
    """The rows that a Spread reading starts from, the weight of each, and how many of its edges to follow."""
    start, _, height, budget = plan.spreads[spread]
    most = own.reach[start] if start >= 0 else MOST_FEATURES + 1
    rows, weights, count = np.empty(most, np.int32), np.zeros(most, np.float32), 0
    if start >= 0:
        for count in range(most):
            rows[count], weights[count] = own.picks.item[count], own.pulls[start, count]
        count = most
    elif start == FROM_USER:
        rows[0], weights[0], count = profile.key, 1, 1
    else:
        for place, feature in enumerate(profile.features):
            if plan.of_users[feature] == (start == FROM_ATTRIBUTES) and count < MOST_FEATURES:
                rows[count], weights[count] = feature, np.log2(1 + profile.feature_weights[place])
                count += 1
        if start == FROM_ATTRIBUTES:  # the row after the vocabulary's is a regression's constant
            rows[count], weights[count] = len(plan.of_users), 1
            count += 1
    total, lengths = np.float32(1e-12), np.empty(count, np.int64)
    for source in range(count):
        weights[source] *= 0 <= rows[source] < height
        total += abs(weights[source])
    for source in range(count):
        lengths[source] = int(budget * abs(weights[source]) / total)
    return rows[:count], weights[:count], lengths


@helper
def spread(plan: Plan, work: Workspace, profile: Profile, own: Recall) -> None:
    """Sum each Spread reading's edges into the slots, and set its unit."""
    (indptr, targets, strengths), sums, units, key, slot = plan.edges, work.spread, work.units, work.key, work.slot
    used = work.used[0]
    for reading in range(len(units)):
        for place in range(used if units[reading] else 0):
            sums[reading, place] = 0
    for place in range(used):
        slot[key[place]] = NO_SLOT

    # The history's own items take the first slots, so that a slot says whether an item is one of them.
    used = owned = len(profile.history.item)
    for place in range(owned):
        key[place], slot[profile.history.item[place]] = profile.history.item[place], place
    bits = sums.view(np.int32)
    for reading in range(len(units)):
        units[reading] = 0
        if not own.is_needed[reading]:
            continue
        (rows, pulls, lengths), totals = sources_of(plan, reading, profile, own), sums[reading]
        starts, first_row = np.zeros(len(rows), np.int64), plan.spreads[reading, 1]
        for source in range(len(rows)):
            if lengths[source]:
                starts[source], units[reading] = indptr[first_row + rows[source]], 1
                lengths[source] = min(lengths[source], indptr[first_row + rows[source] + 1] - starts[source])
        for source in range(min(ROWS_AHEAD, len(rows))):
            _prefetch_edges(targets, strengths, starts[source], lengths[source])
        for source in range(len(rows)):
            if source + ROWS_AHEAD < len(rows):
                _prefetch_edges(targets, strengths, starts[source + ROWS_AHEAD], lengths[source + ROWS_AHEAD])
            pull = pulls[source]
            for edge in range(np.uint64(starts[source]), np.uint64(starts[source] + lengths[source])):
                item = np.uint32(targets[edge])
                # With no branch, which would be guessed wrongly for about one edge in five.
                known = slot[item]
                own_slot = np.int32(used) if known == NO_SLOT else known
                slot[item], key[np.uint32(used)] = own_slot, item
                used += known == NO_SLOT
                totals[np.uint32(own_slot)] += pull * strengths[edge]
        if units[reading]:
            largest = np.int32(0)
            for place in range(np.uint64(owned), np.uint64(used)):
                largest = max(largest, np.int32(bits[reading, place] & MAGNITUDE))
            units[reading] = 1 / max(np.int32(largest).view(np.float32), np.float32(1e-12))
    work.used[0] = used


@helper
def headings_of(plan: Plan, items: Items, own: Recall) -> Array:
    """For each Dot reading, the sum of its picks' vectors times their pulls."""
    headings, vectors = np.zeros((len(plan.dots), RANK), np.float32), plan.vectors
    row_of, picked, pulls = items.row, own.picks.item, own.pulls
    for dot in range(len(headings)):
        (memory, start, _, is_cosine), heading = plan.dots[dot], headings[dot]
        for pick in range(own.reach[memory] if own.is_needed[len(plan.spreads) + dot] else 0):
            prefetch_vector(vectors, row_of[np.uint32(picked[min(pick + ROWS_AHEAD, len(picked) - 1)])], start)
            row, pull = row_of[np.uint32(picked[pick])], pulls[memory, pick]
            if row >= 0 and pull:
                add_at(heading, vectors, row, start, pull)
        if is_cosine:
            unit = np.float32(1 / np.sqrt(dot_product(heading, heading) + 1e-12))
            for axis in range(len(heading)):
                heading[axis] *= unit
    return headings


@helper
def gather_terms(plan: Plan, items: Items, work: Workspace, own: Recall, is_needed: Array, sign: int) -> Array:
    """Sum each Match reading's picks into `by_term`, and give what brings each sum to unit length. Sign 0 clears it."""
    units, bounds, term, amount = np.empty(len(plan.matches), np.float32), items.term_bounds, items.term, items.amount
    for match in range(len(units)):
        (memory, channel), sums, squares = plan.matches[match], work.by_term[match], np.float32(1e-12)
        for pick in range(own.reach[memory] if is_needed[len(plan.spreads) + len(plan.dots) + match] else 0):
            item, pull = own.picks.item[pick], own.pulls[memory, pick]
            for cell in range(np.uint64(bounds[item, channel]), np.uint64(bounds[item, channel + 1])):
                before, added = sums[np.uint32(term[cell])], pull * amount[cell]
                sums[np.uint32(term[cell])] = before + added if sign else 0
                squares += added * (2 * before + added)
        units[match] = 1 / np.sqrt(max(squares, np.float32(1e-12)))
    return units


@inner_helper
def _prefetch_edges(targets: Array, strengths: Array, start: int, length: int) -> None:
    for edge in range(start, start + length, LINE):
        prefetch(targets, edge)
        prefetch(strengths, edge)


@inner_helper
def prefetch_vector(vectors: Array, row: int, first: int) -> None:
    for axis in range(0, RANK + 1, LINE):
        prefetch(vectors, row * vectors.shape[1] + first + axis)


@inner_helper
def dot_product(left: Array, right: Array) -> np.float32:
    """Over the length of `left`."""
    total = np.float32(0)
    for axis in range(len(left)):
        total += left[axis] * right[axis]
    return total


@inner_helper
def add_scaled(totals: Array, vector: Array, factor: np.float32) -> None:
    for axis in range(len(totals)):
        totals[axis] += factor * vector[axis]
