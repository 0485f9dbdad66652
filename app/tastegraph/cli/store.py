"""How a command opens the store, whose libraries are too slow to import for `--help`."""

from contextlib import closing
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tastegraph.store.database import Database


def opened_store() -> closing[Database]:
    from tastegraph.store.opening import open_database

    return closing(open_database())
