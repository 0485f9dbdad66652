"""The item inspector."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Query, Request, Response

from tastegraph.model.data import NOBODY
from tastegraph.serving import lists
from tastegraph.serving.live import Live
from tastegraph.serving.request import ListRequest
from tastegraph.store.browsing import get_entity
from tastegraph.store.records import Id, Item
from tastegraph.store.writes import put_entities
from tastegraph.web.catalogue import browse_items
from tastegraph.web.dashboard.guard import Operator, Page
from tastegraph.web.dashboard.rendering import redirect, render
from tastegraph.web.dashboard.search import ROWS_A_PAGE

router = APIRouter(route_class=Page)


class Standing(NamedTuple):
    fans: int = 0
    ratings: int = 0
    mean: float | None = None


@router.get("/items")
async def find_items(request: Request, call: Operator, q: str = "", cursor: str | None = None) -> Response:
    page, total = await browse_items(call, q, ROWS_A_PAGE, cursor)
    standings = {item.id: _standing(call.service.live, item.id) for item in page.rows}
    return await render(request, "items", q=q, page=page, total=total, standings=standings)


@router.get("/item")
async def inspect_item(request: Request, call: Operator, item_id: Annotated[str, Query(alias="id")]) -> Response:
    item, live = await call.read(get_entity, "item", item_id), call.service.live
    answer = lists.answer(live, ListRequest(kind="similar", item_ids=[item_id]))
    key = live.catalogue.names.key_of(item_id)
    return await render(
        request,
        "item",
        item=item,
        is_listable=not item.hidden and (key == NOBODY or live.catalogue.visible[key]),
        kinds=dict(live.kinds["item"]),
        standing=_standing(live, item_id),
        answer=answer,
    )


@router.post("/item")
async def hide_item(call: Operator, item_id: Annotated[Id, Form()], hidden: Annotated[bool, Form()]) -> Response:
    await call.write(put_entities("item", [Item(item_id=item_id, hidden=hidden)], must_exist=True))
    return redirect("/item", "visibility", id=item_id)


def _standing(live: Live, item_id: str) -> Standing:
    """From memory, since the store has no index of feedback by item."""
    if (key := live.catalogue.names.key_of(item_id)) == NOBODY:  # an import that is still being loaded
        return Standing()
    totals = live.totals
    ratings = int(totals.rating_count[key])
    return Standing(int(totals.fans[key]), ratings, float(totals.rating_sum[key]) / ratings if ratings else None)
