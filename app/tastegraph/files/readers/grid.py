"""What delimited text and spreadsheets share: finding the header, and the rows below it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tastegraph.files import columns
from tastegraph.files.guard import unguarded
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.table import Table, text_frame

HEADER_SEARCH_ROWS = 30
POSITION = "position"

Rows = dict[int, list[str]]  # by position

_TOTAL = re.compile(r"(?=[A-Z])(?i:(grand )?totals?|sum):?")


class Header(NamedTuple):
    is_sure: bool  # by its names and its place
    fitting: int  # how many rows fit it, from itself down
    is_complete: bool  # it names every required field
    names: list[str]
    rows_taken: int  # by itself and what is above it
    note: str | None = None

    @property
    def merit(self) -> tuple[bool, int, int, bool, int]:
        """Of two, the greater is more likely the real one. A word that we know does not lift a row above the first."""
        return self.is_sure, self.fitting, -self.rows_taken, self.is_complete, len(self.names)

    def places(self, options: ImportOptions) -> list[int]:
        """The columns that are worth reading."""
        wanted = [place for place, name in enumerate(self.names) if columns.is_wanted(name, options)]
        return wanted or list(range(len(self.names)))


def find_header(first_rows: Sequence[Sequence[str]], kind: FileKind, options: ImportOptions) -> Header | None:
    """The row that is most like a header, or None if all are empty."""
    rows = [(place, _without_empty_end(row)) for place, row in enumerate(first_rows) if any(map(str.strip, row))]
    if not rows:
        return None
    if listed := columns.listed_names(options):
        return _listed_header(listed, rows)
    headers = []
    for above, (place, cells) in enumerate(rows):
        is_complete = columns.header_likeness(cells, kind, options) == len(columns.REQUIRED[kind])
        is_first = not above and len(cells) > 1
        is_sure = is_complete and (is_first or columns.is_surely_a_header(cells, options))
        fitting = sum(len(other) <= len(cells) <= len(first_rows[at]) for at, other in rows[above:] if len(cells) > 1)
        note = f"Rows of text above the header, passed over: {above}." if above else None
        headers.append(Header(is_sure, fitting, is_complete, cells, place + 1, note))
    return max(headers, key=lambda header: header.merit)


def _listed_header(listed: Sequence[str], rows: list[tuple[int, list[str]]]) -> Header:
    place, first = rows[0]
    fitting = sum(len(cells) == len(listed) for _, cells in rows)
    header = Header(fitting > 0, fitting, fitting > 0, list(listed), place)
    if columns.is_header_of(first, listed):
        return header._replace(rows_taken=place + 1, note="The first row is a header: skipped.")
    return header


def _without_empty_end(row: Sequence[str]) -> list[str]:
    cells = list(row)
    while not cells[-1].strip():
        cells.pop()
    return cells


def grid_of(rows: Rows, width: int, places: Sequence[int], flaws: dict[int, str]) -> pl.DataFrame:
    """The cells at these places, in columns. A row that does not fit the header's width is a flaw."""
    for position, row in rows.items():
        if surplus := " ".join(row[width:]).strip():
            cause = f"more values than the {width} columns, with {surplus!r} left over"
            flaws.setdefault(position, f"{cause}; put quotes round a value that holds the separator")
        elif len(row) < width and any(row):
            cause = f"has {len(row)} of the {width} columns"
            flaws.setdefault(position, f"{cause}; leave an empty cell for a missing value")
    cells = ([row[place] if place < len(row) else "" for row in rows.values()] for place in places)
    grid = text_frame([pl.Series(column, dtype=pl.String) for column in cells])
    return grid.with_columns(pl.Series(POSITION, list(rows), pl.UInt32))


def table_of(grid: pl.DataFrame, header: Header, flaws: dict[int, str], unit: str, options: ImportOptions) -> Table:
    """Drop the empty rows, and mark those that repeat the header."""
    names, cells = [header.names[place] for place in header.places(options)], pl.exclude(POSITION)
    if (grid.to_series(0) == "").any():
        grid = grid.filter(pl.any_horizontal(cells != "") | pl.col(POSITION).is_in(list(flaws)))
    if len(names) > 1:
        is_header = pl.all_horizontal(pl.nth(place) == name for place, name in enumerate(names))
        flaws |= dict.fromkeys(grid.filter(is_header)[POSITION], "repeats the header; remove it")
    restore = unguarded if options.guard else lambda text: text
    rows = text_frame([restore(column) for column in grid.select(cells)])
    names = restore(pl.Series(names)).to_list()
    if any(_TOTAL.fullmatch(next(filter(None, row), "")) for row in rows.tail(1).rows()):
        flaws.setdefault(grid[POSITION][-1], "looks like a row of totals; remove it, or move it up if it is data")
    return Table(names, rows, grid[POSITION], unit, flaws, notes=[header.note] if header.note else [])
