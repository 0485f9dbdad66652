"""Every version of every placement. The store holds them as JSON; `serving.placements` says what they mean."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import JSON, BigInteger, Column, Connection, Integer, Table, delete, func, insert, select, tuple_

from tastegraph.errors import ConflictError, InvalidInputError, NotFoundError
from tastegraph.store.database import Database
from tastegraph.store.results.tables import ab_tests
from tastegraph.store.tables import Name, metadata, part_of_key, required
from tastegraph.store.times import from_stored, now
from tastegraph.store.transaction import Transaction, writing

MAX_PLACEMENTS = 500
VERSIONS_KEPT = 100  # of each placement

type Definition = dict[str, Any]

# A deletion is a version with no definition, so that it can be undone and no number is used twice.
placements = Table(
    "placements",
    metadata,
    part_of_key("name", Name),
    part_of_key("version", Integer),
    Column("definition", JSON(none_as_null=True)),
    required("created_at", BigInteger),
)

_row = placements.c
_LATEST = select(placements).where(
    tuple_(_row.name, _row.version).in_(select(_row.name, func.max(_row.version)).group_by(_row.name))
)


class PlacementVersion(NamedTuple):
    name: str
    version: int
    definition: Definition | None
    created_at: datetime


def read_placements(connection: Connection) -> dict[str, PlacementVersion]:
    """The latest version of each one that is not deleted, in order of name."""
    return {name: latest for name, latest in _latest(connection).items() if latest.definition is not None}


def read_versions(connection: Connection, name: str) -> list[PlacementVersion]:
    """Newest first."""
    rows = connection.execute(select(placements).where(_row.name == name).order_by(_row.version.desc())).all()
    if not rows:
        raise no_placement(name)
    return [_version(row) for row in rows]


def save_placements(database: Database, definitions: Mapping[str, Definition], prune: bool = False) -> int:
    """All of them or none; returns the revision. `prune` deletes every other placement."""
    with writing(database) as transaction:
        others = dict.fromkeys(read_placements(transaction.connection)) if prune else {}
        return add_versions(transaction, {**others, **definitions})


def delete_placement(database: Database, name: str) -> int:
    with writing(database) as transaction:
        if name not in read_placements(transaction.connection):
            raise no_placement(name)
        return add_versions(transaction, {name: None})


def restore_placement(database: Database, name: str, version: int | None = None) -> int:
    """Save an earlier version again as the newest; by default, the one before the latest change."""
    with writing(database) as transaction:
        versions = read_versions(transaction.connection, name)
        kept = {each.version: each.definition for each in versions if each.definition is not None}
        wanted = next((each for each in kept if each < versions[0].version), None) if version is None else version
        if wanted is None or wanted not in kept:
            known = ", ".join(map(str, sorted(kept)))
            raise InvalidInputError(f"version: {name!r} has no such earlier version. Those kept are {known}.")
        return add_versions(transaction, {name: kept[wanted]})


def add_versions(transaction: Transaction, definitions: Mapping[str, Definition | None]) -> int:
    """The one write rule. A definition that is already the latest makes no new version."""
    connection, latest = transaction.connection, _latest(transaction.connection)
    for name, definition in definitions.items():
        if name not in latest or latest[name].definition != definition:
            _refuse_if_tested(connection, name)
            version = latest[name].version + 1 if name in latest else 1
            connection.execute(insert(placements).values((name, version, definition, now())))
            connection.execute(delete(placements).where(_row.name == name, _row.version <= version - VERSIONS_KEPT))
    if len(read_placements(connection)) > MAX_PLACEMENTS:
        raise InvalidInputError(f"placements: a store holds at most {MAX_PLACEMENTS}. Delete some first.")
    transaction.update_state(placements_revision=transaction.state.revision)
    return transaction.state.revision


def _refuse_if_tested(connection: Connection, name: str) -> None:
    running = select(ab_tests.c.name).where(ab_tests.c.placement == name, ab_tests.c.stopped_at.is_(None))
    if test := connection.scalar(running):
        raise ConflictError(
            f"The A/B test {test!r} is running on {name!r}, and a change would mix its results. Stop it first."
        )


def no_placement(name: str) -> NotFoundError:
    return NotFoundError(f"There is no placement {name!r}. List the placements to see their names.")


def _latest(connection: Connection) -> dict[str, PlacementVersion]:
    return {row.name: _version(row) for row in connection.execute(_LATEST.order_by(_row.name))}


def _version(row: Any) -> PlacementVersion:
    return PlacementVersion(row.name, row.version, row.definition, from_stored(row.created_at))
