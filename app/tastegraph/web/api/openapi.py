"""The OpenAPI schema: what FastAPI derives from the routes, and what the gateway adds to all of them."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from tastegraph.web.api.endpoint import Freshness, method_of
from tastegraph.web.api.examples import EXAMPLES
from tastegraph.web.problems import MEDIA_TYPE, Problem

TITLE = "Tastegraph"
DESCRIPTION = (
    "Personal lists, similar items and predicted ratings. Send a key as `Authorization: Bearer KEY`. "
    "Ids are case-sensitive text; percent-encode them in a path."
)

_SCHEMAS = "#/components/schemas/"
_UPDATES = ("User", "UserChange", "Item", "ItemChange")  # these set only the fields that they name
# The usual ones are listed by number, since /docs calls an answer that only a range covers "Undocumented".
_REFUSALS = {
    "401": "The key is missing, unknown or revoked.",
    "403": "The key's scope does not allow this.",
    "404": "The store has no such record.",
    "409": "The request conflicts with what is stored.",
    "413": "The body is too large.",
    "422": "A value is not valid. `detail` names the field, the cause and the fix.",
    "4XX": "Any other refusal. After a refusal, nothing has been stored.",
    "503": "The store cannot answer now. Try again after `Retry-After` seconds.",
}


def openapi_schema(routes: Sequence[APIRoute]) -> dict[str, Any]:
    schema = get_openapi(title=TITLE, version=version("tastegraph"), description=DESCRIPTION, routes=routes)
    _describe_problems(schema["components"]["schemas"])
    _drop_defaults(schema["components"]["schemas"])
    after = Freshness.model_json_schema()["properties"]["after"]
    for route in routes:
        operation = schema["paths"][route.path][method_of(route).lower()]
        operation["operationId"] = route.name
        if route.name in EXAMPLES:
            operation["requestBody"]["content"]["application/json"]["example"] = EXAMPLES[route.name]
        for status, description in _REFUSALS.items():
            content = {MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}}
            operation["responses"][status] = {"description": description, "content": content}
        if "security" in operation:
            parameter = {"name": "after", "in": "query", "description": after["description"], "schema": after}
            operation.setdefault("parameters", []).append(parameter)
    return schema


def _describe_problems(schemas: dict[str, Any]) -> None:
    """In place of FastAPI's own errors."""
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    problem = TypeAdapter(Problem).json_schema(ref_template=_SCHEMAS + "{model}")
    schemas.update(problem.pop("$defs"), Problem=problem)


def _drop_defaults(schemas: dict[str, Any]) -> None:
    """A generated client sends a field's default when it is not set, which in an update would overwrite it."""
    for name in _UPDATES:
        for field in schemas[name]["properties"].values():
            field.pop("default", None)
