"""Starting, stopping and measuring A/B tests. A test never changes, and nor does its placement while it runs."""

from typing import Any, NamedTuple, TypedDict

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select, update

from tastegraph.errors import ConflictError, InvalidInputError, NotFoundError
from tastegraph.store.database import Database
from tastegraph.store.placements import Definition, add_versions, no_placement, read_placements
from tastegraph.store.results.ledger import hold_results
from tastegraph.store.results.tables import MONEY_UNITS, ab_tests, meetings
from tastegraph.store.times import now
from tastegraph.store.transaction import Transaction, writing

MAX_TESTS = 1000
CAP_QUANTILE = 0.99  # of buyers' spending. It is rounded down to a buyer, so the biggest is always cut


class Arm(TypedDict):
    arm: str
    share: float
    changes: Definition  # as they were asked for
    placement: Definition  # with the changes made


class Sums(TypedDict):
    """By arm. For `capped` and its `squares`, no user has spent more than `cap`, which is the same in every arm."""

    users: list[int]
    clickers: list[int]
    buyers: list[int]
    revenue: list[float]
    capped: list[float]
    squares: list[float]
    cap: float | None


class AbTest(NamedTuple):
    id: int
    name: str
    placement: str
    metric: str
    arms: list[Arm]  # the control first
    started_at: int
    stopped_at: int | None
    adopted: str | None
    final_sums: Sums | None


def read_tests(connection: Connection, only_running: bool = False) -> list[AbTest]:
    """Running ones first, then the newest."""
    query = select(ab_tests).order_by(ab_tests.c.stopped_at.is_not(None), ab_tests.c.id.desc())
    return list(
        map(AbTest._make, connection.execute(query.where(ab_tests.c.stopped_at.is_(None)) if only_running else query))
    )


def read_test(connection: Connection, name: str) -> AbTest:
    if (row := connection.execute(select(ab_tests).where(ab_tests.c.name == name)).first()) is None:
        raise NotFoundError(f"There is no A/B test {name!r}. List the tests to see their names.")
    return AbTest._make(row)


def start_test(database: Database, name: str, placement: str, version: int, metric: str, arms: list[Arm]) -> int:
    """`arms` were made from that version of the placement. Asking again for a running test changes nothing."""
    with writing(database) as transaction:
        connection, tests = transaction.connection, read_tests(transaction.connection)
        for test in tests:
            is_running = test.stopped_at is None
            if test.name == name:
                if is_running and (test.placement, test.metric, test.arms) == (placement, metric, arms):
                    return transaction.state.revision
                cause = (
                    "is running, and a change would mix its results. Stop it, and" if is_running else "has ended, so"
                )
                raise ConflictError(f"The test {name!r} {cause} start a test with another name.")
            if is_running and test.placement == placement:
                raise ConflictError(f"placement: the test {test.name!r} is running on {placement!r}. Stop it first.")
        if (current := read_placements(connection).get(placement)) is None:
            raise no_placement(placement)
        if current.version != version:
            raise ConflictError(f"placement: {placement!r} has just been changed. Check it, and try again.")
        if len(tests) >= MAX_TESTS:
            raise InvalidInputError(f"A store holds at most {MAX_TESTS:,} tests. Delete some old ones first.")
        row = {"name": name, "placement": placement, "metric": metric, "arms": arms, "started_at": now()}
        connection.execute(insert(ab_tests), row)
        return _announce(transaction)


def stop_test(database: Database, name: str, adopt: str | None = None) -> int:
    """With `adopt`, that arm becomes the placement's next version, as it was tested."""
    with writing(database) as transaction:
        test = read_test(transaction.connection, name)
        arms = {arm["arm"]: arm["placement"] for arm in test.arms}
        if adopt is not None and adopt not in arms:
            raise InvalidInputError(f"arm: the test has no arm {adopt!r}. Its arms are {', '.join(arms)}.")
        ended: dict[str, Any] = {"stopped_at": test.stopped_at or now(), "adopted": adopt or test.adopted}
        transaction.connection.execute(update(ab_tests).where(ab_tests.c.id == test.id), ended)
        if adopt is not None:
            add_versions(transaction, {test.placement: arms[adopt]})
        return _announce(transaction)


def delete_test(database: Database, name: str) -> int:
    with writing(database) as transaction:
        connection, test = transaction.connection, read_test(transaction.connection, name)
        if test.stopped_at is None:
            raise ConflictError(f"The test {name!r} is running, and its results would be lost. Stop it first.")
        hold_results(connection)
        connection.execute(delete(meetings).where(meetings.c.test_id == test.id))
        connection.execute(delete(ab_tests).where(ab_tests.c.id == test.id))
        return transaction.state.revision


def _announce(transaction: Transaction) -> int:
    """Servers read running tests together with the placements."""
    transaction.update_state(placements_revision=transaction.state.revision)
    return transaction.state.revision


def measure(connection: Connection, test: AbTest) -> Sums:
    if test.final_sums:
        return test.final_sums
    met, count = meetings.c, len(test.arms)
    # Filters, since GROUP BY would have SQLite sort every user.
    figures = (
        func.count().filter(met.arm == arm, *condition)
        for condition in ((), (met.clicks > 0,), (met.purchases > 0,))
        for arm in range(count)
    )
    counted = connection.execute(select(*figures).where(met.test_id == test.id)).one()
    users, clickers, buyers = np.reshape(counted, (-1, count)).tolist()
    spenders = connection.execute(select(met.arm, met.revenue).where(met.test_id == test.id, met.revenue > 0)).all()
    arms, spent = np.array([row[0] for row in spenders], int), np.array([row[1] for row in spenders]) / MONEY_UNITS
    cap = revenue_cap(spent) if spenders else None
    capped = np.minimum(spent, cap or 0)
    revenue, total, squares = (np.bincount(arms, each, count).tolist() for each in (spent, capped, capped**2))
    return Sums(users=users, clickers=clickers, buyers=buyers, revenue=revenue, capped=total, squares=squares, cap=cap)


def revenue_cap(spent: np.ndarray[Any, Any]) -> float:
    return float(np.quantile(spent, CAP_QUANTILE, method="lower"))
