"""Finding users and items by what an operator types."""

from contextlib import suppress

from sqlalchemy import Connection

from tastegraph.errors import NotFoundError
from tastegraph.store.attributes import Owner
from tastegraph.store.browsing import Page, get_entity, list_entities
from tastegraph.store.entities import Entity

ROWS_A_PAGE = 25
MATCHES_WEIGHED = 500


def search(
    connection: Connection, owner: Owner, text: str, cursor: str | None = None, limit: int = ROWS_A_PAGE
) -> Page[Entity]:
    """Those whose id or title holds the text. The one with exactly this id comes first, however many others do."""
    page = list_entities(connection, owner, cursor, limit, text.strip())
    rows = [entity for entity in page.rows if entity.id != text]
    if not cursor:
        with suppress(NotFoundError):
            rows.insert(0, get_entity(connection, owner, text))
    return Page(rows, page.next_cursor)


def closest_items(connection: Connection, text: str, most: int) -> list[Entity]:
    """The item with this id, then the shortest titles that hold the text, so that "Up" is not buried by "Superman"."""
    matches = search(connection, "item", text, limit=MATCHES_WEIGHED).rows
    return sorted(matches, key=lambda item: (item.id != text, len(item.title or item.id)))[:most]
