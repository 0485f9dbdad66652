"""Telling a filter that was typed a little off from one that no item passes at present."""

import re
from collections.abc import Collection
from difflib import get_close_matches

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.serving.facets import TAG_NAME, Column
from tastegraph.serving.rules import Filter, as_time
from tastegraph.sparse.rows import Array
from tastegraph.store.attributes import Owner, as_number

MOST_CHECKED = 20  # values of one filter, as each is a pass over the column; more come from a program, not a typist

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
    """What is wrong, and how to write it. A value that some item has is never a slip."""
    name, numbers, dates = rule.attribute, ~np.isnan(column.numbers), ~np.isnan(column.times)
    for each in rule.ranges if len(column.items) else ():
        if not (dates if each.of_dates else numbers).any():
            kind = "dates, written as 2025-03-01" if each.of_dates else "plain numbers"
            return f"no item's {name} fits this range, which is of {kind}. {_range_advice(name, dates)}"
    is_ordered = len(column.items) > 0 and (numbers.all() or dates.all())
    for value in map(str.strip, rule.values[:MOST_CHECKED]):
        if as_number(value) is None and as_time(value) is None and not column.cells_like([value]).any():
            if advice := _respelling(name, value, column, attributes):
                return advice
            if is_ordered or _RANGE.search(value):
                return f"{value!r} is no number, date or range. {_range_advice(name, dates)}"
    return None


def _respelling(name: str, value: str, column: Column, attributes: Collection[str]) -> str | None:
    if any(other in attributes for other in _NAME.findall(value)):
        return "it holds a second filter. Give each on its own, as in where=genres:Comedy&where=year:1990.."
    if comparison := _COMPARISON.fullmatch(value):
        bounds = f"..{comparison[2]}" if comparison[1] == "<" else f"{comparison[2]}.."
        return f"there is no < or >. Write the range {name}:{bounds}, which includes its end."
    parts = [part.strip() for part in _JOINT.split(value)]
    if len(parts) > 1 and column.cells_like(parts).any():
        return f"for any of several values write {name}:{'|'.join(parts)}, and for all of them a filter for each."
    if (bare := _DECORATED.fullmatch(value)) and column.cells_like([bare[2]]).any():
        return f"no item has this value. Write {'-' if bare[1] else ''}{name}:{bare[2]}."
    return None


def _range_advice(name: str, dates: Array) -> str:
    examples = ("2025-03-01..2025-03-31", "-30d..") if dates.any() else ("10..20", "..20")
    return f"A range is written {name}:{examples[0]} or {name}:{examples[1]}"
