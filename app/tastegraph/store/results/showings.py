"""What a server has shown since it last told the store: counts of lists, and who met which test."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from tastegraph.store.database import Database, Lock
from tastegraph.store.erased import erasure_times
from tastegraph.store.feedback.events import events
from tastegraph.store.identity import account_ids, find_keys
from tastegraph.store.results import queue
from tastegraph.store.results.ledger import add_to_totals
from tastegraph.store.results.list_ids import NO_PLACE
from tastegraph.store.results.tables import ab_tests, daily_totals, meetings
from tastegraph.store.signing import keyed_hash
from tastegraph.store.state import read_state
from tastegraph.store.statements import rows_by_key, upsert
from tastegraph.store.tables import users
from tastegraph.store.times import MICROSECONDS

MOST_MEETINGS = 500_000  # kept in memory while the store is away; later ones are lost, whatever their arm


@dataclass
class Showings:
    lists: Counter[tuple[str, int]] = field(default_factory=Counter)  # by placement and day
    meetings: dict[tuple[int, str], tuple[int, int]] = field(default_factory=dict)  # test and user id: time and arm

    def meet(self, test_id: int, user_id: str, time: int, arm: int) -> None:
        if len(self.meetings) < MOST_MEETINGS:
            self.meetings.setdefault((test_id, user_id), (time, arm))

    def extend(self, later: Showings) -> None:
        self.lists.update(later.lists)
        for who, meeting in later.meetings.items():
            self.meet(*who, *meeting)


def save_showings(database: Database, showings: Showings) -> None:
    with database.write(Lock.RESULTS) as connection:
        lists = {(*key, NO_PLACE): [float(count)] for key, count in showings.lists.items()}
        add_to_totals(connection, daily_totals, ["lists"], lists)
        if showings.meetings:
            _save_meetings(connection, showings)


def _save_meetings(connection: Connection, showings: Showings) -> None:
    """The earliest wins, whichever replica tells of it first. A user may have been merged or erased meanwhile."""
    state, ids = read_state(connection), {user_id for _, user_id in showings.meetings}
    erased, accounts = erasure_times(connection, ids), account_ids(connection, ids)
    stops = dict(connection.execute(select(ab_tests.c.id, ab_tests.c.stopped_at)).all())
    people = {user_id: keyed_hash(state.secret, accounts.get(user_id, user_id)) for user_id in ids}
    query = select(*meetings.c["test_id", "person", "time"]).where(meetings.c.test_id.in_(stops))
    known = {row[:2]: row.time for row in rows_by_key(connection, query, meetings.c.person, people.values())}
    rows, met = {}, set()
    for (test_id, user_id), (time, arm) in showings.meetings.items():
        key = test_id, people[user_id]
        is_live = test_id in stops and erased.get(user_id, 0) < time <= (stops[test_id] or time)
        if is_live and time < known.get(key, time + 1):
            known[key], rows[key] = time, {"test_id": test_id, "person": key[1], "arm": arm, "time": time}
            met.add(user_id)
    if rows:
        statement = upsert(connection, meetings)
        earlier = {name: statement.excluded[name] for name in ("arm", "time")}
        statement = statement.on_conflict_do_update(index_elements=meetings.primary_key, set_=earlier)
        connection.execute(statement, list(rows.values()))
        # Events that come from now on queue their users themselves.
        since = min(row["time"] for row in rows.values()) - MICROSECONDS
        query = select(events.c.user_key).where(events.c.time >= since).distinct()
        active = rows_by_key(connection, query, events.c.user_key, find_keys(connection, users, met).values())
        queue.enqueue(connection, state, ((key, since) for (key,) in active))
