"""The user inspector."""

import asyncio
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from tastegraph.model.data import History
from tastegraph.serving import lists
from tastegraph.serving.answers import Entry
from tastegraph.serving.diagnosis import why_not
from tastegraph.serving.live import Live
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
    repeats: bool = False,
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
    asked = ListRequest(user_id=user_id, explain=True, because=True, predict=live.totals.ratings > 0)
    answer = lists.answer(live, asked)
    diagnosis = why_not(live, asked.but(repeats=repeats), chosen.item_id) if chosen else None
    cells = live.profile(live.users.key_of(user_id)).history
    neighbours = neighbours_of(live, user_id, answer["items"])
    return await render(
        request,
        "user",
        user=user,
        length=len(cells.item),
        history=history[:HISTORY_A_PAGE],
        page=page,
        has_older=len(history) > HISTORY_A_PAGE,
        answer=answer,
        ratings=_ratings_of_causes(live, cells, answer["items"]),
        why=why,
        repeats=repeats,
        item=item if chosen and chosen.item_id == item else "",
        chosen=chosen,
        others=[match for match in matches if match != chosen],
        diagnosis=diagnosis,
        picture=await asyncio.to_thread(picture_of, user_id, answer["items"], neighbours),
    )


def _ratings_of_causes(live: Live, history: History, listed: list[Entry]) -> dict[str | None, float]:
    names = live.catalogue.names
    causes = names.keys_of([entry["because"]["item_id"] for entry in listed if "item_id" in entry["because"]])
    rated = history.take(np.isin(history.item, causes) & ~np.isnan(history.rating))
    return {names.ids[key]: rating for key, rating in zip(rated.item.tolist(), rated.rating.tolist(), strict=True)}
