"""CSV and its relatives.

A file is read in blocks of lines. Polars reads those that are regular. The others go through Python's csv module,
which is slower but can say which line is malformed.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import polars as pl

from tastegraph.errors import InvalidInputError
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.readers.grid import HEADER_SEARCH_ROWS, POSITION, Header, Rows, find_header, grid_of, table_of
from tastegraph.files.readers.source import BLOCK_BYTES, lines_of
from tastegraph.files.table import Table, text_frame
from tastegraph.store.records import MAX_TRAITS

SEPARATORS = (",", "\t", ";", "::", "|")
SPACE = " "
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACE}
MAX_COLUMNS = MAX_TRAITS + 10
MAX_CELL_LENGTH = 2**22  # a list of thousands of values fits
LONGEST_OVERRUN = 1000  # lines that a block takes on to close its last quote

_DIVIDER = "\x1f"
_SPACES_AFTER_LAST_QUOTE = re.compile(r'(?<=[^",;|\t]") +(?=[\r\n]*$)')


def read_delimited(data: bytes, kind: FileKind, options: ImportOptions) -> Table:
    csv.field_size_limit(MAX_CELL_LENGTH)
    lines = lines_of(data, options.encoding)
    skipped = sum(1 for _ in islice(lines, options.skip_lines))
    first_lines = list(islice(lines, HEADER_SEARCH_ROWS))
    separator, header = _find_separator(first_lines, kind, options)
    width, position = len(header.names), skipped + header.rows_taken + 1
    if width > MAX_COLUMNS:
        raise InvalidInputError(f"The file has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    places = header.places(options)
    flaws: dict[int, str] = {}
    grids = [grid_of({}, width, places, flaws)]
    text = "".join(first_lines[header.rows_taken :])
    while text := _completed(text + lines.read(BLOCK_BYTES) + lines.readline(), lines):
        if regular := _read_regular(text, position, separator, width, places, options):
            grid, line_count = regular
        else:
            block = io.StringIO(text, newline="").readlines()
            if _has_quoting(separator, options):
                rows = _parse(block, lines, position, separator, flaws)
            else:
                rows = {number: _split(line, separator) for number, line in enumerate(block, position)}
            grid, line_count = grid_of(rows, width, places, flaws), len(block)
        grids.append(grid)
        text, position = "", position + line_count
    table = table_of(pl.concat(grids), header, flaws, "line", options)
    return replace(table, decimal_mark="," if separator == ";" else None)


def _completed(text: str, lines: Iterator[str]) -> str:
    """The text, with the lines that close a quoted cell in which it ends."""
    parts, quotes = [text], text.count('"')
    while quotes % 2 and len(parts) <= LONGEST_OVERRUN and (line := next(lines, None)):
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts)


def _has_quoting(separator: str, options: ImportOptions) -> bool:
    return options.quotes and len(separator) == 1


def _find_separator(first_lines: list[str], kind: FileKind, options: ImportOptions) -> tuple[str, Header]:
    """The separator that makes the best header. Prose splits well on spaces, so they are the last resort."""

    def best_of(separators: Iterable[str]) -> tuple[str, Header]:
        headers = {
            separator: header
            for separator in separators
            if (header := find_header(_first_rows(first_lines, separator, options), kind, options))
        }
        if not headers:
            raise InvalidInputError("The file is empty. If another program wrote it, check that it finished.")
        return max(headers.items(), key=lambda pair: pair[1].merit)

    if options.separator:
        return best_of([SEPARATOR_NAMES.get(options.separator, options.separator)])
    usual = best_of(SEPARATORS)
    if usual[1].is_sure or usual[1].fitting > 1:
        return usual
    spaced = best_of([SPACE])
    return spaced if spaced[1].is_sure or not (usual[1].is_complete or spaced[1].is_complete) else usual


def _first_rows(lines: list[str], separator: str, options: ImportOptions) -> list[list[str]]:
    """One for each line. A row that takes several lines stands at its last."""
    if not _has_quoting(separator, options):
        return [_split(line, separator) for line in lines]
    rows: list[list[str]] = [[] for _ in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            rows[reader.line_num - 1] = _trimmed(cells, lines[reader.line_num - 1])
    return rows if any(rows) else [[line] for line in lines]


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in line.split(None if separator == SPACE else separator)]


def _trimmed(cells: list[str], source: str) -> list[str]:
    """Spaces round a value are padding, unless they are inside its quotes."""
    trimmed = list(map(str.strip, cells))
    if trimmed == cells:
        return cells
    pairs = zip(cells, trimmed, strict=True)
    return [cell if '"{}"'.format(cell.replace('"', '""')) in source else bare for cell, bare in pairs]


def _read_regular(
    text: str, position: int, separator: str, width: int, places: list[int], options: ImportOptions
) -> tuple[pl.DataFrame, int] | None:
    """The rows and the number of lines; or None unless every row has the right width and plain quoting."""
    has_quotes = '"' in text
    if separator == SPACE or (has_quotes and not _has_quoting(separator, options)):
        return None
    if len(separator.encode()) > 1:  # Polars takes a separator of one byte
        if has_quotes or _DIVIDER in text:
            return None
        text, separator = text.replace(separator, _DIVIDER), _DIVIDER
    text = text if text.endswith("\n") else text + "\n"
    data = f"{separator.join(map(str, range(width)))}\n{text}".encode()
    try:
        if not pl.Series([text]).str.contains(_regular_rows(separator, width, places)).item():
            return None
        grid = pl.read_csv(data, separator=separator, columns=places, infer_schema=False, empty_string_is_null=False)
    except pl.exceptions.PolarsError:  # thousands of columns make too long a pattern
        return None
    line_count = text.count("\n")
    starts = pl.int_range(line_count, eager=True) if grid.height == line_count else _row_starts(data)
    cells = text_frame(grid.select(pl.all().str.strip_chars()).get_columns())
    # Unless its columns are cut alike, the first filter on the whole file would copy them all.
    return cells.with_columns((position + starts).cast(pl.UInt32).alias(POSITION)).rechunk(), line_count


def _row_starts(data: bytes) -> pl.Series:
    """Which lines below the heading start a row. A line end after an odd number of quotes is inside a cell."""
    import numpy as np  # most imports need not wait for it

    codes = np.frombuffer(data, np.uint8)
    line_ends, quotes = np.flatnonzero(codes == ord("\n")), np.flatnonzero(codes == ord('"'))
    return pl.Series(np.flatnonzero(np.searchsorted(quotes, line_ends[:-1]) % 2 == 0))


def _regular_rows(separator: str, width: int, places: list[int]) -> str:
    """A pattern. A cell that is read must have no spaces just inside its quotes, since all cells are then trimmed."""
    mark = rf"\x{ord(separator):02x}"
    bare, inner, edge = rf'[^"\r\n{mark}]*', r'(?:[^"\r]|""|\r\n)*', r'(?:[^"\s]|"")'
    cells = [f'(?:{bare}|"{inner}")'] * width
    for place in places:
        cells[place] = f'(?:{bare}|"(?:{edge}(?:{inner}{edge})?)?")'
    return rf"^(?:{mark.join(cells)}\r?\n)*$"


def _parse(block: list[str], later_lines: Iterator[str], position: int, separator: str, flaws: dict[int, str]) -> Rows:
    """If the block ends inside quotes, it grows by the lines that complete the row."""

    def overrun() -> Iterator[str]:
        for line in later_lines:
            block.append(line)
            yield line

    source = (_SPACES_AFTER_LAST_QUOTE.sub("", line) if '" ' in line else line for line in chain(block, overrun()))
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    rows: Rows = {}
    while (start := reader.line_num) < len(block):
        try:
            cells = next(reader)
            rows[position + start] = _trimmed(cells, "".join(block[start : reader.line_num]))
        except csv.Error as error:
            rows[position + start] = _split(block[start], separator)
            extent = f", up to line {position + reader.line_num - 1:,}" if reader.line_num > start + 1 else ""
            flaws[position + start] = f"bad quoting{extent} ({error}); mend it, or pass --no-quotes if quotes are text"
    return rows
