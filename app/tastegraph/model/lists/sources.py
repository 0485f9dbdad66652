"""Which rows of edges a user draws on, and how heavily. The slice is bounded, so a list costs the same for all."""

from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.lists.catalogue import Items
from tastegraph.model.lists.history import Weighed
from tastegraph.model.lists.signals import (
    AFTER,
    AUDIENCE,
    FILLED,
    NEXT,
    PEERS,
    SIMILAR,
    TAGS,
    TAKEN,
    ListParts,
)
from tastegraph.sparse.kernels import helper
from tastegraph.sparse.products import keep_best
from tastegraph.sparse.rows import Array

MEMORY = 6.0  # the steps over which an item's pull on what comes after it fades by a factor of e
SHORT_MEMORY = 1.2  # the same, for the very next pick
# For each signal that spreads from the user's items: how many of the latest.
DEPTHS = (320, 200, 32, 24, 8)
DEPTH = max(DEPTHS)
MOST_FEATURES = 64
MOST_SOURCES = sum(DEPTHS) + 3 * MOST_FEATURES + 3
WHOLE_ROW = 1_000


class Sources(NamedTuple):
    signal: Array  # int32
    row: Array  # int32; an item, a feature or the user
    length: Array  # int32; how many of the row's edges to follow
    weight: Array  # float32


@helper
def choose_sources(
    parts: ListParts, items: Items, profile: Profile, own: Weighed, weights: Array, budgets: Array
) -> Sources:
    """A signal that the blend's `weights` leave out has none."""
    whole, weight = np.empty((3, MOST_SOURCES), np.int32), np.empty(MOST_SOURCES, np.float32)
    signal, row, length = whole[0], whole[1], whole[2]
    first_row, count = parts.first_row, 0

    def add(kind: int, key: int, strength: float, edges: int, count: int) -> int:
        signal[count], row[count], weight[count], length[count] = kind, key, strength, edges
        return count + (weights[kind, 1] != 0 and strength != 0 and 0 <= key < first_row[kind + 1] - first_row[kind])

    for kind in range(FILLED):
        first = count
        for step in range(min(len(own.item), DEPTHS[kind]) if weights[kind, 1] else 0):
            strength = pull(kind, own.liking[step], own.presence[step], own.place[step])
            count = add(kind, own.item[step], strength, 0, count)
        for source in range(first, count):
            length[source] = budgets[kind] // (count - first)

    count = add(FILLED, profile.key, 1.0, WHOLE_ROW, count)
    count = add(PEERS, len(items.of_users), 1.0, WHOLE_ROW, count)
    # A user's attributes come first, and then their most used tags.
    given = len(profile.features)
    places, priority = np.empty(given, np.int32), np.empty(given, np.float32)
    for place in range(given):
        places[place] = place
        priority[place] = profile.feature_weights[place] + 1e9 * items.of_users[profile.features[place]]
    for place in places[: keep_best(places, priority, given, MOST_FEATURES)]:
        feature = profile.features[place]
        kind = PEERS if items.of_users[feature] else TAGS
        count = add(kind, feature, np.log2(1 + profile.feature_weights[place]), WHOLE_ROW, count)

    # An item that training never saw has no edges of its own, so its features stand in for it.
    room = count + MOST_FEATURES
    for step in range(min(len(own.item), DEPTHS[AFTER])):
        item = own.item[step]
        if items.is_new[item]:
            for cell in range(items.content_start[item], items.content_stop[item]):
                if count < room:
                    count = add(TAGS, items.feature[cell], own.liking[step] * items.amount[cell], WHOLE_ROW, count)

    return Sources(signal[:count], row[:count], length[:count], weight[:count])


@helper
def pull(signal: int, liking: float, presence: float, place: float) -> float:
    if signal == TAKEN:
        return 0.7 * presence + 0.3 * liking
    if signal in (AUDIENCE, SIMILAR):
        return liking
    if signal == NEXT:
        return float(presence * np.exp(-place / SHORT_MEMORY))
    return float(presence * (0.7 + 0.5 * min(liking, 1.0)) * np.exp(-place / MEMORY))
