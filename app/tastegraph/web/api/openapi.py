"""The OpenAPI schema: what FastAPI derives from the routes, and what the gateway adds to all of them."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from tastegraph.web.api.endpoint import Freshness, method_of
from tastegraph.web.problems import MEDIA_TYPE, Problem

TITLE = "Tastegraph"
DESCRIPTION = (
    "Personal lists, similar items and predicted ratings. Send a key as `Authorization: Bearer KEY`. "
    "Ids are case-sensitive text; percent-encode them in a path."
)

_SCHEMAS = "#/components/schemas/"
_UPDATES = ("User", "UserChange", "Item", "ItemChange")  # these set only the fields that they name
_REFUSALS = {
    "4XX": "The request was refused and nothing was stored. `detail` names the cause and the fix.",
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
        operation["responses"].pop("422", None)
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
