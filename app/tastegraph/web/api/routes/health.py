"""Probes and Prometheus metrics."""

import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import get_args

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from tastegraph.errors import UnavailableError
from tastegraph.jobs.queue import Status, job_counts
from tastegraph.results.earnings import Figures, totals_by_placement
from tastegraph.web.access import Anyone, Call, Reader
from tastegraph.web.api.answers import Health, Readiness

router = APIRouter(tags=["Monitoring"])


@router.get("/health/live")
async def live(call: Anyone) -> Health:
    """The process answers."""
    return {"status": "ok"}


@router.get("/health/ready")
async def ready(call: Anyone) -> Readiness:
    """The server is ready for traffic. It stays so through a database outage, as reads go on from memory."""
    return {"status": "ok", "model_id": call.service.live.model_id, "revision": call.service.live.revision}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(call: Reader) -> PlainTextResponse:
    """Prometheus metrics. They are summed over this server's workers."""
    try:
        jobs, totals = await call.read(lambda connection: (job_counts(connection), totals_by_placement(connection)))
    except UnavailableError:
        jobs, totals = None, {}
    scrape = SimpleNamespace(collect=lambda: [*_families(call, jobs), *_placement_families(totals)])
    return PlainTextResponse(generate_latest(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _families(call: Call, jobs: dict[str, int] | None) -> Iterator[Metric]:
    """`jobs` is None if the store did not answer."""
    yield from call.metrics.families()
    now = call.service.live
    yield GaugeMetricFamily("tastegraph_store_up", "Whether the store answered.", int(jobs is not None))
    yield GaugeMetricFamily("tastegraph_revision", "The latest write that answers show.", now.revision)
    if now.model_id is not None and now.model_created is not None:
        age = time.time() - now.model_created
        yield GaugeMetricFamily("tastegraph_model_id", "The model version that serves.", now.model_id)
        yield GaugeMetricFamily("tastegraph_model_age_seconds", "The time since it was trained.", age)
    by_status = GaugeMetricFamily("tastegraph_jobs", "Training jobs in the store.", labels=["status"])
    if jobs is not None:
        for status in get_args(Status):
            by_status.add_metric([status], jobs.get(status, 0))
    yield by_status


def _placement_families(totals: dict[str, Figures]) -> Iterator[Metric]:
    """Revenue is left out, since a read key may scrape. A refund lowers purchases, so they are no counter."""
    for name in ("lists", "impressions", "clicks", "purchases"):
        kind = GaugeMetricFamily if name == "purchases" else CounterMetricFamily
        family = kind(f"tastegraph_placement_{name}", f"Credited {name}, in the whole store.", labels=["placement"])
        for placement, figures in totals.items():
            family.add_metric([placement], figures[name])
        yield family
