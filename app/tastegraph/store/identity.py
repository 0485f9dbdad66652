"""From the ids that callers use to the keys that tables and models use."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from sqlalchemy import BindParameter, Column, Connection, Executable, Table, Text, any_, bindparam, func, select

from tastegraph.errors import NotFoundError
from tastegraph.store import tables
from tastegraph.store.attributes import Owner
from tastegraph.store.database import on_postgres
from tastegraph.store.records import is_id
from tastegraph.store.spare_keys import create_with_spare_keys
from tastegraph.store.statements import in_batches, rows_by_key, upsert
from tastegraph.store.tables import NO_KEY
from tastegraph.store.transaction import Transaction

TABLE_OF: dict[Owner, Table] = {"user": tables.users, "item": tables.items}
OWNER_OF = {table: owner for owner, table in TABLE_OF.items()}

SEPARATOR = "\n"  # no id holds one
# PostgreSQL and its driver take one text far faster than an array, or a parameter for each id.
_IDS = func.string_to_array(bindparam("ids", type_=Text), SEPARATOR)
_EVENT_TYPES = select(tables.event_types.c.id, tables.event_types.c["key"])


def key_columns(table: Table, owner: Owner) -> tuple[Column[Any], Column[Any]]:
    """A feedback table's column for the owner, then its column for the other side."""
    return (table.c.user_key, table.c.item_key) if owner == "user" else (table.c.item_key, table.c.user_key)


def alone(owner: Owner, key: int) -> tuple[int, int]:
    """The (user key, item key) pair that stands for one user or one item."""
    return (key, NO_KEY) if owner == "user" else (NO_KEY, key)


@cache
def _lookup(table: Table, joined: bool) -> Executable:
    ids: BindParameter[str] = bindparam("ids", expanding=True)
    keys = [table.c["key"], tables.aliases.c.user_key] if table is tables.users else [table.c["key"]]
    own, *merged = (
        select(key.table.c.id, key).where(key.table.c.id == any_(_IDS) if joined else key.table.c.id.in_(ids))
        for key in keys
    )
    return own.union_all(*merged) if merged else own


def find_keys(connection: Connection, table: Table, ids: Iterable[str]) -> dict[str, int]:
    """Each must have passed `is_id`. An id that was merged into an account has the account's key."""
    joined = on_postgres(connection)
    batches = map(SEPARATOR.join, in_batches(ids)) if joined else in_batches(ids)
    answers = (connection.execute(_lookup(table, joined), {"ids": batch}).all() for batch in batches)
    return {found: key for rows in answers for found, key in rows}


def require_key(connection: Connection, owner: Owner, wanted: str) -> int:
    key = find_keys(connection, TABLE_OF[owner], [wanted]).get(wanted) if is_id(wanted) else None
    if key is None:
        raise NotFoundError(f"There is no {owner} {wanted!r}. Ids are case-sensitive.")
    return key


def resolve_keys(transaction: Transaction, table: Table, ids: Iterable[str]) -> dict[str, int]:
    """The keys of these ids, creating those that are new."""
    connection, wanted = transaction.connection, set(ids)
    keys = find_keys(connection, table, wanted)
    # Only new ids are offered: an insert that conflicts still uses up a key, and keys index arrays.
    if new := sorted(wanted - keys.keys()):
        rest = create_with_spare_keys(connection, new) if table is tables.users else new
        insert = upsert(connection, table).on_conflict_do_nothing()
        if on_postgres(connection):
            connection.execute(insert.from_select(["id"], select(func.unnest(_IDS))), {"ids": SEPARATOR.join(rest)})
        elif rest:
            connection.execute(insert, [{"id": name} for name in rest])
        created = find_keys(connection, table, new)
        keys |= created
        if table in OWNER_OF:
            transaction.touch(alone(OWNER_OF[table], key) for key in created.values())
    return keys


def read_aliases(connection: Connection, keys: Iterable[int] | None = None) -> dict[int, list[str]]:
    """The ids that were merged into each of these users, or into anyone."""
    found = defaultdict(list)
    for name, key in rows_by_key(connection, select(tables.aliases), tables.aliases.c.user_key, keys):
        found[key].append(name)
    return dict(found)


def account_ids(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    """For those of these ids that were merged, the account's id."""
    old = tables.aliases.c
    if not len(ids) or connection.scalar(select(old.id).limit(1)) is None:
        return {}
    query = select(old.id, tables.users.c.id).join_from(
        tables.aliases, tables.users, tables.users.c["key"] == old.user_key
    )
    return {row[0]: row[1] for row in rows_by_key(connection, query, old.id, ids)}


def read_event_types(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(_EVENT_TYPES).all())
