"""A FastAPI route, prepared once so that a request costs a few validator calls.

A route's function is `async`, and takes `call` (see `access`), its path's parameters, and at most one `query` model
and one `body`. FastAPI derives the OpenAPI schema from the same annotations that are enforced here.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from inspect import iscoroutinefunction, signature
from typing import Any, get_args, get_type_hints
from urllib.parse import parse_qsl, unquote_to_bytes

from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from tastegraph.serving.options import is_repeatable
from tastegraph.web.access import Admin, AnyKey, Anyone, Reader, Writer
from tastegraph.web.api.callers import AnyBrowser, PublicKey, TokenHolder
from tastegraph.web.problems import HttpError, invalid

QUERIES_REMEMBERED = 128  # an application sends the same few query strings again and again
MOST_PARAMETERS = 20_000
NOT_UTF8 = "The URL holds bytes that are not UTF-8. Percent-encode ids and values as UTF-8."

_CALLS = (Anyone, AnyKey, Reader, Writer, Admin, PublicKey, TokenHolder, AnyBrowser)


class Parameters(BaseModel):
    """Frozen, since requests with the same query string share one."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Freshness(Parameters):
    """Every route that takes a key takes this too."""

    after: int = Field(0, ge=0, lt=2**63, description="Answer only once the write with this `revision` shows.")


class Endpoint:
    def __init__(self, route: APIRoute) -> None:
        _check_signature(route)
        hints = get_type_hints(route.endpoint, include_extras=True)
        self.method = method_of(route)
        self.path = route.path
        self.route = f"{self.method} {route.path}"
        self.function = route.endpoint
        self.status = route.status_code or 200
        self.scopes: list[str] = getattr(get_args(hints["call"])[1], "scopes", [])
        self.scope = next(iter(self.scopes), None)
        self.takes_query, self.takes_body = "query" in hints, "body" in hints
        self.parse_usual_query = lru_cache(QUERIES_REMEMBERED)(self.parse_query)

        self._query: type[BaseModel] = get_args(hints["query"])[0] if self.takes_query else Parameters
        self._repeatable = {name for name, field in self._query.model_fields.items() if is_repeatable(field)}
        self._body: TypeAdapter[Any] = TypeAdapter(hints.get("body", Any))
        self._path = [
            (place, segment[1:-1], TypeAdapter(hints[segment[1:-1]]).validator.validate_python)
            for place, segment in enumerate(route.path.split("/"))
            if segment.startswith("{")
        ]

    def parse_path(self, path: bytes) -> dict[str, Any]:
        """Each segment is decoded after the path is split, since an id may hold a slash."""
        arguments, segments = {}, path.split(b"/")
        for place, name, validate in self._path:
            try:
                arguments[name] = validate(unquote_to_bytes(segments[place]).decode())
            except ValidationError as error:
                raise invalid(error, name) from None
            except UnicodeDecodeError:
                raise HttpError(422, NOT_UTF8) from None
        return arguments

    def parse_query(self, query_string: bytes) -> tuple[BaseModel, int]:
        """The route's own parameters, and the revision to wait for."""
        values: dict[str, Any] = {}
        if query_string.count(b"&") > MOST_PARAMETERS:
            raise HttpError(422, f"The query has over {MOST_PARAMETERS:,} parameters. Send fewer.")
        try:
            for name, value in parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict"):
                if name in self._repeatable:
                    values.setdefault(name, []).append(value)
                elif values.setdefault(name, value) != value:
                    raise HttpError(422, f"{name}: this parameter takes one value, and was given several.")
            after = Freshness(after=values.pop("after")).after if self.scope and "after" in values else 0
            return self._query.model_validate(values), after
        except ValidationError as error:
            raise invalid(error, "query", [*self._query.model_fields, "after"]) from None
        except UnicodeDecodeError:
            raise HttpError(422, NOT_UTF8) from None

    def parse_body(self, body: bytearray) -> Any:
        if not body and self.method != "POST":  # taken for `{}`, a body lost on the way would wipe the record
            raise HttpError(422, f"body: a {self.method} needs a JSON body, and none arrived. Nothing was changed.")
        try:
            return self._body.validate_json(body or b"{}")
        except ValidationError as error:
            raise invalid(error, "body", self._body_names) from None

    @cached_property
    def _body_names(self) -> set[str]:
        return set(_property_names(self._body.json_schema()))


def _check_signature(route: APIRoute) -> None:
    """FastAPI would put any other parameter or dependency in the schema, and the gateway would never fill it."""
    found, name = route.dependant, f"The route {route.path}"
    filled = {field.name for field in found.path_params}
    filled |= {"query"} & {field.name for field in found.query_params if _is_model(field.field_info.annotation)}
    filled |= {"body"} & {field.name for field in found.body_params}
    hints = get_type_hints(route.endpoint, include_extras=True)
    if hints.get("call") not in _CALLS or not iscoroutinefunction(route.endpoint):
        raise TypeError(f"{name} must be async, and take `call` as Anyone, Reader, Writer or Admin.")
    unfilled = sorted(signature(route.endpoint).parameters.keys() - filled - {"call"})
    if unfilled := unfilled + ["dependencies"] * bool(route.dependencies):
        raise TypeError(f"{name} has {', '.join(unfilled)}, which the gateway would ignore. Use a `query` or a `body`.")


def _is_model(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def method_of(route: APIRoute) -> str:
    """Each of our routes has exactly one."""
    return "".join(route.methods or ())


def _property_names(schema: dict[str, Any]) -> Iterator[str]:
    for part in (schema, *schema.get("$defs", {}).values()):
        yield from part.get("properties", ())
