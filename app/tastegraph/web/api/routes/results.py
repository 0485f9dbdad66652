"""What placements earned, and A/B tests."""

from datetime import date
from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Query
from pydantic import BeforeValidator, Field, model_validator

from tastegraph.results.earnings import Earnings, Period, earnings
from tastegraph.results.reports import AbTestReport, AbTestSummary, report_on, summary_of
from tastegraph.serving.ab_tests import AbTestPlan, checked_arms
from tastegraph.serving.placements import PlacementName
from tastegraph.store.records import Record
from tastegraph.store.results import ab_tests
from tastegraph.store.times import parse_time
from tastegraph.web.access import Admin, Written
from tastegraph.web.api.endpoint import Parameters
from tastegraph.web.problems import HttpError

router = APIRouter(prefix="/v1/admin", tags=["Results and A/B tests"])

UtcDay = Annotated[date, BeforeValidator(lambda value: parse_time(value).date())]  # a time stands for its day


class ResultsQuery(Parameters):
    start: UtcDay | None = Field(None, alias="from", description="The first day, in UTC. 30 days are shown by default.")
    until: UtcDay | None = Field(None, description="The last day, which is included.")
    placement: PlacementName | None = None

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, query: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in query.items() if value != ""}


class Adoption(Record):
    arm: PlacementName | None = Field(None, description="By default, the winner.")


class Results(TypedDict):
    placements: list[Earnings]


class AbTests(TypedDict):
    ab_tests: list[AbTestSummary]


@router.get("/results")
async def results(call: Admin, query: Annotated[ResultsQuery, Query()]) -> Results:
    """What each placement earned. Lists, impressions, clicks, purchases and revenue: by placement, day, place in the
    row and item."""
    await call.service.counter.catch_up()
    return {"placements": await call.read(earnings, Period(query.start, query.until), query.placement)}


@router.get("/ab-tests")
async def list_ab_tests(call: Admin) -> AbTests:
    """Every test. Running ones come first, then the newest."""
    return {"ab_tests": list(map(summary_of, await call.read(ab_tests.read_tests)))}


@router.put("/ab-tests/{name}")
async def start_ab_test(call: Admin, name: PlacementName, body: AbTestPlan) -> Written:
    """Starts a test. Until it is stopped, neither the test nor its placement can be changed."""
    await call.service.refresh()
    if (spot := call.service.spots.get(body.placement)) is None:
        raise HttpError(422, f"placement: there is no placement {body.placement!r}. Create it first.")
    arms = checked_arms(call.service.live, spot.placement, body)
    return {"revision": await call.administer(ab_tests.start_test, name, spot.name, spot.version, body.metric, arms)}


@router.get("/ab-tests/{name}")
async def get_ab_test(call: Admin, name: PlacementName) -> AbTestReport:
    """Each arm's figures and lifts, and the verdict. The intervals stay valid however often you look."""
    await call.service.counter.catch_up()
    return await call.read(report_on, name)


@router.post("/ab-tests/{name}/stop")
async def stop_ab_test(call: Admin, name: PlacementName) -> Written:
    """Stops it. Its results are kept, and everyone gets the placement as it is stored."""
    return {"revision": await call.administer(ab_tests.stop_test, name)}


@router.post("/ab-tests/{name}/adopt")
async def adopt_arm(call: Admin, name: PlacementName, body: Adoption) -> Written:
    """Stops it, and keeps one arm. That becomes its placement's next version."""
    if (arm := body.arm or (await get_ab_test(call, name))["winner"]) is None:
        raise HttpError(409, "arm: the test has no winner. Wait for one, or name the arm to adopt.")
    return {"revision": await call.administer(ab_tests.stop_test, name, arm)}


@router.delete("/ab-tests/{name}")
async def delete_ab_test(call: Admin, name: PlacementName) -> Written:
    """Deletes a stopped test, with its results."""
    return {"revision": await call.administer(ab_tests.delete_test, name)}
