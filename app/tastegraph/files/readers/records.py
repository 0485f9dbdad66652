"""Sources whose values have types: JSON, JSON Lines, Parquet and SQL queries."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any

import polars as pl
from sqlalchemy import create_engine, exc, make_url

from tastegraph.errors import InvalidInputError
from tastegraph.files.columns import JSON_TAGS, WITH_ATTRIBUTES, is_wanted
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.readers.source import decode, limit_expansion, lines_of
from tastegraph.files.table import Record, Table, text_column, text_frame
from tastegraph.store.engines import POSTGRES_URL, libpq_options
from tastegraph.store.records import MAX_TRAITS

BATCH_ROWS = 50_000
MAX_FEEDBACK_KEYS = 200  # each costs a cell in every row
BYTES_A_CELL = 4
MAX_DEPTH = 20

_POSITION = "\0position"
_OPENS_A_LIST = re.compile(rb"\s*\[")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json_lines(data: bytes, kind: FileKind, options: ImportOptions) -> Table:
    if _OPENS_A_LIST.match(data):
        return read_json(data, kind, options)
    flaws: dict[int, str] = {}

    def records() -> Iterator[tuple[int, Record]]:
        for number, line in enumerate(lines_of(data, options.encoding), 1):
            if number > options.skip_lines and not line.isspace():
                try:
                    yield from ((number, record) for record in _records_in(_loads(line), kind, options))
                except ValueError as error:
                    flaws[number] = f"is not one JSON object ({getattr(error, 'msg', error)}): {line.strip()!r}"
                    yield number, {}

    return table_of_records(records(), kind, "line", flaws)


def read_json(data: bytes, kind: FileKind, options: ImportOptions) -> Table:
    """A list of objects, bare or as the one list in an object; or objects one to a line."""
    try:
        document = _loads(decode(data, options.encoding))
    except ValueError as error:
        if getattr(error, "msg", None) == "Extra data" and not _OPENS_A_LIST.match(data):
            return read_json_lines(data, kind, options)
        raise InvalidInputError(f"The file is not valid JSON: {error}.") from None
    flaws: dict[int, str] = {}

    def records() -> Iterator[tuple[int, Record]]:
        for number, value in enumerate(_rows_in(document, kind), 1):
            try:
                yield from ((number, record) for record in _records_in(value, kind, options))
            except ValueError as error:
                flaws[number] = str(error)
                yield number, {}

    return table_of_records(records(), kind, "row", flaws)


def _loads(text: str) -> Any:
    """The standard parser, unlike the fast ones, keeps every digit of a long numeric id."""
    try:
        value = json.loads(text)
        if _ESCAPED_SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair is not text, and fails here
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def _rows_in(document: Any, kind: FileKind) -> list[Any]:
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list) and value and type(value[0]) is dict]
        document = document.get(kind, lists[0] if len(lists) == 1 else document) if lists else document
    return document if isinstance(document, list) else [document]


def _records_in(value: Any, kind: FileKind, options: ImportOptions) -> list[Record]:
    """One, or one for each entry of the list that `--each` names. It may be shaped like a request body."""
    if not isinstance(value, dict):
        raise ValueError("a row must be an object")
    if kind in WITH_ATTRIBUTES and "tags" in value:
        value[JSON_TAGS] = value.pop("tags")
    if options.each is None or not isinstance(entries := value.get(options.each), list):
        return [dict(_leaves(value, "", options))]
    shared = dict(_leaves(value | {options.each: {}}, "", options))
    return [shared | dict(_leaves({options.each: entry}, "", options)) for entry in entries] or [shared]


def _leaves(value: Record, path: str, options: ImportOptions) -> Iterator[tuple[str, Any]]:
    """A nested value goes by its path, such as `device.category`."""
    if path.count(".") > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    for key, cell in value.items():
        if isinstance(cell, dict):
            yield from _leaves(cell, f"{path}{key}.", options)
        elif is_wanted(path + key, options):
            yield path + key, cell


def read_parquet(data: bytes, kind: FileKind, options: ImportOptions) -> Table:
    try:
        stored = pl.scan_parquet(io.BytesIO(data))
        cells = stored.select(pl.len()).collect().item() * len(stored.collect_schema())  # from the footer alone
        limit_expansion(len(data), cells * BYTES_A_CELL)
        frame = _flat(stored.with_row_index(_POSITION, 1), options).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InvalidInputError(f"The file is damaged, or is not Parquet ({error}).") from None
    positions = frame.drop_in_place(_POSITION)
    # Parquet stores a repeated text once, and so does Polars until the rows are taken apart.
    lengths = pl.col(pl.String).str.len_bytes(), pl.col(pl.Categorical).cat.len_bytes()
    limit_expansion(len(data), sum(int(column.cast(pl.Int64).sum()) for column in frame.select(lengths)))
    # By way of text, a single-precision 0.1 stays 0.1.
    frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    rows = frame.to_dicts() if kind in WITH_ATTRIBUTES else text_frame([_column_as_text(column) for column in frame])
    compound = {
        cells.name: positions.filter(cells.is_not_null()).to_list() for cells in frame if cells.dtype.is_nested()
    }
    return Table(frame.columns, rows, positions, "row", compound=compound, decimal_mark=".")


def _flat(stored: pl.LazyFrame, options: ImportOptions) -> pl.LazyFrame:
    """As for JSON: a row for each entry of a list, and a column for each path."""
    if options.each and stored.collect_schema().get(options.each) == pl.List:
        stored = stored.explode(options.each, empty_as_null=True)
    while nested := [name for name, dtype in stored.collect_schema().items() if dtype == pl.Struct]:
        stored = stored.unnest(nested, separator=".")
    return stored.drop(name for name in stored.collect_schema() if name != _POSITION and not is_wanted(name, options))


def _column_as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("iso:strict")
    if column.dtype.is_integer() or column.dtype == pl.String:
        return column.cast(pl.String)
    return text_column(column.to_list())


def read_query(url: str, query: str, kind: FileKind) -> Table:
    """The rows of a query on the user's own database. Nothing is committed there."""
    try:
        postgres = POSTGRES_URL.fullmatch(url)
        address = make_url("postgresql+psycopg://" if postgres else url)
        if address.drivername == "sqlite":  # read-only, or a mistyped path would make an empty database
            address = address.set(database=f"file:{address.database}", query={"mode": "ro", "uri": "true"})
        engine = create_engine(address, connect_args=libpq_options(postgres) if postgres else {})
    except exc.ArgumentError, ValueError:
        raise InvalidInputError("--from-database takes a URL such as postgresql://user:password@host/name.") from None
    except ImportError as error:
        raise InvalidInputError(f"That database needs its Python driver, {error.name}. Install it.") from None
    try:
        with engine.connect().execution_options(yield_per=BATCH_ROWS, no_parameters=True) as connection:
            result = connection.exec_driver_sql(query)
            names = list(result.keys())
            if len(set(names)) < len(names):
                raise InvalidInputError(f"The query repeats a column name: {', '.join(names)}. Rename one with AS.")
            return table_of_records(
                enumerate((dict(zip(names, row, strict=True)) for row in result), 1), kind, "row", {}
            )
    except exc.SQLAlchemyError as error:
        raise InvalidInputError(f"The query failed: {getattr(error, 'orig', None) or error}") from None
    finally:
        engine.dispose()


def table_of_records(records: Iterable[tuple[int, Record]], kind: FileKind, unit: str, flaws: dict[int, str]) -> Table:
    """Feedback becomes columns a batch at a time, since records take several times the memory."""
    keeps_records = kind in WITH_ATTRIBUTES
    most_keys = MAX_TRAITS if keeps_records else MAX_FEEDBACK_KEYS
    header: dict[str, None] = {}
    kept: list[Record] = []
    compound: dict[str, list[int]] = {}
    frames, positions = [pl.DataFrame()], [pl.Series(dtype=pl.UInt32)]
    for batch in batched(records, BATCH_ROWS, strict=False):
        numbers, rows = zip(*batch, strict=True)
        header |= dict.fromkeys(key for record in rows for key in record)
        if len(header) > most_keys:
            raise InvalidInputError(f"The rows have more than {most_keys:,} different keys, which is the limit.")
        positions.append(pl.Series(numbers, dtype=pl.UInt32))
        for position, record in batch:
            for key in (key for key, cell in record.items() if isinstance(cell, list | dict)):
                compound.setdefault(key, []).append(position)
        if keeps_records:
            kept += rows
        else:
            frames.append(text_frame([text_column([row.get(key) for row in rows]) for key in header or [""]]))
    cells = kept if keeps_records else pl.concat(frames, how="diagonal")
    return Table(list(header), cells, pl.concat(positions), unit, flaws, compound, decimal_mark=".")
