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

from tastegraph.files.numbers import CURRENCY, CURRENCY_SIGN, number_pattern
from tastegraph.files.options import LIST_SEPARATOR, ImportOptions
from tastegraph.files.table import cell_text
from tastegraph.store.attributes import Kind, as_text, infer_kind
from tastegraph.store.records import Scalar, Value, check_value

SAMPLE_SIZE = 20_000
BOOLEANS = {"true": True, "false": False}

_CODE = r"-?(?:0[0-9]|[0-9]{16})"  # as a number, it would lose its leading zeros or its last digits
_DIGITS = f"(?:{number_pattern('.')}|{number_pattern(',')})"
_NUMBER = re.compile(rf"\s*(?!{_CODE}){_DIGITS}\s*")
# Only its column's name tells 15 USD from 300 GSM.
_AMOUNT, _AMOUNT_WITH_SIGN = (
    re.compile(rf"\s*(?:-?{currency}\s*{_DIGITS}|{_DIGITS}\s*{currency})\s*") for currency in (CURRENCY, CURRENCY_SIGN)
)
_NUMBER_OR_LIST = re.compile(r"[0-9]+(?:, ?[0-9]+)*")
# Matched against the words of a name.
_IS_MONEY = re.compile(r"(^|_)(price|cost|amount|total|value|msrp|rrp|revenue|income|spent|spend)(_|$)")
_IS_A_MEASURE = re.compile(r"(^|_)(stock|inventory|quantity|qty|weight|height|width|length|rating|score)(_|$)")
_ARE_CODES = re.compile(r"(^|_)(ids|codes|skus)$")
_PYTHON_LIST = re.compile(r"""\[(?=.*')(?:(?:'[^'\\]*'|"[^"\\]*")(?:, |(?=\]$)))+\]""")


def read_cell(cell: Any, is_typed: bool, separator: str, options: ImportOptions) -> Value | None:
    """A cell's value, or None if it is empty. Raises ValueError for one that cannot be stored."""
    if isinstance(cell, str):
        cell = _read_text(cell, is_typed, separator)
    if isinstance(cell, list):
        return check_value([_plain(part) for part in cell if part not in (None, "", *options.missing)])
    return None if cell == "" or cell in options.missing else check_value(_plain(cell))


def _read_text(text: str, is_typed: bool, separator: str) -> Any:
    if not is_typed and (listed := _written_list(text)) is not None:
        return listed
    if not separator or separator not in text:
        return text
    if separator == ",":  # a backslash keeps a comma inside its value
        return [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", text)]
    return [part.strip() for part in text.split(separator)]


def is_a_measure(name: str) -> bool:
    """Whether the name says that the attribute holds one number."""
    words = _words_of(name)
    return bool(_IS_MONEY.search(words) or _IS_A_MEASURE.search(words)) and not _ARE_CODES.search(words)


def _words_of(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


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
    return cell_text(value) if isinstance(value, date | time | UUID | bytes) else value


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
            if self.not_a_number is None and not (_NUMBER.fullmatch(text) or _AMOUNT_WITH_SIGN.fullmatch(text)):
                self.not_a_number = text
            if len(self.values) < SAMPLE_SIZE:
                self.values.append(text)

    def number_or_list(self, name: str) -> str | None:
        """A value such as 12,15, if nothing in the column or its name shows which it is."""
        if is_a_measure(name) or not all(map(_NUMBER_OR_LIST.fullmatch, self.values)):
            return None
        return next((text for text in self.values if "," in text), None)

    def likely_kind(self, name: str) -> Kind:
        words = _words_of(name)
        if _IS_MONEY.search(words):  # one bad cell is rejected, and does not turn every price into text
            amounts = sum(bool(_NUMBER.fullmatch(text) or _AMOUNT.fullmatch(text)) for text in self.values)
            are_numbers = 2 * amounts > len(self.values)
        else:
            are_numbers = self.not_a_number is None
        if are_numbers and infer_kind(name, [0]) == "number" and not _ARE_CODES.search(words):
            return "number"
        return infer_kind(name, self.values, typed=True)

    def kind(self, name: str) -> Kind | None:
        """None where an import would ask."""
        return None if self.number_or_list(name) else self.likely_kind(name)
