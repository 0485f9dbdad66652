"""Parameters, bodies and answers that several groups of routes share."""

from typing import Annotated, Any

from annotated_types import MaxLen
from fastapi import Query
from pydantic import BeforeValidator, Field

from tastegraph.serving.options import MAX_LIST
from tastegraph.store.entities import Entity
from tastegraph.store.records import MAX_BATCH, Record, Title
from tastegraph.web.api.answers import Described
from tastegraph.web.api.endpoint import Parameters
from tastegraph.web.problems import HttpError


class Paging(Parameters):
    n: int = Field(100, ge=1, le=MAX_LIST, description="How many rows.")
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")


class Browsing(Paging):
    search: Title | None = Field(None, description="Part of an id, or words of an item's title.")


class SentBack(Record):
    """Lets a caller change what GET returned and send it back."""

    tag_counts: dict[str, float] | None = Field(None, exclude=True, description="Ignored.")


PagingQuery = Annotated[Paging, Query()]
BrowsingQuery = Annotated[Browsing, Query()]


def one_or_many(row: Any) -> tuple[object, ...]:
    """Annotates a list of rows so that the body may also be a single one."""
    rows = Annotated[list[row], MaxLen(MAX_BATCH)]
    listed = BeforeValidator(lambda body: body if isinstance(body, list) else [body], json_schema_input_type=row | rows)
    return MaxLen(MAX_BATCH), listed


def with_id(body: Record, name: str, from_path: str) -> dict[str, Any]:
    """The fields that a PUT or PATCH names, with the id of its path."""
    fields = {field: getattr(body, field) for field in body.model_fields_set - SentBack.model_fields.keys()}
    if fields.get(name) not in (None, from_path):
        raise HttpError(422, f"{name}: the body's id differs from the path's. An id cannot be changed; leave it out.")
    return fields | {name: from_path}


def described(entity: Entity) -> Described:
    return {"attributes": entity.attributes, "tags": entity.own_tags, "tag_counts": entity.tags}
