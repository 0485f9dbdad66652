"""Predicted ratings."""

from collections import Counter
from typing import Annotated, NotRequired, TypedDict

from fastapi import APIRouter, Query
from pydantic import Field, with_config

from tastegraph.serving import predictions
from tastegraph.serving.answers import OnePrediction, PredictionList
from tastegraph.serving.turns import in_turns
from tastegraph.store.records import MAX_BATCH, Id, Record, Timestamp
from tastegraph.web.access import Reader
from tastegraph.web.api.endpoint import Parameters

router = APIRouter(prefix="/v1", tags=["Predictions"])


class Moment(Parameters):
    timestamp: Timestamp | None = Field(None, description="When the rating would be given; now by default.")


@with_config(extra="forbid")
class Pair(TypedDict):
    """`timestamp` is when the rating would be given; now by default."""

    user_id: Id
    item_id: Id
    timestamp: NotRequired[Timestamp | None]


class Pairs(Record):
    pairs: list[Pair] = Field(max_length=MAX_BATCH)


@router.get("/users/{user_id}/predictions/{item_id}")
async def predict(call: Reader, user_id: Id, item_id: Id, query: Annotated[Moment, Query()]) -> OnePrediction:
    """A predicted rating. The user or the item may be unknown; `source` says what it rests on."""
    time = query.timestamp.timestamp() if query.timestamp else None
    answer = predictions.predict_one(call.service.live, user_id, item_id, time)
    call.metrics.count_answers("prediction", answer["source"])
    return answer


@router.post("/predictions")
async def predict_many(call: Reader, body: Pairs) -> PredictionList:
    """A prediction for each pair. They come in the order given."""
    user_ids, item_ids = [pair["user_id"] for pair in body.pairs], [pair["item_id"] for pair in body.pairs]
    times = [instant.timestamp() if (instant := pair.get("timestamp")) else None for pair in body.pairs]
    answer = await in_turns(predictions.predicting(call.service.live, user_ids, item_ids, times))
    for source, count in Counter([entry["source"] for entry in answer["predictions"]]).items():
        call.metrics.count_answers("prediction", source, count)
    return answer
