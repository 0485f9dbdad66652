"""Tokens for guests and accounts, and the script that uses them."""

from importlib.resources import files
from typing import Annotated, TypedDict

from fastapi import APIRouter, Response
from pydantic import Field

from tastegraph.serving.tokens import BadTokenError, account_token, checked_token, guest_token
from tastegraph.store.records import Id, Record
from tastegraph.store.tokens import MAX_TOKEN_LENGTH, MOST_MINUTES, new_guest_id
from tastegraph.web.access import AnyKey, Anyone, Writer
from tastegraph.web.problems import HttpError

router = APIRouter(tags=["Visitors"])

SCRIPT = (files("tastegraph.web.api") / "static" / "tastegraph.js").read_bytes()
# A browser fetches a module with CORS. It holds no secret, and on an unlisted origin its calls are refused.
SCRIPT_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "public, max-age=3600",
    "X-Content-Type-Options": "nosniff",
}


class Script(Response):
    media_type = "text/javascript"


TokenText = Annotated[str, Field(max_length=MAX_TOKEN_LENGTH)]


class TokenRequest(Record):
    user_id: Id
    minutes: float = Field(60, strict=True, gt=0, le=MOST_MINUTES, description="How long it lasts.")


class Renewal(Record):
    token: TokenText | None = Field(None, description="A guest's token, to get a fresh one for the same guest.")


class NewToken(TypedDict):
    token: str


class Guest(NewToken):
    user_id: str


@router.post("/v1/tokens")
async def create_token(call: Writer, body: TokenRequest) -> NewToken:
    """A browser's token for one user. It is short-lived, and the user is created if new."""
    return {"token": await account_token(call.service, call.key, body.user_id, body.minutes)}


@router.post("/v1/visitors")
async def create_visitor(call: AnyKey, body: Renewal) -> Guest:
    """A guest, with a token that lasts 30 days. No user is stored until their first event."""
    try:
        old = None if body.token is None else await checked_token(call.service, body.token)
    except BadTokenError as fault:
        raise HttpError(422, f"token: it {fault}. Leave it out to get a new guest.") from None
    if old and old.account is not None:
        raise HttpError(403, "token: only a guest's can be renewed. An account's comes from POST /v1/tokens.")
    guest_id = old.user_id if old else new_guest_id()
    return {"user_id": guest_id, "token": guest_token(call.service, call.key, guest_id)}


@router.get("/tastegraph.js", response_class=Script)
async def browser_client(call: Anyone) -> Script:
    """The browser client."""
    return Script(SCRIPT, headers=SCRIPT_HEADERS)
