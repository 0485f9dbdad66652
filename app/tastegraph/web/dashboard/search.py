"""Finding users and items by what an operator types."""

from contextlib import suppress

from sqlalchemy import Connection

from tastegraph.errors import NotFoundError
from tastegraph.serving.search import Fit, Match
from tastegraph.store.browsing import Page, get_entity, list_entities
from tastegraph.store.entities import Entity

ROWS_A_PAGE = 25


def search_users(connection: Connection, text: str, cursor: str | None) -> Page[Entity]:
    """Those whose id holds the text. The one with exactly this id comes first, however many others do."""
    page = list_entities(connection, "user", cursor, ROWS_A_PAGE, text.strip())
    rows = [entity for entity in page.rows if entity.id != text]
    if not cursor:
        with suppress(NotFoundError):
            rows.insert(0, get_entity(connection, "user", text))
    return Page(rows, page.next_cursor)


def is_ambiguous(matches: list[Match]) -> bool:
    """Whether the text is the id or whole title of the best match, and as plainly names the second."""
    fits = [match.fit for match in matches[:2]]
    return len(fits) == 2 and (fits[1] <= Fit.ID or fits == [Fit.ID, Fit.WORDS])
