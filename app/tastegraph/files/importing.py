"""An import from start to end: check everything, then store it in one transaction."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import starmap

from sqlalchemy import Connection

from tastegraph.errors import InvalidInputError
from tastegraph.files.batch import Part, Storing, Summary, explained
from tastegraph.files.columns import REQUIRED, assign_roles, listing
from tastegraph.files.feedback import check_events, check_ratings, check_tags
from tastegraph.files.joins import note_on_catalogue, note_on_feedback
from tastegraph.files.layouts.systems import command_for
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.reshaping import reshape
from tastegraph.files.review import Review
from tastegraph.files.table import Table
from tastegraph.progress import Progress, part_of, silent
from tastegraph.settings import Settings
from tastegraph.store.database import Database
from tastegraph.store.sweeping import sweep
from tastegraph.store.transaction import bulk_writing

FEEDBACK_CHECKS = {"ratings": check_ratings, "events": check_events, "tags": check_tags}
CHECKED = 0.3  # the share of the time that comes before storing


def import_tables(
    database: Database, tables: Iterable[tuple[FileKind, Table]], options: ImportOptions, progress: Progress = silent
) -> list[Summary]:
    return import_parts(database, starmap(partial(Part, options=options), tables), options.dry_run, progress)


def import_parts(
    database: Database, parts: Iterable[Part], dry_run: bool, progress: Progress = silent
) -> list[Summary]:
    """All of the parts, or none."""
    steps: list[tuple[Storing, Summary]] = []
    described: set[str] = set()
    with database.read() as connection:
        for part in parts:
            progress(f"Checking {part.kind}", CHECKED / 2)
            with explained(part.name, hint := command_for(part.table)):
                store, summary = _check(part, described, connection, database.settings)
            steps.append((store, replace(summary, notes=[*summary.notes, *filter(None, [hint])])))
            del part  # its text is most of the memory
        if dry_run:
            for store, summary in steps:
                store(None, summary, silent)
            return [summary for _, summary in steps]
    with bulk_writing(database) as transaction:
        while sweep(transaction.connection):  # or a deleted item's events would hold on to their ids
            pass
        for store, summary in steps:
            store(transaction, summary, part_of(progress, CHECKED, 1))
    return [summary for _, summary in steps]


def _check(part: Part, described: set[str], connection: Connection, settings: Settings) -> tuple[Storing, Summary]:
    """`described` gains the items of a catalogue, for the parts that follow."""
    kind, table = part.kind, part.table
    if not table.header:  # JSON with no readable row has no names either
        table = table.with_empty_columns((*REQUIRED[kind], "item_id") if kind == "tags" else REQUIRED[kind])
    table, options = reshape(table, kind, part.options)
    review = Review(table, assign_roles(table.header, kind, options), options)
    _refuse_idle_options(review, kind)
    if kind in FEEDBACK_CHECKS:
        store = FEEDBACK_CHECKS[kind](review, connection, settings)
    else:
        from tastegraph.files.entities import check_entities  # it loads SciPy, which feedback need not wait for

        store = check_entities("user" if kind == "users" else "item", review, connection)
    if review.rejected:
        _handle_rejects(kind, review)
    if kind == "items":
        note = note_on_catalogue(review, connection)
        described.update(review.text("item_id").drop_nulls())
    else:
        note = note_on_feedback(review, connection, described)
    summary = Summary(kind, table.height + table.passed_over, rejected=review.rejected, passed_over=table.passed_over)
    return store, replace(summary, notes=[*review.notes, *filter(None, [note])], name=part.name)


def _refuse_idle_options(review: Review, kind: FileKind) -> None:
    options, fields = review.options, review.roles.fields
    has_times = review.roles.attributes or "timestamp" in fields
    has_numbers = review.roles.attributes or fields.keys() & {"rating", "count", "value", "unit_price"}
    idle = {
        "--time-format": options.time_format and not has_times,
        "--timezone": options.timezone != "UTC" and not has_times,
        "--decimal-mark": options.decimal_mark and not has_numbers,
    }
    if (option := next(filter(idle.get, idle), None)) and review.table.height:
        raise InvalidInputError(
            f"{option} would have no effect, since these {kind} have no column that it applies to among "
            f"{listing(review.table.header)}. Drop it, or name the column with --columns."
        )


def _handle_rejects(kind: FileKind, review: Review) -> None:
    faults, path = review.first_faults(), review.options.rejects
    if path is None:
        listing = "".join(f"\n  {fault}" for fault in faults)
        raise InvalidInputError(
            f"{review.rejected:,} of {review.table.height:,} rows of {kind} cannot be used, so nothing was stored."
            f"{listing}\nCorrect them, or pass --skip-invalid to store the rest."
        )
    review.notes += ["Rejected:", *(f"  {fault}" for fault in faults)]
    if not review.options.dry_run:
        review.write_rejects(path)
        review.notes.append(f"The rejected rows are in {path}.")
