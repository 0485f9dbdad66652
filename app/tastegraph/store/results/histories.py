"""Reading all that the credit of a batch of users depends on."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import Connection, select

from tastegraph.event_types import kind_of
from tastegraph.store.attributes import as_text, values_of
from tastegraph.store.feedback.events import events
from tastegraph.store.identity import read_aliases, read_event_types
from tastegraph.store.results.credit import CLICK, COUNTED, WINDOW, Act, Exposure, Variants
from tastegraph.store.results.list_ids import mark, read_list_id, viewer_of
from tastegraph.store.results.tables import ab_tests, meetings
from tastegraph.store.signing import keyed_hash
from tastegraph.store.state import State
from tastegraph.store.statements import rows_by_key
from tastegraph.store.sweeping import not_deleted
from tastegraph.store.tables import items, users
from tastegraph.store.times import DAY

_ITEM_ID = select(items.c.id).where(items.c["key"] == events.c.item_key).scalar_subquery()
_EVENTS = select(*events.c["user_key", "time", "type_key", "item_key", "basket_id", "value", "list_id"], _ITEM_ID)


class History(NamedTuple):
    person: int
    acts: list[Act]
    exposures: list[Exposure]


def read_histories(connection: Connection, state: State, keys: Collection[int], first_day: int) -> dict[int, History]:
    """By key, for those of these users who exist: as much as the days from `first_day` depend on."""
    named = rows_by_key(connection, select(*users.c["key", "id"]), users.c["key"], keys)
    histories = {key: History(keyed_hash(state.secret, user_id), [], []) for key, user_id in named}
    _add_acts(connection, state, histories, first_day * DAY)
    _add_exposures(connection, histories)
    return histories


def _add_acts(connection: Connection, state: State, histories: dict[int, History], since: int) -> None:
    viewers = {key: {None, viewer_of(history.person)} for key, history in histories.items()}
    for key, old_ids in read_aliases(connection, histories).items():
        viewers[key].update(viewer_of(keyed_hash(state.secret, old_id)) for old_id in old_ids)
    kinds = {key: kind for name, key in read_event_types(connection).items() if (kind := kind_of(name)) in COUNTED}
    clicks = [key for key, kind in kinds.items() if kind == CLICK]
    is_needed = (events.c.time >= since) | (events.c.type_key.in_(clicks) & (events.c.time >= since - WINDOW))
    query = _EVENTS.where(events.c.type_key.in_(kinds), is_needed)
    query = query.where(*not_deleted(connection, events))
    read = cache(partial(read_list_id, state.secret))
    for user, time, kind, item, basket, value, list_id, item_id in rows_by_key(
        connection, query, events.c.user_key, histories
    ):
        served = read(list_id) if list_id else None
        own = served if served and served.viewer in viewers[user] else None
        histories[user].acts.append(Act(time, kinds[kind], item, item_id or "", basket, value, own))


def _add_exposures(connection: Connection, histories: dict[int, History]) -> None:
    stops = dict(
        connection.execute(select(ab_tests.c.id, ab_tests.c.stopped_at).where(ab_tests.c.final_sums.is_(None))).all()
    )
    by_person = {history.person: history for history in histories.values()} if stops else {}
    query = select(*meetings.c["test_id", "person", "time"]).where(meetings.c.test_id.in_(stops))
    for test_id, person, time in rows_by_key(connection, query, meetings.c.person, by_person):
        by_person[person].exposures.append(Exposure(test_id, time, stops[test_id]))


def variants_in(connection: Connection) -> Variants:
    """As a list's `group` has it: 7 is 7.0, and empty text joins nothing."""

    @cache
    def groups_of(item: int) -> dict[int, set[str]]:
        values: dict[int, set[str]] = defaultdict(set)
        for name, value in (connection.scalar(select(items.c.attributes).where(items.c["key"] == item)) or {}).items():
            values[mark(name)].update(filter(None, map(as_text, values_of(value))))
        return values

    return lambda one, other, group: not groups_of(one)[group].isdisjoint(groups_of(other)[group])
