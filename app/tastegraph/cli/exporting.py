"""`tastegraph export`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer
from typer import Argument, Option

from tastegraph.cli.list_options import ListCommand, validated, with_list_options
from tastegraph.cli.memory import rare_collections
from tastegraph.cli.output import progress_bar
from tastegraph.cli.results import From, OnePlacement, Until, period_of
from tastegraph.cli.store import opened_store
from tastegraph.errors import InvalidInputError
from tastegraph.files.options import FORMATS, STANDARD_STREAM, FileKind, Format, format_of
from tastegraph.progress import Progress
from tastegraph.serving.options import CommandOptions

if TYPE_CHECKING:
    from tastegraph.files.writers import Sheet
    from tastegraph.serving.live import Live

app = typer.Typer(help="Write the store's data, or the model's answers, to a file.", no_args_is_help=True)

File = Annotated[Path, Argument(help=f"Ends in {', '.join(FORMATS)}, and perhaps .gz; - for standard output.")]
StatedFormat = Annotated[Format | None, Option("--format", help="The format, if the file's name does not tell.")]
Guard = Annotated[bool, Option(help="Put an apostrophe before text that a spreadsheet would take for a formula.")]


def _command_for(kind: FileKind) -> Callable[..., None]:
    def write(file: File, stated_format: StatedFormat = None, guard: Guard = True) -> None:
        from tastegraph.files.exporting import stored_sheet

        file_format = _format(file, stated_format)
        with opened_store() as database, database.read() as connection, progress_bar() as progress:
            progress(f"Writing {kind}", 0)
            report = _write(stored_sheet(connection, kind, file_format), file, file_format, guard)
        _tell(report, file)

    return write


for _kind in get_args(FileKind):
    app.command(_kind, help=f"Write all {_kind}, in a form that `import {_kind}` reads back.")(_command_for(_kind))


@app.command(cls=ListCommand)
@with_list_options
def recommendations(
    file: File,
    options: CommandOptions,
    user: Annotated[list[str] | None, Option(help="Only this user. May be repeated.")] = None,
    users: Annotated[
        Path | None, Option(help="Only the users in this file: a user_id column, or an id a line.")
    ] = None,
    stated_format: StatedFormat = None,
    guard: Guard = True,
) -> None:
    """Write each user's list, as the server would give it."""
    from tastegraph.files.readers.formats import read_user_ids
    from tastegraph.files.results import lists_sheet
    from tastegraph.serving.request import request_of_command

    file_format = _format(file, stated_format)
    request = request_of_command(options)
    chosen = list(dict.fromkeys([*(user or ()), *(read_user_ids(users) if users else ())]))

    def sheet(live: Live, progress: Progress) -> Sheet:
        if live.model is None:
            print("The store has no model yet, so these are popular items. Run `tastegraph train`.", file=sys.stderr)
        if unknown := sum(live.users.current_id(name) not in live.users.keys for name in chosen):
            print(f"{unknown:,} of these users are not in the store, and get popular items.", file=sys.stderr)
        return lists_sheet(live, chosen if user or users else sorted(live.user_ids()), request, file_format, progress)

    _write_from_model(sheet, file, file_format, guard)


@app.command()
def audience(
    file: File,
    item: Annotated[str, Option(help="The item to write about.")],
    n: Annotated[int, Option("-n", "--n", help="How many users.")] = 1_000,
    when: Annotated[list[str] | None, Option(help="A filter on users, such as newsletter:true.")] = None,
    group: Annotated[str | None, Option(help="Items that share this attribute count as the same one.")] = None,
    repeats: Annotated[bool, Option("--repeats", help="Allow users who have already taken it.")] = False,
    stated_format: StatedFormat = None,
    guard: Guard = True,
) -> None:
    """Write the users who are likeliest to want an item, best first."""
    from tastegraph.files.results import audience_sheet
    from tastegraph.serving.audience import AudienceOptions

    options = validated(AudienceOptions, n=n, when=when, group=group, repeats=repeats)
    _write_from_model(lambda live, _: audience_sheet(live, item, options), file, _format(file, stated_format), guard)


@app.command()
def filled(file: File, stated_format: StatedFormat = None, guard: Guard = True) -> None:
    """Write the cells that the active model filled in, with each user's place in the SPGraph order."""
    from tastegraph.files.results import filled_sheet

    _write_from_model(lambda live, _: filled_sheet(live), file, _format(file, stated_format), guard)


@app.command()
def neighbours(file: File, stated_format: StatedFormat = None, guard: Guard = True) -> None:
    """Write each user's and each item's neighbours in the active model."""
    from tastegraph.files.results import neighbours_sheet

    _write_from_model(lambda live, _: neighbours_sheet(live), file, _format(file, stated_format), guard)


@app.command()
def results(
    file: File,
    start: From = None,
    until: Until = None,
    placement: OnePlacement = None,
    stated_format: StatedFormat = None,
    guard: Guard = True,
) -> None:
    """Write what each placement earned on each day."""
    from tastegraph.files.earnings import earnings_sheet
    from tastegraph.store.results.ledger import count_waiting

    file_format, period = _format(file, stated_format), period_of(start, until)
    with opened_store() as database:
        count_waiting(database)
        with database.read() as connection:
            sheet = earnings_sheet(connection, period, placement)
    _tell(_write(sheet, file, file_format, guard), file)


def _format(file: Path, stated: Format | None) -> Format:
    if file_format := stated or ("csv" if file == STANDARD_STREAM else format_of(file)):
        return file_format
    raise InvalidInputError(f"{file} does not say its format. End it in {', '.join(FORMATS)}, or pass --format.")


def _write_from_model(make: Callable[[Live, Progress], Sheet], file: Path, file_format: Format, guard: bool) -> None:
    from tastegraph.serving.loading import open_live

    with opened_store() as database, progress_bar() as progress:
        report = _write(make(open_live(database, progress), progress), file, file_format, guard)
    _tell(report, file)


def _write(sheet: Sheet, file: Path, file_format: Format, guard: bool) -> str:
    from tastegraph.files.writers import write_sheet

    with rare_collections():
        written = write_sheet(sheet, file, file_format, guard)
    report = f"Wrote {written.rows:,} rows to {file}."
    if written.guarded:
        report += f" Guarded {written.guarded:,} cells against being run as formulas; an import restores them."
    return report


def _tell(report: str, file: Path) -> None:
    print(report, file=sys.stderr if file == STANDARD_STREAM else sys.stdout)
