"""The kinds of record that name a user and an item. Each is one file, with its table and its write rule.

Posting, importing, withdrawing, browsing, exporting, counting and erasing all work from these entries.
"""

from tastegraph.store.feedback.events import EVENTS
from tastegraph.store.feedback.ratings import RATINGS
from tastegraph.store.feedback.tags import TAGS

__all__ = ["EVENTS", "KINDS", "RATINGS", "TAGS"]

KINDS = {kind.table.name: kind for kind in (RATINGS, EVENTS, TAGS)}
