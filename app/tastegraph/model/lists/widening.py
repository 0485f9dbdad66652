"""Keep lists from crowding onto the same hits, as the likeliest items do where little is known of each user."""

import numpy as np

from tastegraph.model.lists import signals as s
from tastegraph.model.lists.fixed import WIDER, Weights, as_table
from tastegraph.model.lists.softmax import Sample
from tastegraph.sparse.rows import Array

DISCOUNTS = 1 / np.log2(np.arange(10) + 2)  # of a list's places
MARGIN = 1.1  # over EASE's coverage
ALWAYS_SPARED = 0.03  # of the discounted gain
LEAD_SPARED = 0.5  # of its lead over EASE and popularity, when a full sample measures that
MOST_STEPS = 8
STEPS_WITHOUT_TIMES = 2  # these are always taken: with no recent picks to tell users apart, they cost nothing
MOST_LISTS = 2_000
LONG_AND_SHORT = slice(3, None), slice(1, 3)  # histories, by their knots
EASE: Weights = {s.TAKEN: (1, 0), s.POPULARITY: (1e-3, 0)}
POPULAR: Weights = {s.POPULARITY: (1, 0)}


def widened(weights: Array, sample: Sample, knows_order: bool) -> Array:
    """Step toward the more personal signals until the sample's lists hold more items than EASE's alone would."""
    weights, step = weights.copy(), as_table(WIDER)
    weights[1:] += step * (0 if knows_order else STEPS_WITHOUT_TIMES)
    ease, popular = (np.broadcast_to(as_table(blend), weights.shape) for blend in (EASE, POPULAR))
    for knots in LONG_AND_SHORT:
        rows = np.flatnonzero(sample.knots[:, knots].sum(axis=1) > 0.5)
        group = Sample(*(column[rows[:: len(rows) // MOST_LISTS + 1]] for column in sample))
        (enough, ease_gain), (covered, gain) = _assess(group, ease), _assess(group, weights)
        lead = gain - max(ease_gain, _assess(group, popular)[1])
        least_gain = gain - max(ALWAYS_SPARED * gain, LEAD_SPARED * lead * min(len(rows) / MOST_LISTS, 1))
        for _ in range(MOST_STEPS):
            if covered >= MARGIN * enough:
                break
            wider = weights.copy()
            wider[knots] += step
            covered, gain = _assess(group, wider)
            if gain < least_gain:
                break
            weights = wider
    return weights


def _assess(sample: Sample, weights: Array) -> tuple[int, float]:
    """How many different items the lists hold, and their discounted gain."""
    lists = sample.leaders(weights, len(DISCOUNTS))
    listed = lists.keys[np.arange(len(DISCOUNTS)) < lists.sizes[:, None]]
    return len(np.unique(listed)), float((lists.wanted @ DISCOUNTS).sum())
