"""Following the change log. It gives the present state of whatever was touched, so applying it twice is harmless."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Select, Table, and_, bindparam, select

from tastegraph.model.data import Events, History, Ratings, take
from tastegraph.model.feedback import combine, pair_codes
from tastegraph.settings import Settings
from tastegraph.sparse.rows import Array
from tastegraph.store import tables
from tastegraph.store.attributes import Kind, Owner
from tastegraph.store.busy_pairs import is_busy, read_counted
from tastegraph.store.database import Database
from tastegraph.store.entities import Entity, read_entities, read_kinds
from tastegraph.store.feedback import EVENTS, RATINGS
from tastegraph.store.histories import meanings_of, seconds, text_codes
from tastegraph.store.identity import read_aliases, read_event_types
from tastegraph.store.state import State, read_state
from tastegraph.store.statements import believable_time, rows_by_key
from tastegraph.store.tables import NO_KEY

_NO_EVENTS = Events.of()
# With stale statistics PostgreSQL takes the log's tail for a third of it, and would scan all feedback to join them.
_PROBE_BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"


class Touched(NamedTuple):
    """One user's feedback on the items for which it changed. An item with no cell has none left."""

    items: Array  # int32, ascending
    cells: History
    events: Events


@dataclass(frozen=True)
class Changes:
    state: State
    complete: bool  # False after an import, a pruning of the log or a restore: a new snapshot is needed
    users: dict[int, Entity | None]  # None once erased
    items: dict[int, Entity | None]
    feedback: dict[int, Touched]  # by user key
    user_ids: dict[int, str]  # of the keys in `feedback`
    item_ids: dict[int, str]
    kinds: dict[Owner, dict[str, Kind]]
    event_types: dict[str, int]
    deleted_ids: list[str]  # of the deleted `items`; a follower may never have seen them alive
    aliases: dict[int, list[str]]  # the ids that were merged into `users`


_log = tables.changes.c
_touched = select(_log.user_key, _log.item_key).where(_log.revision > bindparam("after")).distinct().subquery()


def _id_of(table: Table, key: Any) -> Any:
    return select(table.c.id).where(table.c["key"] == key).scalar_subquery()


def _same_pair(table: Table) -> Any:
    return and_(table.c.user_key == _touched.c.user_key, table.c.item_key == _touched.c.item_key)


# Outer joins, so that SQLite starts from the log, however large it guesses that to be.
_PAIRS: Select[*tuple[Any, ...]] = (
    select(
        _touched,
        _id_of(tables.users, _touched.c.user_key),
        _id_of(tables.items, _touched.c.item_key),
        RATINGS.table.c.rating,
        believable_time(RATINGS.table),
        is_busy(*_touched.c),
    )
    .outerjoin_from(_touched, RATINGS.table, _same_pair(RATINGS.table))
    .order_by(*_touched.c)
)
_TOUCHED_EVENTS = (
    select(EVENTS.table, believable_time(EVENTS.table))
    .outerjoin_from(_touched, EVENTS.table, _same_pair(EVENTS.table))
    .where(~is_busy(*_touched.c))
)
_DELETED = select(tables.deleted_items.c.id)
_TIME_OF_REVISION = select(_log.time).where(_log.revision == bindparam("revision")).limit(1)


def read_changes(database: Database, after: State) -> Changes:
    since = {"after": after.data_revision}
    with database.read() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql(_PROBE_BY_INDEX)
        state, kinds, event_types = read_state(connection), read_kinds(connection), read_event_types(connection)
        complete = _log_leads_from(connection, after, state)
        pairs = connection.execute(_PAIRS, since).all()
        users = _entities(connection, "user", [pair[0] for pair in pairs if pair[1] == NO_KEY])
        items = _entities(connection, "item", [pair[1] for pair in pairs if pair[0] == NO_KEY])
        aliases = read_aliases(connection, users)
        gone = [key for key, item in items.items() if item is None]
        deleted_ids = [row.id for row in rows_by_key(connection, _DELETED, tables.deleted_items.c["key"], gone)]
        pairs = [pair for pair in pairs if pair[2] is not None and pair[3] is not None]
        events = _read_events(connection, since, pairs) if event_types and pairs else []
    feedback = _feedback(pairs, events, event_types, database.settings)
    user_ids, item_ids = {pair[0]: pair[2] for pair in pairs}, {pair[1]: pair[3] for pair in pairs}
    return Changes(
        state, complete, users, items, feedback, user_ids, item_ids, kinds, event_types, deleted_ids, aliases
    )


def _log_leads_from(connection: Connection, old: State, new: State) -> bool:
    if (old.store_id, old.bulk_revision, old.bulk_time) != (new.store_id, new.bulk_revision, new.bulk_time):
        return False
    if (old.data_revision, old.data_time) == (new.data_revision, new.data_time):
        return True
    if old.data_revision < new.log_floor or old.data_revision >= new.data_revision:
        return False
    if old.data_revision == old.bulk_revision:
        return True
    # A store that was restored and written to again has this revision from another time. An erasure may leave none.
    if (time := connection.scalar(_TIME_OF_REVISION, {"revision": old.data_revision})) is not None:
        return bool(time == old.data_time)
    return (
        connection.scalar(select(tables.erasures).where(tables.erasures.c.time >= old.data_time).limit(1)) is not None
    )


def _entities(connection: Connection, owner: Owner, keys: list[int]) -> dict[int, Entity | None]:
    found = read_entities(connection, owner, keys) if keys else {}
    return {key: found.get(key) for key in keys}


def _read_events(connection: Connection, since: dict[str, int], pairs: list[Any]) -> list[Any]:
    usual = {(user, item) for user, item, *_, busy in pairs if not busy}
    rows = [row for row in connection.execute(_TOUCHED_EVENTS, since) if row[:2] in usual] if usual else []
    return rows + [row for user, item, *_, busy in pairs if busy for row in read_counted(connection, user, item)]


def _feedback(
    pairs: list[Any], event_rows: list[Any], event_types: dict[str, int], settings: Settings
) -> dict[int, Touched]:
    items: dict[int, list[int]] = defaultdict(list)
    for pair in pairs:
        items[pair[0]].append(pair[1])
    events = _events(event_rows)
    owners, cells = combine(_ratings(pairs), events, meanings_of(event_types, settings) if event_rows else None)
    bounds = np.array([[user, user + 1] for user in items], np.int32)
    cell_spans, event_spans = np.searchsorted(owners, bounds).tolist(), np.searchsorted(events.user, bounds).tolist()
    return {
        user: Touched(
            np.array(touched, np.int32),
            cells.take(slice(*own_cells)),
            take(events, slice(*own_events)) if event_rows else events,
        )
        for (user, touched), own_cells, own_events in zip(items.items(), cell_spans, event_spans, strict=True)
    }


def _ratings(pairs: list[Any]) -> Ratings:
    if not (rated := [pair for pair in pairs if pair[4] is not None]):
        return Ratings.of()
    user, item, _, _, rating, time, _ = zip(*rated, strict=True)
    return Ratings.of(user, item, rating, seconds(time))


def _events(rows: list[Any]) -> Events:
    if not rows:
        return _NO_EVENTS
    user, item, kind, _, _, basket, count, *_, time = zip(*rows, strict=True)
    events = Events.of(user, item, kind, count, seconds(time), text_codes(basket))
    return take(events, np.argsort(pair_codes(events), kind="stable"))
