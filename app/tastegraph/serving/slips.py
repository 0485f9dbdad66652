"""Telling a filter that was typed a little off from one that no item passes at present."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from string import ascii_lowercase
from urllib.parse import unquote_plus

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.serving.facets import TAG_NAME, Column, loose_codes
from tastegraph.serving.rules import Filter, as_time
from tastegraph.sparse.rows import Array
from tastegraph.store.attributes import Owner, as_number

MOST_CHECKED = 20  # values of one filter, as each is a pass over the column; more come from a program, not a typist
MOST_RESPELLED = 3  # absent values of one filter, as each takes a thousand hashes
# A letter more, less or wrong makes one short word another, as with Shirt and Skirt. Swapped letters seldom do.
SHORTEST_MISSPELT, SHORTEST_SWAPPED, LONGEST_MISSPELT = 6, 4, 40

_FLAGS = {"1": "true", "yes": "true", "0": "false", "no": "false"}
_COMPARISON = re.compile(r"([<>])=?\s*(.+)", re.DOTALL)
_DECORATED = re.compile(r"""(!=?|-|not\s)?[\s="'\[(]*(.*?)["'\])]?["'\])]?""", re.DOTALL | re.IGNORECASE)
_JOINT = re.compile(r"[,;&]|\b(?:AND|OR|and|or)\b")
_NAME = re.compile(r"(\w+):")
_RANGE = re.compile(r"\d\s*\.\.|\.\.\D{0,3}\d")


def unknown_attribute(field: str, owner: Owner, name: str, known: Collection[str]) -> InvalidInputError:
    nearest = get_close_matches(name, [*known, TAG_NAME], n=1)
    fix = f"Did you mean {nearest[0]!r}?" if nearest else f"Check its spelling, or give it to one {owner} first."
    return InvalidInputError(f"{field}: no {owner} has had the attribute {name!r}. {fix}")


def slip_in(rule: Filter, column: Column, attributes: Collection[str]) -> str | None:
    """What is wrong with the filter's form, and how to write it. A value that is held is no slip."""
    name, numbers, dates = rule.attribute, ~np.isnan(column.numbers), ~np.isnan(column.times)
    for each in rule.ranges if len(column.items) else ():
        if not (dates if each.of_dates else numbers).any():
            kind = "dates, written as 2025-03-01" if each.of_dates else "plain numbers"
            return f"no item's {name} fits this range, which is of {kind}. {_range_advice(name, dates)}"
    is_ordered = len(column.items) > 0 and (numbers.all() or dates.all())
    for value in map(str.strip, rule.values[:MOST_CHECKED]):
        # A value that was escaped for a URL twice, or another way to write a flag.
        meant = _FLAGS.get(value.lower()) or unquote_plus(value)
        if meant != value and not numbers.any() and column.cells_like([meant]).any() > column.cells_like([value]).any():
            return f"no item has this value. Write {name}:{meant}."
        if as_number(value) is None and as_time(value) is None and not column.cells_like([value]).any():
            if advice := _respelling(name, value, column, attributes):
                return advice
            if is_ordered or _RANGE.search(value):
                return f"{value!r} is no number, date or range. {_range_advice(name, dates)}"
    return None


def misspelling_in(rule: Filter, column: Column, former: Collection[int] = ()) -> str | None:
    """A value that is not held, nor among the `former` loose codes, but is one letter from one that is.

    It may be real, as Shirts is in a shop that has only Shorts today, so only a person who is saving it is asked.
    """
    name, values = rule.attribute, map(str.strip, rule.values[:MOST_CHECKED])
    absent = [each for each in values if not column.cells_like([each]).any() and loose_codes([each])[0] not in former]
    for value in absent[:MOST_RESPELLED]:
        near = _one_slip_from(value)
        for at in np.flatnonzero(np.isin(loose_codes(near), column.loose_codes))[:1]:
            way_out = f"If you do mean {value}, put a backslash before it."
            return f"none has the value {value!r}. Did you mean {name}:{near[at]}? {way_out}"
    return None


def _one_slip_from(word: str) -> list[str]:
    """With one letter swapped, added, left out or changed. Codes, which hold digits, differ that little by design."""
    if not SHORTEST_SWAPPED <= len(word) <= LONGEST_MISSPELT or any(map(str.isdigit, word)):
        return []
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    letters = sorted({*ascii_lowercase, *filter(str.isalpha, word.lower())})
    near = [head + tail[1] + tail[0] + tail[2:] for head, tail in cuts[:-2]]
    if len(word) + 1 >= SHORTEST_MISSPELT:
        near += [head + letter + tail for head, tail in cuts[1:] for letter in letters]
    if len(word) >= SHORTEST_MISSPELT:
        near += [
            head + letter + tail[1:] for head, tail in cuts[1:-1] if tail[0].isalpha() for letter in ("", *letters)
        ]
    return near


def _respelling(name: str, value: str, column: Column, attributes: Collection[str]) -> str | None:
    if any(other in attributes for other in _NAME.findall(value)):
        return "it holds a second filter. Give each on its own, as in where=genres:Comedy&where=year:1990.."
    if comparison := _COMPARISON.fullmatch(value):
        bounds = f"..{comparison[2]}" if comparison[1] == "<" else f"{comparison[2]}.."
        return f"there is no < or >. Write the range {name}:{bounds}, which includes its end."
    if value.endswith("*"):
        return f"there are no wildcards. Name each value in full, as in {name}:this|that."
    parts = [part.strip() for part in _JOINT.split(value)]
    if len(parts) > 1 and column.cells_like(parts).any():
        return f"for any of several values write {name}:{'|'.join(parts)}, and for all of them a filter for each."
    if (bare := _DECORATED.fullmatch(value)) and column.cells_like([bare[2]]).any():
        return f"no item has this value. Write {'-' if bare[1] else ''}{name}:{bare[2]}."
    return None


def _range_advice(name: str, dates: Array) -> str:
    examples = ("2025-03-01..2025-03-31", "-30d..") if dates.any() else ("10..20", "..20")
    return f"A range is written {name}:{examples[0]} or {name}:{examples[1]}"
