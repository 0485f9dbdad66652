"""One training, from store to store."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import select

from tastegraph.errors import ConflictError, TastegraphError, UnavailableError
from tastegraph.jobs import queue
from tastegraph.jobs.queue import Job, Request
from tastegraph.model.data import Dataset
from tastegraph.model.parameters import Method
from tastegraph.model.report import objection_to
from tastegraph.model.train import train
from tastegraph.progress import Progress, part_of, silent
from tastegraph.serving.snapshot import cache_snapshot
from tastegraph.sparse.blocks import RunBlocks, run_on_threads
from tastegraph.store import tables
from tastegraph.store.contents import read_contents
from tastegraph.store.database import Database, Lock
from tastegraph.store.times import now, to_stored
from tastegraph.store.transaction import writing
from tastegraph.store.versions import (
    Origin,
    Version,
    active_version,
    get_version,
    must_be_replaced,
    prune_versions,
    publish,
    save_version,
)

logger = logging.getLogger(__name__)

REPORT_SECONDS = 0.5
TURN_POLL_SECONDS = 0.2
PATIENCE_SECONDS = 3600  # a finished model is worth waiting out an import for


def train_now(
    database: Database,
    method: Method = "default",
    parameters: Mapping[str, Any] | None = None,
    progress: Progress = silent,
    run_blocks: RunBlocks = run_on_threads,
) -> Version:
    """Train in this process, as a job like any other, after waiting for the one that is running."""
    job = _start_in_turn(database, queue.manual_request(method, parameters), progress)
    try:
        return run_job(database, job, progress, run_blocks)
    except BaseException as error:
        _fail(database, job, error)
        raise
    finally:  # after a failure too: half a model may be what fills the disk
        with suppress(UnavailableError):
            prune_versions(database)


def run_for_worker(database: Database, job: Job) -> None:
    """What a worker's training process does. The outcome goes in the job."""
    try:
        run_job(database, job)
    except UnavailableError as error:
        with suppress(TastegraphError), database.write() as connection:  # or else its lease will lapse
            queue.retry(connection, job, str(error))
    except Exception as error:
        if not isinstance(error, TastegraphError):
            logger.exception("Job %d failed", job.id)
        _fail(database, job, error)


def run_job(
    database: Database, job: Job, progress: Progress = silent, run_blocks: RunBlocks = run_on_threads
) -> Version:
    patient = Database(database.settings.model_copy(update={"lock_wait_seconds": PATIENCE_SECONDS}))
    with closing(patient), _heartbeat(database, job, progress) as progress:
        data, origin = _read(patient, part_of(progress, 0, 0.1))
        model = train(data, job.method, job.parameters, progress=part_of(progress, 0.1, 0.95), run_blocks=run_blocks)
        # With no scores to compare, the only objection is to values that are not finite.
        if model.objection and (flaw := objection_to(model, {})):
            raise ConflictError(f"The model was discarded. {flaw} Try other parameters, or another method.")
        fence = partial(queue.renew, job=job)
        model_id = save_version(patient, model, job.parameters, origin, fence, part_of(progress, 0.95, 1))
        return _promote(patient, job, model_id, model.objection)


def _read(database: Database, progress: Progress) -> tuple[Dataset, Origin]:
    with database.write() as connection:  # between writers, so that every erasure dated earlier has been committed
        connection.execute(select(tables.state).with_for_update())
        started = now()
    contents = read_contents(database, progress)
    with suppress(OSError, TastegraphError):  # a courtesy, which must not cost the training
        cache_snapshot(database, contents)
    state, ratings = contents.state, contents.data.histories.cells.rating
    rows = int(np.isfinite(ratings).sum()) + len(contents.data.events.user)
    return contents.data, Origin(started, state.data_revision, state.feedback_written, rows)


def _promote(database: Database, job: Job, model_id: int, objection: str | None) -> Version:
    """The version appears, the pointer moves and the job ends in one transaction."""
    with writing(database) as transaction:
        connection, active = transaction.connection, active_version(transaction.connection)
        stage, error, held = "Active", None, False
        if active:
            held = transaction.state.held and to_stored(job.requested_at) <= active.chosen_at  # the later act wins
            if job.reason == "erasure" and must_be_replaced(connection, active, database.settings, now()):
                pass  # that deadline comes before any objection or rollback
            elif objection:
                stage, error = "Rejected", f"Model {model_id} did not replace model {active.id}: {objection}"
            elif held:
                stage = "Saved, but a rollback holds"
        queue.finish(connection, job, error, model_id=model_id, stage=stage, progress=1)
        publish(transaction, model_id, "rejected" if error else "ready")
        if stage == "Active":
            transaction.update_state(active_model_id=model_id, held=held)
        return get_version(connection, model_id)


def _fail(database: Database, job: Job, error: BaseException) -> None:
    if isinstance(error, TastegraphError):
        cause = str(error)
    elif isinstance(error, KeyboardInterrupt):
        cause = "The training was interrupted."
    else:
        cause = f"The training failed with {type(error).__name__}. The worker's log has the details."
    with suppress(TastegraphError), database.write() as connection:
        queue.finish(connection, job, cause)


def _start_in_turn(database: Database, request: Request, progress: Progress) -> Job:
    """Queued and started in one transaction, so that no worker takes it."""
    while True:
        with database.write(Lock.JOBS) as connection:
            if queue.make_way(connection, database.settings):
                return queue.start(connection, queue.add(connection, request))
        time.sleep(TURN_POLL_SECONDS)
        progress("Waiting for another training to end", 0)


@contextmanager
def _heartbeat(database: Database, job: Job, progress: Progress) -> Iterator[Progress]:
    """Renew the lease and record progress from a thread, so that training never waits for the store."""
    interval = min(REPORT_SECONDS, queue.lease_seconds(database.settings) / queue.HEARTBEATS_PER_LEASE)
    latest = ("Starting", 0.0)
    ended = threading.Event()

    def note(stage: str, done: float) -> None:
        nonlocal latest
        latest = stage, float(done)
        progress(stage, done)

    def record() -> None:
        while not ended.wait(interval):
            stage, done = latest
            with suppress(TastegraphError), database.write() as connection:
                queue.renew(connection, job, stage=stage, progress=done)

    recorder = threading.Thread(target=record, daemon=True)
    recorder.start()
    try:
        yield note
    finally:
        ended.set()
        recorder.join()
