"""`models`: list versions, and roll back."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from tastegraph.cli.output import print_table
from tastegraph.cli.store import opened_store

app = typer.Typer(help="List model versions, or activate one.")

YARDSTICKS = {"ndcg": ("nDCG", "popularity"), "rmse": ("RMSE", "bias baseline")}


def describe_scores(report: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} {score['model']:.3f} ({yardstick} {score['baseline']:.3f})"
        for metric, (name, yardstick) in YARDSTICKS.items()
        if (score := report["validation"].get(metric)) and None not in (score["model"], score["baseline"])
    )


@app.callback(invoke_without_command=True)
def list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models() -> None:
    """Show the versions that are kept, with their scores on held-out rows."""
    from tastegraph.store.state import read_state
    from tastegraph.store.times import from_stored
    from tastegraph.store.versions import list_versions

    with opened_store() as database, database.read() as connection:
        state, versions = read_state(connection), list_versions(connection)
    if not versions:
        print("There is no model yet. Import some feedback, then run: tastegraph train")
        return
    rows = (
        (
            version.id,
            "active" if version.id == state.active_model_id else version.status,
            version.method,
            f"{from_stored(version.created_at):%Y-%m-%d %H:%M}",
            f"{version.feedback_rows:,}",
            f"{version.size / 1e6:.1f} MB",
            describe_scores(version.report),
        )
        for version in versions
    )
    print_table(("Id", "Status", "Method", "Trained (UTC)", "Feedback", "Size", "Scores"), rows)
    if state.held:
        print("A rollback holds: there is no automatic retraining until someone retrains by hand.")


@app.command()
def activate(model_id: Annotated[int, typer.Argument(metavar="ID")]) -> None:
    """Serve this version. A rollback stops automatic retraining until someone retrains by hand."""
    from tastegraph.store import versions

    with opened_store() as database:
        versions.activate(database, model_id)
    print(f"Model {model_id} is active.")
