"""Placements, and the page that shows them."""

from datetime import datetime
from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Query
from pydantic import Field

from tastegraph.serving.page import Page, PageRequest, answer_page
from tastegraph.serving.placements import (
    NamedPlacement,
    PlacementFile,
    PlacementName,
    check_placement,
    checked_definitions,
    warnings_for,
)
from tastegraph.store import placements
from tastegraph.store.records import Record
from tastegraph.store.times import now
from tastegraph.web.access import Admin, Call, Reader, Written
from tastegraph.web.api.endpoint import Parameters
from tastegraph.web.api.routes.lists import count_list, require_for
from tastegraph.web.problems import HttpError

router = APIRouter(prefix="/v1", tags=["Placements"])


class PlacementBody(NamedPlacement):
    """What GET returned may be changed and sent back."""

    name: PlacementName | None = None  # type: ignore[assignment]


class Importing(Parameters):
    prune: bool = Field(False, description="Delete the placements that the file lacks.")


class Undoing(Record):
    version: int | None = Field(None, description="By default, the one before the latest change.")


class Saved(Written):
    version: int
    warnings: list[str]


class Version(TypedDict):
    """A deletion has no `placement`."""

    version: int
    created_at: datetime
    placement: dict[str, Any] | None


class Versions(TypedDict):
    versions: list[Version]


@router.post("/page")
async def page(call: Reader, body: PageRequest) -> Page:
    """A row for each placement. No item is in two rows. It needs any scope that the placements' options need."""
    spots = call.service.spots
    for name in body.placements:
        for placement in spots[name].forms():
            require_for(call, placement.options)
    answer = answer_page(call.service.live, spots, body, call.service.counter.showings, now())
    for row in answer["rows"]:
        count_list(call, row["items"])
    return answer


@router.get("/admin/placements", response_model=PlacementFile)
async def list_placements(call: Admin) -> dict[str, Any]:
    """Every placement. PUT takes this file back."""
    return {"placements": [spot.described() for spot in call.service.spots.values()]}


@router.put("/admin/placements")
async def import_placements(call: Admin, body: PlacementFile, query: Annotated[Importing, Query()]) -> Written:
    """Saves many placements, all or none. One that has not changed keeps its version."""
    definitions = checked_definitions(call.service.live, call.service.spots, body.placements)
    return {"revision": await call.administer(placements.save_placements, definitions, query.prune)}


@router.get("/admin/placements/{name}", response_model=NamedPlacement)
async def get_placement(call: Admin, name: PlacementName) -> dict[str, Any]:
    """One placement."""
    return call.service.spots[name].described()


@router.put("/admin/placements/{name}")
async def put_placement(call: Admin, name: PlacementName, body: PlacementBody) -> Saved:
    """Creates or replaces it. The version before is kept."""
    if body.name not in (None, name):
        raise HttpError(422, "name: the body's name differs from the path's. Leave it out.")
    check_placement(call.service.live, body, stored=call.service.spots.get(name))
    return _saved(call, name, await call.administer(placements.save_placements, {name: body.definition()}))


@router.delete("/admin/placements/{name}")
async def delete_placement(call: Admin, name: PlacementName) -> Written:
    """Deletes it. Its versions are kept, so this can be undone."""
    return {"revision": await call.administer(placements.delete_placement, name)}


@router.get("/admin/placements/{name}/versions")
async def list_versions(call: Admin, name: PlacementName) -> Versions:
    """Its last 100 versions, newest first."""
    return {
        "versions": [
            {"version": each.version, "created_at": each.created_at, "placement": each.definition}
            for each in await call.read(placements.read_versions, name)
        ]
    }


@router.post("/admin/placements/{name}/undo")
async def undo(call: Admin, name: PlacementName, body: Undoing) -> Saved:
    """Goes back to an earlier version. That is saved again, as the newest."""
    return _saved(call, name, await call.administer(placements.restore_placement, name, body.version))


def _saved(call: Call, name: str, revision: int) -> Saved:
    spot = call.service.spots[name]
    return {"revision": revision, "version": spot.version, "warnings": warnings_for(call.service.live, spot.placement)}
