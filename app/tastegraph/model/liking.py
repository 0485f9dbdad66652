"""What counts as liked. Signals, trends, baskets, validation and evaluation all judge feedback here."""

from typing import NamedTuple, Self

import numpy as np

from tastegraph.model.data import History
from tastegraph.sparse.kernels import inner_helper, kernel
from tastegraph.sparse.rows import Array

LIKED = 0.5  # the liking from which feedback is a hit
DISLIKE, MOST_LIKING = -1.0, 3.0
# As shares of the way up the scale: one star of five is a whole dislike, and two stars are a mild one.
DISLIKED_UP_TO, LOW_BELOW = 0.12, 0.35
ALWAYS_LIKED_FROM = 0.75  # where nearly everyone gives top marks, the top quarter of the scale still means well


class LikingScale(NamedTuple):
    """Puts ratings and events on one scale, where a typical event or a clearly good rating is 1."""

    disliked_up_to: float  # ratings
    low_below: float
    liked_from: float  # the rating whose liking is LIKED
    deviation: float
    typical_strength: float
    is_of_ratings: bool  # whether most feedback is

    @classmethod
    def of(cls, cells: History, bounds: tuple[float, float] = (0.0, 5.0)) -> Self:
        """`bounds` is the rating scale, which serves until the ratings differ."""
        strengths = cells.strength[cells.strength > 0]
        typical = float(strengths.mean(dtype=np.float64)) if len(strengths) else float(np.log(2))
        ratings = cells.rating[~np.isnan(cells.rating)]
        is_of_ratings = len(ratings) > len(strengths)
        if not len(ratings) or ratings.min() == ratings.max():
            # A store in which every rating is 1, or 5, uses them as likes.
            ratings = np.array([min(bounds[0], ratings[0] - 1), ratings[0]] if len(ratings) else bounds, np.float32)
        lowest, span, deviation = float(ratings.min()), float(np.ptp(ratings)), float(ratings.std(dtype=np.float64))
        liked_from = min(float(ratings.mean(dtype=np.float64)), lowest + ALWAYS_LIKED_FROM * span)
        low = min(LOW_BELOW * span, liked_from - lowest)
        return cls(
            lowest + low * DISLIKED_UP_TO / LOW_BELOW, lowest + low, liked_from, deviation, typical, is_of_ratings
        )


@inner_helper
def liking_of(rating: float, strength: float, scale: LikingScale) -> float:
    """From DISLIKE to 1 for a rating, and to MOST_LIKING for events. A rating has the last word."""
    if np.isnan(rating):
        return min(max(strength / scale.typical_strength, DISLIKE), MOST_LIKING)
    if rating < scale.low_below:
        return DISLIKE * min((scale.low_below - rating) / (scale.low_below - scale.disliked_up_to), 1.0)
    return min(max(LIKED + (rating - scale.liked_from) / scale.deviation, 0.0), 1.0)


@kernel
def _likings(ratings: Array, strengths: Array, scale: LikingScale) -> Array:
    liking = np.empty(len(ratings), np.float32)
    for cell in range(len(liking)):
        liking[cell] = liking_of(ratings[cell], strengths[cell], scale)
    return liking


def likings(cells: History, scale: LikingScale) -> Array:
    return _likings(cells.rating, cells.strength, scale)


def is_liked(cells: History, scale: LikingScale) -> Array:
    """A rating from `liked_from` up, or else events that add up to something favourable."""
    return np.where(np.isnan(cells.rating), cells.strength > 0, cells.rating >= np.float32(scale.liked_from))
