"""The kinds of attribute: how they are inferred, and what each gives the graph."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal

from tastegraph.store.records import MAX_EXACT_INTEGER, Scalar, Value

Owner = Literal["user", "item"]
Kind = Literal["category", "number", "filter"]
Kinds = Mapping[str, Kind]

LONGEST_CATEGORY = 120  # on average; longer text is prose
SHORTEST_PROSE = 40
ENOUGH_TO_JUDGE = 200
NEARLY_UNIQUE = 0.95  # values that nobody shares connect nothing

# Matched against the words of a name, in snake case.
_SAYS_NOTHING_OF_TASTE = re.compile(
    r"(^|_)(stock|inventory|quantity|qty|available|availability|url|uri|link|image|thumbnail|sku|email|phone)(_|$)"
)
_IS_A_CODE = re.compile(r"(^|_)(id|code|zip|zipcode|postcode|brand|category|type|occupation)$")
_IS_A_DESCRIPTION = re.compile(r"(^|_)(description|summary|subtitle|name|text|body|abstract|overview|plot)(_|$)")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")  # 007 is a code


def values_of(value: Value | None) -> Sequence[Scalar]:
    return () if value is None else value if isinstance(value, list) else (value,)


def as_number(value: Scalar) -> int | float | None:
    """The number that a value is or spells, if any."""
    if isinstance(value, bool) or (isinstance(value, str) and not _PLAIN_NUMBER.fullmatch(value)):
        return None
    number = float(value)
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) <= MAX_EXACT_INTEGER else number


def as_text(value: Scalar) -> str:
    """A value as a category, so that 7, 7.0 and "7" are one."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return value if isinstance(value, str) else str(as_number(value))


def infer_kind(name: str, values: Sequence[Scalar], typed: bool = False) -> Kind:
    """Guess from the name and the first values written. Where they are `typed`, as in JSON, text is never a number."""
    if _SAYS_NOTHING_OF_TASTE.search(words := _snake_case(name)):
        return "filter"
    distinct = set(values)
    is_text = _IS_A_CODE.search(words) or (typed and any(isinstance(value, str) for value in distinct))
    if not is_text and all(as_number(value) is not None for value in distinct):
        return "number"
    texts = [as_text(value) for value in distinct]
    is_long = sum(map(len, texts)) > LONGEST_CATEGORY * len(texts)
    is_unique = len(values) >= ENOUGH_TO_JUDGE and len(distinct) > NEARLY_UNIQUE * len(values)
    is_link = all(text.startswith(("http://", "https://")) for text in texts)
    return "filter" if is_long or is_unique or is_link else "category"


def is_prose(name: str, value: Value | None) -> bool:
    """Whether the model reads its words, whatever the attribute's kind: a description, but no link or code."""
    if not isinstance(value, str) or value.startswith(("http://", "https://")):
        return False
    words = _snake_case(name)
    is_sentence = len(value) >= SHORTEST_PROSE and (" " in value or not value.isascii())
    return bool(is_sentence or _IS_A_DESCRIPTION.search(words)) and not _SAYS_NOTHING_OF_TASTE.search(words)


@lru_cache(1024)
def _snake_case(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def graph_values(name: str, value: Value | None, kinds: Kinds) -> list[str | float]:
    """What the graph sees of an attribute: text for a category, floats for a number, nothing for a filter."""
    values = values_of(value)
    kind = kinds.get(name)
    if kind == "number":
        return [float(number) for number in map(as_number, values) if number is not None]
    return [text for text in map(as_text, values) if text] if kind == "category" else []
