"""Letting go of what results hold about users. Daily totals, and the figures of old tests, stay."""

from sqlalchemy import delete, update

from tastegraph.store.database import Database
from tastegraph.store.results.ab_tests import measure, read_tests
from tastegraph.store.results.credit import IMPRESSION
from tastegraph.store.results.ledger import count_waiting, hold_results
from tastegraph.store.results.queue import has_results
from tastegraph.store.results.tables import ab_tests, credits, meetings
from tastegraph.store.retention import delete_events
from tastegraph.store.state import read_state
from tastegraph.store.times import DAY, now
from tastegraph.store.transaction import writing


def expire_results(database: Database, days: int) -> None:
    """Days before the floor are closed: no event changes their totals again. So the floor never goes back."""
    with database.read() as connection:
        state = read_state(connection)
    if not has_results(state):
        return
    if (floor := now() // DAY - days) > state.results_floor:
        count_waiting(database)
        _close_days(database, floor)
    delete_events(database, days + 1, [IMPRESSION])  # the floor's own day is still open


def _close_days(database: Database, floor: int) -> None:
    with writing(database) as transaction:
        connection = transaction.connection
        hold_results(connection)
        transaction.update_state(results_floor=max(floor, transaction.state.results_floor))
        connection.execute(delete(credits).where(credits.c.day < floor))
        for test in read_tests(connection):
            if test.stopped_at and test.stopped_at // DAY < floor and not test.final_sums:
                connection.execute(
                    update(ab_tests).where(ab_tests.c.id == test.id).values(final_sums=measure(connection, test))
                )
                connection.execute(delete(meetings).where(meetings.c.test_id == test.id))
