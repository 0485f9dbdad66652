"""Choosing the reader for a file."""

import re
from collections.abc import Callable
from pathlib import Path

from tastegraph.errors import InvalidInputError
from tastegraph.files.columns import assign_roles, header_likeness
from tastegraph.files.options import FileKind, Format, ImportOptions, format_of
from tastegraph.files.readers.delimited import read_delimited
from tastegraph.files.readers.feed import read_feed
from tastegraph.files.readers.records import read_json, read_json_lines, read_parquet
from tastegraph.files.readers.source import read_bytes
from tastegraph.files.readers.spreadsheet import read_spreadsheet
from tastegraph.files.table import Table

READERS: dict[Format, Callable[[bytes, FileKind, ImportOptions], Table]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json_lines,
    "json": read_json,
    "parquet": read_parquet,
    "xlsx": read_spreadsheet,
}
# For standard input, and for names such as ratings.dat.
OPENINGS: dict[Format, bytes] = {"parquet": rb"PAR1", "xlsx": rb"PK\x03\x04", "json": rb'\s*(\{\s*"|\[\s*[{\]])'}
XML_OPENING = rb"(\xef\xbb\xbf)?\s*<(\?xml|rss|feed)"
# The options that say how to read a file, with the formats on which each has an effect.
READING_OPTIONS = {
    "sheet": ("xlsx",),
    "separator": ("csv", "tsv"),
    "quotes": ("csv", "tsv"),
    "encoding": ("csv", "tsv", "json", "jsonl"),
    "skip_lines": ("csv", "tsv", "jsonl", "xlsx"),
}
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_file(path: Path, kind: FileKind, options: ImportOptions) -> Table:
    return _read(read_bytes(path), path, kind, options)


def refuse_idle_options(source: str, options: ImportOptions) -> None:
    for name, formats in READING_OPTIONS.items():
        if source not in formats and getattr(options, name) != getattr(ImportOptions(), name):
            option = "no-quotes" if name == "quotes" else name.replace("_", "-")
            raise InvalidInputError(f"--{option} is for {', '.join(formats)}, and has no effect on {source}. Drop it.")


def read_user_ids(path: Path) -> list[str]:
    """From any file with a column of them, or from a plain list."""
    data, options = read_bytes(path), ImportOptions()
    table = _read(data, path, "users", options)
    if not table.is_typed and not header_likeness(table.header, "users", options):
        options = ImportOptions(columns=["user_id"])
        table = _read(data, path, "users", options)
    if table.flaws:
        position = min(table.flaws)
        raise InvalidInputError(f"{path}, {table.unit} {position}: {table.flaws[position]}.")
    return table.text(assign_roles(table.header, "users", options).fields["user_id"]).drop_nulls().to_list()


def _read(data: bytes, path: Path, kind: FileKind, options: ImportOptions) -> Table:
    if data.startswith(OLD_EXCEL):
        raise InvalidInputError("This is an old or password-protected Excel file. Save it as plain .xlsx or CSV.")
    if re.match(XML_OPENING, data):
        refuse_idle_options("XML", options)
        return read_feed(data, kind, options)
    by_opening = (name for name, opening in OPENINGS.items() if re.match(opening, data))
    file_format = options.format or format_of(path) or next(by_opening, "csv")
    refuse_idle_options(file_format, options)
    return READERS[file_format](data, kind, options)
