"""Every signal's value on each candidate, and the blend of them."""

from typing import NamedTuple

import numpy as np

from tastegraph.graph.outlook import Outlook, fade
from tastegraph.graph.tastes import dot, solve_taste
from tastegraph.model.lists.candidates import NO_SLOT, Slots
from tastegraph.model.lists.catalogue import Items
from tastegraph.model.lists.history import Weighed, interest
from tastegraph.model.lists.signals import (
    AFFINITY,
    KNOTS,
    N_SIGNALS,
    N_SPREAD,
    OUTLOOK,
    POPULARITY,
    TASTE,
    ListParts,
)
from tastegraph.sparse.kernels import helper, kernel
from tastegraph.sparse.products import keep_best
from tastegraph.sparse.rows import Array

DEPTH = 160  # of the liked items
LOG_ODDS = 4.0  # what the outlook gives an item that suits very well


class Tastes(NamedTuple):
    vector: Array  # float32
    heading: Array  # float32, see `Outlook`
    latest: Array  # int32; the items that it comes from
    pulls: Array  # float32, by memory and item: their parts in it
    by_feature: Array  # float32; the two terms of `Affinity`, scaled so that the fit is like a cosine
    by_axis: Array
    liked: Array  # int32; the items that they come from
    liking: Array  # float32


class Table(NamedTuple):
    """A column for each item under consideration."""

    keys: Array  # int32
    values: Array  # float32, by signal and column
    shares: Array  # the same: each signal's part of the score. A new item's score has a remainder
    scores: Array  # float32


@helper
def tastes_of(parts: ListParts, items: Items, own: Weighed) -> Tastes:
    liked, liking, count = np.empty(DEPTH, np.int32), np.empty(DEPTH, np.float32), 0
    for step in range(len(own.item)):
        if own.liking[step] > 0 and count < DEPTH:
            liked[count], liking[count] = own.item[step], own.liking[step]
            count += 1
    vector = np.zeros(items.vectors.shape[1], np.float32)
    solve_taste(vector, items.vectors, liked[:count], liking[:count])

    rarity, _, overlap = parts.affinity
    _, _, _, content_axes, start, stop, feature, amount, _ = items
    by_feature, by_axis = np.zeros(len(rarity), np.float32), np.zeros(len(overlap), np.float32)
    for place in range(count):
        item, weight = np.uint32(liked[place]), liking[place]
        for cell in range(np.uint64(start[item]), np.uint64(stop[item])):
            by_feature[np.uint32(feature[cell])] += weight * amount[cell]
        for axis in range(len(by_axis)):
            by_axis[axis] += weight * content_axes[item, axis]
    own_fit = np.float32(0)
    for node in range(len(rarity)):
        own_fit += rarity[node] * by_feature[node] ** 2
    for axis in range(len(by_axis)):
        own_fit -= overlap[axis] * by_axis[axis] ** 2
    unit = np.float32(1 / np.sqrt(max(float(own_fit), 1e-6)))
    for node in range(len(rarity)):
        by_feature[node] *= rarity[node] * unit
    for axis in range(len(by_axis)):
        by_axis[axis] *= overlap[axis] * unit
    return Tastes(vector, *_heading(parts.outlook, own), by_feature, by_axis, liked[:count], liking[:count])


@helper
def _heading(outlook: Outlook, own: Weighed) -> tuple[Array, Array, Array]:
    (memories, start, _), (item, liking, presence, place, timed) = outlook, own
    heading, pulls = np.zeros(start.shape[2], np.float32), np.zeros((len(memories), len(item)), np.float32)
    weights, moments, timed_cells = np.empty(len(item), np.float32), np.empty(len(item), np.float32), 0
    for step in range(len(item)):
        timed_cells += timed[step]
        moments[step] = place[step] if timed[step] else timed_cells
        weights[step] = interest(liking[step], presence[step]) * (item[step] < len(start))
    for memory in range(len(memories)):
        for step in range(fade(weights, moments, memories[memory], pulls[memory])):
            key, pull = np.uint32(item[step]), pulls[memory, step]
            for axis in range(len(heading) if pull else 0):
                heading[axis] += pull * start[key, memory, axis]
    return heading, item, pulls


@helper
def measure(parts: ListParts, items: Items, slots: Slots, tastes: Tastes, keys: Array) -> Array:
    """By signal and candidate, each within about -1 and 1."""
    values = np.zeros((N_SIGNALS, len(keys)), np.float32)
    _, vectors, standing, content_axes, start, stop, feature, amount, _ = items
    evidence, unit, _, _, _, slot, _, _ = slots
    (vector, heading, _, _, by_feature, by_axis, _, _), end = tastes, parts.outlook.end
    taste_unit = 1 / max(np.sqrt(dot(vector, vector)) * parts.vector_size, 1e-12)
    for place in range(len(keys)):
        item = np.uint32(keys[place])
        if slot[item] != NO_SLOT:
            for signal in range(N_SPREAD):
                values[signal, place] = min(max(evidence[signal, np.uint32(slot[item])] * unit[signal], -1), 1)
        taste, ahead, fit = np.float32(0), np.float32(0), np.float32(0)
        for axis in range(len(heading) if item < len(end) else 0):
            ahead += heading[axis] * end[item, axis]
        for axis in range(len(vector)):
            taste += vector[axis] * vectors[item, axis]
        for cell in range(np.uint64(start[item]), np.uint64(stop[item])):
            fit += by_feature[np.uint32(feature[cell])] * amount[cell]
        for axis in range(len(by_axis)):
            fit -= by_axis[axis] * content_axes[item, axis]
        values[TASTE, place], values[AFFINITY, place] = taste * taste_unit, fit
        values[OUTLOOK, place] = ahead / LOG_ODDS
        for signal in range(POPULARITY, N_SIGNALS):
            values[signal, place] = standing[item, signal - POPULARITY]
    return values


@helper
def blended(keys: Array, values: Array, weights: Array) -> Table:
    shares, scores = np.empty((N_SIGNALS, len(keys)), np.float32), np.zeros(len(keys), np.float32)
    for signal in range(N_SIGNALS):
        linear, root = weights[signal, 0], weights[signal, 1]
        for place in range(len(keys)):
            shares[signal, place] = part_of_score(values[signal, place], linear, root)
            scores[place] += shares[signal, place]
    return Table(keys, values, shares, scores)


@kernel
def best_first(scores: Array, n: int) -> Array:
    """The places of the `n` highest scores."""
    places, above_zero, lowest = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32), np.float32(0)
    for score in scores:
        lowest = min(lowest, score)
    for place in range(len(scores)):
        places[place], above_zero[place] = place, scores[place] - lowest + np.float32(1e-6)
    return places[: keep_best(places, above_zero, len(scores), n)]


@kernel
def knot_shares(length: int) -> Array:
    """How much each knot's weights count for a history of this length."""
    shares = np.zeros(len(KNOTS), np.float32)
    knot = len(KNOTS) - 1
    while length < KNOTS[knot]:
        knot -= 1
    shares[knot] = 1
    if 0 < knot < len(KNOTS) - 1:
        shares[knot + 1] = np.log(length / KNOTS[knot]) / np.log(KNOTS[knot + 1] / KNOTS[knot])
        shares[knot] -= shares[knot + 1]
    return shares


@helper
def weights_for(by_knot: Array, length: int) -> Array:
    shares, weights = knot_shares(length), np.zeros((N_SIGNALS, 2), np.float32)
    for knot in range(len(KNOTS)):
        for signal in range(N_SIGNALS):
            for term in range(2):
                weights[signal, term] += shares[knot] * by_knot[knot, signal, term]
    return weights


@helper
def signed_root(value: np.float32) -> np.float32:
    root: np.float32 = np.copysign(np.sqrt(np.abs(value)), value)
    return root


@helper
def part_of_score(value: np.float32, linear: np.float32, root: np.float32) -> np.float32:
    return linear * value + root * signed_root(value)
