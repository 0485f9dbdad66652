"""Model versions: saving, activating, loading and pruning."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError
from sqlalchemy import Connection, delete, exists, insert, select, update

from tastegraph.errors import ConflictError, NotFoundError, UnavailableError
from tastegraph.model.format import FORMAT, pack, unpack
from tastegraph.model.model import Model
from tastegraph.progress import Progress, silent
from tastegraph.settings import Settings
from tastegraph.sparse.rows import Array
from tastegraph.store.chunks import DamagedModelError, Packed, assemble, split
from tastegraph.store.database import Database
from tastegraph.store.state import State, read_state
from tastegraph.store.statements import execute_rows, is_serial
from tastegraph.store.tables import erasures, jobs, model_chunks, models
from tastegraph.store.times import DAY, HOUR, now
from tastegraph.store.transaction import Transaction, writing

logger = logging.getLogger(__name__)

Status = Literal["ready", "rejected", "damaged"]
PARTIAL = "partial"  # being saved or being deleted; no caller sees such a version


@dataclass(frozen=True)
class Origin:
    """What a version was trained on."""

    data_time: int  # when the store was read
    data_revision: int
    feedback_written: int
    feedback_rows: int


@dataclass(frozen=True)
class Version(Origin):
    id: int
    status: Status
    method: str
    parameters: dict[str, Any]  # those that were asked for; `report` has them all
    report: dict[str, Any]
    objection: str | None
    size: int  # bytes
    created_at: int
    format: int
    chosen_at: int  # when it was last activated by hand, or 0


def list_versions(connection: Connection) -> list[Version]:
    """Newest first."""
    rows = connection.execute(select(models).where(models.c.status != PARTIAL).order_by(models.c.id.desc()))
    return [Version(**row) for row in rows.mappings()]


def get_version(connection: Connection, model_id: int) -> Version:
    query = select(models).where(models.c.id == model_id, models.c.status != PARTIAL)
    if is_serial(model_id) and (row := connection.execute(query).mappings().first()):
        return Version(**row)
    raise NotFoundError(
        f"There is no model {model_id}. It may have been pruned; list the versions to see what is kept."
    )


def active_version(connection: Connection) -> Version | None:
    active = read_state(connection).active_model_id
    return None if active is None else get_version(connection, active)


def save_version(
    database: Database,
    model: Model,
    parameters: Mapping[str, Any],
    origin: Origin,
    fence: Callable[[Connection], object] = lambda _: None,
    progress: Progress = silent,
) -> int:
    """Store a model out of sight. `publish` makes it a version. `fence` may refuse each transaction, by raising."""
    info, arrays = pack(model)
    size = sum(array.nbytes for array in arrays.values())
    described = {"method": model.method, "parameters": parameters, "report": model.report, "objection": model.objection}
    statement = insert(models).values(
        status=PARTIAL, format=FORMAT, size=size, created_at=now(), **described, **vars(origin)
    )
    with database.write() as connection:
        fence(connection)
        model_id: int = connection.execute(statement.returning(models.c.id)).scalar_one()
    saved = 0
    for chunk in split(info, arrays):
        progress("Saving the model", min(saved / max(size, 1), 1))
        with database.write() as connection:
            fence(connection)
            execute_rows(connection, insert(model_chunks), [(model_id, *chunk)])
        saved += len(chunk.data)
    return model_id


def publish(transaction: Transaction, model_id: int, status: Status) -> None:
    transaction.connection.execute(update(models).where(models.c.id == model_id).values(status=status))


def load_version(database: Database, model_id: int) -> Packed:
    with database.read() as connection:
        return _read_model(connection, get_version(connection, model_id))


def _read_model(connection: Connection, version: Version) -> Packed:
    mismatch = f"Model {version.id} is in format {version.format}, and this release reads format {FORMAT}."
    if version.format > FORMAT:  # sound, so it must not be marked as damaged
        raise ConflictError(f"{mismatch} Upgrade Tastegraph, or train again.")
    if version.format < FORMAT:
        raise DamagedModelError(f"{mismatch} Train again.")
    packed = assemble(connection, version.id)
    try:
        unpack(*packed)
    except ValidationError as error:
        raise DamagedModelError(f"Model {version.id} lacks parts that this release needs. Train again.") from error
    return packed


def load_active(database: Database) -> tuple[Version, dict[str, Any], dict[str, Array]] | None:
    """The active version; or, if that is damaged, the newest sound one, which then becomes active."""
    with database.read() as connection:
        state = read_state(connection)
        damaged, loaded = [], None
        for version in _fallback_order(connection, state):
            try:
                loaded = version, *_read_model(connection, version)
                break
            except DamagedModelError as error:
                logger.error("%s", error)
                damaged.append(version.id)
    if damaged:
        # Serving matters more than recording it; the next process to load will try again.
        with suppress(UnavailableError), writing(database) as transaction:
            for model_id in damaged:
                publish(transaction, model_id, "damaged")
            if transaction.state.active_model_id in damaged:
                transaction.update_state(active_model_id=loaded[0].id if loaded else None, held=False)
    return loaded


def _fallback_order(connection: Connection, state: State) -> list[Version]:
    """The active version, those before it, then those that it was rolled back from."""
    if (active := state.active_model_id) is None:
        return []
    usable = (version for version in list_versions(connection) if version.status == "ready" or version.id == active)
    return sorted(usable, key=lambda version: version.id > active)


def activate(database: Database, model_id: int) -> int:
    """Choose a version by hand. If a newer one is kept, this is a rollback, and holds until someone retrains."""
    load_version(database, model_id)
    with writing(database) as transaction:
        if get_version(transaction.connection, model_id).status == "damaged":
            raise ConflictError(f"Model {model_id} is damaged. Choose another, or train again.")
        newest = max(v.id for v in list_versions(transaction.connection) if v.status == "ready" or v.id == model_id)
        transaction.connection.execute(update(models).where(models.c.id == model_id).values(chosen_at=now()))
        transaction.update_state(active_model_id=model_id, held=model_id < newest)
    return transaction.state.revision


def must_be_replaced(connection: Connection, active: Version, settings: Settings, time: int) -> bool:
    """Whether it has known an erased user for too long. One chosen by hand gets the usual time again, up to a limit."""
    usual, limit = time - settings.retrain_hours * HOUR, time - settings.erasure_days * DAY
    return _knew_one_erased_by(connection, active, limit if active.chosen_at > usual else max(usual, limit))


def _knew_one_erased_by(connection: Connection, version: Version, time: float) -> bool:
    since = erasures.c.time.between(version.data_time, int(time))
    return version.data_time <= time and bool(connection.scalar(select(exists().where(since))))


def prune_versions(database: Database) -> None:
    """Delete what is not worth keeping. What is once marked for that can never be wanted again, so anyone may."""
    with database.read() as connection:
        if not _unwanted(connection, database.settings):
            return
    with writing(database) as transaction:  # so that none is activated meanwhile
        unwanted = _unwanted(transaction.connection, database.settings)
        transaction.connection.execute(update(models).where(models.c.id.in_(unwanted)).values(status=PARTIAL))
        if transaction.state.active_model_id in unwanted:
            logger.error("The active model was withdrawn: it knew an erased user, and no new one could be trained.")
            transaction.update_state(active_model_id=None, held=False)
    for model_id in unwanted:
        _delete(database, model_id)


def _unwanted(connection: Connection, settings: Settings) -> set[int]:
    versions, limit = list_versions(connection), now() - settings.erasure_days * DAY
    clean = [version for version in versions if not _knew_one_erased_by(connection, version, limit)]
    # Rejected versions must not crowd out those that a rollback would need, so only the newest of them stays.
    kept = [version for version in clean if version.status == "ready"][: settings.keep_models] + clean[:1]
    if (active := active_version(connection)) and (active in clean or not _is_irreplaceable(connection, active)):
        kept.append(active)
    stored = set(connection.scalars(select(models.c.id).union(select(model_chunks.c.model_id))))
    if connection.scalar(select(exists().where(jobs.c.status == "running"))):  # it may be saving a partial one
        stored = {version.id for version in versions}
    return stored - {version.id for version in kept}


def _is_irreplaceable(connection: Connection, active: Version) -> bool:
    failed = jobs.c.reason == "erasure", jobs.c.status == "failed", jobs.c.model_id.is_(None)
    return bool(connection.scalar(select(exists().where(*failed, jobs.c.created_at > active.created_at))))


def _delete(database: Database, model_id: int) -> None:
    """An array at a time, so that other writers get their turn."""
    own = model_chunks.c.model_id == model_id
    with database.read() as connection:
        names = connection.scalars(select(model_chunks.c.name).where(own).distinct()).all()
    for name in names:
        with database.write() as connection:
            connection.execute(delete(model_chunks).where(own, model_chunks.c.name == name))
    with database.write() as connection:
        connection.execute(delete(models).where(models.c.id == model_id))
