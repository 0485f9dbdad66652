"""The playground: the list for a made-up visitor, who is described by the page's address alone."""

import json
import re
import shlex
from typing import Any, Literal, NamedTuple, get_args, get_origin

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError
from pydantic.fields import FieldInfo
from starlette.datastructures import QueryParams

from tastegraph.errors import InvalidInputError
from tastegraph.serving import lists
from tastegraph.serving.answers import ItemList
from tastegraph.serving.live import Live
from tastegraph.serving.options import SETTABLE, is_repeatable
from tastegraph.serving.request import ListRequest
from tastegraph.store.attributes import Kinds, as_number
from tastegraph.web.dashboard.choices import rating_steps
from tastegraph.web.dashboard.guard import Operator, Page, origin_of
from tastegraph.web.dashboard.rendering import label, path_prefix, render
from tastegraph.web.problems import invalid

ITEMS_OFFERED = 8
POPULAR_READ = 100  # the items whose attributes and tags are offered as interests
ALWAYS_ON = ("explain", "because", "predict")
OPTIONS = {name: field for name, field in SETTABLE.items() if name not in ALWAYS_ON}

router = APIRouter(route_class=Page)


class Input(NamedTuple):
    description: str | None
    default: object
    is_repeatable: bool
    choices: list[str]  # besides the default; none for free text


@router.get("/playground")
async def playground(request: Request, call: Operator, q: str = "") -> Response:
    live = call.service.live
    popular = lists.answer(live, ListRequest(kind="popular", n=POPULAR_READ))
    offered = [entry["item_id"] for entry in popular["items"]]
    choices, _ = await request.app.state.choices.latest(live.catalogue.names.keys_of(offered).tolist())
    if q:
        found = await call.service.item_search.find(call.service.live.catalogue, q, ITEMS_OFFERED)
        offered = [match.item_id for match in found.matches]
    offered = offered[:ITEMS_OFFERED]

    live = call.service.live
    body = _body_of(request.query_params, live.kinds["user"])
    chosen = [row["item_id"] for row in body["ratings"]] + body["item_ids"]
    answer, refusal = _try(live, body)
    return await render(
        request,
        "playground",
        q=q,
        body=body,
        choices=choices,
        options={name: input_for(field) for name, field in OPTIONS.items()},
        steps=rating_steps(live.totals),
        # What is chosen stays in the form when a search offers other items.
        titles={name: _title(live, name) for name in [*(name for name in chosen if name not in offered), *offered]},
        chosen=chosen,
        ratings={row["item_id"]: row["rating"] for row in body["ratings"]},
        has_matches=bool(offered),
        answer=answer,
        refusal=refusal,
        curl=_curl(origin_of(request) + path_prefix.get(), body),
    )


def _body_of(form: QueryParams, kinds: Kinds) -> dict[str, Any]:
    """The body of `POST /v1/recommendations`. A field of the form may name an item or an attribute after a colon."""
    body: dict[str, Any] = {"ratings": [], "item_ids": [], "attributes": {}, "tags": []}
    for field, value in dict.fromkeys(form.multi_items()):
        match field.partition(":") if value else None:
            case "rating", _, item_id:
                body["ratings"].append({"item_id": item_id, "rating": as_number(value)})
            case "attribute", _, name:
                body["attributes"][name] = as_number(value) if kinds.get(name) == "number" else value
            case ("item_ids" | "tags") as name, _, _:
                body[name].append(value)
            case name, _, _ if name in OPTIONS:
                body[name] = [*body.get(name, []), value] if is_repeatable(OPTIONS[name]) else value
    # The last one counts as the latest, so they stay in the order of choosing, wherever a search puts them on the page.
    places = {item_id: place for place, item_id in enumerate(form.getlist("earlier"))}
    body["ratings"].sort(key=lambda row: places.get(row["item_id"], len(places)))
    body["item_ids"].sort(key=lambda item_id: places.get(item_id, len(places)))
    return body


def input_for(field: FieldInfo) -> Input:
    values = _values_of(field.annotation)
    choices = [str(value).lower() for value in values if value != field.default]
    return Input(field.description, field.default, is_repeatable(field), choices)


def _values_of(annotation: Any) -> list[object]:
    """Those of a flag, a literal, or a union of them."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [False, True] if annotation is bool else [v for part in get_args(annotation) for v in _values_of(part)]


def _check_one_filter_a_box(body: dict[str, Any], kinds: Kinds) -> None:
    """The API would take a second filter for part of the first one's value."""
    names = "|".join(map(re.escape, [*kinds, "tag"]))
    for option in ("where", "boost"):
        for text in body.get(option, ()):
            if second := re.search(rf":.*?[\s,;&](?:where=)?(-?(?:{names}):.*)", text):
                raise InvalidInputError(f"{option}: each box takes one filter. Move {second[1]} to the next box.")


def _try(live: Live, body: dict[str, Any]) -> tuple[ItemList | None, str | None]:
    """The answer, or else what the API would refuse the request with."""
    try:
        _check_one_filter_a_box(body, live.kinds["item"])
        return lists.answer(
            live, ListRequest(**body, explain=True, because=True, predict=live.totals.ratings > 0)
        ), None
    except ValidationError as error:
        return None, str(invalid(error, "body"))
    except InvalidInputError as error:
        return None, str(error)


def _title(live: Live, item_id: str) -> str:
    key = live.catalogue.names.keys.get(item_id)
    return label(None if key is None else live.catalogue.titles[key], item_id)


def _curl(origin: str, body: dict[str, Any]) -> str:
    given = json.dumps({name: value for name, value in body.items() if value}, ensure_ascii=False)
    words = [
        f"curl {shlex.quote(f'{origin}/v1/recommendations')}",
        '-H "Authorization: Bearer $KEY"',
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(given)}",
    ]
    return " \\\n  ".join(words)
