"""What every reader gives: rows as they were written, each with its place in the source."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time
from decimal import Decimal
from itertools import compress
from typing import Any
from uuid import UUID

import polars as pl

from tastegraph.store.records import MAX_EXACT_INTEGER

UUID_BYTES = 16

Record = dict[str, Any]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    # A text column for each heading. Users and items that come with types (lists, null) keep them, as records.
    rows: pl.DataFrame | list[Record]
    positions: pl.Series
    unit: str = "line"  # what `positions` count
    flaws: dict[int, str] = field(default_factory=dict)  # by position: why a row cannot be read at all
    compound: dict[str, list[int]] = field(default_factory=dict)  # by heading: where it holds a list or an object
    decimal_mark: str | None = None  # "." where the format has real numbers, "," where commas are likely
    notes: Sequence[str] = ()
    passed_over: int = 0  # rows that a layout left out
    sources: dict[str, list[str]] = field(default_factory=dict)  # by heading: the columns that it was made from
    origin: Table | None = None  # the same rows before such columns were made

    @property
    def height(self) -> int:
        return len(self.positions)

    @property
    def is_typed(self) -> bool:
        return isinstance(self.rows, list)

    def with_empty_columns(self, header: Sequence[str]) -> Table:
        return replace(self, header=header, rows=[{}] * self.height)

    def with_column(self, name: str, cells: pl.Series) -> Table:
        """In place of the column of that name, else after the others."""
        header = self.header if name in self.header else [*self.header, name]
        if isinstance(self.rows, pl.DataFrame):
            return replace(self, header=header, rows=self.rows.with_columns(cells.alias(str(header.index(name)))))
        pairs = zip(self.rows, cells, strict=True)
        return replace(self, header=header, rows=[row if cell is None else row | {name: cell} for row, cell in pairs])

    def filter(self, kept: pl.Series) -> Table:
        if kept.all():
            return self
        rows = self.rows.filter(kept) if isinstance(self.rows, pl.DataFrame) else list(compress(self.rows, kept))
        origin = self.origin and self.origin.filter(kept)
        return replace(self, rows=rows, positions=self.positions.filter(kept), origin=origin)

    def label(self, place: int) -> str:
        """What the user knows a column by."""
        return " / ".join(self.sources.get(self.header[place]) or [self.header[place]])

    def cells_at(self, place: int) -> pl.Series:
        """One column, as text."""
        if isinstance(self.rows, list):
            return text_column([record.get(self.header[place]) for record in self.rows])
        return self.rows.to_series(place)

    def text(self, place: int) -> pl.Series:
        """One column, with null for an empty cell."""
        cells = self.cells_at(place)
        return cells.set(is_empty, None) if (is_empty := cells.eq_missing("")).any() else cells

    def cells(self, places: dict[str, int]) -> Iterator[Record]:
        """Each row's cells in these columns, under these names. A record may lack some."""
        if isinstance(self.rows, list):
            names = {self.header[place]: name for name, place in places.items()}
            return ({names[key]: cell for key, cell in record.items() if key in names} for record in self.rows)
        if not places:
            return ({} for _ in range(self.height))
        rows = self.rows[:, list(places.values())].iter_rows()
        return (dict(zip(places, row, strict=True)) for row in rows)


def text_frame(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Headings may be empty or repeated, so columns go by their place."""
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)})


def text_column(cells: Sequence[Any]) -> pl.Series:
    texts = [cell if cell is None or type(cell) is str else cell_text(cell) for cell in cells]
    return pl.Series(texts, dtype=pl.String)


def cell_text(cell: Any) -> str:
    """A typed cell as it would be written in a CSV file."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= MAX_EXACT_INTEGER:
        return str(int(cell))  # spreadsheets and data frames hold the id 7 as 7.0
    if isinstance(cell, Decimal):
        return format(cell, "f")
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, bytes):
        return _bytes_as_text(cell)
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text)
    return str(cell)


def _bytes_as_text(cell: bytes) -> str:
    """Parquet and databases keep text, UUIDs and hashes in binary columns alike."""
    text = cell.decode(errors="surrogateescape")
    if text.isprintable():
        return text
    return str(UUID(bytes=cell)) if len(cell) == UUID_BYTES else cell.hex()
