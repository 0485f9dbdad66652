"""Model versions and training jobs."""

import asyncio
from typing import Annotated, get_args

from fastapi import APIRouter, Form, Request, Response

from tastegraph.jobs.queue import enqueue, list_jobs
from tastegraph.model.parameters import Method
from tastegraph.store.state import read_state
from tastegraph.store.versions import activate, list_versions
from tastegraph.web.dashboard.guard import Operator, Page
from tastegraph.web.dashboard.rendering import redirect, render

JOBS_SHOWN = 8

router = APIRouter(route_class=Page)


@router.get("/models")
async def models(request: Request, call: Operator, first: int | None = None, second: int | None = None) -> Response:
    """`first` and `second` are the versions to compare: by default the active one, and the newest of the others."""
    state, versions, jobs = await call.read(lambda c: (read_state(c), list_versions(c), list_jobs(c, JOBS_SHOWN)))
    compared = sorted(versions, key=lambda version: (version.id != first, version.id != state.active_model_id))[:2]
    compared[1:] = [version for version in versions if version.id == second] or compared[1:]
    return await render(
        request, "models", state=state, versions=versions, compared=compared, jobs=jobs, methods=get_args(Method)
    )


@router.post("/models/retrain")
async def retrain(call: Operator, method: Annotated[Method, Form()]) -> Response:
    await asyncio.to_thread(enqueue, call.database, method)
    return redirect("/models")


@router.post("/models/activate")
async def activate_model(call: Operator, model_id: Annotated[int, Form()]) -> Response:
    await call.administer(activate, model_id)
    return redirect("/models", "training")
