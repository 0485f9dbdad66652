"""`recommend`: one user's list, as a server would give it. Its options also serve `export recommendations`."""

import json
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tastegraph.cli.output import print_table
from tastegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from tastegraph.serving.answers import Cause, Entry
    from tastegraph.serving.options import PersonalOptions

CAUSES_SHOWN = 3

Length = Annotated[int, typer.Option("--n", "-n", help="How many items.")]
Where = Annotated[
    list[str] | None,
    typer.Option(help="A filter: genres:Comedy, 'genres:Comedy|Drama', -genres:War, year:1990..1999 or tag:funny."),
]
Exclude = Annotated[list[str] | None, typer.Option(help="An item id to leave out.")]
Boost = Annotated[list[str] | None, typer.Option(help="A filter and a factor: 'genres:Comedy^2'.")]
Cap = Annotated[list[str] | None, typer.Option(help="brand:2 allows at most two items of any one brand.")]
Repeats = Annotated[bool, typer.Option("--repeats", help="Allow items that the user has already seen.")]
Horizon = Annotated[str, typer.Option(help="soon, or next to rank for the very next pick.")]
Predict = Annotated[bool, typer.Option("--predict", help="Add each item's predicted rating.")]
Explain = Annotated[bool, typer.Option("--explain", help="Add the reasons behind each score.")]


def list_options(**given: Any) -> PersonalOptions:
    from pydantic import ValidationError

    from tastegraph.serving.options import PersonalOptions

    try:
        return PersonalOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InvalidInputError("; ".join(f"--{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None


def recommend(
    user: Annotated[str, typer.Argument(metavar="USER")],
    n: Length = 10,
    where: Where = None,
    exclude: Exclude = None,
    boost: Boost = None,
    cap: Cap = None,
    repeats: Repeats = False,
    horizon: Horizon = "soon",
    predict: Predict = False,
    explain: Explain = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as the API gives it.")] = False,
) -> None:
    """Show a user's list. Filters, exclusions, boosts and caps may be given more than once."""
    from tastegraph.serving.loading import open_live
    from tastegraph.serving.personal import for_user
    from tastegraph.store.opening import open_database

    rules = {"where": where, "exclude": exclude, "boost": boost, "cap": cap}
    options = list_options(n=n, repeats=repeats, horizon=horizon, predict=predict, explain=explain, **rules)
    with closing(open_database()) as database:
        live = open_live(database)
    answer = for_user(live, user, options)
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    if user not in live.users.keys:
        typer.echo("The store does not know this user, so the list is that of a new one.", err=True)
    if live.model is None:
        typer.echo("There is no model yet, so these are the popular items. Run: tastegraph train", err=True)
    headings = ["Item", "Title", "Score", "Source", *["Rating"] * predict, *["Because"] * explain]
    print_table(headings, map(_row, answer["items"]))


def _row(entry: Entry) -> list[str | None]:
    row = [entry["item_id"], entry["title"], f"{entry['score']:.3f}", entry["source"]]
    if "predicted_rating" in entry:
        row.append(f"{entry['predicted_rating']:.2f}")
    if "reasons" in entry:
        causes = [cause for signal in entry["reasons"] for cause in signal["because"] if cause["share"] > 0]
        names = dict.fromkeys(filter(None, map(_name, sorted(causes, key=lambda cause: -cause["share"]))))
        row.append("; ".join(list(names)[:CAUSES_SHOWN]) or "popularity")
    return row


def _name(cause: Cause) -> str | None:
    if "attribute" in cause:
        return f"{cause['attribute']}: {cause['value']}"
    return cause.get("title") or cause.get("item_id") or cause.get("tag")
