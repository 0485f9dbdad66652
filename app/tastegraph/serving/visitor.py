"""Someone with no account, described in the request. Nothing of theirs is stored."""

import time
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from tastegraph.errors import InvalidInputError
from tastegraph.model.answers import Profile
from tastegraph.model.data import NO_BASKET, NOBODY, Events, Ratings
from tastegraph.model.feedback import combine
from tastegraph.serving.live import Live
from tastegraph.store.entities import traits_of
from tastegraph.store.histories import meanings_of
from tastegraph.store.records import (
    DEFAULT_EVENT_TYPE,
    MAX_BATCH,
    Attributes,
    Count,
    Id,
    RatingValue,
    Record,
    Tags,
    Timestamp,
)
from tastegraph.store.state import off_scale

STEP_SECONDS = 0.001  # between rows with no time, so that the last one given is the latest


class VisitorRating(Record):
    item_id: Id
    rating: RatingValue
    timestamp: Timestamp | None = None


class VisitorEvent(Record):
    item_id: Id
    type: Id = DEFAULT_EVENT_TYPE
    count: Count = 1.0
    timestamp: Timestamp | None = None


class Visitor(Record):
    """Items that the store does not know are passed over. `item_ids` is a basket: one step, not offered again."""

    ratings: list[VisitorRating] = Field(default_factory=list, max_length=MAX_BATCH)
    events: list[VisitorEvent] = Field(default_factory=list, max_length=MAX_BATCH)
    item_ids: list[Id] = Field(default_factory=list, max_length=MAX_BATCH)
    attributes: Attributes = Field(default_factory=dict)
    tags: Tags = Field(default_factory=list)


def visitor_profile(live: Live, visitor: Visitor) -> Profile:
    scale, keys = live.state.scale, live.catalogue.names.keys
    for row, rating in enumerate(visitor.ratings):
        if not scale.low <= rating.rating <= scale.high:
            raise InvalidInputError(f"ratings, row {row}, rating: {off_scale(rating.rating, scale)}.")

    timed = sorted(zip(_times(visitor.ratings), visitor.ratings, strict=True), key=lambda pair: pair[0])
    latest = {
        keys[row.item_id]: (NOBODY, keys[row.item_id], row.rating, at) for at, row in timed if row.item_id in keys
    }
    acts = [*visitor.events, *(VisitorEvent.model_construct(item_id=item_id) for item_id in visitor.item_ids)]
    types = {name: key for key, name in enumerate({row.type for row in acts})}
    events = [
        (NOBODY, keys[row.item_id], types[row.type], row.count, at, NO_BASKET)
        for at, row in zip([*_times(visitor.events), *[time.time()] * len(visitor.item_ids)], acts, strict=True)
        if row.item_id in keys
    ]
    ratings = Ratings.of(*zip(*latest.values(), strict=True))
    _, history = combine(ratings, Events.of(*zip(*events, strict=True)), meanings_of(types, live.settings))
    return live.scorer.profile(
        NOBODY, history, traits_of(visitor.attributes, Counter(visitor.tags), live.kinds["user"])
    )


def _times(rows: Sequence[VisitorRating | VisitorEvent]) -> list[float]:
    recent = (time.time() - STEP_SECONDS * np.arange(len(rows))[::-1]).tolist()
    return [row.timestamp.timestamp() if row.timestamp else at for row, at in zip(rows, recent, strict=True)]
