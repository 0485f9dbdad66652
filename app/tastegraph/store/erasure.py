"""Deleting users and items. Their keys are never given out again, which masks them in every model version."""

import threading
from contextlib import suppress

from sqlalchemy import Connection, delete, func, select

from tastegraph.store import tables
from tastegraph.store.attributes import Owner
from tastegraph.store.database import BusyError, Database, Lock, on_postgres
from tastegraph.store.erased import remember_erasure
from tastegraph.store.feedback import KINDS
from tastegraph.store.identity import TABLE_OF, alone, key_columns, read_aliases, require_key, resolve_keys
from tastegraph.store.posting import touch
from tastegraph.store.results.people import erase_credits, erase_meetings
from tastegraph.store.statements import execute_rows, upsert
from tastegraph.store.sweeping import FEEDBACK_TABLES, has_unswept, sweep
from tastegraph.store.tokens import GUEST_PREFIX
from tastegraph.store.transaction import Transaction, writing

PAUSE_SECONDS = 0.005  # between two batches; lets a waiting writer in


def erase_user(transaction: Transaction, user_id: str) -> None:
    """Remove every row that names the user, and remember enough to pass over their feedback if it comes again."""
    if erase_meetings(transaction, user_id):
        resolve_keys(transaction, tables.users, [user_id])  # a guest who only met a test has no row yet
    erase_credits(transaction, require_key(transaction.connection, "user", user_id))
    key, own_id = _remove(transaction, "user", user_id)
    erase_meetings(transaction, own_id)
    ids = [own_id, *read_aliases(transaction.connection, [key]).get(key, ())]
    remember_erasure(transaction, ids, key)
    if any(each.startswith(GUEST_PREFIX) for each in ids):  # a guest's token is revoked, as a key would be
        transaction.update_state(keys_revision=transaction.state.revision)
    for table in (*FEEDBACK_TABLES, tables.changes, tables.aliases, tables.accounts):
        transaction.connection.execute(delete(table).where(table.c.user_key == key))
    transaction.touched = {pair for pair in transaction.touched if pair[0] != key} | {alone("user", key)}
    transaction.erased = True


def delete_item(transaction: Transaction, item_id: str) -> None:
    connection = transaction.connection
    key, _ = _remove(transaction, "item", item_id)
    execute_rows(connection, tables.unswept_items.insert(), [(key, tables.NO_KEY)])
    sweep(connection)
    insert = upsert(connection, tables.deleted_items).on_conflict_do_update(index_elements=["id"], set_={"key": key})
    execute_rows(connection, insert, [(item_id, key)])


def finish_deletions(database: Database, stop: threading.Event) -> None:
    """Remove what is left of deleted items' feedback. An import that is running does so itself."""
    with database.read() as connection:
        is_due = has_unswept(connection)
    with suppress(BusyError):
        while is_due and not stop.wait(PAUSE_SECONDS):
            with writing(database) as transaction:
                keep_imports_out(transaction.connection, "Feedback")
                is_due = sweep(transaction.connection)


def keep_imports_out(connection: Connection, subject: str, fate: str = "deleted") -> None:
    """An import's rows are invisible until it commits, and would be left pointing at nothing."""
    if on_postgres(connection) and not connection.scalar(select(func.pg_try_advisory_xact_lock(Lock.BULK.value))):
        raise BusyError(f"{subject} cannot be {fate} while an import is running. Try again when it has ended.")


def _remove(transaction: Transaction, owner: Owner, wanted: str) -> tuple[int, str]:
    """Delete a user's or an item's own row and tags. Returns its key and id."""
    connection, table = transaction.connection, TABLE_OF[owner]
    keep_imports_out(connection, f"The {owner}")
    key = require_key(connection, owner, wanted)
    own_id = connection.execute(delete(table).where(table.c["key"] == key).returning(table.c.id)).scalar_one()
    transaction.touch([alone(owner, key)])
    for kind in (kind for kind in KINDS.values() if kind.is_trait):
        own, _ = key_columns(kind.table, owner)
        gone = delete(kind.table).where(own == key).returning(kind.table.c.user_key, kind.table.c.item_key)
        touch(kind, transaction, connection.execute(gone))
    return key, own_id
