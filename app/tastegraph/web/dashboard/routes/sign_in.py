"""Signing in and out."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from tastegraph.store import sessions
from tastegraph.store.times import MICROSECONDS
from tastegraph.web.dashboard.guard import COOKIE, OpenPage, Operator, origin_of
from tastegraph.web.dashboard.rendering import link, redirect, render

WRONG_KEY = "That is not an admin key of this server. It may be mistyped or revoked, or have a lower scope."
SPENT_TICKET = "That link has been used or has expired. Sign in with the admin key."
UNSAVED = "Your sign-in had ended, so that change was not made. Sign in, then make it again."

router = APIRouter(route_class=OpenPage)

Text = Annotated[str, Form()]


@router.get("/sign-in")
async def form(request: Request, then: str = "", unsaved: bool = False) -> Response:
    return await render(request, "sign_in", then=then, refusal=UNSAVED if unsaved else None)


@router.post("/sign-in")
async def sign_in(request: Request, call: Operator, key: Text = "", ticket: Text = "", then: Text = "") -> Response:
    if ticket:
        token = await asyncio.to_thread(sessions.trade_ticket, call.database, ticket)
    else:
        token = await asyncio.to_thread(sessions.start_session, call.database, key.strip())
    if token is None:
        return await render(request, "sign_in", 403, then=then, refusal=SPENT_TICKET if ticket else WRONG_KEY)
    response = redirect(then if then.startswith("/") else "")  # always below our root, so never to another site
    is_secure = origin_of(request).startswith("https:")
    seconds = sessions.LIFETIME // MICROSECONDS
    response.set_cookie(COOKIE, token, seconds, path=link(), secure=is_secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out(request: Request, call: Operator) -> Response:
    if token := request.cookies.get(COOKIE):
        await asyncio.to_thread(sessions.end_session, call.database, token)
    response = redirect("/sign-in")
    response.delete_cookie(COOKIE, link())
    return response
