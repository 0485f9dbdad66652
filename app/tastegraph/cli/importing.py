"""`tastegraph import`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from tastegraph.cli.memory import rare_collections
from tastegraph.cli.output import printable, progress_bar
from tastegraph.errors import InvalidInputError
from tastegraph.files.options import LIST_SEPARATOR, STANDARD_STREAM, FileKind, Format, ImportOptions

if TYPE_CHECKING:
    from tastegraph.files.table import Table

app = typer.Typer(help="Load a file, or the result of a query, into the store.", no_args_is_help=True)

COLUMNS: dict[FileKind, str] = {
    "ratings": "user_id, item_id, rating, and optionally timestamp",
    "events": "user_id, item_id, and optionally type, count, timestamp, event_id, basket_id",
    "users": "user_id, and any other column as an attribute",
    "items": "item_id, optionally title and hidden, and any other column as an attribute",
    "tags": "tag, with user_id, item_id or both",
}
ONLY_FOR = {
    "--type": ("events",),
    "--kind": ("users", "items"),
    "--list-separator": ("users", "items"),
    "--hide-missing": ("items",),
}
DryRun = Annotated[bool, Option("--dry-run", help="Check and report, but store nothing.")]


def _command_for(file_kind: FileKind) -> Callable[..., None]:
    def load(
        file: Annotated[Path | None, Argument(help="CSV, TSV, JSON Lines, JSON, Parquet or xlsx; - for input.")] = None,
        from_database: Annotated[str | None, Option(metavar="URL", help="Read from this SQL database.")] = None,
        query: Annotated[str | None, Option(metavar="SQL", help="The query for --from-database.")] = None,
        columns: Annotated[
            list[str] | None,
            Option(help="field=column pairs, such as user_id=buyer,item_id=sku; with no header, every name in order."),
        ] = None,
        ignore: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Columns to leave out.")] = None,
        missing: Annotated[list[str] | None, Option(metavar="MARK", help="Text that means no value.")] = None,
        format: Annotated[Format | None, Option(help="The format, if the file's name does not tell.")] = None,
        encoding: Annotated[str, Option(help="The text encoding, such as cp1252.")] = "utf-8",
        separator: Annotated[str | None, Option(help="What divides cells; `tab` and `space` work too.")] = None,
        quotes: Annotated[bool, Option(help="Whether double quotes enclose cells, or are plain text.")] = True,
        skip_lines: Annotated[int, Option(min=0, help="Lines to pass over at the top.")] = 0,
        sheet: Annotated[str | None, Option(help="The workbook's sheet.")] = None,
        guard: Annotated[bool, Option(help="Drop the apostrophe that guards text such as '=A1.")] = True,
        decimal_mark: Annotated[Literal[".", ","] | None, Option(help="Settles numbers such as 1,234.")] = None,
        time_format: Annotated[
            str | None, Option(help="day-first, month-first, seconds, milliseconds, spreadsheet, or like %d.%m.%y.")
        ] = None,
        timezone: Annotated[str, Option(help="The zone of times that name none.")] = "UTC",
        event_type: Annotated[str | None, Option("--type", help="Events: the type of rows that have none.")] = None,
        list_separator: Annotated[
            str | None, Option(metavar="MARK", help="Users, items: what divides a cell's values, in place of |.")
        ] = None,
        kind: Annotated[
            list[str] | None, Option(metavar="NAME=KIND", help="Users, items: category, number or filter.")
        ] = None,
        hide_missing: Annotated[
            bool, Option("--hide-missing", help="Items: the file is the whole catalogue, so hide all others.")
        ] = False,
        skip_invalid: Annotated[
            bool, Option("--skip-invalid", help="Store the good rows, and write the bad ones to a file.")
        ] = False,
        rejects: Annotated[Path | None, Option(help="That file; by default NAME.rejects.csv, here.")] = None,
        dry_run: DryRun = False,
    ) -> None:
        given = dict(zip(ONLY_FOR, (event_type, kind, list_separator, hide_missing), strict=True))
        for option, file_kinds in ONLY_FOR.items():
            if given[option] and file_kind not in file_kinds:
                raise InvalidInputError(f"{option} is for {' and '.join(file_kinds)}, not {file_kind}.")
        if bool(file) == bool(from_database) or bool(from_database) != bool(query):
            raise InvalidInputError("Give either a FILE, or --from-database URL with --query SQL.")
        if rejects and (not skip_invalid or (file and rejects.resolve() == file.resolve())):
            raise InvalidInputError("--rejects goes with --skip-invalid, and names a file other than the one read.")
        stem = file.stem if file and file != STANDARD_STREAM else file_kind
        options = ImportOptions(
            format=format,
            encoding=encoding,
            separator=separator,
            quotes=quotes,
            skip_lines=skip_lines,
            sheet=sheet,
            columns=_words(columns),
            ignore=_words(ignore),
            missing=missing or (),
            guard=guard,
            decimal_mark=decimal_mark,
            time_format=time_format,
            timezone=timezone,
            event_type=event_type,
            list_separator=LIST_SEPARATOR if list_separator is None else list_separator,
            kinds=dict(word.rpartition("=")[::2] for word in _words(kind)),
            hide_missing=hide_missing,
            rejects=(rejects or Path(f"{stem}.rejects.csv")) if skip_invalid else None,
            dry_run=dry_run,
        )

        def tables() -> Iterator[tuple[FileKind, Table]]:
            from tastegraph.files.readers.formats import read_file
            from tastegraph.files.readers.records import read_query

            if file:
                yield file_kind, read_file(file, file_kind, options)
            elif from_database and query:
                yield file_kind, read_query(from_database, query, file_kind)

        _run(tables(), options)

    return load


for _kind, _columns in COLUMNS.items():
    app.command(_kind, help=f"Load {_kind}: {_columns}.")(_command_for(_kind))


@app.command()
def movielens(path: Annotated[Path, Argument(help="The folder or the zip.")], dry_run: DryRun = False) -> None:
    """Load an edition of MovieLens as GroupLens ships it."""
    from tastegraph.files.movielens import read_movielens

    _run(read_movielens(path), ImportOptions(dry_run=dry_run))


def _words(values: list[str] | None) -> list[str]:
    return [word.strip() for value in values or () for word in value.split(",")]


def _run(tables: Iterable[tuple[FileKind, Table]], options: ImportOptions) -> None:
    with rare_collections(), progress_bar() as progress:
        progress("Reading", 0)
        from tastegraph.files.importing import import_tables
        from tastegraph.store.opening import open_database

        with closing(open_database()) as database:
            summaries = import_tables(database, tables, options, progress)
    for summary in summaries:
        print(*map(printable, summary.lines(options.dry_run)), sep="\n")
    if options.dry_run:
        print("This was a dry run: nothing was stored.")
