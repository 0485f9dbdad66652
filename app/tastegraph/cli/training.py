"""`train` and `worker`."""

import time
from contextlib import nullcontext
from typing import Annotated, Literal

import typer

from tastegraph.cli.models import describe_scores
from tastegraph.cli.output import progress_bar
from tastegraph.cli.store import opened_store
from tastegraph.errors import ConflictError, InvalidInputError


def train(
    method: Annotated[
        Literal["default", "spgraph", "rit-ua"], typer.Option(help="The last two are the papers' methods, unblended.")
    ] = "default",
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated.")
    ] = None,
    spark: Annotated[
        str | None, typer.Option(metavar="MASTER_URL", help="Compute similarities and propagation on a Spark cluster.")
    ] = None,
) -> None:
    """Train a model version on the store's data, and make it the active one."""
    from tastegraph.jobs.running import train_now
    from tastegraph.sparse.blocks import run_on_threads
    from tastegraph.sparse.spark import spark_blocks
    from tastegraph.store.state import read_state

    started = time.monotonic()
    parameters = parse_assignments(assignments)
    blocks = spark_blocks(spark) if spark else nullcontext(run_on_threads)
    with opened_store() as database, blocks as run_blocks, progress_bar() as progress:
        version = train_now(database, method, parameters, progress, run_blocks)
        with database.read() as connection:
            active = read_state(connection).active_model_id
    if version.id != active:
        cause = version.objection or "Another was activated after this training was asked for."
        raise ConflictError(
            f"Model {version.id} did not replace the active one: {cause}\n"
            f"To use it all the same: tastegraph models activate {version.id}"
        )
    seconds = time.monotonic() - started
    print(f"Model {version.id} is active: {method}, {version.feedback_rows:,} rows of feedback, {seconds:.1f} s.")
    if scores := describe_scores(version.report):
        print(f"On held-out rows: {scores}.")
    if version.objection:
        print(f"It serves only because there is no other: {version.objection}")


def parse_assignments(assignments: list[str] | None) -> dict[str, str | None]:
    """The values stay text, for the parameters' own validation to read."""
    parts = [assignment.partition("=") for assignment in assignments or ()]
    for name, _, value in parts:
        if not name or not value:
            raise InvalidInputError(f"--set {name}: give a name and a value, such as --set restart=0.7")
    return {name: None if value.lower() in ("none", "null") else value for name, _, value in parts}


def worker() -> None:
    """Run training jobs, and retrain as the data changes. Serves nothing."""
    from tastegraph.jobs.children import stop_on_signals
    from tastegraph.jobs.worker import work
    from tastegraph.logs import configure_logging

    stop = stop_on_signals()
    with opened_store() as database:
        configure_logging(database.settings.log_json)
        work(database, stop)
