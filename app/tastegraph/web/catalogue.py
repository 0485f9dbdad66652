"""A page of the catalogue, for the API and the dashboard alike."""

from tastegraph.store.browsing import Page, entities_in_order, list_entities
from tastegraph.store.entities import Entity
from tastegraph.web.access import Call


async def browse_items(call: Call, search: str | None, limit: int, cursor: str | None) -> tuple[Page[Entity], int]:
    """The best matches first, or with no search, all items in order of creation; and how many there are in all."""
    catalogue = call.service.live.catalogue
    if not search or search.isspace():
        return await call.read(list_entities, "item", cursor, limit), len(catalogue.names.keys)
    found = await call.service.item_search.find(catalogue, search, limit, cursor)
    rows = await call.read(entities_in_order, "item", [match.key for match in found.matches])
    return Page(rows, found.next_cursor), found.total
