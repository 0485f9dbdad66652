"""Turning a page's values into HTML. Templates escape all that they are given."""

import asyncio
import unicodedata
from contextvars import ContextVar
from datetime import timedelta
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from tastegraph.model.signals.table import SIGNALS
from tastegraph.store.attributes import as_text, values_of
from tastegraph.store.times import from_stored

ROOT = "/dashboard"
SENTENCES = {name: signal.sentence for name, signal in SIGNALS.items()} | {
    "boost": "A boost in the request or the placement moved it.",
    "rotation": "The user has been shown it, and has ignored it.",
}

path_prefix = ContextVar("path_prefix", default="")  # of the request that is being answered


def link(path: str = "", **query: object) -> str:
    """Ids go in the query, where a slash or a dot means nothing."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return path_prefix.get() + ROOT + path + (f"?{given}" if given else "")


def redirect(path: str = "", focus: str = "", /, **query: object) -> Response:
    """`focus` is the id of the element where the keyboard should go on from."""
    return RedirectResponse(link(path, **query) + (f"#{focus}" if focus else ""), 303)


async def render(request: Request, template: str, code: int = 200, /, **values: Any) -> Response:
    """This runs on a thread, so `values` must hold nothing of the live state that a write could change."""
    values["signed_in"] = getattr(request.state, "signed_in", False)
    values["has_feedback"] = request.app.state.call.service.live.state.feedback_written > 0
    html = await asyncio.to_thread(lambda: _templates.get_template(f"{template}.html").render(values))
    return HTMLResponse(html, code)


def label(title: str | None, identifier: str) -> str:
    """The title, else the id, which is quoted if it too has nothing to see."""
    visible = (text for text in (title or "", identifier) if any(unicodedata.category(c)[0] not in "ZC" for c in text))
    return next(visible, f"“{identifier}”")


def _age(time: timedelta) -> str:
    for unit in ("days", "hours", "minutes"):
        if (count := time // timedelta(**{unit: 1})) >= 2:
            return f"{count:,} {unit} ago"
    return "just now"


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
    link=link,
    label=label,
    path_prefix=path_prefix.get,
    SENTENCES=SENTENCES,
    version=version("tastegraph"),
)
_templates.filters.update(
    count="{:,}".format,
    number="{:g}".format,
    brief=_brief,
    age=_age,
    instant=from_stored,
    day="{:%Y-%m-%d}".format,
    minute="{:%Y-%m-%d %H:%M}".format,
    words=lambda name: name.replace("_", " ").capitalize(),
    texts=lambda value: [as_text(part) for part in values_of(value)],
)
