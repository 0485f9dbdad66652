"""Predicted ratings."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from tastegraph.errors import ConflictError
from tastegraph.model.answers import Predictions, Profile
from tastegraph.serving.answers import EVIDENCE, OnePrediction, Prediction, PredictionList
from tastegraph.serving.live import Live
from tastegraph.serving.turns import Steps, at_once, slices
from tastegraph.sparse.rows import Array

PREDICTED_A_TURN, WORDED_A_TURN = 200, 1_000
DECIMALS = 6  # about what a 32-bit float holds; more would show 4.2 as 4.199999809


def predict(
    live: Live, user_ids: Sequence[str], item_ids: Sequence[str], times: Sequence[float | None] | None = None
) -> PredictionList:
    return at_once(predicting(live, user_ids, item_ids, times))


def predicting(
    live: Live, user_ids: Sequence[str], item_ids: Sequence[str], times: Sequence[float | None] | None = None
) -> Steps[PredictionList]:
    """A time is in seconds since 1970, and defaults to now."""
    yield
    users, items = live.users.keys_of(user_ids), live.catalogue.names.keys_of(item_ids)
    when = np.full(len(users), np.nan) if times is None else np.array(times, np.float64)
    when[np.isnan(when)] = time.time()
    order, parts = np.argsort(users, kind="stable"), []  # a user's pairs share most of their work
    for pairs in (order[part] for part in slices(len(order), PREDICTED_A_TURN)):
        yield
        parts.append(_estimate(live, users[pairs], items[pairs], when[pairs], live.changed_profiles(users[pairs])))
    places = np.argsort(order)
    whole, predictions = [np.concatenate(column)[places] for column in zip(*parts, strict=True)], []
    for part in slices(len(order), WORDED_A_TURN):
        yield
        predictions += _worded(user_ids[part], item_ids[part], Predictions(*(column[part] for column in whole)))
    return {"predictions": predictions, "model_id": live.model_id}


def _worded(user_ids: Sequence[str], item_ids: Sequence[str], found: Predictions) -> list[Prediction]:
    columns = (
        *map(_rounded, (found.rating, found.neighbour_rating, found.confidence)),
        *(column.tolist() for column in (found.sources, found.user_neighbours, found.item_neighbours)),
    )
    return [
        {
            "user_id": user_id,
            "item_id": item_id,
            "rating": rating,
            "neighbour_rating": by_neighbours if by_neighbours == by_neighbours else None,  # NaN is not itself
            "confidence": confidence,
            "source": EVIDENCE[source],
            "user_neighbours": like_user,
            "item_neighbours": like_item,
        }
        for user_id, item_id, rating, by_neighbours, confidence, source, like_user, like_item in zip(
            user_ids, item_ids, *columns, strict=True
        )
    ]


def predict_one(live: Live, user_id: str, item_id: str, time: float | None = None) -> OnePrediction:
    return {**predict(live, [user_id], [item_id], [time])["predictions"][0], "model_id": live.model_id}


def predicted_ratings(live: Live, profile: Profile, items: Array) -> list[float]:
    users, now = np.full(len(items), profile.key, np.int32), np.full(len(items), time.time())
    return _rounded(_estimate(live, users, items, now, {profile.key: profile}).rating)


def _estimate(live: Live, users: Array, items: Array, times: Array, changed: Mapping[int, Profile]) -> Predictions:
    if live.event_types and not live.totals.ratings:
        raise ConflictError("This store has no ratings, only events, so it cannot predict one. Ask for a list instead.")
    scorer = live.scorer if live.model and live.model.ratings else live.fallback
    return scorer.predict(users, items, times, changed)


def _rounded(values: Array) -> list[float]:
    rounded: list[float] = values.astype(np.float64).round(DECIMALS).tolist()
    return rounded
