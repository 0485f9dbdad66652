"""`keys`: create, list and revoke API keys."""

import sys
from typing import Annotated, Literal

import typer

from tastegraph.cli.output import print_table
from tastegraph.cli.store import opened_store

app = typer.Typer(help="Create, list and revoke API keys.")


@app.callback(invoke_without_command=True)
def list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_keys()


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="What the key is for.")] = "unnamed",
    scope: Annotated[
        Literal["public", "read", "write", "admin"],
        typer.Option(help="Each includes those before it. Only a public key may go in a page."),
    ] = "read",
) -> None:
    """Make a key and print it. Only its hash is stored."""
    from tastegraph.store.keys import create_key

    with opened_store() as database:
        key, secret = create_key(database, name, scope)
    print(f"Key {key.id} has {scope} scope. Keep it now; it cannot be shown again.", file=sys.stderr)
    print(secret)


@app.command("list")
def list_keys() -> None:
    """Show the stored keys' names and scopes."""
    from tastegraph.store import keys

    with opened_store() as database, database.read() as connection:
        rows = [(key.id, key.name, key.scope, f"{key.created_at:%Y-%m-%d %H:%M}") for key in keys.list_keys(connection)]
    if rows:
        print_table(("Id", "Name", "Scope", "Created (UTC)"), rows)
    else:
        print("No key is stored. Make one with: tastegraph keys create NAME --scope read")


@app.command()
def revoke(key_id: Annotated[int, typer.Argument(metavar="ID")]) -> None:
    """Make a key stop working, on every server."""
    from tastegraph.store.keys import revoke_key

    with opened_store() as database:
        revoke_key(database, key_id)
    print(f"Key {key_id} is revoked.")
