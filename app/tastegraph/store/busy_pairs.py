"""Of a user's events of one type on one item, only the latest count, so that one more costs as little as the first.

All are stored and exported. A snapshot drops the others from its arrays, and a follower never reads them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, bindparam, exists, select

from tastegraph.model.data import Events, take
from tastegraph.model.feedback import pair_codes
from tastegraph.sparse.rows import run_starts
from tastegraph.store.feedback.events import events
from tastegraph.store.statements import believable_time
from tastegraph.store.tables import event_types

EVENTS_COUNTED = 100

_OF_PAIR = events.c.user_key == bindparam("user"), events.c.item_key == bindparam("item")
_TYPES = select(event_types.c["key"]).where(exists().where(*_OF_PAIR, events.c.type_key == event_types.c["key"]))
_LATEST = (
    select(events, believable_time(events))
    .where(*_OF_PAIR, events.c.type_key == bindparam("type"))
    .order_by(events.c.time.desc(), events.c.event_id.desc(), events.c.basket_id.desc())
    .limit(EVENTS_COUNTED)
)


def is_busy(user: ColumnElement[int], item: ColumnElement[int]) -> ColumnElement[bool]:
    """Whether the pair may have events that do not count."""
    own = events.alias()
    beyond = select(own.c.type_key).where(own.c.user_key == user, own.c.item_key == item).offset(EVENTS_COUNTED)
    return beyond.limit(1).scalar_subquery().is_not(None)


def read_counted(connection: Connection, user: int, item: int) -> Iterator[Row[*tuple[Any, ...]]]:
    pair = {"user": user, "item": item}
    for kind in connection.scalars(_TYPES, pair).all():
        yield from reversed(connection.execute(_LATEST, pair | {"type": kind}).all())


def counted(rows: Events) -> Events:
    """Of rows that are in order of pair."""
    pairs = pair_codes(rows)
    later = pairs[EVENTS_COUNTED:]
    busy = np.flatnonzero(np.isin(pairs, later[later == pairs[:-EVENTS_COUNTED]]))
    if not len(busy):
        return rows
    busy = busy[np.lexsort((np.fmax(rows.time[busy], -np.inf), rows.type[busy], pairs[busy]))]
    starts = run_starts(pairs[busy], rows.type[busy])
    lengths = np.diff(starts, append=len(busy))
    from_end = (starts + lengths).repeat(lengths) - np.arange(len(busy))
    return take(rows, np.delete(np.arange(len(pairs)), busy[from_end > EVENTS_COUNTED]))
