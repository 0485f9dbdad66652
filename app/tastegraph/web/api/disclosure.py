"""What a browser may ask of a list, and see in it: no attribute but those in the `fields` of a public placement."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from tastegraph.errors import InvalidInputError
from tastegraph.serving.facets import TAG_NAME
from tastegraph.serving.placements import Spots
from tastegraph.serving.rules import USER, parse_boost, parse_cap, parse_filter
from tastegraph.web.problems import HttpError

# These name no attribute and no user. A new option is refused until it is added here, or to `_attributes_in`.
PLAIN_OPTIONS = frozenset(
    {"n", "cursor", "exclude", "horizon", "predict", "type", "days"}
    | {"placements", "item_ids", "basket", "events", "ratings"}
)


def public_attributes(spots: Spots) -> set[str]:
    return {name for spot in spots.values() if spot.placement.public for name in spot.placement.options.fields}


def check_request(request: BaseModel, spots: Spots, own_id: str | None = None) -> None:
    """A private attribute is refused in the same words as one that does not exist."""
    for option in request.model_fields_set - PLAIN_OPTIONS:
        value = getattr(request, option)
        if value in (None, False) or (option, value) in (("user_id", own_id), ("repeats", True)):
            continue
        if private := set(_attributes_in(option, value)) - public_attributes(spots):
            fix = "Add it to the `fields` of a public placement."
            raise HttpError(403, f"{option}: browsers may not use the attribute {min(private)!r}. {fix}")


def _attributes_in(option: str, value: Any) -> Iterable[str]:
    match option:
        case "where":
            return _filtered(value, option)
        case "boost":
            return _filtered((parse_boost(text)[0] for text in value), option)
        case "cap":
            return (parse_cap(text).attribute for text in value)
        case "fields" | "attributes":
            return list(value)
        case "group":
            return [value]
        case "tags":
            return [TAG_NAME] if value else []
    raise HttpError(403, f"{option}: a browser may not ask for this. Ask from your server, with a secret key.")


def _filtered(filters: Iterable[str], option: str) -> Iterator[str]:
    for text in filters:
        rule = parse_filter(text, option)
        yield rule.attribute
        if USER in rule.references:  # its check would tell which attributes users have
            raise HttpError(403, f"{option}: a browser may not use {USER}. Put this filter in the placement.")
        # The usual advice on such a slip would tell whether the word before the colon is an attribute.
        if "\\" not in text and any(":" in value for value in rule.values):
            raise InvalidInputError(f"{option}: give each filter on its own, and write a colon in a value as \\:")
