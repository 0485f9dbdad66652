"""Removing a deleted item's feedback. There is no index by item, so every user is visited, a batch at a time.

The deletion itself takes the first batch, and a worker or the next import the rest. Meanwhile readers pass over it.
"""

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, update

from tastegraph.store.feedback import KINDS
from tastegraph.store.tables import unswept_items, users

USERS_IN_A_SWEEP = 1_000  # a few milliseconds

FEEDBACK_TABLES = [kind.table for kind in KINDS.values() if not kind.is_trait]
_ITEM, _USER = unswept_items.c["key"], users.c["key"]


def has_unswept(connection: Connection) -> bool:
    return connection.scalar(select(_ITEM).limit(1)) is not None


def not_deleted(connection: Connection, table: Table) -> list[ColumnElement[bool]]:
    """Conditions for a scan of the table: usually none, since testing each row would slow it."""
    return [table.c.item_key.not_in(select(_ITEM))] if table in FEEDBACK_TABLES and has_unswept(connection) else []


def sweep(connection: Connection) -> bool:
    """One batch, for the item whose sweep has got least far. Returns whether there was any."""
    latest = select(unswept_items).order_by(unswept_items.c.swept_through, _ITEM).limit(1)
    if (found := connection.execute(latest).first()) is None:
        return False
    item, done = found
    batch = select(_USER).where(done < _USER).order_by(_USER).limit(USERS_IN_A_SWEEP)
    count, last = connection.execute(select(func.count(), func.max(batch.subquery().c["key"]))).one()
    for table in FEEDBACK_TABLES:
        # Naming the users lets the primary key be probed once for each, instead of scanned.
        connection.execute(delete(table).where(table.c.user_key.in_(batch), table.c.item_key == item))
    step = update(unswept_items).values(swept_through=last) if count == USERS_IN_A_SWEEP else delete(unswept_items)
    connection.execute(step.where(item == _ITEM))
    return True
