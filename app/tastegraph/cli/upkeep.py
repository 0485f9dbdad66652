"""`backup`, `restore` and `delete-events`."""

from pathlib import Path
from typing import Annotated

import typer

from tastegraph.cli.store import opened_store


def backup(file: Path) -> None:
    """Copy a SQLite store to a new file. Servers may go on writing."""
    from tastegraph.settings import load_settings
    from tastegraph.store.backup import back_up

    back_up(load_settings(), file)
    print(f"Backed up to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore(file: Path) -> None:
    """Replace a SQLite store with a backup. Erased users stay erased, and revoked keys revoked."""
    from tastegraph.settings import load_settings
    from tastegraph.store.backup import restore

    carried = restore(load_settings(), file)
    print(f"Restored from {file}.")
    if carried:
        print(f"Users erased again: {carried.erased_users:,}. Keys revoked again: {carried.revoked_keys:,}.")
    else:
        print("The store that was backed up is not here, so repeat any erasures and revocations made since.")


def delete_events(
    older_than_days: Annotated[float | None, typer.Option(help="Only events older than this.")] = None,
    types: Annotated[list[str] | None, typer.Option("--type", help="Only this type. May be repeated.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and delete nothing.")] = False,
) -> None:
    """Delete events by age and type, and the users whom that leaves with nothing."""
    from tastegraph.store import retention

    with opened_store() as database:
        deleted = retention.delete_events(database, older_than_days, types or (), dry_run)
    verb = "Would delete" if dry_run else "Deleted"
    print(f"{verb} {deleted.events:,} events, and {deleted.users:,} users who had nothing else.")
