"""The store, the model and the answers at a glance."""

import asyncio

from fastapi import APIRouter, Request, Response

from tastegraph.results.earnings import Period, totals_by_placement
from tastegraph.store.statistics import Statistics
from tastegraph.web.dashboard.charts import Chart, distribution, timeline
from tastegraph.web.dashboard.guard import Operator, Page
from tastegraph.web.dashboard.rendering import render
from tastegraph.web.dashboard.status import read_training, status_of

PLACEMENTS_SHOWN = 8

router = APIRouter(route_class=Page)


@router.get("")
@router.get("/")
async def overview(request: Request, call: Operator) -> Response:
    statistics, is_current = await request.app.state.statistics.latest()
    training = await call.read(read_training)
    earned = await call.read(totals_by_placement, Period())
    answers: dict[str, dict[str, int]] = {}
    for (kind, source), count in call.metrics.answers().items():
        if count:
            answers.setdefault(kind, {})[source] = count
    return await render(
        request,
        "overview",
        statistics=statistics,
        is_current=is_current,
        charts=statistics and await asyncio.to_thread(_charts, statistics),
        status=status_of(call.service.live, training, statistics),
        earned=sorted(earned.items(), key=lambda row: -row[1]["revenue"])[:PLACEMENTS_SHOWN],
        answers=answers,
    )


def _charts(statistics: Statistics) -> dict[str, Chart | None]:
    return {
        "timeline": timeline({"Ratings": statistics.ratings_by_day, "Events": statistics.events_by_day}),
        "distribution": distribution(statistics.ratings_by_value),
    }
