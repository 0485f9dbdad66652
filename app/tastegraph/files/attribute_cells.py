"""Attributes in cells: how a value is written in a file and read back, and which kind a column seems to be."""

import ast
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from tastegraph.files.numbers import number_pattern
from tastegraph.files.options import LIST_SEPARATOR, ImportOptions
from tastegraph.files.table import cell_text
from tastegraph.store.attributes import Kind, as_text, infer_kind
from tastegraph.store.records import Scalar, Value, check_value

SAMPLE_SIZE = 20_000
BOOLEANS = {"true": True, "false": False}

_CODE = r"-?(?:0[0-9]|[0-9]{16})"  # as a number, it would lose its leading zeros or its last digits
_NUMBER = re.compile(rf"\s*(?!{_CODE})(?:{number_pattern('.')}|{number_pattern(',')})\s*")
_PYTHON_LIST = re.compile(r"""\[(?=.*')(?:(?:'[^'\\]*'|"[^"\\]*")(?:, |(?=\]$)))+\]""")


def read_cell(cell: Any, is_typed: bool, options: ImportOptions) -> Value | None:
    """A cell's value, or None if it is empty. Raises ValueError for one that cannot be stored."""
    if isinstance(cell, str):
        cell = _read_text(cell, is_typed, options)
    if isinstance(cell, list):
        return check_value([_plain(part) for part in cell if part not in (None, "", *options.missing)])
    return None if cell == "" or cell in options.missing else check_value(_plain(cell))


def _read_text(text: str, is_typed: bool, options: ImportOptions) -> Any:
    if not is_typed and (listed := _written_list(text)) is not None:
        return listed
    if options.list_separator and options.list_separator in text:
        return [part.strip() for part in text.split(options.list_separator)]
    return text


def _written_list(text: str) -> list[Any] | None:
    """A list as JSON writes it, or as Python does in a data frame's CSV."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        return list(ast.literal_eval(text) if _PYTHON_LIST.fullmatch(text) else json.loads(text))
    except ValueError, SyntaxError, RecursionError:
        return None


def _plain(value: Any) -> Any:
    """Databases and Parquet have more types than JSON."""
    if isinstance(value, Decimal):
        return float(value)
    return cell_text(value) if isinstance(value, date | time | UUID) else value


def splits(value: Value) -> bool:
    """Whether an import would take this one value for several, unless it came in a list."""
    return isinstance(value, str) and LIST_SEPARATOR in value


def write_cell(value: Value) -> str:
    """`A|B` where that reads back as it was, else a JSON list."""
    if not isinstance(value, list):
        text = as_text(value)
        return cell_text([value]) if splits(value) or _written_list(text) is not None else text
    parts = [as_text(part) for part in value]
    text = LIST_SEPARATOR.join(parts)
    is_plain = not any(splits(part) or part != part.strip() for part in parts) and _written_list(text) is None
    return text if is_plain else cell_text(value)


@dataclass
class Sample:
    """Enough of an attribute's values, in order of id, to guess its kind. Export uses it to foresee that guess."""

    values: list[str] = field(default_factory=list)
    not_a_number: str | None = None  # the first such value, in the sample or after it

    def add(self, values: Iterable[Scalar]) -> None:
        for text in map(as_text, values):
            if self.not_a_number is None and not _NUMBER.fullmatch(text):
                self.not_a_number = text
            if len(self.values) < SAMPLE_SIZE:
                self.values.append(text)

    def kind(self, name: str) -> Kind:
        if self.not_a_number is None and infer_kind(name, [0]) == "number":
            return "number"
        return infer_kind(name, self.values, typed=True)
