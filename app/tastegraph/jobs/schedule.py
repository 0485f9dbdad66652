"""What to train next, and when to retrain without being asked."""

from typing import cast

from sqlalchemy import Connection, exists, select

from tastegraph.jobs import queue
from tastegraph.jobs.queue import Job, Reason, Request
from tastegraph.model.parameters import Method
from tastegraph.settings import Settings
from tastegraph.store.database import Database, Lock
from tastegraph.store.feedback import EVENTS, RATINGS
from tastegraph.store.state import State, read_state
from tastegraph.store.times import HOUR, MICROSECONDS, now, to_stored
from tastegraph.store.versions import Version, active_version, list_versions, must_be_replaced

PAUSE_AFTER_FAILURE = HOUR  # or until the next import


def start_next_job(database: Database) -> Job | None:
    """The oldest that is waiting, else a retraining that is due. None while another runs."""
    settings = database.settings
    with database.read() as connection:  # an idle worker takes no lock
        if not queue.jobs_with(connection, "queued", "running") and not due_retraining(connection, settings, now()):
            return None
    with database.write(Lock.JOBS) as connection:
        if not queue.make_way(connection, settings):
            return None
        if waiting := queue.jobs_with(connection, "queued"):
            return queue.start(connection, waiting[0])
        if request := due_retraining(connection, settings, now()):
            return queue.start(connection, queue.add(connection, request))
        return None


def due_retraining(connection: Connection, settings: Settings, time: int) -> Request | None:
    """A retraining keeps the active version's method and parameters."""
    state, active = read_state(connection), active_version(connection)
    if time < _pause_ends(connection, state, settings):
        return None
    if active and must_be_replaced(connection, active, settings, time):
        return Request(cast(Method, active.method), active.parameters, "erasure")
    has_feedback = connection.scalar(select(exists(select(RATINGS.table)) | exists(select(EVENTS.table))))
    if not settings.auto_retrain or state.held or not has_feedback:
        return None
    if active is None:
        return Request("default", {}, "no model")
    reason = _staleness(connection, state, settings, time)
    return Request(cast(Method, active.method), active.parameters, reason) if reason else None


def has_grown(state: State, version: Version, settings: Settings) -> bool:
    return state.feedback_written - version.feedback_written >= settings.retrain_growth * version.feedback_rows


def _staleness(connection: Connection, state: State, settings: Settings, time: int) -> Reason | None:
    # A rejected version counts: the same data would give the same model.
    newest = next(version for version in list_versions(connection) if version.status != "damaged")
    if state.bulk_revision > newest.data_revision:
        return "import"
    if has_grown(state, newest, settings):
        return "growth"
    if state.data_revision > newest.data_revision and time - newest.data_time >= settings.retrain_hours * HOUR:
        return "age"
    return None


def _pause_ends(connection: Connection, state: State, settings: Settings) -> float:
    """Imports tend to come in a row, and a small store grows by a tenth with every few ratings."""
    job, imported = next(iter(queue.list_jobs(connection, limit=1)), None), state.bulk_time
    finished = to_stored(job.finished_at) if job and job.finished_at else 0
    if job and job.reason != "manual" and job.status == "failed" and job.model_id is None and finished > imported:
        return finished + PAUSE_AFTER_FAILURE
    return max(finished, imported) + settings.retrain_delay_seconds * MICROSECONDS
