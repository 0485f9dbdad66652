"""Lists of items: personal, for a visitor, ranked, similar, popular."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from tastegraph.serving import lists
from tastegraph.serving.answers import Entry, ItemList, ItemLists
from tastegraph.serving.audience import Audience, AudienceOptions, audience_in_turns
from tastegraph.serving.interests import Interests, interests_of
from tastegraph.serving.options import (
    MAX_LIST,
    Controls,
    PersonalOptions,
    PopularOptions,
    RankOptions,
    Rule,
    SharedOptions,
    TogetherOptions,
)
from tastegraph.serving.request import ListRequest, request_for
from tastegraph.serving.turns import in_turns
from tastegraph.serving.visitor import Visitor
from tastegraph.store.records import MAX_BATCH, Id
from tastegraph.web.access import Call, Reader, Writer
from tastegraph.web.api.endpoint import Parameters

router = APIRouter(prefix="/v1", tags=["Lists"])

PersonalQuery = Annotated[PersonalOptions, Query()]
PopularQuery = Annotated[PopularOptions, Query()]


class VisitorRequest(Visitor, PersonalOptions):
    """What is known of a visitor, with the list's options."""

    user_id: Id | None = Field(None, description="A known user, to whose history the rest is added.")


class InterestOptions(Parameters):
    attribute: Rule = Field(description="An attribute of items, such as `genres`, or `tag`.")
    n: int = Field(10, ge=1, le=MAX_LIST, description="How many values.")


class AudienceQuery(AudienceOptions):
    n: int = Field(100, ge=1, le=MAX_BATCH, description="How many users. `export audience` has no limit.")


class BatchRequest(PersonalOptions):
    user_ids: list[Id] = Field(max_length=MAX_BATCH)


class RankRequest(Visitor, RankOptions):
    """`item_ids` are the items to put in order. The rest adds to what is stored of the user."""

    user_id: Id | None = None
    item_ids: list[Id] = Field(max_length=MAX_BATCH)
    basket: list[Id] = Field(default_factory=list, max_length=MAX_BATCH, description="The page's item, or a basket.")


@router.get("/users/{user_id}/recommendations")
async def recommend(call: Reader, user_id: Id, query: PersonalQuery) -> ItemList:
    """A user's list. An unknown user gets popular items. `explain` needs write scope."""
    return await _answer(call, request_for("recommendations", query, user_id=user_id))


@router.post("/recommendations")
async def recommend_to_visitor(call: Reader, body: VisitorRequest) -> ItemList:
    """A list for a visitor or a user, with their basket or unsent events. Nothing is stored."""
    return await _answer(call, request_for("recommendations", body))


@router.post("/recommendations/batch")
async def recommend_to_many(call: Reader, body: BatchRequest) -> ItemLists:
    """A list for each user, in the order given."""
    request = _permitted(call, request_for("recommendations", body))
    answer = await lists.answer_each(call.service.live, request, body.user_ids)
    for each in answer["lists"]:
        count_list(call, each["items"])
    return answer


@router.post("/rank")
async def rank(call: Reader, body: RankRequest) -> ItemList:
    """The caller's items, best first for this user. Unknown ids go last."""
    return await _answer(call, request_for("rank", body, candidates=body.item_ids, item_ids=body.basket))


@router.get("/items/{item_id}/similar")
async def similar_items(call: Reader, item_id: Id, query: Annotated[SharedOptions, Query()]) -> ItemList:
    """Items like this one."""
    return await _answer(call, request_for("similar", query, item_ids=[item_id]))


@router.get("/items/{item_id}/together")
async def bought_together(call: Reader, item_id: Id, query: Annotated[TogetherOptions, Query()]) -> ItemList:
    """Items that share a basket with this one, or else a user and a day, corrected for popularity."""
    return await _answer(call, request_for("together", query, item_ids=[item_id]))


@router.get("/popular")
async def popular(call: Reader, query: PopularQuery) -> ItemList:
    """The items that most users like. With `type` and `days`, the best-sellers of a period."""
    return await _answer(call, request_for("popular", query))


@router.get("/trending")
async def trending(call: Reader, query: PopularQuery) -> ItemList:
    """The items that are rising now."""
    return await _answer(call, request_for("trending", query))


@router.get("/users/{user_id}/interests")
async def interests(call: Writer, user_id: Id, query: Annotated[InterestOptions, Query()]) -> Interests:
    """An attribute's values, best first for this user. One who has liked nothing gets those of their list."""
    return interests_of(call.service.live, user_id, query.attribute, query.n)


@router.get("/items/{item_id}/audience")
async def audience(call: Writer, item_id: Id, query: Annotated[AudienceQuery, Query()]) -> Audience:
    """The users who are likeliest to want this item."""
    return await audience_in_turns(call.service.live, item_id, query)


async def _answer(call: Call, request: ListRequest) -> ItemList:
    answer = await in_turns(lists.answering(call.service.live, _permitted(call, request)))
    count_list(call, answer["items"])
    return answer


def _permitted(call: Call, request: ListRequest) -> ListRequest:
    if request.explain:
        call.require("write", "Reasons show a user's history, so `explain`")
    require_for(call, request)
    return request


def require_for(call: Call, options: Controls) -> None:
    if options.because or options.repeats == "only":
        call.require("write", f"It shows a user's history, so `{'because' if options.because else 'repeats=only'}`")


def count_list(call: Call, items: list[Entry]) -> None:
    call.metrics.count_answers(
        "list", next((item["source"] for item in items if item["source"] != "pinned"), "unknown")
    )
