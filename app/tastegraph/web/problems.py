"""Errors as RFC 9457 problem documents."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from http import HTTPStatus
from typing import NotRequired, TypedDict

import orjson
from fastapi import Response
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tastegraph.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    TastegraphError,
    UnavailableError,
    UnknownRevisionError,
)

MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 1
FAULTS_SHOWN = 10
FAULTS_READ = 100_000  # pydantic describes all faults or none, and millions would take gigabytes
LONGEST_NAME_SHOWN = 80

_STATUSES = {InvalidInputError: 422, NotFoundError: 404, ConflictError: 409, UnavailableError: 503}


class Fault(TypedDict):
    """`field` is a parameter's name, or a place in the body such as `[2].rating`, which counts from 0."""

    field: str
    detail: str


class Problem(TypedDict):
    """What went wrong and how to mend it. `revision` is the store's latest, given when `after` is beyond it."""

    type: str
    title: str
    status: int
    detail: str
    errors: NotRequired[list[Fault]]
    revision: NotRequired[int]


class HttpError(TastegraphError):
    """A refusal that only HTTP has a word for."""

    def __init__(
        self, status: int, detail: str, headers: Mapping[str, str] | None = None, faults: Sequence[Fault] = ()
    ) -> None:
        super().__init__(detail)
        self.status, self.headers, self.faults = status, dict(headers or {}), faults


def problem_response(error: TastegraphError) -> Response:
    latest = error.latest if isinstance(error, UnknownRevisionError) else None
    if not isinstance(error, HttpError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
        error = HttpError(status, str(error), {"Retry-After": str(RETRY_SECONDS)} if status == 503 else None)
    problem = Problem(type="about:blank", title=HTTPStatus(error.status).phrase, status=error.status, detail=str(error))
    if error.faults:
        problem["errors"] = list(error.faults)
    if latest is not None:
        problem["revision"] = latest
    return Response(orjson.dumps(problem), error.status, error.headers, MEDIA_TYPE)


def invalid(error: ValidationError, whole: str, known_names: Collection[str] = ()) -> HttpError:
    """Name the first faults, each by its place in `whole`, and count the rest."""
    count = error.error_count()
    if count > FAULTS_READ:
        return HttpError(422, f"{whole} has {count:,} faults. Compare its field names with /docs.")
    shown = error.errors(include_url=False, include_input=False)[:FAULTS_SHOWN]
    faults = [Fault(field=_place(fault["loc"]) or whole, detail=_advice(fault, known_names)) for fault in shown]
    detail = "; ".join(f"{fault['field']}: {fault['detail']}" for fault in faults)
    return HttpError(422, detail + (f"; and {count - len(shown):,} more" if count > len(shown) else ""), faults=faults)


def _place(steps: Sequence[str | int]) -> str:
    named = (step for step in steps if step != "[key]")
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:LONGEST_NAME_SHOWN]}" for step in named)
    return place.removeprefix(".")


def _advice(fault: ErrorDetails, known_names: Collection[str]) -> str:
    match fault["type"]:
        case "extra_forbidden":
            name = str(fault["loc"][-1])[:LONGEST_NAME_SHOWN]
            if name in known_names:
                return "this field belongs at another level of the body; see /docs"
            if close := get_close_matches(name, known_names, n=1):
                return f"unknown name; did you mean {close[0]}?"
            return f"unknown name; this route knows {', '.join(sorted(known_names))}"
        case "too_long":
            return f"too many entries; send at most {fault['ctx']['max_length']:,} at a time"
        case "json_invalid" if "recursion limit" in fault["msg"]:
            return "the JSON is nested too deeply; no field takes more than a flat list"
    return fault["msg"].removeprefix("Value error, ")
