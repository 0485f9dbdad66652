"""The queue of training jobs, in SQL. One job runs at a time, and its row is the lease that says whose it is.

Its holder renews the lease with a heartbeat. If that stops, because the holder is dead, frozen or cut off, the next to
look takes the job over. The old holder is fenced off: it saves and activates only in a transaction that also changes
the job's row, and `_change` refuses once that row is no longer the one it started.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, RowMapping, delete, func, insert, select, update

from tastegraph.errors import ConflictError, NotFoundError
from tastegraph.model.parameters import Method, parameters_for
from tastegraph.settings import Settings
from tastegraph.store.database import FROZEN_SECONDS, Database, Lock, store_time
from tastegraph.store.state import read_state
from tastegraph.store.statements import is_serial
from tastegraph.store.tables import jobs
from tastegraph.store.times import MICROSECONDS, from_stored, now, to_stored

Status = Literal["queued", "running", "succeeded", "failed"]
Reason = Literal["manual", "no model", "import", "growth", "age", "erasure", "upgrade"]

MAX_ATTEMPTS = 3
MAX_QUEUED = 10
JOBS_KEPT = 1000
HEARTBEATS_PER_LEASE = 6
DIED = "The training process died or froze; it may have run out of memory."


class Request(NamedTuple):
    method: Method
    parameters: Mapping[str, Any]
    reason: Reason
    requested_at: int = 0  # by hand; an automatic request counts as older than any rollback


@dataclass(frozen=True)
class Job:
    id: int
    status: Status
    reason: Reason
    method: Method
    parameters: dict[str, Any]
    stage: str
    progress: float
    attempts: int
    error: str | None
    model_id: int | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    requested_at: datetime
    heartbeat_at: datetime


def _job(row: RowMapping) -> Job:
    times = {name: from_stored(value) for name, value in row.items() if name.endswith("_at") and value is not None}
    fields: dict[str, Any] = dict(row) | times
    return Job(**fields)


def get_job(connection: Connection, job_id: int) -> Job:
    if is_serial(job_id) and (row := connection.execute(select(jobs).where(jobs.c.id == job_id)).mappings().first()):
        return _job(row)
    raise NotFoundError(f"There is no job {job_id}. The latest {JOBS_KEPT:,} are kept.")


def list_jobs(connection: Connection, limit: int = 50) -> list[Job]:
    """Newest first."""
    return [_job(row) for row in connection.execute(select(jobs).order_by(jobs.c.id.desc()).limit(limit)).mappings()]


def jobs_with(connection: Connection, *statuses: Status) -> list[Job]:
    """Oldest first."""
    rows = connection.execute(select(jobs).where(jobs.c.status.in_(statuses)).order_by(jobs.c.id))
    return [_job(row) for row in rows.mappings()]


def job_counts(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status)).all())


def manual_request(method: Method, parameters: Mapping[str, Any] | None) -> Request:
    checked = parameters_for(method, parameters).model_dump(mode="json", include=set(parameters or ()))
    return Request(method, checked, "manual", now())


def enqueue(database: Database, method: Method = "default", parameters: Mapping[str, Any] | None = None) -> Job:
    request = manual_request(method, parameters)
    with database.write(Lock.JOBS) as connection:
        return add(connection, request)


def add(connection: Connection, request: Request) -> Job:
    """If the same training is waiting already, join it: it will see the same data. Needs `Lock.JOBS`."""
    waiting = jobs_with(connection, "queued")
    for job in waiting:
        if (job.method, job.parameters) == (request.method, request.parameters):
            return _change(connection, job, **request._asdict())
    if len(waiting) >= MAX_QUEUED:
        raise ConflictError(f"{MAX_QUEUED} different trainings are waiting. Check that a worker is running.")
    new = insert(jobs).values(status="queued", created_at=now(), **request._asdict())
    job = _job(connection.execute(new.returning(jobs)).mappings().one())
    connection.execute(delete(jobs).where(jobs.c.id <= job.id - JOBS_KEPT, jobs.c.finished_at.is_not(None)))
    return job


def lease_seconds(settings: Settings) -> float:
    return min(FROZEN_SECONDS, settings.stall_seconds)


def make_way(connection: Connection, settings: Settings) -> bool:
    """Whether a job may start, once any whose lease has lapsed is back in the queue. Needs `Lock.JOBS`."""
    for job in jobs_with(connection, "running"):
        # On SQLite no heartbeat can be written during an import.
        renewed = max(to_stored(job.heartbeat_at), read_state(connection).bulk_time)
        if store_time(connection) < renewed + lease_seconds(settings) * MICROSECONDS:
            return False
        retry(connection, job, DIED)
    return True


def start(connection: Connection, job: Job) -> Job:
    fresh = {"stage": "Starting", "progress": 0, "attempts": job.attempts + 1, "error": None}
    return renew(connection, job, status="running", started_at=now(), **fresh)


def renew(connection: Connection, job: Job, **values: Any) -> Job:
    return _change(connection, job, heartbeat_at=store_time(connection), **values)


def finish(connection: Connection, job: Job, error: str | None = None, **values: Any) -> Job:
    return _change(connection, job, status="failed" if error else "succeeded", error=error, finished_at=now(), **values)


def retry(connection: Connection, job: Job, cause: str) -> Job:
    """Queue a job that was cut short again, unless that keeps happening."""
    if job.attempts >= MAX_ATTEMPTS:
        return finish(connection, job, f"{cause} Gave up after {job.attempts} attempts.")
    return _change(connection, job, status="queued", stage="Waiting to be retried", progress=0, error=cause)


def hand_back(connection: Connection, job: Job) -> Job:
    """Return the job of a worker that was told to stop. That does not count as an attempt."""
    return _change(connection, job, status="queued", stage="", progress=0, attempts=job.attempts - 1)


def _change(connection: Connection, job: Job, **values: Any) -> Job:
    started = to_stored(job.started_at) if job.started_at else None
    statement = update(jobs).where(jobs.c.id == job.id, jobs.c.status == job.status, jobs.c.started_at == started)
    if row := connection.execute(statement.values(values).returning(jobs)).mappings().first():
        return _job(row)
    raise ConflictError(f"Job {job.id} was taken over by another worker. Look there for its result.")
