"""What stands before every page: the sign-in, the refusal of other sites' forms, and errors shown as pages."""

import asyncio
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from tastegraph.errors import InvalidInputError, TastegraphError
from tastegraph.store.sessions import signer_of
from tastegraph.web.access import Call
from tastegraph.web.dashboard.rendering import link, path_prefix, redirect, render
from tastegraph.web.problems import HttpError, problem_response

COOKIE = "tastegraph_session"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",  # pages show users' histories
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


async def call_of(request: Request) -> Call:
    call: Call = request.app.state.call
    return call


Operator = Annotated[Call, Depends(call_of)]


class OpenPage(APIRoute):
    """A route that needs no sign-in."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            path_prefix.set(request.scope["root_path"])
            try:
                if request.method == "POST" and not _is_from_our_pages(request):
                    raise HttpError(403, "This form was not sent from the dashboard, so nothing was changed.")
                response = await self.turn_away(request) or await handler(request)
            except RequestValidationError as error:
                fault = error.errors()[0]
                response = await _error_page(request, InvalidInputError(f"{fault['loc'][-1]}: {fault['msg']}."))
            except TastegraphError as error:
                response = await _error_page(request, error)
            response.headers.update(HEADERS)
            return response

        return guarded

    async def turn_away(self, request: Request) -> Response | None:
        return None


class Page(OpenPage):
    """A route for those who have signed in. The store is asked each time, so every process agrees on who has."""

    async def turn_away(self, request: Request) -> Response | None:
        token, call = request.cookies.get(COOKIE), await call_of(request)
        if token and await asyncio.to_thread(signer_of, call.database, token):
            request.state.signed_in = True
            return None
        is_form = request.method == "POST"
        page = request.headers.get("referer", "") if is_form else str(request.url)
        wanted = page.split("/", 3)[-1].removeprefix(link().removeprefix("/"))  # less the origin and our root
        return redirect("/sign-in", then=wanted, unsaved=is_form or None)


def origin_of(request: Request) -> str:
    """The server's address as the browser knows it, which behind a TLS proxy is not as we were asked."""
    headers = request.headers
    is_secure = headers.get("x-forwarded-proto") == "https" or headers.get("origin", "").startswith("https:")
    return f"{'https' if is_secure else 'http'}://{request.url.netloc}"


def _is_from_our_pages(request: Request) -> bool:
    """SameSite alone would trust another port or subdomain. Only HTTPS and localhost are sent Sec-Fetch-Site."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return request.headers.get("origin", "").partition("://")[2] == request.url.netloc


async def _error_page(request: Request, error: TastegraphError) -> Response:
    status = problem_response(error).status_code
    return await render(request, "error", status, heading=HTTPStatus(status).phrase, detail=str(error))
