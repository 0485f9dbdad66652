"""What a merge and an erasure do to results. Each is called inside their transaction."""

from sqlalchemy import ColumnElement, and_, delete, insert, select

from tastegraph.store.results import queue
from tastegraph.store.results.ledger import DEEDS, Ledger, add_up, hold_results, read_ledger, recount, write_ledger
from tastegraph.store.results.tables import ab_tests, credits, meetings, uncounted
from tastegraph.store.signing import keyed_hash
from tastegraph.store.tables import users
from tastegraph.store.transaction import Transaction


def merge_results(transaction: Transaction, account: int, guest_id: str, guest: int | None) -> None:
    """Call once the guest's events have moved. A guest who has had no event has no key.

    In a test the two become one user, in the arm that either met first. Chance alone chose that arm, before the test
    could sway anyone, so the comparison stays fair even if one arm leads more guests to sign in.
    """
    connection, state = transaction.connection, transaction.state
    if not queue.has_results(state):
        return
    hold_results(connection)
    account_id = connection.execute(select(users.c.id).where(users.c["key"] == account)).scalar_one()
    person, other = (keyed_hash(state.secret, user_id) for user_id in (account_id, guest_id))
    both = connection.execute(delete(meetings).where(_met_by(person, other)).returning(meetings)).all()
    for test_id in {meeting.test_id for meeting in both}:
        own = [meeting._asdict() for meeting in both if meeting.test_id == test_id]
        deeds = {name: sum(meeting[name] for meeting in own) for name in DEEDS}
        connection.execute(insert(meetings), min(own, key=lambda each: each["time"]) | deeds | {"person": person})
    if guest is not None:
        apart = read_ledger(connection, [account, guest])
        joined: Ledger = {}
        for (_, day), lines in apart.items():
            for line, counts in lines.items():
                add_up(joined.setdefault((account, day), {}), line, counts)
        write_ledger(connection, apart, joined)
    queue.enqueue(connection, state, [(account, queue.EVER)])


def erase_credits(transaction: Transaction, key: int) -> None:
    """Call while the user is still there. Daily totals name nobody, and stay."""
    connection = transaction.connection
    if queue.has_results(transaction.state):
        hold_results(connection)
        recount(connection, transaction.state, [key])
        for table in (credits, uncounted):
            connection.execute(delete(table).where(table.c.user_key == key))


def erase_meetings(transaction: Transaction, user_id: str) -> bool:
    """Returns whether there were any."""
    hold_results(transaction.connection)
    theirs = _met_by(keyed_hash(transaction.state.secret, user_id))
    return transaction.connection.execute(delete(meetings).where(theirs)).rowcount > 0


def _met_by(*people: int) -> ColumnElement[bool]:
    """Naming the tests lets the primary key be probed once for each, instead of scanned."""
    return and_(meetings.c.test_id.in_(select(ab_tests.c.id)), meetings.c.person.in_(people))
