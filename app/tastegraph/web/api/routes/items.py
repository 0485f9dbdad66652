"""The catalogue."""

from typing import Annotated

from fastapi import APIRouter

from tastegraph.store import browsing, writes
from tastegraph.store.entities import Entity
from tastegraph.store.records import Id, Item, ItemFields
from tastegraph.web.access import Writer, Written
from tastegraph.web.api.answers import ItemPage, StoredItem
from tastegraph.web.api.routes.common import BrowsingQuery, SentBack, described, one_or_many, with_id
from tastegraph.web.catalogue import browse_items

router = APIRouter(prefix="/v1/items", tags=["Items"])


class ItemChange(ItemFields, SentBack):
    item_id: Id | None = None


@router.post("")
async def add_items(call: Writer, body: Annotated[list[Item], *one_or_many(Item)]) -> Written:
    """Creates or updates items. One item or a list. Sets the fields and attributes that each names, and keeps the
    rest."""
    return await call.write(writes.put_entities("item", body))


@router.get("")
async def list_items(call: Writer, query: BrowsingQuery) -> ItemPage:
    """Lists or searches items. In order of creation, hidden ones included. With `search`, those whose title holds every
    word, whatever the order, case, accents and punctuation, or whose id holds the text; exact titles come first."""
    page, total = await browse_items(call, query.search, query.n, query.cursor)
    return {"items": [_stored(item) for item in page.rows], "total": total, "next_cursor": page.next_cursor}


@router.get("/{item_id}")
async def get_item(call: Writer, item_id: Id) -> StoredItem:
    """One item."""
    return _stored(await call.read(browsing.get_entity, "item", item_id))


@router.put("/{item_id}")
async def replace_item(call: Writer, item_id: Id, body: ItemChange) -> Written:
    """Creates or replaces an item. That covers fields, attributes and own tags; its feedback stays."""
    return await call.write(writes.put_entities("item", [Item(**with_id(body, "item_id", item_id))], replace=True))


@router.patch("/{item_id}")
async def update_item(call: Writer, item_id: Id, body: ItemChange) -> Written:
    """Updates an item. Sets what the body names; null removes an attribute. `{"hidden": true}` takes the item out of
    every list."""
    return await call.write(writes.put_entities("item", [Item(**with_id(body, "item_id", item_id))], must_exist=True))


@router.delete("/{item_id}")
async def delete_item(call: Writer, item_id: Id) -> Written:
    """Removes the item with all its feedback. To keep what it says of users' tastes, hide it instead."""
    return await call.write(writes.delete_item(item_id))


def _stored(item: Entity) -> StoredItem:
    return {"item_id": item.id, "title": item.title, "hidden": item.hidden, **described(item)}
