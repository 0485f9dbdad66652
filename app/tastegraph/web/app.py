"""One worker's application: the API behind the gateway, and the pages beside it."""

import gc
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import Any, cast

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from tastegraph.errors import TastegraphError
from tastegraph.serving.service import Service
from tastegraph.settings import Settings
from tastegraph.store.opening import open_database
from tastegraph.web.access import Call
from tastegraph.web.api.endpoint import Endpoint
from tastegraph.web.api.gateway import MAX_BODY_BYTES, Gateway
from tastegraph.web.api.openapi import TITLE, openapi_schema
from tastegraph.web.api.routes import (
    admin,
    browser,
    feedback,
    health,
    items,
    lists,
    placements,
    predictions,
    results,
    training,
    users,
    visitors,
)
from tastegraph.web.dashboard.app import add_dashboard
from tastegraph.web.metrics import Metrics
from tastegraph.web.problems import HttpError, problem_response

logger = logging.getLogger(__name__)

ROUTES = [
    route
    for group in (lists, placements, results, predictions, feedback, users, visitors, items, training, admin, health)
    for route in group.router.routes
    if isinstance(route, APIRoute)
]
BROWSER_ROUTES = [route for route in browser.router.routes if isinstance(route, APIRoute)]
PREFLIGHT_SECONDS = 7200  # the longest that Chromium remembers one


def create_app(
    settings: Settings, metrics_descriptor: int, add_pages: Callable[[FastAPI], None] | None = None
) -> ASGIApp:
    database = open_database(settings)
    endpoints = [Endpoint(route) for route in ROUTES]
    metrics = Metrics(metrics_descriptor, [endpoint.route for endpoint in endpoints])
    call = Call(database, Service(database), metrics)
    pages = _pages(call)
    if add_pages:
        add_pages(pages)
    app: Any = Gateway(endpoints, [Endpoint(route) for route in BROWSER_ROUTES], call, pages)
    if settings.trusted_proxies:
        app = ProxyHeadersMiddleware(app, [str(network) for network in settings.trusted_proxies])
    return _with_cors(app, settings) if settings.cors_origins else cast(ASGIApp, app)


def _with_cors(app: ASGIApp, settings: Settings) -> ASGIApp:
    return CORSMiddleware(
        app,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["Authorization", "X-Request-ID"],
        expose_headers=["Retry-After", "X-Request-ID"],
        max_age=PREFLIGHT_SECONDS,
    )


def _pages(call: Call) -> FastAPI:
    """Everything but the API's routes, which it describes and does not run."""
    pages = FastAPIOffline(
        title=TITLE,
        redoc_url=None,
        redirect_slashes=False,  # its redirects name a scheme and host, which behind a proxy we do not know
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        max_body_size=MAX_BODY_BYTES,
        lifespan=_serving,
        exception_handlers={HTTPException: _refuse, TastegraphError: _refuse},
    )
    pages.openapi = cache(partial(openapi_schema, ROUTES))  # type: ignore[method-assign]
    pages.add_route("/docs/", lambda _: RedirectResponse("../docs"))
    pages.state.call = call
    add_dashboard(pages)
    return pages


@asynccontextmanager
async def _serving(pages: FastAPI) -> AsyncIterator[None]:
    call: Call = pages.state.call
    await call.service.start()
    gc.freeze()  # or each full collection would stall requests while it walks every library's objects
    logger.info("Ready", extra={"fields": {"model_id": call.service.live.model_id}})
    yield
    await call.service.stop()
    call.database.close()


async def _refuse(request: Request, error: HTTPException | TastegraphError) -> Response:
    if isinstance(error, HTTPException):
        detail = "No route has this path. /docs lists them; percent-encode any id that holds a slash."
        error = HttpError(error.status_code, detail if error.status_code == 404 else error.detail, error.headers)
    return problem_response(error)
