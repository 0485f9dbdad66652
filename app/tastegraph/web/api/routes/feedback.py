"""Ratings, events and tags: writing, listing and withdrawing them."""

from typing import Annotated, cast

from fastapi import APIRouter, Query
from pydantic import Field

from tastegraph.store import browsing, retention, writes
from tastegraph.store.records import Event, Id, Rating, Tag, TagText, Timestamp
from tastegraph.web.access import Admin, Writer, Written
from tastegraph.web.api.answers import EventPage, RatingPage, TagPage
from tastegraph.web.api.endpoint import Parameters
from tastegraph.web.api.routes.common import PagingQuery, one_or_many

router = APIRouter(prefix="/v1", tags=["Feedback"])


class EventMatch(Parameters):
    item_id: Id
    type: Id | None = None
    timestamp: Timestamp | None = None


class TaggedItem(Parameters):
    item_id: Id | None = Field(None, description="The item that the user gave the tag to; none for their own tag.")


class OldEvents(Parameters):
    older_than_days: float | None = Field(None, ge=0, le=retention.MOST_DAYS)
    type: tuple[Id, ...] = Field((), description="Only these types.")
    dry_run: bool = Field(False, description="Count, and delete nothing.")


class EventsDeleted(Written):
    """`users` are those who were left with nothing, and went too."""

    events: int
    users: int


@router.post("/ratings")
async def add_ratings(call: Writer, body: Annotated[list[Rating], *one_or_many(Rating)]) -> Written:
    """Stores ratings. One rating or a list; all are stored or none. An unknown user or item is created."""
    return await call.write(writes.add_ratings(body))


@router.post("/events")
async def add_events(call: Writer, body: Annotated[list[Event], *one_or_many(Event)]) -> Written:
    """Stores events. One event or a list; all are stored or none. With an `event_id` or a `timestamp`, a retry changes
    nothing."""
    return await call.write(writes.add_events(body))


@router.post("/tags")
async def add_tags(call: Writer, body: Annotated[list[Tag], *one_or_many(Tag)]) -> Written:
    """Stores tags. One tag or a list; all are stored or none."""
    return await call.write(writes.add_tags(body))


@router.get("/users/{user_id}/ratings")
async def list_ratings(call: Writer, user_id: Id, query: PagingQuery) -> RatingPage:
    """Their ratings."""
    page = await call.read(browsing.user_ratings, user_id, query.cursor, query.n)
    return cast(RatingPage, {"ratings": page.rows, "next_cursor": page.next_cursor})


@router.get("/users/{user_id}/events")
async def list_events(call: Writer, user_id: Id, query: PagingQuery) -> EventPage:
    """Their events."""
    page = await call.read(browsing.user_events, user_id, query.cursor, query.n)
    return cast(EventPage, {"events": page.rows, "next_cursor": page.next_cursor})


@router.get("/users/{user_id}/tags")
async def list_tags(call: Writer, user_id: Id, query: PagingQuery) -> TagPage:
    """Their tags."""
    page = await call.read(browsing.user_tags, user_id, query.cursor, query.n)
    return cast(TagPage, {"tags": page.rows, "next_cursor": page.next_cursor})


@router.delete("/users/{user_id}/ratings/{item_id}")
async def withdraw_rating(call: Writer, user_id: Id, item_id: Id) -> Written:
    """Withdraws a rating."""
    return await call.write(writes.withdraw_rating(user_id, item_id))


@router.delete("/users/{user_id}/events/{event_id}")
async def withdraw_event(call: Writer, user_id: Id, event_id: Id) -> Written:
    """Withdraws an event."""
    return await call.write(writes.withdraw_events(user_id, event_id=event_id))


@router.delete("/users/{user_id}/events")
async def withdraw_events(call: Writer, user_id: Id, query: Annotated[EventMatch, Query()]) -> Written:
    """Withdraws their events on an item. `type` and `timestamp` narrow that."""
    return await call.write(writes.withdraw_events(user_id, **dict(query)))


@router.delete("/admin/events")
async def delete_events(call: Admin, query: Annotated[OldEvents, Query()]) -> EventsDeleted:
    """Deletes everyone's events by age or type. Give at least one of the two."""
    deleted = await call.administer(retention.delete_events, query.older_than_days, query.type, query.dry_run)
    return {"events": deleted.events, "users": deleted.users, "revision": call.service.live.revision}


@router.delete("/users/{user_id}/tags/{tag}")
async def withdraw_user_tag(call: Writer, user_id: Id, tag: TagText, query: Annotated[TaggedItem, Query()]) -> Written:
    """Withdraws a tag. It is the user's own, or the one that they gave to `item_id`."""
    return await call.write(writes.withdraw_tag(Tag(tag=tag, user_id=user_id, item_id=query.item_id)))


@router.delete("/items/{item_id}/tags/{tag}")
async def withdraw_item_tag(call: Writer, item_id: Id, tag: TagText) -> Written:
    """Withdraws an item's own tag. One that a user gave is withdrawn through that user."""
    return await call.write(writes.withdraw_tag(Tag(tag=tag, item_id=item_id)))
