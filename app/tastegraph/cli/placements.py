"""`placements`: keep them in a file, undo a change, and see a page."""

import json
import sys
import time
from typing import Annotated

import typer

from tastegraph.cli.output import print_table, printable
from tastegraph.cli.store import opened_store
from tastegraph.errors import InvalidInputError

app = typer.Typer(help="List, export, import and preview placements.", no_args_is_help=True)


@app.command("list")
def list_placements() -> None:
    """Show each placement's list and version."""
    from tastegraph.serving.placements import read_spots

    with opened_store() as database, database.read() as connection:
        spots = read_spots(connection).values()
    rows = [(s.name, s.placement.list, len(s.placement.rules), s.version, f"{s.updated_at:%F %H:%M}") for s in spots]
    if rows:
        print_table(("Name", "List", "Rules", "Version", "Changed (UTC)"), rows)
    else:
        print("No placement is stored. Make one on the dashboard, or with: tastegraph placements import FILE")


@app.command()
def export() -> None:
    """Print all of them as JSON, to keep in git."""
    from tastegraph.serving.placements import read_spots

    with opened_store() as database, database.read() as connection:
        placements = [{"name": spot.name, **spot.placement.definition()} for spot in read_spots(connection).values()]
    print(json.dumps({"placements": placements}, indent=2))


@app.command("import")
def import_placements(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="As `export` prints it; - for standard input.")],
    prune: Annotated[bool, typer.Option("--prune", help="Delete the placements that the file lacks.")] = False,
) -> None:
    """Save all the file's placements, or none. Servers follow at once."""
    from pydantic import ValidationError

    from tastegraph.serving.loading import open_live
    from tastegraph.serving.placements import PlacementFile, checked_definitions, read_spots, warnings_for
    from tastegraph.store.placements import save_placements

    try:
        placements = PlacementFile.model_validate_json(file.read()).placements
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc'])) or 'FILE'}: {each['msg']}" for each in error.errors())
        raise InvalidInputError("; ".join(faults)) from None
    with opened_store() as database:
        live = open_live(database)
        with database.read() as connection:
            spots = read_spots(connection)
        save_placements(database, checked_definitions(live, spots, placements), prune)
    for placement in placements:
        for warning in warnings_for(live, placement):
            print(f"{placement.name}: {warning}", file=sys.stderr)
    print(f"Saved: {', '.join(placement.name for placement in placements) or 'none'}.")


@app.command()
def undo(name: str, version: Annotated[int | None, typer.Option(help="By default, the one before.")] = None) -> None:
    """Save an earlier version again, as the newest."""
    from tastegraph.store.placements import restore_placement

    with opened_store() as database:
        restore_placement(database, name, version)
    print(f"{name} is as it was before.")


@app.command()
def delete(name: str) -> None:
    """Delete one. `undo` brings it back."""
    from tastegraph.store.placements import delete_placement

    with opened_store() as database:
        delete_placement(database, name)
    print(f"{name} is deleted.")


@app.command()
def preview(
    name: str,
    user: Annotated[str | None, typer.Option(help="By default, a new visitor.")] = None,
    item: Annotated[list[str] | None, typer.Option(help="The page's item. Repeat it for a basket.")] = None,
    at: Annotated[str | None, typer.Option(help="The date or time for rules and rotation; by default, now.")] = None,
) -> None:
    """Show the row, and what each rule did to it."""
    from tastegraph.serving import preview
    from tastegraph.serving.loading import open_live
    from tastegraph.serving.page import PageRequest
    from tastegraph.serving.placements import read_spots
    from tastegraph.serving.rules import as_time

    if (now := time.time() if at is None else as_time(at)) is None:
        raise InvalidInputError("--at: give a date such as 2027-02-01, or a time such as 2027-02-01T09:00.")
    with opened_store() as database:
        with database.read() as connection:
            spot = read_spots(connection)[name]
        live = open_live(database)
    shown = preview.preview(
        live, spot, PageRequest.model_construct(placements=[name], user_id=user, item_ids=item or []), now
    )
    print_table(("Item", "Title", "Placed"), ((e["item_id"], e["title"], "; ".join(how)) for e, how in shown.items))
    for number, (rule, fate) in enumerate(zip(spot.placement.rules, shown.rules, strict=True), 1):
        print(printable(f"Rule {number}, {' '.join(rule.action)}. {fate}"))
