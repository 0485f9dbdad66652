"""Spread a user's sources along their edges, and draw the eligible items that the most evidence reaches.

Evidence is summed in slots. The head's items hold the first slots for good, so that most of the work is plain
loops over short arrays; another item gets a slot when an edge first reaches it, until the next list.
"""

from typing import NamedTuple, Self

import numpy as np

from tastegraph.graph.prefetch import LINE, prefetch
from tastegraph.model.data import History
from tastegraph.model.lists.catalogue import Items
from tastegraph.model.lists.signals import N_SPREAD, ListParts
from tastegraph.model.lists.sources import Sources
from tastegraph.sparse.kernels import helper, inner_helper
from tastegraph.sparse.rows import Array

NO_SLOT = -1
MAGNITUDE = 0x7FFFFFFF  # a float32's bits without its sign. They sort as the magnitudes do, and vectorise better
LOOK_AHEAD = 6  # sources
LOOK_AHEAD_EDGES = 112
MOST_BOOST = 20.0  # as a logarithm


class Slots(NamedTuple):
    """One thread's working memory."""

    evidence: Array  # float32, by signal and slot
    unit: Array  # float32, by signal: what brings its strongest unseen item to 1
    promise: Array  # float32, by slot
    unseen: Array  # int32, by slot: MAGNITUDE, or 0 for an item that the user has seen
    key: Array  # int32, by slot
    slot: Array  # int32, by key
    barred: Array  # bool, by key
    used: Array  # int64, a single count

    @classmethod
    def of(cls, head: Array, size: int) -> Self:
        key, slot = np.zeros(size, np.int32), np.full(size, NO_SLOT, np.int32)
        key[: len(head)], slot[head] = head, np.arange(len(head))
        evidence, unit = np.zeros((N_SPREAD, size), np.float32), np.zeros(N_SPREAD, np.float32)
        by_slot = np.zeros(size, np.float32), np.zeros(size, np.int32)
        return cls(evidence, unit, *by_slot, key, slot, np.zeros(size, bool), np.array([len(head)]))


class Limits(NamedTuple):
    """What the caller allows into a list."""

    eligible: Array  # bool, by key
    excluded: Array  # int32 keys
    bonus: Array  # float32, by key; empty without boosts
    repeats: bool


@inner_helper
def spread(parts: ListParts, sources: Sources, slots: Slots) -> None:
    (indptr, targets, strengths), head = parts.edges, np.uint32(len(parts.head))
    evidence, unit, _, _, key, slot, _, _ = slots
    used = slots.used[0]
    for signal in range(N_SPREAD):
        for place in range(used if unit[signal] else 0):
            evidence[signal, place] = 0
        unit[signal] = 0
    for place in range(len(parts.head), used):
        slot[key[place]] = NO_SLOT

    used, first_row, (kinds, rows, lengths, weights) = np.int64(head), parts.first_row, sources
    for source in range(len(rows)):
        prefetch(indptr, first_row[kinds[source]] + rows[source])
    for source in range(len(rows)):
        ahead = min(source + LOOK_AHEAD, len(rows) - 1)
        first = indptr[first_row[kinds[ahead]] + rows[ahead]]
        for cell in range(first, first + min(lengths[ahead], LOOK_AHEAD_EDGES), LINE):
            prefetch(targets, cell)
            prefetch(strengths, cell)

        kind, weight = np.uint32(kinds[source]), weights[source]
        row = first_row[kind] + rows[source]
        first, last = indptr[row], min(indptr[row + 1], indptr[row] + lengths[source])
        unit[kind] = 1
        for edge in range(np.uint64(first), np.uint64(last)):
            target = np.uint32(targets[edge])
            if target >= head:
                item = np.uint32(target - head)
                if slot[item] == NO_SLOT:
                    slot[item], key[used] = used, item
                    used += 1
                target = np.uint32(slot[item])
            evidence[kind, target] += weight * strengths[edge]
    slots.used[0] = used


@helper
def weigh_evidence(slots: Slots, history: History, draw_weights: Array) -> None:
    """Set each signal's unit and each slot's promise. Neither depends on the caller's limits."""
    evidence, unit, promise, unseen, _, slot, _, _ = slots
    used, bits = slots.used[0], evidence.view(np.int32)
    for place in range(used):
        unseen[place], promise[place] = MAGNITUDE, 0
    for cell in range(len(history.item)):
        if history.seen[cell] and slot[history.item[cell]] != NO_SLOT:
            unseen[slot[history.item[cell]]] = 0
    for signal in range(N_SPREAD):
        if unit[signal]:
            largest = np.int32(0)
            for place in range(used):
                largest = max(largest, np.int32(bits[signal, place] & unseen[place]))
            unit[signal] = 1 / max(np.int32(largest).view(np.float32), np.float32(1e-12))
            weight = unit[signal] * draw_weights[signal]
            for place in range(used):
                promise[place] += weight * evidence[signal, place]
    for place in range(used):
        # Above zero, so that zero can mean "not allowed". Among equals, the more popular slot wins.
        promise[place] = max(promise[place], np.float32(0)) + np.float32(1e-6)


@helper
def favourites(slots: Slots, items: Items, count: int, out: Array) -> int:
    """List about `count` of the most promising unseen items that are not new, whatever the limits."""
    used = slots.used[0]
    promise = np.empty(used, np.float32)
    for place in range(used):
        promise[place] = slots.promise[place] * np.float32(slots.unseen[place] != 0)
    found = 0
    for place in range(_most_promising(promise, slots.key, count, out)):
        out[found] = out[place]
        found += not items.is_new[out[place]]
    return found


@helper
def draw(slots: Slots, by_popularity: Array, history: History, limits: Limits, count: int, out: Array) -> int:
    """List about `count` allowed items, or all if there are fewer. `out` has room for twice as many."""
    eligible, _, bonus, _ = limits
    key, slot, barred, used, size = slots.key, slots.slot, slots.barred, slots.used[0], len(limits.eligible)
    _set_barred(barred, history, limits, True)
    promise = np.empty(used, np.float32)
    for place in range(used):
        item = np.uint32(key[place])
        promise[place] = slots.promise[place] if item < size and eligible[item] > barred[item] else 0
    for place in range(used if len(bonus) else 0):
        if promise[place] and bonus[key[place]]:
            promise[place] *= np.exp(min(max(bonus[key[place]], -MOST_BOOST), MOST_BOOST))
    found = _most_promising(promise, key, count, out)

    # No edge led to the rest, but a narrow filter or a boost may still call for them: popular ones first, then new.
    for new in (False, True):
        for place in range(size if new else len(by_popularity)):
            if found >= count and (not len(bonus) or found == len(out)):
                break
            item = np.uint32(place if new else by_popularity[place])
            allowed = item < size and eligible[item] > barred[item]
            if allowed and slot[item] == NO_SLOT and (found < count or bonus[item] > 0):
                out[found], barred[item] = item, True
                found += 1
    for place in range(found):
        barred[out[place]] = False
    _set_barred(barred, history, limits, False)
    return found


@inner_helper
def allows(limits: Limits, history: History, item: int) -> bool:
    allowed = item < len(limits.eligible) and limits.eligible[item]
    for excluded in limits.excluded:
        allowed &= excluded != item
    for cell in range(0 if limits.repeats else len(history.item)):
        allowed &= not (history.seen[cell] & (history.item[cell] == item))
    return bool(allowed)


@inner_helper
def _set_barred(barred: Array, history: History, limits: Limits, value: bool) -> None:
    for item in limits.excluded:
        if 0 <= item < len(barred):
            barred[item] = value
    for cell in range(0 if limits.repeats else len(history.item)):
        if history.seen[cell]:
            barred[history.item[cell]] = value


@helper
def _most_promising(promise: Array, key: Array, count: int, out: Array) -> int:
    """The keys of the `count` largest positive promises, in no order. Halving a threshold beats a heap."""
    bits = promise.view(np.int32)
    low, high, above_high = np.int32(1), np.int32(MAGNITUDE), np.int32(0)
    while high - low > 1:
        middle, above = np.int32(low + (high - low) // 2), np.int32(0)
        for place in range(len(bits)):
            above = np.int32(above + np.int32(bits[place] >= middle))
        if above >= count:
            low = middle
        else:
            high, above_high = middle, above
        if above == count:
            high, above_high = middle, above
            break
    found, ties = 0, count - above_high
    for place in range(len(bits)):
        if bits[place] >= low and (bits[place] >= high or ties > 0):
            ties -= bits[place] < high
            out[found] = key[place]
            found += 1
    return found
