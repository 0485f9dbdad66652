"""The user inspector."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from tastegraph.serving import lists
from tastegraph.serving.diagnosis import why_not
from tastegraph.serving.request import ListRequest
from tastegraph.store.browsing import get_entity
from tastegraph.store.statistics import latest_feedback
from tastegraph.web.dashboard.guard import Operator, Page
from tastegraph.web.dashboard.neighbourhood import neighbours_of, picture_of
from tastegraph.web.dashboard.rendering import render
from tastegraph.web.dashboard.search import is_ambiguous, search_users

HISTORY_A_PAGE = 10
MATCHES_OFFERED = 6

router = APIRouter(route_class=Page)


@router.get("/users")
async def find_users(request: Request, call: Operator, q: str = "", cursor: str | None = None) -> Response:
    page, live = await call.read(search_users, q, cursor), call.service.live
    lengths = {user.id: len(live.profile(live.users.key_of(user.id)).history.item) for user in page.rows}
    return await render(request, "users", q=q, page=page, cursor=cursor, lengths=lengths)


@router.get("/user")
async def inspect_user(
    request: Request,
    call: Operator,
    user_id: Annotated[str, Query(alias="id")],
    page: Annotated[int, Query(ge=1, lt=2**31)] = 1,
    why: str = "",
    item: str = "",
) -> Response:
    """`why` is a search for an item to account for, and `item` the id of the match that was chosen."""
    user = await call.read(get_entity, "user", user_id)
    history = await call.read(latest_feedback, user.key, (page - 1) * HISTORY_A_PAGE, HISTORY_A_PAGE + 1)
    matches = []
    if why:
        matches = (await call.service.item_search.find(call.service.live.catalogue, why, MATCHES_OFFERED)).matches
    best = None if is_ambiguous(matches) else next(iter(matches), None)
    chosen = next((match for match in matches if match.item_id == item), best)

    live = call.service.live
    asked = ListRequest(user_id=user_id, explain=True, predict=live.totals.ratings > 0)
    answer = lists.answer(live, asked)
    diagnosis = why_not(live, asked, chosen.item_id) if chosen else None
    neighbours = neighbours_of(live, user_id, answer["items"])
    return await render(
        request,
        "user",
        user=user,
        length=len(live.profile(live.users.key_of(user_id)).history.item),
        history=history[:HISTORY_A_PAGE],
        page=page,
        has_older=len(history) > HISTORY_A_PAGE,
        answer=answer,
        why=why,
        chosen=chosen,
        others=[match for match in matches if match != chosen],
        diagnosis=diagnosis,
        picture=await asyncio.to_thread(picture_of, user_id, answer["items"], neighbours),
    )
