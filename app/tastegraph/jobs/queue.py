"""The queue of training jobs, in SQL. Whoever starts or recovers a job holds `lock.training_lock`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, RowMapping, delete, func, insert, select, update

from tastegraph.errors import ConflictError, NotFoundError
from tastegraph.model.parameters import Method, parameters_for
from tastegraph.store.database import Database, Lock
from tastegraph.store.statements import is_serial
from tastegraph.store.tables import jobs
from tastegraph.store.times import from_stored, now, to_stored

Status = Literal["queued", "running", "succeeded", "failed"]
Reason = Literal["manual", "no model", "import", "growth", "age"]

MAX_ATTEMPTS = 3
MAX_QUEUED = 10
JOBS_KEPT = 1000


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
    requested_at: datetime  # by hand, most recently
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


def jobs_with(connection: Connection, status: Status) -> list[Job]:
    """Oldest first."""
    rows = connection.execute(select(jobs).where(jobs.c.status == status).order_by(jobs.c.id))
    return [_job(row) for row in rows.mappings()]


def job_counts(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status)).all())


def enqueue(
    database: Database,
    method: Method = "default",
    parameters: Mapping[str, Any] | None = None,
    reason: Reason = "manual",
) -> Job:
    """Ask for a training. If the same one is waiting already, join it: it will see the same data."""
    checked = parameters_for(method, parameters).model_dump(mode="json", include=set(parameters or ()))
    with database.write(Lock.JOBS) as connection:
        waiting = jobs_with(connection, "queued")
        for job in waiting:
            if (job.method, job.parameters) == (method, checked):
                return _change(connection, job, reason=reason) if reason == "manual" else job
        if len(waiting) >= MAX_QUEUED:
            raise ConflictError(f"{MAX_QUEUED} different trainings are waiting. Check that a worker is running.")
        new = insert(jobs).values(status="queued", reason=reason, method=method, parameters=checked, created_at=now())
        job = _job(connection.execute(new.returning(jobs)).mappings().one())
        connection.execute(delete(jobs).where(jobs.c.id <= job.id - JOBS_KEPT, jobs.c.finished_at.is_not(None)))
        return job


def start(database: Database, job: Job) -> Job:
    with database.write(Lock.JOBS) as connection:
        values = {"stage": "Starting", "progress": 0, "attempts": job.attempts + 1, "error": None}
        return _change(connection, job, status="running", started_at=now(), **values)


def report_progress(database: Database, job: Job, stage: str, done: float) -> None:
    with database.write() as connection:
        _change(connection, job, stage=stage, progress=done)


def finish(connection: Connection, job: Job, error: str | None = None, **values: Any) -> Job:
    return _change(connection, job, status="failed" if error else "succeeded", error=error, finished_at=now(), **values)


def retry(database: Database, job: Job, cause: str) -> Job:
    """Queue a job that was cut short again, unless that keeps happening."""
    with database.write() as connection:
        if job.attempts >= MAX_ATTEMPTS:
            return finish(connection, job, f"{cause} Gave up after {job.attempts} attempts.")
        return _change(connection, job, status="queued", stage="Waiting to be retried", progress=0, error=cause)


def hand_back(database: Database, job: Job) -> Job:
    """Return the job of a worker that was told to stop. That does not count as an attempt."""
    with database.write() as connection:
        return _change(connection, job, status="queued", stage="", progress=0, attempts=job.attempts - 1)


def recover(database: Database) -> None:
    """Retry the jobs of dead workers."""
    with database.read() as connection:
        abandoned = jobs_with(connection, "running")
    for job in abandoned:
        retry(database, job, "The training process died; it may have run out of memory.")


def _change(connection: Connection, job: Job, **values: Any) -> Job:
    """Only if the job is as the caller knew it. A worker that lost its lock must not undo its successor's work."""
    started = to_stored(job.started_at) if job.started_at else None
    statement = update(jobs).where(jobs.c.id == job.id, jobs.c.status == job.status, jobs.c.started_at == started)
    if row := connection.execute(statement.values(values).returning(jobs)).mappings().first():
        return _job(row)
    raise ConflictError(f"Job {job.id} was taken over by another worker. Look there for its result.")
