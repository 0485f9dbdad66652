"""`recommend`: one user's list, as a server would give it."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from tastegraph.cli.list_options import with_list_options
from tastegraph.cli.output import print_table
from tastegraph.cli.store import opened_store
from tastegraph.serving.options import CommandOptions

if TYPE_CHECKING:
    from tastegraph.serving.answers import Entry

SIGNALS_SHOWN = 3


@with_list_options
def recommend(
    options: CommandOptions,
    user: Annotated[str | None, typer.Argument(metavar="[USER]", help="By default, a new visitor.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as the API gives it.")] = False,
) -> None:
    """Show a user's list. Filters, exclusions, boosts and caps may be given more than once."""
    from tastegraph.serving import lists
    from tastegraph.serving.loading import open_live
    from tastegraph.serving.request import request_of_command

    with opened_store() as database:
        live = open_live(database)
    if options.explain and not as_json:  # a signal's own causes may be items that the user disliked
        options = options.model_copy(update={"because": True})
    answer = lists.answer(live, request_of_command(options, user))
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    if user is not None and live.users.current_id(user) not in live.users.keys:
        typer.echo("The store does not know this user, so the list is that of a new one.", err=True)
    if live.model is None:
        typer.echo("There is no model yet, so these are the popular items. Run: tastegraph train", err=True)
    extras = {"Rating": options.predict, "Because": options.because, "Strongest signals": options.explain}
    headings = ["Item", "Title", "Score", "Source", *options.fields, *filter(extras.get, extras)]
    print_table(headings, (_row(entry, options) for entry in answer["items"]))


def _row(entry: Entry, options: CommandOptions) -> list[str | None]:
    from tastegraph.store.attributes import as_text, values_of

    row = [entry["item_id"], entry["title"], f"{entry['score']:.3f}", entry["source"]]
    row += [", ".join(map(as_text, values_of(entry["attributes"].get(name, [])))) for name in options.fields]
    if "predicted_rating" in entry:
        row.append(f"{entry['predicted_rating']:.2f}")
    if "because" in entry:
        row.append(entry["because"]["text"])
    if "reasons" in entry:
        row.append(", ".join(f"{each['signal']} {each['share']:+.2f}" for each in entry["reasons"][:SIGNALS_SHOWN]))
    return row
