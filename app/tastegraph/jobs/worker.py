"""The worker: it schedules jobs, and runs each in a process whose memory goes back to the system afterwards."""

import logging
import subprocess
import threading
import time
from contextlib import suppress

from tastegraph.errors import ConflictError, TastegraphError, UnavailableError
from tastegraph.jobs import queue
from tastegraph.jobs.children import child_process, wait_for
from tastegraph.jobs.queue import Job
from tastegraph.jobs.schedule import start_next_job
from tastegraph.store.database import Database
from tastegraph.store.erasure import finish_deletions
from tastegraph.store.results.expiry import expire_results
from tastegraph.store.retention import delete_events
from tastegraph.store.versions import prune_versions

logger = logging.getLogger(__name__)

IDLE_SECONDS = 0.5
SECONDS_AFTER_ERROR = 2
SECONDS_BETWEEN_PRUNINGS = 60
SECONDS_BETWEEN_EXPIRIES = 3600
STALLED = "The training made no progress, and was ended. If it is only slow, raise TASTEGRAPH_STALL_SECONDS."


def work(database: Database, stop: threading.Event) -> None:
    """Run jobs until told to stop. Any number of workers may share a store."""
    next_pruning = next_expiry = 0.0
    while not stop.is_set():
        try:
            if time.monotonic() > next_expiry:
                next_expiry = time.monotonic() + SECONDS_BETWEEN_EXPIRIES
                _expire_events(database)
            finish_deletions(database, stop)
            if job := start_next_job(database):
                _supervise(database, job, stop)
            if job or time.monotonic() > next_pruning:
                prune_versions(database)
                database.empty_wal()
                next_pruning = time.monotonic() + SECONDS_BETWEEN_PRUNINGS
            stop.wait(IDLE_SECONDS)
        except TastegraphError as error:
            logger.warning("The worker will try again: %s", error)
            stop.wait(SECONDS_AFTER_ERROR)


def _expire_events(database: Database) -> None:
    expire_results(database, database.settings.results_days)
    if days := database.settings.retention_days:
        deleted = delete_events(database, days, database.settings.retention_events)
        logger.info("Deleted %d expired events, and %d users who had nothing else", *deleted)


def _supervise(database: Database, job: Job, stop: threading.Event) -> None:
    logger.info("Job %d started (%s)", job.id, job.reason)
    with child_process(database.settings, job) as trainer:
        if stalled := _stalls(database, job, trainer, stop):
            trainer.kill()
    with database.write() as connection:
        with suppress(ConflictError):  # the trainer has ended the job itself, or it was taken over
            if stop.is_set():
                queue.hand_back(connection, job)
            else:
                queue.retry(connection, job, STALLED if stalled else queue.DIED)
        outcome = queue.get_job(connection, job.id)
    if outcome.status == "succeeded":
        logger.info("Job %d made model %s", job.id, outcome.model_id)
    elif not stop.is_set():
        logger.warning("Job %d: %s", job.id, outcome.error or "Another worker has taken it over.")


def _stalls(database: Database, job: Job, trainer: subprocess.Popen[bytes], stop: threading.Event) -> bool:
    """Wait for the trainer, but only while its job moves. Renew the lease too, which a busy trainer may not."""
    settings, moved = database.settings, time.monotonic()
    while not wait_for(trainer, stop, queue.lease_seconds(settings) / queue.HEARTBEATS_PER_LEASE):
        earlier = job
        try:
            with suppress(UnavailableError), database.write() as connection:
                job = queue.renew(connection, job)
        except ConflictError:
            return False
        if (job.stage, job.progress) != (earlier.stage, earlier.progress):
            moved = time.monotonic()
        elif time.monotonic() - moved > settings.stall_seconds:
            return True
    return False
