"""`evaluate` and `experiment`."""

import json
import math
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tastegraph.cli.output import print_table, progress_bar
from tastegraph.cli.store import opened_store
from tastegraph.cli.training import parse_assignments
from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.options import Listing, Split, Splitting
from tastegraph.files.options import STANDARD_STREAM
from tastegraph.progress import Progress, part_of

if TYPE_CHECKING:
    from tastegraph.evaluation.methods import Sweep
    from tastegraph.evaluation.report import Report

Repeats = Annotated[int, typer.Option(min=1, max=100, help="Split afresh this many times.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same splits.")]
JsonFile = Annotated[Path | None, typer.Option("--json", help="Write the results as JSON; - for standard output.")]
HtmlFile = Annotated[Path | None, typer.Option("--html", help="Write a report with plots, as one file.")]

COLUMN_GAP = 3
METHOD_HELP = (
    "default, spgraph, rit-ua; ubcf, ibcf, hcf, tncf, mscf; pearson, adjusted-cosine, pip, nhsm; popularity, bias. "
    "May be repeated. Unless told: default and, outside a replay, the last two."
)
SPLIT_HELP = "Unless told: replay; latest with an option that a replay cannot take; k-fold if there are no times."


def evaluate(
    methods: Annotated[list[str] | None, typer.Option("--method", "-m", metavar="NAME", help=METHOD_HELP)] = None,
    split: Annotated[Split | None, typer.Option(help=SPLIT_HELP)] = None,
    folds: Annotated[int, typer.Option(min=2, max=100, help="For k-fold.")] = Splitting.folds,
    test_share: Annotated[
        float | None, typer.Option(min=0.001, max=0.9, help="The share held out: 0.1 in a replay, else 0.2.")
    ] = None,
    repeats: Repeats = 1,
    seed: Seed = 0,
    lengths: Annotated[
        list[int] | None, typer.Option("--at", min=1, max=1_000, help="A list length, 10 unless told. May be repeated.")
    ] = None,
    lists: Annotated[bool, typer.Option(help="Without lists, only ratings are predicted, which is faster.")] = True,
    list_users: Annotated[
        int | None, typer.Option(min=1, help="The most lists: 3,000 of each kind in a replay, else 10,000 a fold.")
    ] = None,
    liked_from: Annotated[
        float | None, typer.Option(help="The lowest rating that makes a hit. Unless told: the mean rating.")
    ] = None,
    by_rating: Annotated[
        bool, typer.Option("--by-rating", help="Rank by predicted rating, as the papers do, and not as served.")
    ] = False,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated.")
    ] = None,
    sweeps: Annotated[
        list[str] | None, typer.Option("--sweep", metavar="NAME=A,B,C", help="Try each value of one parameter.")
    ] = None,
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Measure lists on the store's own feedback, beside simple ones. Nothing in the store changes."""
    from tastegraph.evaluation.comparing import compare, usual_methods, usual_split
    from tastegraph.evaluation.methods import entries_for
    from tastegraph.evaluation.stored import read_stored

    overrides, sweep = parse_assignments(assignments), _parse_sweep(sweeps)
    named = entries_for(methods or ["default"], overrides, sweep, by_rating)  # a slip is named before a long read

    def run(progress: Progress) -> Report:
        with opened_store() as database:
            stored = read_stored(database, part_of(progress, 0, 0.05))
        at = tuple(sorted(set(lengths or Listing.lengths))) if lists else ()
        listing = Listing(at, liked_from, list_users, database.settings.new_item_share)
        splitting = Splitting("replay", folds, test_share, repeats, seed)
        splitting = replace(splitting, split=split or usual_split(stored, named, splitting, listing))
        entries = entries_for(methods or usual_methods(stored, splitting.split), overrides, sweep, by_rating)
        axis = sweep.parameter if sweep else None
        return compare(stored, entries, axis, splitting, listing, part_of(progress, 0.05, 1))

    _publish(run, json_file, html_file)


def experiment(
    paper: Annotated[Literal["spgraph", "rit-ua"], typer.Argument(help="Yin et al. 2016, or Fan et al. 2017.")],
    path: Annotated[Path, typer.Argument(exists=True, help="A MovieLens folder or zip.")],
    repeats: Repeats = 1,
    seed: Seed = 0,
    json_file: JsonFile = None,
    html_file: Annotated[
        Path | None, typer.Option("--html", help="The report with plots. Unless told: PAPER-DATA.html here.")
    ] = None,
) -> None:
    """Rerun a paper's experiments on MovieLens. The store is not used."""
    from tastegraph.evaluation import rit_ua_paper, spgraph_paper
    from tastegraph.evaluation.stored import read_movielens_data

    rerun = {"spgraph": spgraph_paper.rerun, "rit-ua": rit_ua_paper.rerun}[paper]
    html_file = html_file or Path(f"{paper}-{path.resolve().stem}.html")
    _publish(lambda progress: rerun(read_movielens_data(path, progress), repeats, seed, progress), json_file, html_file)


def _parse_sweep(sweeps: list[str] | None) -> Sweep | None:
    from tastegraph.evaluation.methods import Sweep

    if not sweeps:
        return None
    name, _, values = sweeps[0].partition("=")
    labels = [value.strip() for value in values.split(",")]
    if len(sweeps) > 1 or not name or not all(labels):
        raise InvalidInputError("--sweep: give one parameter and its values, such as --sweep restart=0.2,0.5,0.8")
    return Sweep(name, {label: parse_assignments([f"{name}={label}"])[name] for label in labels})


def _publish(run: Callable[[Progress], Report], json_file: Path | None, html_file: Path | None) -> None:
    """The files are opened first, so that a wrong path does not cost the whole run."""
    from tastegraph.files.writers import open_output

    if json_file and json_file == html_file:
        raise InvalidInputError("--json and --html name the same file. Give each its own.")
    formats = {json_file: _as_json, html_file: _as_html}
    with ExitStack() as stack:
        files = {path: stack.enter_context(open_output(path)) for path in formats if path}
        with progress_bar() as progress:
            report = run(progress)
        if STANDARD_STREAM not in files:
            _print_report(report)
        for path, file in files.items():
            file.write(formats[path](report).encode())
    for path in files.keys() - {STANDARD_STREAM}:
        typer.echo(f"Wrote {path}.", err=True)


def _as_json(report: Report) -> str:
    return json.dumps(report.as_json(), indent=2, allow_nan=False) + "\n"


def _as_html(report: Report) -> str:
    from tastegraph.evaluation.page import render_page

    return render_page(report)


def _print_report(report: Report) -> None:
    print(report.title, *report.notes, *report.legend, sep="\n")
    for section in report.sections:
        print("", section.title, *section.notes, sep="\n")
        if section.results:
            _print_in_parts(*section.table())
    if report.verdict:
        print("", report.verdict, sep="\n")


def _print_in_parts(headings: list[str], rows: list[list[str]]) -> None:
    """Columns that do not fit the terminal go in a further table, under the same names."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    widths = [max(map(len, column)) + COLUMN_GAP for column in zip(headings, *rows, strict=True)]
    parts = [[0]]
    for place in range(1, len(headings)):
        if sum(widths[shown] for shown in parts[-1]) + widths[place] > room:
            parts.append([0])
        parts[-1].append(place)
    for part in parts:
        print()
        print_table([headings[place] for place in part], ([row[place] for place in part] for row in rows))
