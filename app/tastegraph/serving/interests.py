"""An attribute's values, ranked for one user, for rows such as "More in Comedy".

    score(value) = sum over the user's items that have it of  liking * 0.5 ^ (age / 180 days)  /  the sum over all

Age counts back from the user's latest feedback, and a dislike counts against.
"""

from collections import defaultdict
from typing import TypedDict

import numpy as np

from tastegraph.model.data import DAY, History
from tastegraph.model.liking import likings
from tastegraph.serving.answers import EVIDENCE, Evidence
from tastegraph.serving.listing import select
from tastegraph.serving.live import Live
from tastegraph.serving.rankers import ranked
from tastegraph.serving.request import ListRequest
from tastegraph.serving.rules import filter_for
from tastegraph.sparse.rows import Array
from tastegraph.store.attributes import as_text, values_of

HALF_LIFE = 180 * DAY
ITEMS_READ = 300  # the weightiest of a history
ITEMS_GUESSED_FROM = 50  # of the list of a user who has liked nothing


class Interest(TypedDict):
    """`score` is the value's share of what the user likes. `where` is the filter that lists its items."""

    value: str
    score: float
    where: str


class Interests(TypedDict):
    attribute: str
    interests: list[Interest]
    source: Evidence
    model_id: int | None


def interests_of(live: Live, user_id: str, attribute: str, n: int) -> Interests:
    live.catalogue.check_attribute(attribute, "attribute")
    history = live.profile(live.users.key_of(user_id)).history
    keys, weights, source = history.item, _weights(live, history), EVIDENCE[0]
    if not (weights > 0).any():
        request = ListRequest(user_id=user_id, n=ITEMS_GUESSED_FROM)
        keys, _, sources = ranked(live, request, select(live, request))
        weights, source = np.ones(len(keys)), EVIDENCE[sources.min(initial=len(EVIDENCE) - 1)]
    read = np.argsort(-abs(weights), kind="stable")[:ITEMS_READ]
    scores: dict[str, float] = defaultdict(float)
    for key, weight in zip(keys[read].tolist(), (weights[read] / weights[read].clip(0).sum()).tolist(), strict=True):
        for value in {as_text(part) for part in values_of(live.details.of(key).get(attribute, []))} - {""}:
            scores[value] += weight
    best = sorted((value for value in scores if scores[value] > 0), key=lambda value: (-scores[value], value))[:n]
    return {
        "attribute": attribute,
        "interests": [
            {"value": value, "score": scores[value], "where": filter_for(attribute, value)} for value in best
        ],
        "source": source,
        "model_id": live.model_id,
    }


def _weights(live: Live, history: History) -> Array:
    """A cell with no time counts as one half-life old."""
    ages = np.nan_to_num(np.fmax.reduce(history.time, initial=0.0) - history.time, nan=HALF_LIFE)
    weights: Array = likings(history, live.totals.liking) * np.exp2(-ages / HALF_LIFE)
    return weights
