"""Split each signal's share of a score among its causes: the user's own items, attributes and tags, or the item's."""

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.lists.evidence import DEPTH, NO_SLOT, Recall, Workspace, dot_product, gather_terms, sources_of
from tastegraph.model.lists.layout import DESCRIBED, FROM_USER, Items, Plan
from tastegraph.model.terms import ATTRIBUTES
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.products import keep_best
from tastegraph.sparse.rows import Array
from tastegraph.sparse.short_vectors import RANK

NOBODY_NAMED = -1  # a regression's constant, or other users


@kernel
def find_causes(
    plan: Plan,
    items: Items,
    work: Workspace,
    profile: Profile,
    own: Recall,
    keys: Array,
    shares: Array,
    signal_of: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Fill in the counts, causes and portions of `Accounts`.

    `shares` is by column and item, and `work` is as scoring left it. A signal's readings have causes of one sort, so
    their portions add up place by place.
    """
    counts, causes, portions = out
    first_match = len(plan.spreads) + len(plan.dots)
    gather_terms(plan, items, work, own, own.is_needed, 1)
    names, summed = np.empty((len(keys), DEPTH), np.int32), np.empty((len(keys), DEPTH), np.float32)
    for signal in range(counts.shape[1]):
        summed[:] = 0
        for column in range(first_match + len(plan.matches)):
            if signal_of[column] != signal:
                continue
            carried = np.zeros((len(keys), DEPTH), np.float32)
            if column < len(plan.spreads):
                _by_edges(plan, work, profile, own, column, keys, names, carried)
            elif column < first_match:
                _by_vectors(plan, items, own, column - len(plan.spreads), keys, names, carried)
            else:
                _by_terms(plan, items, work, own, column - first_match, keys, names, carried)
            for place in range(len(keys)):
                total = np.float32(0)
                for cause in range(DEPTH):
                    total += carried[place, cause]
                for cause in range(DEPTH if total else 0):
                    summed[place, cause] += carried[place, cause] * (shares[column, place] / total)
        for place in range(len(keys)):
            counts[place, signal] = _strongest(
                names[place], summed[place], causes[place, signal], portions[place, signal]
            )
    gather_terms(plan, items, work, own, own.is_needed, 0)


@helper
def _by_edges(
    plan: Plan, work: Workspace, profile: Profile, own: Recall, spread: int, keys: Array, names: Array, carried: Array
) -> None:
    (indptr, targets, strengths), (start, first_row, _, _) = plan.edges, plan.spreads[spread]
    place_of = np.full(work.used[0], -1, np.int32)
    for place, item in enumerate(keys):
        if work.slot[item] != NO_SLOT:
            place_of[work.slot[item]] = place
    rows, pulls, lengths = sources_of(plan, spread, profile, own)
    for source in range(len(rows) if work.units[spread] else 0):
        is_named = start >= 0 or (start != FROM_USER and rows[source] < len(plan.of_users))
        for place in range(len(keys)):
            names[place, source] = rows[source] if is_named else NOBODY_NAMED
        if lengths[source]:
            row = first_row + rows[source]
            for edge in range(indptr[row], min(indptr[row + 1], indptr[row] + lengths[source])):
                place = place_of[work.slot[targets[edge]]]
                if place >= 0:
                    carried[place, source] = pulls[source] * strengths[edge]


@inner_helper
def _by_vectors(plan: Plan, items: Items, own: Recall, dot: int, keys: Array, names: Array, carried: Array) -> None:
    memory, start, end, _ = plan.dots[dot]
    for place, item in enumerate(keys):
        if end == DESCRIBED or items.row[item] >= 0:
            vector = (
                items.described[item, :RANK] if end == DESCRIBED else plan.vectors[items.row[item], end : end + RANK]
            )
            for pick in range(own.reach[memory]):
                names[place, pick] = own.picks.item[pick]
                row = items.row[own.picks.item[pick]]
                if row >= 0:
                    carried[place, pick] = own.pulls[memory, pick] * dot_product(vector, plan.vectors[row, start:])


@helper
def _by_terms(
    plan: Plan, items: Items, work: Workspace, own: Recall, match: int, keys: Array, names: Array, carried: Array
) -> None:
    """An attribute is named itself. Words are hashes, so the items that share them are named."""
    (memory, channel), bounds, term, amount = plan.matches[match], items.term_bounds, items.term, items.amount
    for place, item in enumerate(keys):
        first, last = bounds[item, channel], bounds[item, channel + 1]
        if channel == ATTRIBUTES:
            for cause in range(min(last - first, DEPTH)):
                names[place, cause] = term[first + cause]
                carried[place, cause] = work.by_term[match, term[first + cause]] * amount[first + cause]
            continue
        for pick in range(own.reach[memory]):
            names[place, pick] = other = own.picks.item[pick]
            cell, theirs = first, bounds[other, channel]
            while cell < last and theirs < bounds[other, channel + 1]:
                if term[cell] == term[theirs]:
                    carried[place, pick] += own.pulls[memory, pick] * amount[cell] * amount[theirs]
                cell, theirs = cell + (term[cell] <= term[theirs]), theirs + (term[theirs] <= term[cell])


@helper
def _strongest(names: Array, amounts: Array, causes: Array, portions: Array) -> int:
    """Keep the strongest named causes, for or against, and give their number. The last portion takes the rest."""
    places, sizes, count = np.empty(len(amounts), np.int32), np.empty(len(amounts), np.float32), 0
    for place, amount in enumerate(amounts):
        if amount and names[place] != NOBODY_NAMED:
            places[count], sizes[count] = place, abs(amount)
            portions[-1] += amount
            count += 1
    for rank in range(keep_best(places, sizes, count, len(causes))):
        causes[rank], portions[rank] = names[places[rank]], amounts[places[rank]]
        portions[-1] -= portions[rank]
    return count
