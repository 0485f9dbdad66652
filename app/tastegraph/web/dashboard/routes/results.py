"""What the placements earned, and A/B tests."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Form, Query, Request, Response
from sqlalchemy import Connection

from tastegraph.results.earnings import FIGURES, USUAL_DAYS, Earnings, Period, earnings
from tastegraph.results.reports import describe_lift, report_on
from tastegraph.results.verdicts import METRIC_NAMES
from tastegraph.serving.ab_tests import AbTestPlan, Metric, checked_arms
from tastegraph.serving.placements import Filler, PlacementName
from tastegraph.store.results import ab_tests
from tastegraph.web.dashboard.charts import Chart, timeline
from tastegraph.web.dashboard.guard import Operator, Page
from tastegraph.web.dashboard.rendering import redirect, render

PERIODS = (7, USUAL_DAYS, 90, 365)

router = APIRouter(route_class=Page)


@router.get("/results")
async def results(
    request: Request,
    call: Operator,
    days: Annotated[int, Query(ge=1, le=3650)] = USUAL_DAYS,
    placement: str = "",
    test: str = "",
) -> Response:
    """Running tests are shown in full, and of those that have ended, the one that `test` names."""

    def read(connection: Connection) -> dict[str, Any]:
        period = Period(datetime.now(UTC).date() - timedelta(days - 1))
        earned = earnings(connection, period, placement or None)
        tests = [each for each in ab_tests.read_tests(connection) if placement in ("", each.placement)]
        shown = [each for each in tests if each.stopped_at is None or each.name == test]
        return {
            "earned": earned,
            "totals": {name: sum(each[name] for each in earned) for name in FIGURES},  # type: ignore[literal-required]
            "charts": {name: _by_day(earned, name) for name in ("revenue", "clicks")},
            "reports": [report_on(connection, each.name) for each in shown],
            "ended": [each for each in tests if each not in shown],
        }

    await call.service.counter.catch_up()
    return await render(
        request,
        "results",
        **await call.read(read),
        days=days,
        periods=PERIODS,
        placement=placement,
        untested=[name for name, spot in call.service.spots.items() if not spot.split and placement in ("", name)],
        rivals=["popular", *(kind for kind in get_args(Filler) if kind != "popular"), "none"],
        metrics=METRIC_NAMES,
        describe_lift=describe_lift,
        is_demo=getattr(request.app.state, "is_demo", False),
    )


@router.post("/results/start")
async def start(
    call: Operator,
    name: Annotated[PlacementName, Form()],
    placement: Annotated[PlacementName, Form()],
    rival: Annotated[Literal[Filler, "none"], Form()],
    metric: Annotated[Metric, Form()],
) -> Response:
    """The placement as it is, against another kind of list. The API takes any arms."""
    spot = call.service.spots[placement]
    other = {"list": rival, "options": {} if rival in ("popular", "trending") else {"type": None, "days": None}}
    plan = AbTestPlan.model_validate({"placement": placement, "metric": metric, "arms": {rival: other, "current": {}}})
    arms = checked_arms(call.service.live, spot.placement, plan)
    await call.administer(ab_tests.start_test, name, placement, spot.version, metric, arms)
    return redirect("/results", f"test-{name}")


@router.post("/results/stop")
async def stop(call: Operator, name: Annotated[PlacementName, Form()], adopt: Annotated[str, Form()] = "") -> Response:
    await call.administer(ab_tests.stop_test, name, adopt or None)
    return redirect("/results", f"test-{name}", test=name)


def _by_day(earned: Sequence[Earnings], figure: str) -> Chart | None:
    totals: Counter[date] = Counter()
    for each in earned:
        for day in each["days"]:
            totals[day["day"]] += day[figure]  # type: ignore[literal-required]
    whole = {day: max(round(total), 0) for day, total in totals.items()}
    return timeline({figure.capitalize(): whole}) if any(whole.values()) else None
