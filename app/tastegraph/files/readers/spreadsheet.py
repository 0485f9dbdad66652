"""Excel workbooks."""

import io
import re
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError

from tastegraph.errors import InvalidInputError
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.readers.grid import HEADER_SEARCH_ROWS, Header, find_header, grid_of, table_of
from tastegraph.files.readers.source import open_zip
from tastegraph.files.table import Table, cell_text

FREE_CELLS = 2**22
INEXACT_FROM = 1e15  # a spreadsheet keeps 15 digits

_FILLED_COLUMN = re.compile(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>')
_ROW = re.compile(rb'<row r="(\d{1,9})"')


def read_spreadsheet(data: bytes, kind: FileKind, options: ImportOptions) -> Table:
    with open_zip(data) as archive:
        for member in archive.namelist():
            if "worksheets/" in member:
                _limit_extent(archive.read(member))
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name, header = _choose_sheet(workbook, kind, options)
        rows = _rows_of(workbook, name, options)[header.rows_taken :]
    except CalamineError as error:
        raise InvalidInputError(f"The workbook cannot be read: {error}. If it is a plain zip, unpack it.") from None
    first = options.skip_lines + header.rows_taken + 1
    flaws = {
        position: f"holds the spreadsheet error {cell.value}; mend it, or pass --missing '{cell.value}'"
        for position, row in enumerate(rows, first)
        for cell in row
        if isinstance(cell, CellError) and cell.value not in options.missing
    }
    grid = grid_of(dict(enumerate(_as_text(rows, options), first)), len(header.names), header.places(options), flaws)
    return replace(table_of(grid, header, flaws, "row", options), decimal_mark=".")


def _limit_extent(sheet: bytes) -> None:
    """The reader holds every cell up to the farthest, so one stray value could ask for hundreds of gigabytes."""
    letters = max(set(_FILLED_COLUMN.findall(sheet)), key=lambda name: (len(name), name), default=b"")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    height = max(map(int, _ROW.findall(sheet)), default=0)
    if width * height > FREE_CELLS + len(sheet):
        raise InvalidInputError(
            f"A sheet reaches column {letters.decode()} and row {height:,} but is nearly empty, which is past the "
            "limit. Delete the stray cells, or copy the table to a new workbook."
        )


def _choose_sheet(workbook: CalamineWorkbook, kind: FileKind, options: ImportOptions) -> tuple[str, Header]:
    """The one sheet that has the right columns, or is named after the kind of file."""
    names = workbook.sheet_names
    if options.sheet and options.sheet not in names:
        raise InvalidInputError(f"There is no sheet {options.sheet!r}, only {', '.join(map(repr, names))}.")
    likely = [options.sheet] if options.sheet else [name for name in names if name.lower() == kind] or names
    tops = {name: _as_text(_rows_of(workbook, name, options, HEADER_SEARCH_ROWS), options) for name in likely}
    headers = {name: header for name, top in tops.items() if (header := find_header(top, kind, options))}
    if not headers:
        raise InvalidInputError("The sheet is empty.")
    fitting = [name for name, header in headers.items() if header.is_complete]
    if len(fitting) > 1:
        raise InvalidInputError(f"The sheets {', '.join(map(repr, fitting))} all fit. Choose one with --sheet.")
    return max(headers.items(), key=lambda pair: (pair[1].is_complete, pair[1].merit))


def _rows_of(workbook: CalamineWorkbook, name: str, options: ImportOptions, most: int | None = None) -> list[Any]:
    sheet, count = workbook.get_sheet_by_name(name, load_merged_cells=False), most and most + options.skip_lines
    return list(sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)[options.skip_lines :])


def _as_text(rows: list[Any], options: ImportOptions) -> list[list[str]]:
    def text_of(cell: Any) -> str:
        if isinstance(cell, CellError):
            return cell.value
        if type(cell) not in (int, float):
            return cell_text(cell)
        if abs(cell) >= INEXACT_FROM:  # still a number or a time, but no longer an id
            return f"{cell:.16e}"
        return cell_text(cell).replace(".", options.decimal_mark or ".")

    return [list(map(text_of, row)) for row in rows]
