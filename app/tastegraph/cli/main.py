"""The `tastegraph` command. Commands import what they need when they run, so that help is quick."""

import atexit
import gc
import sys

import typer

from tastegraph.cli import (
    demo,
    evaluating,
    exporting,
    importing,
    keys,
    models,
    placements,
    recommend,
    results,
    serve,
    training,
    upkeep,
)
from tastegraph.cli.list_options import ListCommand
from tastegraph.errors import TastegraphError

app = typer.Typer(
    help="A self-hosted recommendation service. Settings are TASTEGRAPH_* environment variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.add_typer(importing.app, name="import")
app.add_typer(exporting.app, name="export")
app.command()(training.train)
app.command()(serve.serve)
app.command()(training.worker)
app.command()(results.results)
app.command(cls=ListCommand)(recommend.recommend)
app.add_typer(placements.app, name="placements")
app.command()(evaluating.evaluate)
app.command()(evaluating.experiment)
app.add_typer(models.app, name="models")
app.add_typer(keys.app, name="keys")
app.command()(upkeep.backup)
app.command()(upkeep.restore)
app.command()(upkeep.delete_events)


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # or Python would spend a tenth of a second collecting the libraries as it exits
    try:
        app(arguments, prog_name="tastegraph")
    except (TastegraphError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
