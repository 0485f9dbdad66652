"""Keys, the kinds of attributes, and looking into the store and into a list."""

import time
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import Field

from tastegraph.errors import InvalidInputError
from tastegraph.serving import diagnosis
from tastegraph.serving.answers import Diagnosis
from tastegraph.serving.options import PersonalOptions
from tastegraph.serving.page import PageRequest
from tastegraph.serving.preview import why_not_placed
from tastegraph.serving.request import request_for
from tastegraph.store import browsing, entities, keys
from tastegraph.store.attributes import Kind, Owner
from tastegraph.store.records import MAX_BATCH, AttributeName, Id, Record
from tastegraph.store.state import read_state
from tastegraph.web.access import Admin, Written
from tastegraph.web.api.answers import AttributeKinds, Key, Keys, NewKey, Summary

router = APIRouter(prefix="/v1/admin", tags=["Administration"])


class KeyRequest(Record):
    scope: keys.Scope
    name: Id = "unnamed"


class WhyNot(PersonalOptions):
    placement: Id | None = Field(None, description="Ask about this placement's row.")
    item_ids: tuple[Id, ...] = Field((), max_length=MAX_BATCH, description="The page's item, or a basket.")


@router.post("/keys", status_code=201)
async def create_key(call: Admin, body: KeyRequest) -> NewKey:
    """Makes a key. Only a hash is stored, so the key cannot be shown again."""
    created, secret = await call.administer(keys.create_key, body.name, body.scope)
    return {**_key(created), "key": secret}


@router.get("/keys")
async def list_keys(call: Admin) -> Keys:
    """Keys' names and scopes."""
    return {"keys": [_key(key) for key in await call.read(keys.list_keys)]}


@router.delete("/keys/{key_id}")
async def revoke_key(call: Admin, key_id: int) -> Written:
    """Revokes a key."""
    await call.administer(keys.revoke_key, key_id)
    return {"revision": call.service.live.revision}


@router.get("/attributes")
async def list_attributes(call: Admin) -> AttributeKinds:
    """Each attribute's kind. It is a category, a number, or a filter, which never enters the graph."""
    kinds = await call.read(entities.read_kinds)
    return {"user": kinds["user"], "item": kinds["item"]}


@router.patch("/attributes/{owner}")
async def change_attributes(
    call: Admin, owner: Owner, body: Annotated[dict[AttributeName, Kind], Body(max_length=MAX_BATCH)]
) -> Written:
    """Changes attributes' kinds. The next training uses them."""
    return {"revision": await call.administer(entities.change_kinds, owner, body)}


@router.get("/store")
async def summarise_store(call: Admin) -> Summary:
    """Row counts, and ids outside the catalogue. It also gives the rating scale."""
    counts, state = await call.read(lambda connection: (browsing.count_rows(connection), read_state(connection)))
    return {
        "counts": counts,
        "rating_scale": list(state.scale),
        "revision": state.revision,
        "undescribed_items": call.service.live.catalogue.strays(),
    }


@router.get("/users/{user_id}/why-not/{item_id}")
async def why_not(call: Admin, user_id: Id, item_id: Id, query: Annotated[WhyNot, Query()]) -> Diagnosis:
    """Why an item is not listed. It takes the options of the user's list, or a placement."""
    live = call.service.live
    if query.placement is None:
        return diagnosis.why_not(live, request_for("recommendations", query, user_id=user_id), item_id)
    if others := query.model_fields_set - {"placement", "item_ids", "where", "exclude"}:
        raise InvalidInputError(f"{min(others)}: a placement has its own options. Leave this one out.")
    context = query.model_dump(include={"item_ids", "where", "exclude"})
    page = PageRequest(placements=[query.placement], user_id=user_id, **context)
    return why_not_placed(live, call.service.spots[query.placement], page, item_id, time.time())


def _key(key: keys.ApiKey) -> Key:
    return {"key_id": key.id, "name": key.name, "scope": key.scope, "created_at": key.created_at}
