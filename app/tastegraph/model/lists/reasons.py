"""Why an item has its score: the score split by signal, and each signal's part split among its causes."""

import numpy as np

from tastegraph.graph.tastes import dot
from tastegraph.model.answers import Accounts, Profile
from tastegraph.model.lists import signals as s
from tastegraph.model.lists.candidates import NO_SLOT, Slots
from tastegraph.model.lists.catalogue import Items
from tastegraph.model.lists.measuring import Tastes
from tastegraph.model.lists.ranker import Ranker
from tastegraph.model.lists.ranking import gather
from tastegraph.model.lists.sources import Sources
from tastegraph.sparse.kernels import helper, inner_helper, kernel
from tastegraph.sparse.rows import Array

CAUSES_NAMED = 5  # for each signal; a long history has hundreds
NAMES = (*s.SIGNALS, "new_item")
BY_FEATURE = s.PEERS, s.TAGS, s.AFFINITY  # the causes of the other signals are items


def explain(ranker: Ranker, profile: Profile, purpose: int, keys: Array) -> Accounts:
    """No key may come twice."""
    scored, accounts = ranker.given(profile, purpose, keys), Accounts.blank(NAMES, len(keys), CAUSES_NAMED)
    parts, items, shares = ranker.parts, ranker.catalogue.items, scored.shares[:, : len(keys)]
    accounts.shares[:, :-1] = shares.T
    accounts.shares[:, -1] = (scored.scores - shares.sum(axis=0)) * items.is_new[keys]
    _, sources, tastes = gather(parts, ranker.blend, items, profile, purpose)
    find_causes(parts, items, ranker.slots, sources, tastes, keys, *accounts[1:])
    return accounts


@kernel
def find_causes(
    parts: s.ListParts,
    items: Items,
    slots: Slots,
    sources: Sources,
    tastes: Tastes,
    keys: Array,
    shares: Array,
    counts: Array,
    causes: Array,
    portions: Array,
) -> None:
    """Fill in the last three arrays of `Accounts`. `slots` are as scoring these items left them."""
    by_edges, n_features = _by_edges(parts, sources, slots, keys), len(items.of_users)
    # Once solved, the taste vector is the sum of the liked items' vectors v, each times liking * (1 - v.taste).
    by_taste = np.empty(len(tastes.liked), np.float32)
    for step in range(len(by_taste)):
        by_taste[step] = tastes.liking[step] * (1 - dot(items.vectors[tastes.liked[step]], tastes.vector))

    room = len(sources.row) + len(tastes.liked) + len(tastes.latest) + len(tastes.by_feature)
    cause, amount = np.empty(room, np.int32), np.empty(room, np.float32)
    for place in range(len(keys)):
        for signal in range(s.POPULARITY):
            # The causes behind a filled cell are other users, who are never named.
            if signal == s.FILLED or shares[place, signal] == 0:
                continue
            if signal == s.TASTE:
                found = _of_taste(keys[place], items, tastes.liked, by_taste, cause, amount)
            elif signal == s.OUTLOOK:
                found = _of_outlook(keys[place], parts, tastes, cause, amount)
            elif signal == s.AFFINITY:
                found = _of_content(keys[place], parts, items, tastes, cause, amount)
            else:
                found = _of_edges(signal, sources, by_edges[place], cause, amount)

            total, kept = 0.0, 0
            for entry in range(found):
                total += amount[entry]
            unit = shares[place, signal] / total if total else 0.0
            for entry in range(found):
                portion = amount[entry] * unit
                if signal in BY_FEATURE and cause[entry] >= n_features:
                    # A regression's constant terms say how popular such an item is, whoever the user may be.
                    shares[place, signal] -= portion
                    shares[place, s.POPULARITY] += portion
                elif portion:
                    _insert(cause[entry], portion, kept, causes[place, signal], portions[place, signal])
                    kept += 1
            counts[place, signal] = kept


@helper
def _by_edges(parts: s.ListParts, sources: Sources, slots: Slots, keys: Array) -> Array:
    """By item and source, what the edge between them carries."""
    (indptr, targets, strengths), head, slot = parts.edges, len(parts.head), slots.slot
    place_of, carried = np.full(slots.used[0], -1, np.int32), np.zeros((len(keys), len(sources.row)), np.float32)
    for place in range(len(keys)):
        if slot[keys[place]] != NO_SLOT:
            place_of[slot[keys[place]]] = place
    for source in range(len(sources.row)):
        row = parts.first_row[sources.signal[source]] + sources.row[source]
        for edge in range(indptr[row], min(indptr[row + 1], indptr[row] + sources.length[source])):
            place = place_of[targets[edge] if targets[edge] < head else slot[targets[edge] - head]]
            if place >= 0:
                carried[place, source] = sources.weight[source] * strengths[edge]
    return carried


@inner_helper
def _of_edges(signal: int, sources: Sources, carried: Array, cause: Array, amount: Array) -> int:
    found = 0
    for source in range(len(carried)):
        if carried[source] and sources.signal[source] == signal:
            # A tag may be the user's own, and that of several new items too.
            entry = 0 if signal == s.TAGS else found
            cause[found], amount[found] = sources.row[source], 0
            while cause[entry] != cause[found]:
                entry += 1
            amount[entry] += carried[source]
            found += entry == found
    return found


@inner_helper
def _of_taste(item: int, items: Items, liked: Array, weights: Array, cause: Array, amount: Array) -> int:
    for step in range(len(liked)):
        cause[step], amount[step] = liked[step], weights[step] * dot(items.vectors[liked[step]], items.vectors[item])
    return len(liked)


@inner_helper
def _of_outlook(item: int, parts: s.ListParts, tastes: Tastes, cause: Array, amount: Array) -> int:
    _, start, end = parts.outlook
    for step in range(len(tastes.latest)):
        cause[step], amount[step] = tastes.latest[step], 0
        for memory in range(len(tastes.pulls)):
            if tastes.pulls[memory, step]:
                amount[step] += tastes.pulls[memory, step] * dot(start[cause[step], memory], end[item])
    return len(tastes.latest)


@inner_helper
def _of_content(item: int, parts: s.ListParts, items: Items, tastes: Tastes, cause: Array, amount: Array) -> int:
    first, count = items.content_start[item], items.content_stop[item] - items.content_start[item]
    for entry in range(count):
        feature = cause[entry] = items.feature[first + entry]
        liking = tastes.by_feature[feature] - dot(parts.affinity.axes[feature], tastes.by_axis)
        amount[entry] = liking * items.amount[first + entry]
    return int(count)


@inner_helper
def _insert(cause: int, portion: float, before: int, causes: Array, portions: Array) -> None:
    """Keep the strongest causes, for or against, in order. The last portion takes what is pushed out."""
    rank = min(before, len(causes))
    while rank and abs(portion) > abs(portions[rank - 1]):
        rank -= 1
    if rank == len(causes):
        portions[-1] += portion
        return
    portions[-1] += portions[-2]
    for later in range(len(causes) - 1, rank, -1):
        causes[later], portions[later] = causes[later - 1], portions[later - 1]
    causes[rank], portions[rank] = cause, portion
