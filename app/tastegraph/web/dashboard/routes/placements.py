"""Placements: the list of them, and a form for each beside a live preview."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from pydantic import ValidationError
from starlette.datastructures import ImmutableMultiDict

from tastegraph.errors import ConflictError, InvalidInputError
from tastegraph.serving.live import Live
from tastegraph.serving.options import PlacementOptions, is_repeatable
from tastegraph.serving.page import PageRequest
from tastegraph.serving.placements import ACTIONS, NamedPlacement, Spot, check_placement, warnings_for
from tastegraph.serving.preview import preview, why_not_placed
from tastegraph.serving.rules import as_time
from tastegraph.store import placements
from tastegraph.store.attributes import values_of
from tastegraph.web.dashboard.guard import POLICY, Handler, Operator, Page
from tastegraph.web.dashboard.rendering import redirect, render
from tastegraph.web.dashboard.routes.playground import input_for
from tastegraph.web.problems import invalid

OPTIONS = PlacementOptions.model_fields
RULE_FIELDS = ("place", "when", "from", "until")
PICTURE_NAMES = ("image", "image_link", "image_url", "picture", "photo", "thumbnail")

type Fields = ImmutableMultiDict[str, Any]


class PageWithPictures(Page):
    """Items' pictures are on the shop's own hosts, which are sent no referrer."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def with_pictures(request: Request) -> Response:
            response = await handler(request)
            response.headers["Content-Security-Policy"] = POLICY.replace("img-src", "img-src https: http:")
            return response

        return with_pictures


router = APIRouter(route_class=PageWithPictures)


@router.get("/placements")
async def list_placements(request: Request, call: Operator, deleted: str = "") -> Response:
    spots = call.service.spots
    return await render(request, "placements", spots=list(spots.values()), deleted="" if deleted in spots else deleted)


@router.get("/placement")
async def placement(request: Request, call: Operator, name: str = "") -> Response:
    """The stored placement, or the draft that the query holds."""
    form = request.query_params
    if "version" in form:
        return await _editor(request, call, form, _draft_of(form))
    spot = call.service.spots.get(name)
    return await _editor(request, call, form, spot.described() if spot else {"name": name, "version": 0})


@router.post("/placement")
async def save(request: Request, call: Operator) -> Response:
    """A refusal shows the form again as it was typed."""
    form = await request.form()
    draft = _draft_of(form)
    stored = call.service.spots.get(draft["name"])
    try:
        checked = _checked(call.service.live, draft, stored)
        if checked.version != (stored.version if stored else 0):
            raise ConflictError("Someone has changed this placement since you opened it. Open it again in another tab.")
        await call.administer(placements.save_placements, {checked.name: checked.definition()})
    except (InvalidInputError, ConflictError) as error:
        return await _editor(request, call, form, draft, f"Not saved. {error}")
    previewed = {key: str(form.get(key, "")) for key in ("user", "item", "at")}
    return redirect("/placement", name=checked.name, saved=1, **previewed)


@router.post("/placement/restore")
async def restore(
    call: Operator, name: Annotated[str, Form()], version: Annotated[int | None, Form()] = None
) -> Response:
    await call.administer(placements.restore_placement, name, version)
    return redirect("/placement", name=name, saved=1)


@router.post("/placement/delete")
async def delete(call: Operator, name: Annotated[str, Form()]) -> Response:
    await call.administer(placements.delete_placement, name)
    return redirect("/placements", deleted=name)


async def _editor(request: Request, call: Operator, form: Fields, draft: dict[str, Any], refusal: str = "") -> Response:
    stored = call.service.spots.get(draft["name"])
    versions = await call.read(placements.read_versions, stored.name) if stored else []
    try:
        shown = _preview(call.service.live, form, draft, stored)
    except InvalidInputError as error:
        shown = {"fault": str(error)}
    return await render(
        request,
        "placement",
        422 if refusal else 200,
        form=form,
        draft={"list": "recommendations", "options": {}, "rules": [], "fill": None, "public": False} | draft,
        inputs={name: input_for(field) for name, field in OPTIONS.items()},
        actions=ACTIONS,
        stored=stored,
        versions=versions,
        refusal=refusal,
        shown=shown,
    )


def _draft_of(form: Fields) -> dict[str, Any]:
    """The body of a PUT. A rule's fields are named as in `when:2`, and one with no text is no rule."""
    options = {
        name: values if is_repeatable(field) else values[0]
        for name, field in OPTIONS.items()
        if (values := [value for value in form.getlist(name) if value])
    }
    rules = [
        {form.get(f"action:{row}", "pin"): text}
        | {key: form[f"{key}:{row}"] for key in RULE_FIELDS if form.get(f"{key}:{row}")}
        for field, text in form.multi_items()
        if text and (row := field.removeprefix("text:")) != field
    ]
    lists = {"list": form.get("list", "recommendations"), "fill": form.get("fill") or None}
    own = {"name": form.get("name", ""), "version": form.get("version"), "public": "public" in form}
    return own | lists | {"options": options, "rules": rules}


def _checked(live: Live, draft: Mapping[str, Any], stored: Spot | None) -> NamedPlacement:
    try:
        checked = NamedPlacement.model_validate(draft)
    except ValidationError as error:
        raise InvalidInputError(str(invalid(error, "placement"))) from None
    check_placement(live, checked, stored=stored)
    return checked


def _preview(live: Live, form: Fields, draft: Mapping[str, Any], stored: Spot | None) -> dict[str, Any]:
    checked = _checked(live, draft, stored)
    if (now := as_time(form["at"]) if form.get("at") else time.time()) is None:
        raise InvalidInputError("Date: give one such as 2027-02-01.")
    user, items, missing = (
        form.get("user") or None,
        [item for item in form.getlist("item") if item],
        form.get("missing"),
    )
    spot, page = (
        Spot(checked.name, 0, checked),
        PageRequest.model_construct(placements=[checked.name], user_id=user, item_ids=items),
    )
    row, warnings = preview(live, spot, page, now), warnings_for(live, checked)
    if user and live.users.key_of(user) < 0:
        warnings.append(f"There is no user {user!r}, so this is a new visitor's row.")
    if checked.list in ("similar", "together") and not any(item in live.catalogue.names.keys for item in items):
        warnings.append("This list needs the page's item. Give the id of one above.")
    return {
        "entries": [(entry, notes, _picture(live, entry["item_id"])) for entry, notes in row.items],
        "rules": list(zip(checked.rules, row.rules, strict=True)),
        "warnings": warnings,
        "why_not": why_not_placed(live, spot, page, missing, now)["detail"] if missing else None,
        "is_changed": stored is None or stored.placement.definition() != checked.definition(),
    }


def _picture(live: Live, item_id: str) -> str | None:
    attributes = live.details.of(live.catalogue.names.key_of(item_id))
    values = (str(value) for name in PICTURE_NAMES for value in values_of(attributes.get(name, [])))
    return next((value for value in values if value.startswith(("https://", "http://"))), None)
