"""The keys of deleted guests, kept to be given out again. Keys index arrays, which would otherwise grow for ever.

A key waits until no model, kept or in training, can know its last owner. An erased user's key is never reused.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, bindparam, delete, func, insert, select, union_all

from tastegraph.store.statements import execute_rows, upsert
from tastegraph.store.tables import jobs, models, spare_user_keys, users
from tastegraph.store.times import now

_NEVER = 2**62
_reads = union_all(select(models.c.data_time), select(jobs.c.started_at).where(jobs.c.status == "running")).subquery()
_OLDEST_READ = select(func.coalesce(func.min(_reads.c.data_time), _NEVER)).scalar_subquery()
_KEY = spare_user_keys.c["key"]
_ANY = select(_KEY).limit(1)
_READY = select(_KEY).where(spare_user_keys.c.time < _OLDEST_READ).limit(bindparam("wanted"))
_TAKE = delete(spare_user_keys).where(_KEY.in_(_READY.with_for_update(skip_locked=True))).returning(_KEY)


def set_aside(connection: Connection, keys: Iterable[int]) -> None:
    time = now()
    execute_rows(connection, insert(spare_user_keys), [(key, time) for key in keys])


def create_with_spare_keys(connection: Connection, user_ids: Sequence[str]) -> Sequence[str]:
    """Create as many of these users as there are keys for, and return the rest."""
    if connection.scalar(_ANY) is None:  # as in most stores, and far quicker to ask
        return user_ids
    keys = sorted(connection.scalars(_TAKE, {"wanted": len(user_ids)}))
    if rows := [{"key": key, "id": user_id} for key, user_id in zip(keys, user_ids, strict=False)]:
        connection.execute(upsert(connection, users).on_conflict_do_nothing(), rows)
    return user_ids[len(keys) :]
