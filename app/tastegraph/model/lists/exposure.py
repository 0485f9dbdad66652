"""New items in ordinary lists. They have no evidence to compete on, so they are placed beside the user's favourites."""

from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.lists.measuring import Table, best_first, part_of_score
from tastegraph.model.lists.signals import AFFINITY, N_SIGNALS, TAGS, TASTE
from tastegraph.sparse.kernels import helper, inner_helper
from tastegraph.sparse.rows import Array

FIRST_PLACES = 10  # the part of a list in which new items get their share
FAVOURITES = 16
CLOSE_FAVOURITES = 100  # for a user who is due a new item, where the bar must be right
TRIED = 16
DOUBT = 1.5  # about what a new item is marked down by when its features fit as well as the favourites' do
TEMPER = 0.25  # among new items the features carry all the weight; beside the others, about this share of it
GOLDEN = 0.6180339887498949  # its multiples spread evenly between 0 and 1


class Exposure(NamedTuple):
    new_items: Array  # int32; those on offer
    share: float


@inner_helper
def luck_of(profile: Profile, version: int) -> float:
    """A number from 0 to 1 that stays with a user, or with a visitor's history, for one model version."""
    seed = np.int64(profile.key)
    for cell in range(len(profile.history.item) if profile.key < 0 else 0):
        seed += profile.history.item[cell]
    return float((seed + version) * GOLDEN % 1.0)


@inner_helper
def try_new_items(new_items: Array, luck: float, out: Array) -> int:
    """Each user is tried with a different run of the new items, so that all of them get their turn."""
    first, count = int(luck * 1009 % 1.0 * len(new_items)), min(TRIED, len(new_items))
    for place in range(count):
        out[place] = new_items[(first + place) % len(new_items)]
    return count


@helper
def score_new_items(
    table: Table, is_new: Array, weights: Array, first_tried: int, first_favourite: int, featured: int
) -> Array:
    """Place new items below the favourites by how much worse their features fit, and lift the `featured` best tried.

    Returns the places of the tried items that may join a list: the featured, and the best of the others.
    """
    keys, values, shares, scores = table
    leading = best_first(scores[first_favourite:], max(FIRST_PLACES + 1 - featured, 1))
    bar = scores[first_favourite + leading[-1]] if len(leading) else np.float32(0)
    usual_fit = 0.0
    for favourite in leading:
        place = first_favourite + favourite
        for signal in (TASTE, AFFINITY):
            fit = part_of_score(values[signal, place], weights[signal, 0], weights[signal, 1])
            usual_fit += float(fit) / len(leading)

    for place in range(first_favourite):
        if is_new[keys[place]]:
            asked_for, shortfall = shares[TAGS, place], usual_fit
            for signal in range(N_SIGNALS):
                shares[signal, place] = part_of_score(values[signal, place], weights[signal, 0], weights[signal, 1])
                shortfall -= shares[signal, place]
            shares[TAGS, place] += asked_for
            scores[place] = bar + asked_for - np.log1p(np.exp(min(DOUBT + TEMPER * shortfall, 50.0)))

    chosen = best_first(scores[first_tried:first_favourite], featured + 1)
    for rank in range(len(chosen)):
        chosen[rank] += first_tried
        for place in range(first_favourite if rank < featured else 0):
            if keys[place] == keys[chosen[rank]]:
                scores[place] = max(scores[place], bar + 1e-3 * (featured - rank))
    return chosen
