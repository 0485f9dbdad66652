"""What a shop's own server would do: product pages, a basket, signing in and taking orders.

Every row on its pages comes from /tastegraph.js.
"""

import random
import secrets
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined

from tastegraph.errors import ConflictError, NotFoundError
from tastegraph.serving.tokens import BadTokenError, account_token, checked_token
from tastegraph.store import writes
from tastegraph.store.attributes import as_text, values_of
from tastegraph.store.records import Event
from tastegraph.store.tokens import new_guest_id
from tastegraph.web.access import Call

ROOT = "/shop"
BASKET, READER = "shop_basket", "shop_reader"  # cookies
MOST_IN_BASKET = 50
TOKEN_MINUTES = 60
HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:", "Cache-Control": "no-store"}
COLOURS = ("#24457a", "#24524c", "#583a85", "#9c4a17", "#9e2f52", "#6b5626")  # of covers, by genre

Text = Annotated[str, Form()]

_router = APIRouter(prefix=ROOT)
_templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)


def add_storefront(app: FastAPI, public_key: str, secret_key: str, genres: list[str]) -> None:
    app.state.shop_key, app.state.shop = secret_key, {"public_key": public_key, "genres": genres}
    app.state.is_demo = True  # the results page then says that its traffic is generated
    app.mount(f"{ROOT}/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.include_router(_router)


@_router.get("")
async def home(request: Request, genre: str = "") -> Response:
    return _render(request, "home", genre=genre)


@_router.get("/books/{item_id}")
async def product(request: Request, item_id: str) -> Response:
    return _render(request, "product", book=_book(request, item_id))


@_router.get("/covers/{item_id}.svg")
async def cover(request: Request, item_id: str) -> Response:
    book, genres = _book(request, item_id), request.app.state.shop["genres"]
    colour = dict(zip(genres, COLOURS, strict=False)).get(book["genres"].partition(",")[0], "#555")
    lines = textwrap.wrap(book["title"] or "", 13)
    picture = _templates.get_template("cover.svg").render(colour=colour, lines=lines, dice=random.Random(item_id))
    return Response(picture, media_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})


@_router.get("/basket")
async def basket(request: Request, ordered: bool = False) -> Response:
    return _render(request, "basket", ordered=ordered)


@_router.post("/basket")
async def change_basket(request: Request, add: Text = "", remove: Text = "") -> Response:
    ids = [book["id"] for book in _basket(request) if book["id"] not in (add, remove)]
    return _redirect("/basket", BASKET, ".".join([*ids, _book(request, add)["id"]] if add else ids))


@_router.post("/order")
async def order(request: Request, guest: Text = "") -> Response:
    user_id = request.cookies.get(READER) or await _guest_id(request, guest) or new_guest_id()
    line = {"user_id": user_id, "type": "purchase", "basket_id": secrets.token_hex(8)}
    if events := [Event(item_id=book["id"], value=book["price"], **line) for book in _basket(request)]:
        await _call(request).write(writes.add_events(events))
    return _redirect("/basket?ordered=true", BASKET, "")


@_router.get("/sign-in")
async def sign_in_form(request: Request) -> Response:
    return _render(request, "sign_in")


@_router.post("/sign-in")
async def sign_in(
    request: Request, name: Annotated[str, Form(pattern="^[A-Za-z0-9]{1,30}$")], guest: Text = ""
) -> Response:
    if guest_id := await _guest_id(request, guest):
        with suppress(ConflictError):
            await _call(request).write(writes.merge_user(name, guest_id))
    return _redirect("", READER, name)


@_router.post("/sign-out")
async def sign_out() -> Response:
    return _redirect("", READER, "")


@_router.post("/token")
async def token(request: Request) -> str | None:
    reader, key = request.cookies.get(READER, ""), request.app.state.shop_key
    return await account_token(_call(request).service, key, reader, TOKEN_MINUTES) if reader.isalnum() else None


def _call(request: Request) -> Call:
    call: Call = request.app.state.call
    return call


async def _guest_id(request: Request, proof: str) -> str | None:
    with suppress(BadTokenError):
        return (await checked_token(_call(request).service, proof)).user_id
    return None


def _book(request: Request, item_id: str) -> dict[str, Any]:
    live = _call(request).service.live
    if (key := live.catalogue.names.keys.get(item_id)) is None:
        raise NotFoundError("The shop has no such book.")
    details = live.details.of(key)
    texts = {
        name: ", ".join(map(as_text, values_of(details.get(name, "")))) for name in ("genres", "mood", "format", "year")
    }
    return {"id": item_id, "title": live.catalogue.titles[key], "price": details.get("price", 0.0), **texts}


def _basket(request: Request) -> list[dict[str, Any]]:
    known = _call(request).service.live.catalogue.names.keys
    return [
        _book(request, each) for each in request.cookies.get(BASKET, "").split(".")[-MOST_IN_BASKET:] if each in known
    ]


def _render(request: Request, template: str, **values: Any) -> Response:
    values |= request.app.state.shop | {"basket": _basket(request), "reader": request.cookies.get(READER, "")}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), headers=HEADERS)


def _redirect(path: str, cookie: str, value: str) -> Response:
    response = RedirectResponse(ROOT + path, 303)
    response.set_cookie(cookie, value, max_age=None if value else 0, path=ROOT, httponly=True)
    return response
