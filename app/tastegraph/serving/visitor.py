"""What a request says of its user or visitor: a basket, unsent events, attributes. None of it is stored."""

import time
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from tastegraph.errors import InvalidInputError
from tastegraph.model.answers import Profile
from tastegraph.model.data import NO_BASKET, NOBODY, Events, History, Ratings
from tastegraph.model.feedback import combine, patch
from tastegraph.serving.live import Live
from tastegraph.settings import Settings
from tastegraph.store.entities import traits_of
from tastegraph.store.histories import is_impression, meanings_of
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

_STEPS: dict[tuple[float, bool], History] = {}  # by what the settings make of an event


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


def profile_of(live: Live, user_id: str | None, visitor: Visitor, with_basket: bool = True) -> Profile:
    """The user as stored, if there is one, together with what the request adds."""
    profile = live.profile(NOBODY if user_id is None else live.users.key_of(user_id))
    basket = visitor.item_ids if with_basket else []
    if visitor.ratings or visitor.events or basket:
        profile = profile._replace(history=_added(profile.history, _history(live, visitor, basket)))
    if visitor.attributes or visitor.tags:
        traits = traits_of(visitor.attributes, Counter(visitor.tags), live.kinds["user"])
        stored = {
            trait: count for trait, count in live.traits(profile.key).items() if trait[0] not in visitor.attributes
        }
        profile = live.scorer.profile(profile.key, profile.history, stored | traits)
    return profile


def unsent_impressions(live: Live, visitor: Visitor) -> Events:
    keys = live.catalogue.names.keys
    rows = [
        (NOBODY, keys[row.item_id], 0, row.count, at, NO_BASKET)
        for at, row in zip(_times(visitor.events), visitor.events, strict=True)
        if row.item_id in keys and is_impression(row.type, live.settings)
    ]
    return Events.of(*zip(*rows, strict=True))


def _added(stored: History, new: History) -> History:
    """Where both have an item, the new rating wins and the events add up."""
    if not len(stored.item):
        return new
    places = np.minimum(stored.item.searchsorted(new.item), len(stored.item) - 1)
    if len(both := (stored.item[places] == new.item).nonzero()[0]):
        old = stored.take(places[both])
        new.rating[both] = np.where(np.isnan(new.rating[both]), old.rating, new.rating[both])
        new.strength[both] += old.strength
        new.time[both] = np.fmax(new.time[both], old.time)
        new.seen[both] |= old.seen
        new.habit[both] = np.where(old.habit.any(axis=1, keepdims=True), old.habit, new.habit[both])
    return patch(stored, new.item, new)


def _history(live: Live, visitor: Visitor, basket: list[str]) -> History:
    scale, keys = live.state.scale, live.catalogue.names.keys
    if len(basket) == 1 and basket[0] in keys and not (visitor.ratings or visitor.events):  # as on every product page
        cell = History._make(column.copy() for column in _one_step(live.settings))
        cell.item[:], cell.time[:] = keys[basket[0]], time.time()
        return cell
    for row, rating in enumerate(visitor.ratings):
        if not scale.low <= rating.rating <= scale.high:
            raise InvalidInputError(f"ratings, row {row}, rating: {off_scale(rating.rating, scale)}.")

    timed = sorted(zip(_times(visitor.ratings), visitor.ratings, strict=True), key=lambda pair: pair[0])
    latest = {
        keys[row.item_id]: (NOBODY, keys[row.item_id], row.rating, at) for at, row in timed if row.item_id in keys
    }
    acts = [*visitor.events, *(VisitorEvent.model_construct(item_id=item_id) for item_id in basket)]
    types = {name: key for key, name in enumerate({row.type for row in acts})}
    events = [
        (NOBODY, keys[row.item_id], types[row.type], row.count, at, NO_BASKET)
        for at, row in zip([*_times(visitor.events), *[time.time()] * len(basket)], acts, strict=True)
        if row.item_id in keys
    ]
    ratings = Ratings.of(*zip(*latest.values(), strict=True))
    return combine(ratings, Events.of(*zip(*events, strict=True)), meanings_of(types, live.settings))[1]


def _one_step(settings: Settings) -> History:
    """The cell of an item in a basket, but for its key and time."""
    meaning = settings.event_weight(DEFAULT_EVENT_TYPE), settings.marks_seen(DEFAULT_EVENT_TYPE)
    if meaning not in _STEPS:
        event = Events.of([NOBODY], [0], [0], [1.0], [0.0], [NO_BASKET])
        _STEPS[meaning] = combine(Ratings.of(), event, meanings_of({DEFAULT_EVENT_TYPE: 0}, settings))[1]
    return _STEPS[meaning]


def _times(rows: Sequence[VisitorRating | VisitorEvent]) -> list[float]:
    recent = (time.time() - STEP_SECONDS * np.arange(len(rows))[::-1]).tolist()
    return [row.timestamp.timestamp() if row.timestamp else at for row, at in zip(rows, recent, strict=True)]
