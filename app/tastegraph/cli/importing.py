"""`tastegraph import`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer
from typer import Argument, Option

from tastegraph.cli.memory import rare_collections
from tastegraph.cli.output import printable, progress_bar
from tastegraph.cli.store import opened_store
from tastegraph.errors import InvalidInputError
from tastegraph.files.options import LIST_SEPARATOR, STANDARD_STREAM, FileKind, Format, ImportOptions, System

if TYPE_CHECKING:
    from tastegraph.files.batch import Part

app = typer.Typer(help="Load a file, or the result of a query, into the store.", no_args_is_help=True)

COLUMNS: dict[FileKind, str] = {
    "ratings": "user_id, item_id, rating, and optionally timestamp",
    "events": "user_id, item_id, and optionally type, count, timestamp, event_id, basket_id, value, list_id",
    "users": "user_id, and any other column as an attribute",
    "items": "item_id, optionally title and hidden, and any other column as an attribute",
    "tags": "tag, with user_id, item_id or both",
}
EXPORTS: dict[System, str] = {
    "shopify": "Shopify's exports of products and orders",
    "woocommerce": "WooCommerce's export of products, and orders with a row for each line",
    "merchant-feed": "a Google Merchant Center feed, as text or XML",
    "ga4": "Google Analytics 4 events, as BigQuery exports them",
    "personalize": "Amazon Personalize's interactions, items and users",
    "gorse": "Gorse's exports of feedback, items and users",
}
ONLY_FOR = {
    "--type": ("events",),
    "--kind": ("users", "items"),
    "--list-separator": ("users", "items"),
    "--hide-missing": ("items",),
    "--hash-emails": ("ratings", "events", "users", "tags"),
}
DryRun = Annotated[bool, Option("--dry-run", help="Check and report, but store nothing.")]


def _command_for(subject: FileKind | System) -> Callable[..., None]:
    def load(
        files: Annotated[
            list[Path] | None, Argument(help="CSV, TSV, JSON Lines, JSON, Parquet, xlsx or XML; - for input.")
        ] = None,
        from_database: Annotated[str | None, Option(metavar="URL", help="Read from this SQL database.")] = None,
        query: Annotated[str | None, Option(metavar="SQL", help="The query for --from-database.")] = None,
        columns: Annotated[
            list[str] | None,
            Option(help="field=column pairs, such as user_id=buyer,item_id=sku; with no header, every name in order."),
        ] = None,
        ignore: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Columns to leave out.")] = None,
        each: Annotated[
            str | None, Option(metavar="LIST", help="Make a row of each entry of this nested list.")
        ] = None,
        fill_down: Annotated[
            str | None, Option(metavar="KEY=COLUMNS", help="Fill these columns' empty cells from rows with one KEY.")
        ] = None,
        html: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Turn their HTML into plain text.")] = None,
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
            list[str] | None,
            Option(metavar="[NAME=]MARK", help="Users, items: what divides a cell's values, in place of |."),
        ] = None,
        kind: Annotated[
            list[str] | None, Option(metavar="NAME=KIND", help="Users, items: category, number or filter.")
        ] = None,
        hide_missing: Annotated[
            bool, Option("--hide-missing", help="Items: the file is the whole catalogue, so hide all others.")
        ] = False,
        confirm_hiding: Annotated[
            bool, Option("--confirm-hiding", help="Let --hide-missing hide more than a fifth of the catalogue.")
        ] = False,
        hash_emails: Annotated[
            bool, Option("--hash-emails", help="Store a keyed hash in place of each user id that is an email address.")
        ] = False,
        skip_invalid: Annotated[
            bool, Option("--skip-invalid", help="Store the good rows, and write the bad ones to a file.")
        ] = False,
        rejects: Annotated[Path | None, Option(help="That file; by default NAME.rejects.csv, here.")] = None,
        dry_run: DryRun = False,
    ) -> None:
        given = dict(zip(ONLY_FOR, (event_type, kind, list_separator, hide_missing, hash_emails), strict=True))
        for option, file_kinds in ONLY_FOR.items():
            if given[option] and subject in COLUMNS and subject not in file_kinds:
                raise InvalidInputError(f"{option} is for {' and '.join(file_kinds)}, not {subject}.")
        paths = files or []
        if bool(paths) == bool(from_database) or bool(from_database) != bool(query):
            raise InvalidInputError("Give either a FILE, or --from-database URL with --query SQL.")
        if (rejects or from_database) and (subject in EXPORTS or len(paths) > 1):
            raise InvalidInputError("--rejects and --from-database are for one table, such as `import events FILE`.")
        if rejects and (not skip_invalid or rejects.resolve() in map(Path.resolve, paths)):
            raise InvalidInputError("--rejects goes with --skip-invalid, and names a file other than the one read.")
        if hide_missing and subject in COLUMNS and len(paths) > 1:
            raise InvalidInputError("--hide-missing takes the whole catalogue as one file.")
        if confirm_hiding and not hide_missing:
            raise InvalidInputError("--confirm-hiding goes with --hide-missing.")
        separators = dict(map(_name_and_mark, list_separator or ()))
        options = ImportOptions(
            format=format,
            encoding=encoding,
            separator=separator,
            quotes=quotes,
            skip_lines=skip_lines,
            sheet=sheet,
            columns=_words(columns),
            ignore=_words(ignore),
            each=each,
            fill_down=_key_and_columns(fill_down) if fill_down else None,
            html=_words(html),
            missing=missing or (),
            guard=guard,
            decimal_mark=decimal_mark,
            time_format=time_format,
            timezone=timezone,
            event_type=event_type,
            list_separator=separators.pop("", LIST_SEPARATOR),
            list_separators=separators,
            kinds=dict(word.rpartition("=")[::2] for word in _words(kind)),
            hide_missing=hide_missing,
            confirm_hiding=confirm_hiding,
            email_key=_email_key() if hash_emails else None,
            rejects=(rejects or Path(f"{subject}.rejects.csv")) if skip_invalid else None,
            dry_run=dry_run,
        )

        def parts() -> Iterator[Part]:
            from tastegraph.files.batch import Part, explained
            from tastegraph.files.layouts.systems import read_exports
            from tastegraph.files.readers.formats import read_file, refuse_idle_options
            from tastegraph.files.readers.records import read_query

            if subject not in COLUMNS:
                yield from read_exports(cast(System, subject), paths, options)
                return
            if from_database and query:
                refuse_idle_options("a query", options)
                yield Part(subject, read_query(from_database, query, subject), options)
            for path in paths:
                name = path.name if len(paths) > 1 else ""
                is_named_after_it = skip_invalid and not rejects and path != STANDARD_STREAM
                its_options = (
                    replace(options, rejects=Path(f"{path.stem}.rejects.csv")) if is_named_after_it else options
                )
                with explained(name):
                    yield Part(subject, read_file(path, subject, options), its_options, name)

        _run(parts(), dry_run)

    return load


for _kind, _columns in COLUMNS.items():
    app.command(_kind, help=f"Load {_kind}: {_columns}.")(_command_for(_kind))
for _system, _exports in EXPORTS.items():
    app.command(_system, help=f"Load {_exports}.")(_command_for(_system))


@app.command()
def movielens(path: Annotated[Path, Argument(help="The folder or the zip.")], dry_run: DryRun = False) -> None:
    """Load an edition of MovieLens as GroupLens ships it."""
    from tastegraph.files.batch import Part
    from tastegraph.files.movielens import read_movielens

    _run((Part(kind, table, ImportOptions(dry_run=dry_run)) for kind, table in read_movielens(path)), dry_run)


def _name_and_mark(text: str) -> tuple[str, str]:
    """The name is empty for a mark that is meant for every column."""
    name, _, mark = text.partition("=")
    return (name, mark) if name and "=" in text else ("", text)


def _key_and_columns(text: str) -> tuple[str, list[str]]:
    key, _, columns = text.partition("=")
    if not (key and columns):
        raise InvalidInputError("--fill-down takes the column that groups rows, then those to fill: order=email,date.")
    return key, _words([columns])


def _email_key() -> str:
    from tastegraph.settings import load_settings

    if (key := load_settings().email_key) is None:
        raise InvalidInputError("--hash-emails needs a secret in TASTEGRAPH_EMAIL_KEY. Keep it for later imports.")
    return key.get_secret_value()


def _words(values: list[str] | None) -> list[str]:
    return [word.strip() for value in values or () for word in value.split(",")]


def _run(parts: Iterable[Part], dry_run: bool) -> None:
    with rare_collections(), progress_bar() as progress:
        progress("Reading", 0)
        from tastegraph.files.importing import import_parts

        with opened_store() as database:
            summaries = import_parts(database, parts, dry_run, progress)
    for summary in summaries:
        print(*map(printable, summary.lines(dry_run)), sep="\n")
    if dry_run:
        print("This was a dry run: nothing was stored.")
