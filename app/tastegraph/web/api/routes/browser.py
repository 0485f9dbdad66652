"""All that a public key or a token may do. Any other route is closed to them.

Each stands in for the route with its method and path: it checks the request, and then hands it on.
"""

import hashlib
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from annotated_types import MaxLen
from fastapi import APIRouter, Query
from pydantic import BaseModel

from tastegraph.event_types import kind_of
from tastegraph.model.data import NOBODY
from tastegraph.serving.answers import ItemList
from tastegraph.serving.options import PopularOptions, SharedOptions, TogetherOptions
from tastegraph.serving.page import Page, PageRequest
from tastegraph.store import writes
from tastegraph.store.records import DEFAULT_EVENT_TYPE, Event, Id, ListId, Record
from tastegraph.web.access import Call, Written
from tastegraph.web.api.callers import AnyBrowser, BrowserCall, PublicKey, TokenHolder
from tastegraph.web.api.disclosure import check_request
from tastegraph.web.api.routes import lists, placements, visitors
from tastegraph.web.api.routes.common import one_or_many
from tastegraph.web.problems import Fault, HttpError

EVENT_TYPES = ("impression", "view", "click", "cart")
MOST_EVENTS = 100  # in one request

router = APIRouter(prefix="/v1")


class BrowserEvent(Record):
    user_id: Id | None = None
    item_id: Id
    type: Id = DEFAULT_EVENT_TYPE
    event_id: Id | None = None
    list_id: ListId | None = None
    # Taken, so that one body suits a server and a browser, and never believed.
    timestamp: Any = None
    count: Any = None
    value: Any = None
    basket_id: Any = None


@router.post("/visitors")
async def create_visitor(call: PublicKey, body: visitors.Renewal) -> visitors.Guest:
    if body.token is None:
        call.limits.spend_on_guest(call.address)
    return await visitors.create_visitor(call, body)


@router.post("/page")
async def page(call: AnyBrowser, body: PageRequest) -> Page:
    """A row for each placement. No item is in two rows. It needs any scope that the placements' options need."""
    spots, own_id = call.service.spots, call.token.user_id if call.token else None
    for name in body.placements:
        if name not in spots or not spots[name].placement.public:
            raise HttpError(403, f"placements: {name!r} is not a public placement. Save it with `public` set to true.")
    check_request(body, spots, own_id)
    # `because` and `repeats=only` need write scope to show a history, and this one is the caller's own.
    trusted = call.with_scope("write" if call.token else "read")
    return await placements.page(trusted, body.model_copy(update={"user_id": own_id}))


@router.post("/events")
async def add_events(
    call: TokenHolder, body: Annotated[list[BrowserEvent], MaxLen(MOST_EVENTS), *one_or_many(BrowserEvent)[1:]]
) -> Written:
    """Stores events."""
    assert call.token
    user_id, now, events = call.token.user_id, datetime.now(UTC), []
    call.limits.spend(call.address, user_id, len(body))
    _check_events(call, user_id, body)
    for place, sent in enumerate(body):
        kind = kind_of(sent.type)
        is_guests_vote = call.token.account is None and kind != "impression"
        if count := call.limits.weight(call.address, sent.item_id) if is_guests_vote else 1.0:
            event = Event.model_construct(
                user_id=user_id,
                item_id=sent.item_id,
                type=kind,
                count=count,
                timestamp=now + timedelta(microseconds=place),  # keeps the batch's order
                event_id=sent.event_id and _own_event_id(user_id, sent.event_id),
                list_id=sent.list_id,
            )
            events.append(event)
    return await call.write(writes.add_browser_events(events)) if events else {"revision": call.service.live.revision}


@router.post("/recommendations")
async def recommend_to_visitor(call: PublicKey, body: lists.VisitorRequest) -> ItemList:
    """A list for a basket or unsent events. It may name a user or describe a visitor. Nothing is stored."""
    return await lists.recommend_to_visitor(_reader(call, body), body)


@router.post("/rank")
async def rank(call: PublicKey, body: lists.RankRequest) -> ItemList:
    return await lists.rank(_reader(call, body), body)


@router.get("/items/{item_id}/similar")
async def similar_items(call: PublicKey, item_id: Id, query: Annotated[SharedOptions, Query()]) -> ItemList:
    return await lists.similar_items(_reader(call, query), item_id, query)


@router.get("/items/{item_id}/together")
async def bought_together(call: PublicKey, item_id: Id, query: Annotated[TogetherOptions, Query()]) -> ItemList:
    """Items bought with this one. They share a basket with it, or else a user and a day, corrected for popularity."""
    return await lists.bought_together(_reader(call, query), item_id, query)


@router.get("/popular")
async def popular(call: PublicKey, query: Annotated[PopularOptions, Query()]) -> ItemList:
    return await lists.popular(_reader(call, query), query)


@router.get("/trending")
async def trending(call: PublicKey, query: Annotated[PopularOptions, Query()]) -> ItemList:
    return await lists.trending(_reader(call, query), query)


def _reader(call: BrowserCall, request: BaseModel) -> Call:
    check_request(request, call.service.spots)
    return call.with_scope("read")


def _check_events(call: BrowserCall, user_id: str, events: list[BrowserEvent]) -> None:
    catalogue, faults = call.service.live.catalogue, []
    for place, event in enumerate(events):
        if event.user_id not in (None, user_id):
            raise HttpError(403, f"[{place}].user_id: a token acts for its own user alone. Leave it out.")
        if kind_of(event.type) not in EVENT_TYPES:
            allowed = ", ".join(EVENT_TYPES)
            raise HttpError(403, f"[{place}].type: a token may post only {allowed}. Send the rest from your server.")
        if (key := catalogue.names.key_of(event.item_id)) == NOBODY or not catalogue.visible[key]:
            faults.append(Fault(field=f"[{place}].item_id", detail="the catalogue lists no such item; add it first"))
    if faults:
        raise HttpError(422, f"{faults[0]['field']}: {faults[0]['detail']}", faults=faults)


def _own_event_id(user_id: str, event_id: str) -> str:
    """Or a browser could take an id, such as an order's, that the shop's server will need."""
    return hashlib.sha256(f"{user_id}\n{event_id}".encode()).hexdigest()[:32]
