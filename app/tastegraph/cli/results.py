"""`tastegraph results`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tastegraph.cli.output import print_table
from tastegraph.cli.store import opened_store

if TYPE_CHECKING:
    from tastegraph.results.earnings import Earnings, Period
    from tastegraph.results.reports import AbTestReport, ArmReport

DAY = ["%Y-%m-%d"]
From = Annotated[datetime | None, Option("--from", formats=DAY, help="The first day, in UTC. By default, 30 days.")]
Until = Annotated[datetime | None, Option(formats=DAY, help="The last day, which is included.")]
OnePlacement = Annotated[str | None, Option(help="Only this placement.")]


def results(
    start: From = None,
    until: Until = None,
    placement: OnePlacement = None,
    test: Annotated[str | None, Option(help="Show only this A/B test, which may have ended.")] = None,
) -> None:
    """Show what the placements earned, and the A/B tests that are running."""
    from tastegraph.results.earnings import earnings
    from tastegraph.results.reports import report_on
    from tastegraph.store.results.ab_tests import read_tests
    from tastegraph.store.results.ledger import count_waiting

    period = period_of(start, until)
    with opened_store() as database:
        count_waiting(database)
        with database.read() as connection:
            if test is None:
                _print_earnings(earnings(connection, period, placement), period)
            running = read_tests(connection, only_running=True)
            for name in [test] if test else [each.name for each in running if placement in (None, each.placement)]:
                _print_test(report_on(connection, name))


def period_of(start: datetime | None, until: datetime | None) -> Period:
    from tastegraph.results.earnings import Period

    return Period(start.date() if start else None, until.date() if until else None)


def _print_earnings(earned: list[Earnings], period: Period) -> None:
    from tastegraph.results.earnings import FIGURES

    if not earned:
        print("There are no placements yet, and only their lists are counted. Create one first.")
        return
    print(f"From {period.start} to {period.end}, in UTC:")
    line = "{placement} {lists:,} {impressions:,} {clicks:,} {purchases:,} {revenue:,.2f}"
    print_table(["placement", *FIGURES], (line.format_map(row).split() for row in earned))


def _print_test(report: AbTestReport) -> None:
    print(
        f"\nTest {report['name']} on {report['placement']}, from {report['started_at']:%Y-%m-%d}, {report['status']}:"
    )
    print_table(["arm", "users", "click rate", "conversion", "revenue per user"], map(_cells, report["arms"]))
    print(report["verdict"])


def _cells(arm: ArmReport) -> list[str]:
    from tastegraph.results.reports import describe_lift

    figures = [f"{arm['click_rate']:.2%}", f"{arm['conversion']:.2%}", f"{arm['revenue_per_user']:,.2f}"]
    if arm["lift"]:
        figures = [
            f"{figure}, {describe_lift(lift)}" for figure, lift in zip(figures, arm["lift"].values(), strict=True)
        ]
    return [arm["arm"], f"{arm['users']:,}", *figures]
