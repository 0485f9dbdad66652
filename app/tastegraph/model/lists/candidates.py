"""Draw the allowed items that promise most, so that only a few hundred are scored in full."""

import numpy as np

from tastegraph.model.data import History
from tastegraph.model.lists.evidence import (
    MAGNITUDE,
    NO_SLOT,
    ROWS_AHEAD,
    Recall,
    Workspace,
    add_scaled,
    prefetch_vector,
)
from tastegraph.model.lists.layout import (
    DESCRIBED,
    FRESH,
    LIKE_AN_ITEM,
    NO_REPEATS,
    ONLY_REPEATS,
    Ask,
    Items,
    Plan,
    part_of_score,
)
from tastegraph.sparse.kernels import helper, inner_helper
from tastegraph.sparse.products import add_rows, drain, keep_best
from tastegraph.sparse.rows import Array
from tastegraph.sparse.short_vectors import RANK, dot_at

SHORTLIST = 3  # times the candidates, chosen before the dot products are added
ABOVE_ZERO = 100.0  # added to every promise, so that zero can mean "not allowed"
LOOKALIKES, LOOKED_UP = 60, 3  # items found by the terms of the latest picks that have no edges yet


@helper
def draw(
    plan: Plan, items: Items, work: Workspace, history: History, own: Recall, headings: Array, ask: Ask, count: int
) -> Array:
    """About `count` allowed items, or all if there are fewer, and with repeats the user's own besides."""
    eligible, barred = ask.eligible, work.barred
    out, found = np.empty(count + LOOKALIKES + len(history.item), np.int32), 0
    _bar(barred, ask.excluded, history, ask.repeats == NO_REPEATS, True)
    if ask.repeats != NO_REPEATS:
        # Habits, which no edge carries, decide among these.
        for item in history.item if ask.repeats == ONLY_REPEATS else own.picks.item:
            found = _offer(out, found, item, history.seen[work.slot[item]] and _allows(eligible, barred, item), barred)
    if ask.repeats != ONLY_REPEATS:
        wanted = found + count
        for item in _most_promising(plan, items, work, own, headings, ask, count):
            found = _offer(out, found, item, True, barred)
        for item in _lookalikes(items, work, own, eligible):
            found = _offer(out, found, item, True, barred)
        # Nothing led to the rest, but a narrow filter may call for them: the busiest first, then any.
        for place in range(len(plan.known) + len(eligible)):
            if found >= wanted:
                break
            item = plan.known[place] if place < len(plan.known) else place - len(plan.known)
            found = _offer(out, found, item, _allows(eligible, barred, item), barred)
    _bar(barred, out[:found], history, True, False)
    _bar(barred, ask.excluded, history, False, False)
    return out[:found]


@helper
def _most_promising(
    plan: Plan, items: Items, work: Workspace, own: Recall, headings: Array, ask: Ask, count: int
) -> Array:
    """Among the items that an edge reached, the leaders and the boosted, by their score without its matches."""
    key, slot, used, weights = work.key, work.slot, work.used[0], plan.weights[own.situation, FRESH]
    for others in (items.leaders, ask.boosted[: 2 * count]):
        for item in others:
            if slot[item] == NO_SLOT:
                slot[item], key[used] = used, item
                used += 1
    work.used[0], promise, appeal = used, np.zeros(used, np.float32), items.appeal[own.situation]
    for reading in range(len(work.units)):
        unit, linear, root, sums = work.units[reading], weights[reading, 0], weights[reading, 1], work.spread[reading]
        for place in range(used if unit and own.is_weighed[FRESH, reading] else 0):
            promise[place] += part_of_score(min(sums[place] * unit, np.float32(1)), linear, root)
    eligible, barred, bonus = ask.eligible, work.barred, ask.bonus
    for place in range(used):
        item = np.uint32(key[place])
        if _allows(eligible, barred, item):
            boost = bonus[item] if len(bonus) else np.float32(0)
            promise[place] = max(promise[place] + appeal[item] + boost + np.float32(ABOVE_ZERO), np.float32(1))
        else:
            promise[place] = 0
    keys, promise = _largest(key[:used], promise, SHORTLIST * count)

    # Readings that end at the same vectors are summed first, each as if it were linear.
    query, ends = np.zeros(plan.vectors.shape[1], np.float32), np.zeros(plan.vectors.shape[1], np.bool_)
    for dot in range(len(headings)):
        end, column = plan.dots[dot, 2], len(work.units) + dot
        if end != DESCRIBED:
            add_scaled(query[end : end + RANK], headings[dot], weights[column, 0] + weights[column, 1])
            ends[end] |= own.is_weighed[FRESH, column]
    vectors, row_of = plan.vectors, items.row
    for end in range(0, len(ends), RANK):
        part = query[end : end + RANK]
        for place in range(len(keys) if ends[end] else 0):
            prefetch_vector(vectors, row_of[np.uint32(keys[min(place + 2 * ROWS_AHEAD, len(keys) - 1)])], end)
            row = row_of[np.uint32(keys[place])]
            if row >= 0:
                promise[place] = max(promise[place] + dot_at(part, vectors, row, end), np.float32(1))
    return _largest(keys, promise, count)[0]


@helper
def _lookalikes(items: Items, work: Workspace, own: Recall, eligible: Array) -> Array:
    """Allowed items that share terms with a latest pick that has no edges, or whose similar items are wanted."""
    bounds, found = items.term_bounds, np.empty(0, np.int32)
    for pick in range(min(LOOKED_UP, len(own.picks.item))):
        item = own.picks.item[pick]
        if own.picks.presence[pick] and (items.row[item] < 0 or own.situation == LIKE_AN_ITEM):
            terms, amounts = (
                items.term[bounds[item, 0] : bounds[item, -1]],
                items.amount[bounds[item, 0] : bounds[item, -1]],
            )
            keys, totals, count = (
                np.empty(len(work.totals) + 1, np.int32),
                np.empty(len(work.totals) + 1, np.float32),
                0,
            )
            for holders in (items.new_holders, items.holders):
                add_rows(work.totals, holders, terms, amounts)
            for holders in (items.new_holders, items.holders):
                count += drain(work.totals, holders, terms, keys[count:], totals[count:])
            for place in range(count):
                totals[place] *= _allows(eligible, work.barred, keys[place])
            return keys[: keep_best(keys, totals, count, LOOKALIKES)]
    return found


@helper
def _largest(keys: Array, promise: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest positive promises with their keys, in no order. Halving a threshold beats a heap."""
    bits = promise.view(np.int32)
    low, high, above_high = np.int32(1), np.int32(MAGNITUDE), np.int32(0)
    while high - low > 1 and above_high < count:
        middle, above = np.int32(low + (high - low) // 2), np.int32(0)
        for place in range(len(bits)):
            above = np.int32(above + np.int32(bits[place] >= middle))
        if above > count:
            low = middle
        else:
            high, above_high = middle, above
    kept, values, found, ties = np.empty(count + 1, np.int32), np.empty(count + 1, np.float32), 0, count - above_high
    for place in range(len(bits)):
        kept[np.uint32(found)], values[np.uint32(found)] = keys[place], promise[place]
        is_tied = (bits[place] >= low) & (bits[place] < high) & (ties > 0)
        found, ties = found + ((bits[place] >= high) | is_tied), ties - is_tied
    return kept[:found], values[:found]


@inner_helper
def _allows(eligible: Array, barred: Array, item: int | np.uint32) -> bool:
    return bool(item < len(eligible) and eligible[item] and not barred[item])


@inner_helper
def _offer(out: Array, found: int, item: int, is_wanted: bool, barred: Array) -> int:
    """Add a wanted item, once."""
    if not is_wanted or barred[item]:
        return found
    out[found], barred[item] = item, True
    return found + 1


@inner_helper
def _bar(barred: Array, keys: Array, history: History, seen_too: bool, value: bool) -> None:
    for item in keys:
        if 0 <= item < len(barred):
            barred[item] = value
    for cell in range(len(history.item) if seen_too else 0):
        if history.seen[cell]:
            barred[history.item[cell]] = value
