"""One user's list, from history to order, in one compiled call."""

from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile, Source
from tastegraph.model.data import History
from tastegraph.model.lists.candidates import Limits, Slots, allows, draw, favourites, spread, weigh_evidence
from tastegraph.model.lists.catalogue import Items
from tastegraph.model.lists.exposure import (
    CLOSE_FAVOURITES,
    FAVOURITES,
    FIRST_PLACES,
    TRIED,
    Exposure,
    luck_of,
    score_new_items,
    try_new_items,
)
from tastegraph.model.lists.history import weigh
from tastegraph.model.lists.measuring import Table, Tastes, best_first, blended, measure, tastes_of, weights_for
from tastegraph.model.lists.signals import AFFINITY, FILLED, PEERS, TAGS, TASTE, VERY_NEXT, Blend, ListParts
from tastegraph.model.lists.sources import DEPTH, Sources, choose_sources
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.rows import Array

CANDIDATES = 200  # or twice the list's length, if that is more
HISTORY, ATTRIBUTES, POPULARITY = (int(source) for source in Source)


class Scored(NamedTuple):
    keys: Array  # int32
    scores: Array  # float32
    sources: Array  # int8
    places: Array  # int32; each one's column in `values` and `shares`
    values: Array
    shares: Array


@kernel
def score_items(
    parts: ListParts,
    blend: Blend,
    items: Items,
    exposure: Exposure,
    slots: Slots,
    profile: Profile,
    purpose: int,
    limits: Limits,
    n: int,
    count: int,
    given: Array,
) -> Scored:
    """Score `count` candidates drawn within the limits, or the `given` items. Keep the best `n`; all, if negative.

    An item's score depends on the user alone, never on which other items are scored with it.
    """
    history = profile.history
    weights, sources, tastes = gather(parts, blend, items, profile, purpose)
    spread(parts, sources, slots)
    weigh_evidence(slots, history, blend.draw_weights[purpose])

    # The columns hold the candidates, then the new items to try, then the favourites that those are placed by.
    keys = np.empty(2 * count + len(given) + TRIED + CLOSE_FAVOURITES, np.int32)
    asked = draw(slots, parts.by_popularity, history, limits, count, keys[: 2 * count]) if count else len(given)
    for place in range(len(given)):
        keys[place] = given[place]
    luck = luck_of(profile, len(parts.edges.data))
    # A first list is no place to experiment, and with no history nothing says which new item would suit.
    featured = int(FIRST_PLACES * exposure.share + luck) if len(history.item) else 0
    tried = asked + try_new_items(exposure.new_items, luck, keys[asked:])
    any_new = False
    for place in range(tried):
        any_new |= items.is_new[keys[place]]
    wanted = CLOSE_FAVOURITES if featured else FAVOURITES
    keys = keys[: tried + (favourites(slots, items, wanted, keys[tried:]) if any_new else 0)]

    table = blended(keys, measure(parts, items, slots, tastes, keys), weights)
    chosen = (
        score_new_items(table, items.is_new, blend.new_item_weights, asked, tried, featured) if any_new else keys[:0]
    )
    places = _in_order(table, asked, chosen, history, limits, n)
    return _scored(table, places, items, sources)


@kernel
def gather(
    parts: ListParts, blend: Blend, items: Items, profile: Profile, purpose: int
) -> tuple[Array, Sources, Tastes]:
    """All that a user's scores are made from."""
    weights = weights_for(blend.weights[purpose], len(profile.history.item))
    own = weigh(profile.history, parts.scale, DEPTH)
    # What was disliked says nothing for the coming picks, but as much as anything for what is looked at next.
    for step in range(len(own.item) if purpose == VERY_NEXT else 0):
        own.presence[step] = 1
    sources = choose_sources(parts, items, profile, own, weights, blend.budgets[purpose])
    return weights, sources, tastes_of(parts, items, own)


@helper
def _in_order(table: Table, asked: int, chosen: Array, history: History, limits: Limits, n: int) -> Array:
    """The places of the best `n` among the candidates and the chosen new items; for a negative `n`, the candidates'."""
    keys, _, _, scores = table
    places, count = np.empty(asked + len(chosen), np.int32), asked
    for place in range(asked):
        places[place] = place
    if n < 0:
        return places[:asked]
    for place in chosen:
        drawn = False
        for other in range(asked):
            drawn |= keys[other] == keys[place]
        if not drawn and allows(limits, history, keys[place]):
            places[count] = place
            count += 1
    boosted = np.empty(count, np.float32)
    for entry in range(count):
        if len(limits.bonus):
            scores[places[entry]] += limits.bonus[keys[places[entry]]]
        boosted[entry] = scores[places[entry]]
    best = best_first(boosted, n)
    for rank in range(len(best)):
        best[rank] = places[best[rank]]
    return best


@helper
def _scored(table: Table, places: Array, items: Items, sources: Sources) -> Scored:
    """The items at `places`, each with the best kind of evidence for it."""
    has_peers = False
    for source in range(len(sources.row)):
        has_peers |= sources.signal[source] == PEERS and sources.row[source] < len(items.of_users)
    values, count = table.values, len(places)
    keys, scores, kinds = np.empty(count, np.int32), np.empty(count, np.float32), np.empty(count, np.int8)
    for rank in range(count):
        place = places[rank]
        keys[rank], scores[rank] = table.keys[place], table.scores[place]
        by_history = values[TASTE, place] > 0
        for signal in range(FILLED + 1):
            by_history |= values[signal, place] > 0
        by_traits = values[TAGS, place] > 0 or values[AFFINITY, place] > 0 or (has_peers and values[PEERS, place] > 0)
        if by_history and not items.is_new[keys[rank]]:
            kinds[rank] = HISTORY
        else:
            kinds[rank] = ATTRIBUTES if by_history or by_traits else POPULARITY
    return Scored(keys, scores, kinds, places, values, table.shares)
