"""Turning a page's values into HTML. Templates escape all that they are given."""

import asyncio
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from tastegraph.serving.causes import strongest_causes
from tastegraph.store.attributes import as_text, values_of
from tastegraph.store.times import from_stored

ROOT = "/dashboard"

path_prefix = ContextVar("path_prefix", default="")  # of the request that is being answered


def link(path: str = "", **query: object) -> str:
    """Ids go in the query, where a slash or a dot means nothing."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return path_prefix.get() + ROOT + path + (f"?{given}" if given else "")


def redirect(path: str = "", **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)


async def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    """This runs on a thread, so `values` must hold nothing of the live state that a write could change."""
    values["signed_in"] = getattr(request.state, "signed_in", False)
    html = await asyncio.to_thread(lambda: _templates.get_template(f"{template}.html").render(values))
    return HTMLResponse(html, status)


def _brief(count: int) -> str:
    """For an axis: 1.5M, 20k, 500."""
    return f"{count / 1e6:g}M" if count >= 1e6 else f"{count / 1e3:g}k" if count >= 1e3 else str(count)


_templates = Environment(
    loader=PackageLoader("tastegraph.web.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=link, path_prefix=path_prefix.get, strongest_causes=strongest_causes, version=version("tastegraph")
)
_templates.filters.update(
    count="{:,}".format,
    number="{:g}".format,
    brief=_brief,
    instant=from_stored,
    day="{:%Y-%m-%d}".format,
    minute="{:%Y-%m-%d %H:%M}".format,
    words=lambda name: name.replace("_", " ").capitalize(),
    texts=lambda value: [as_text(part) for part in values_of(value)],
)
