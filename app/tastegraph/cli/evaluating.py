"""`evaluate` and `experiment`."""

import json
import math
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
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
    from tastegraph.evaluation.comparing import Sweep
    from tastegraph.evaluation.report import Report

Repeats = Annotated[int, typer.Option(min=1, max=100, help="Split afresh this many times.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same splits.")]
JsonFile = Annotated[Path | None, typer.Option("--json", help="Write the results as JSON; - for standard output.")]
HtmlFile = Annotated[Path | None, typer.Option("--html", help="Write a report with plots, as one file.")]

COLUMN_GAP = 3
METHOD_HELP = (
    "default, spgraph, rit-ua; ubcf, ibcf, hcf, tncf, mscf; pearson, adjusted-cosine, pip, nhsm; popularity, bias. "
    "May be repeated. Unless told: default and the last two."
)


def evaluate(
    methods: Annotated[list[str] | None, typer.Option("--method", "-m", metavar="NAME", help=METHOD_HELP)] = None,
    split: Annotated[Split | None, typer.Option(help="Unless told: latest, or k-fold if there are no times.")] = None,
    folds: Annotated[int, typer.Option(min=2, max=100, help="For k-fold.")] = Splitting.folds,
    test_share: Annotated[
        float, typer.Option(min=0.001, max=0.9, help="The share that the other splits hold out.")
    ] = Splitting.test_share,
    repeats: Repeats = 1,
    seed: Seed = 0,
    lengths: Annotated[
        list[int] | None, typer.Option("--at", min=1, max=1_000, help="A list length, 10 unless told. May be repeated.")
    ] = None,
    lists: Annotated[bool, typer.Option(help="Without lists, only ratings are predicted, which is faster.")] = True,
    list_users: Annotated[int, typer.Option(min=1, help="The most users a fold who get a list.")] = Listing.most_users,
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
    """Measure methods on feedback held out of the store's data. Nothing in the store changes."""
    from tastegraph.evaluation.comparing import compare, entries_for, usual_methods
    from tastegraph.evaluation.corpus import read_corpus

    overrides, sweep = parse_assignments(assignments), _parse_sweep(sweeps)
    entries_for(methods or ["default"], overrides, sweep)  # a slip is named before a long read

    def run(progress: Progress) -> Report:
        with opened_store() as database:
            corpus = read_corpus(database, part_of(progress, 0, 0.05))
        entries = entries_for(methods or usual_methods(corpus), overrides, sweep, by_rating)
        splitting = Splitting(split or ("latest" if corpus.has_times else "k-fold"), folds, test_share, repeats, seed)
        at = tuple(sorted(set(lengths or Listing.lengths))) if lists else ()
        listing = Listing(at, liked_from, list_users, database.settings.new_item_share)
        axis = sweep.parameter if sweep else None
        return compare(corpus, entries, axis, splitting, listing, part_of(progress, 0.05, 1))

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
    from tastegraph.evaluation.corpus import read_movielens_corpus

    rerun = {"spgraph": spgraph_paper.rerun, "rit-ua": rit_ua_paper.rerun}[paper]
    html_file = html_file or Path(f"{paper}-{path.resolve().stem}.html")
    _publish(
        lambda progress: rerun(read_movielens_corpus(path, progress), repeats, seed, progress), json_file, html_file
    )


def _parse_sweep(sweeps: list[str] | None) -> Sweep | None:
    from tastegraph.evaluation.comparing import Sweep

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
