"""The dashboard, put together."""

from pathlib import Path

from fastapi import APIRouter, FastAPI
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from tastegraph.errors import NotFoundError
from tastegraph.store.statistics import read_statistics
from tastegraph.web.dashboard.choices import read_choices
from tastegraph.web.dashboard.guard import Page
from tastegraph.web.dashboard.rendering import ROOT
from tastegraph.web.dashboard.routes import items, models, overview, placements, playground, results, sign_in, users
from tastegraph.web.dashboard.slow_reads import SlowRead

_rest = APIRouter(route_class=Page)


@_rest.get("/{path:path}")
async def _no_such_page() -> None:
    raise NotFoundError("The dashboard has no page at this address.")


def add_dashboard(app: FastAPI) -> None:
    """`app.state.call` must be set."""
    app.state.statistics = SlowRead(app.state.call, read_statistics, patience=0.5)  # the page then asks again
    app.state.choices = SlowRead(app.state.call, read_choices)
    app.add_route("/", lambda request: RedirectResponse(request.scope["root_path"] + ROOT))
    app.mount(f"{ROOT}/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for part in (sign_in, overview, users, items, placements, results, playground, models):
        app.include_router(part.router, prefix=ROOT)
    app.include_router(_rest, prefix=ROOT)
