"""Training jobs and model versions."""

import asyncio
from typing import Any, cast

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import Connection

from tastegraph.jobs import queue
from tastegraph.model.parameters import Method
from tastegraph.store import versions
from tastegraph.store.records import Record
from tastegraph.store.state import read_state
from tastegraph.store.times import from_stored
from tastegraph.web.access import Admin
from tastegraph.web.api.answers import Activated, JobReport, Jobs, Models, ModelVersion

router = APIRouter(prefix="/v1/admin", tags=["Training"])


class Retraining(Record):
    method: Method = "default"
    parameters: dict[str, Any] = Field(default_factory=dict, description="Laid over the method's defaults.")


_AS_USUAL = Retraining()


@router.post("/retrain", status_code=202)
async def retrain(call: Admin, body: Retraining = _AS_USUAL) -> JobReport:
    """Queues a training. It joins the same job if that is queued already."""
    return _report(await asyncio.to_thread(queue.enqueue, call.database, body.method, body.parameters))


@router.get("/jobs")
async def list_jobs(call: Admin) -> Jobs:
    """The latest 50 jobs. The newest comes first."""
    return {"jobs": [_report(job) for job in await call.read(queue.list_jobs)]}


@router.get("/jobs/{job_id}")
async def get_job(call: Admin, job_id: int) -> JobReport:
    """A job's progress. Once a job reads `succeeded`, this server answers from its model."""
    job = await call.read(queue.get_job, job_id)
    if job.status == "succeeded":
        await call.service.refresh()
    return _report(job)


@router.get("/models")
async def list_models(call: Admin) -> Models:
    """The versions, with their scores. The newest comes first."""
    return await call.read(_models)


@router.post("/models/{model_id}/activate")
async def activate_model(call: Admin, model_id: int) -> Activated:
    """Serves this version. A rollback stops automatic retraining until someone retrains by hand."""
    return {"model_id": model_id, "revision": await call.administer(versions.activate, model_id)}


def _report(job: queue.Job) -> JobReport:
    fields = vars(job) | {"job_id": job.id}
    return cast(JobReport, {name: fields[name] for name in JobReport.__annotations__})


def _models(connection: Connection) -> Models:
    state = read_state(connection)
    listed = [
        ModelVersion(
            model_id=version.id,
            active=version.id == state.active_model_id,
            status=version.status,
            method=version.method,
            objection=version.objection,
            bytes=version.size,
            created_at=from_stored(version.created_at),
            report=version.report,
        )
        for version in versions.list_versions(connection)
    ]
    return {"models": listed, "active_model_id": state.active_model_id, "held": state.held}
