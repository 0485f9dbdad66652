"""`recommend`: one user's list, as a server would give it."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from tastegraph.cli.list_options import with_list_options
from tastegraph.cli.output import print_table
from tastegraph.cli.store import opened_store
from tastegraph.serving.causes import strongest_causes
from tastegraph.serving.options import PersonalOptions

if TYPE_CHECKING:
    from tastegraph.serving.answers import Entry

CAUSES_SHOWN = 3


@with_list_options
def recommend(
    user: Annotated[str, typer.Argument(metavar="USER")],
    options: PersonalOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as the API gives it.")] = False,
) -> None:
    """Show a user's list. Filters, exclusions, boosts and caps may be given more than once."""
    from tastegraph.serving import lists
    from tastegraph.serving.loading import open_live
    from tastegraph.serving.request import request_for

    with opened_store() as database:
        live = open_live(database)
    answer = lists.answer(live, request_for("recommendations", options, user_id=user))
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    if live.users.current_id(user) not in live.users.keys:
        typer.echo("The store does not know this user, so the list is that of a new one.", err=True)
    if live.model is None:
        typer.echo("There is no model yet, so these are the popular items. Run: tastegraph train", err=True)
    headings = ["Item", "Title", "Score", "Source", *["Rating"] * options.predict, *["Because"] * options.explain]
    print_table(headings, map(_row, answer["items"]))


def _row(entry: Entry) -> list[str | None]:
    row = [entry["item_id"], entry["title"], f"{entry['score']:.3f}", entry["source"]]
    if "predicted_rating" in entry:
        row.append(f"{entry['predicted_rating']:.2f}")
    if "reasons" in entry:
        row.append("; ".join(named.label for named in strongest_causes(entry["reasons"], CAUSES_SHOWN)) or "popularity")
    return row
