"""What may be written, by POST and by import alike."""

import math
import re
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, StrictBool, WithJsonSchema, model_validator

from tastegraph.store.times import parse_feedback_time, parse_time

MAX_BATCH = 10_000  # rows in one request
MAX_ID_LENGTH = 256  # also of a tag, an event type and an attribute's name
MAX_TEXT_LENGTH = 32_000  # of a title or an attribute's value; it still fits a spreadsheet cell
MAX_TRAITS = 10_000  # distinct attribute values and tags on one user or item
MAX_RATING = 1e9
MAX_COUNT = 1e15
MAX_VALUE = 1e15
MAX_LIST_ID_LENGTH = 512
MAX_EXACT_INTEGER = 2**53
DEFAULT_EVENT_TYPE = "interaction"

CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f"
RESERVED_IDS = (".", "..")  # URL libraries drop them from a path
ID_RULE = f"an id is text of 1 to {MAX_ID_LENGTH} characters with no control characters, and is not '.' or '..'"

_ID = re.compile(rf"[^{CONTROL_CHARACTERS}\ud800-\udfff]{{1,{MAX_ID_LENGTH}}}")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")  # PostgreSQL refuses NUL, and UTF-8 has no lone surrogates

Scalar = str | int | float | bool
Value = Scalar | list[Scalar]


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None and text not in RESERVED_IDS


def check_id(value: object) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or not is_id(text):
        raise ValueError(ID_RULE)
    return text


def check_text(value: object, longest: int = MAX_TEXT_LENGTH) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or len(text) > longest or _UNSTORABLE.search(text):
        raise ValueError(f"give Unicode text of at most {longest:,} characters, with no NUL")
    return text


def check_tag(value: object) -> str:
    if tag := check_text(value, MAX_ID_LENGTH):
        return tag
    raise ValueError("a tag cannot be empty")


def check_list_id(value: object) -> str:
    if list_id := check_text(value, MAX_LIST_ID_LENGTH):
        return list_id
    raise ValueError("a list_id cannot be empty; leave it out")


def _check_scalar(value: object) -> Scalar:
    if isinstance(value, bool) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, int) and abs(value) <= MAX_EXACT_INTEGER:
        return value
    if isinstance(value, int | str):  # a longer integer would lose digits as a number
        return check_text(value)
    raise ValueError("an attribute is text, a finite number, true, false, or a flat list of those")


def check_value(value: object) -> Value | None:
    """An attribute's value. None, like an empty list, removes the attribute."""
    if not isinstance(value, list):
        return None if value is None else _check_scalar(value)
    if len(value) > MAX_TRAITS:
        raise ValueError(f"an attribute holds at most {MAX_TRAITS:,} values")
    return list(dict.fromkeys(map(_check_scalar, value))) or None


def _text_schema(shortest: int, longest: int) -> dict[str, Any]:
    return {"type": "string", "minLength": shortest, "maxLength": longest}


def _either(*schemas: dict[str, Any]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": list(schemas)}, mode="validation")


_WORD = _text_schema(1, MAX_ID_LENGTH)
_TEXT = _text_schema(0, MAX_TEXT_LENGTH)
_INTEGER, _NUMBER = {"type": "integer"}, {"type": "number"}
_SCALARS = [_TEXT, _NUMBER, {"type": "boolean"}]

Id = Annotated[str, PlainValidator(check_id), _either(_WORD, _INTEGER)]
TagText = Annotated[str, PlainValidator(check_tag), _either(_WORD, _INTEGER)]
Title = Annotated[str, PlainValidator(check_text), _either(_TEXT, _INTEGER)]
_INSTANT = _either({"type": "string", "examples": ["2024-03-04T12:00:00Z"]}, _NUMBER)
Timestamp = Annotated[datetime, PlainValidator(parse_time), _INSTANT]
FeedbackTime = Annotated[datetime, PlainValidator(parse_feedback_time), _INSTANT]
RatingValue = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-MAX_RATING, le=MAX_RATING)]
Count = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0, le=MAX_COUNT)]
Money = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-MAX_VALUE, le=MAX_VALUE)]
ListId = Annotated[str, PlainValidator(check_list_id), WithJsonSchema(_text_schema(1, MAX_LIST_ID_LENGTH))]
AttributeValue = Annotated[
    Value | None,
    PlainValidator(check_value),
    _either(*_SCALARS, {"type": "array", "items": {"anyOf": _SCALARS}}, {"type": "null"}),
]
AttributeName = Annotated[str, PlainValidator(check_id), WithJsonSchema(_WORD)]
Attributes = Annotated[dict[AttributeName, AttributeValue], Field(max_length=MAX_TRAITS)]
Tags = Annotated[list[TagText], Field(max_length=MAX_TRAITS)]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Rating(Record):
    """A user's rating of an item. Of two, the one with the later timestamp counts."""

    user_id: Id
    item_id: Id
    rating: RatingValue
    timestamp: FeedbackTime | None = None


class Event(Record):
    """Something that a user did with an item, identified by `event_id`, else by user, item, type, time and basket."""

    user_id: Id
    item_id: Id
    type: Id = DEFAULT_EVENT_TYPE
    count: Count = 1.0
    timestamp: FeedbackTime | None = None
    event_id: Id | None = None
    basket_id: Id | None = None
    value: Money | None = Field(default=None, description="The money for the whole line.")
    list_id: ListId | None = Field(default=None, description="Of the list that led to the event.")


class Tag(Record):
    """A tag on a user, on an item, or given by a user to an item."""

    user_id: Id | None = None
    item_id: Id | None = None
    tag: TagText

    @model_validator(mode="after")
    def _has_an_owner(self) -> Self:
        if self.user_id is None and self.item_id is None:
            raise ValueError("a tag needs a user_id, an item_id or both")
        return self


class UserFields(Record):
    """An attribute set to null is removed. `tags`, if given, replaces the tags that were given this way."""

    attributes: Attributes = Field(default_factory=dict)
    tags: Tags | None = None


class ItemFields(UserFields):
    """As for a user, with a title. A hidden item is in no list."""

    title: Title | None = None
    hidden: StrictBool = False


class User(UserFields):
    """A user, with the fields to set."""

    user_id: Id


class Item(ItemFields):
    """An item, with the fields to set."""

    item_id: Id
