"""Workers as real processes."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tastegraph.jobs import queue
from tastegraph.jobs.running import run_job
from tastegraph.jobs.schedule import start_next_job
from tastegraph.store.versions import list_versions
from tests.support.commands import COMMAND, environment
from tests.support.writing import ask, eventually, rate_in_two_groups, state_of

PARENT_OF_A_WORKER = """
import time
from tastegraph.jobs.children import child_worker
from tastegraph.settings import load_settings
with child_worker(load_settings()):
    time.sleep(600)
"""


@contextmanager
def started(database, command, **settings):
    process = subprocess.Popen(command, env=environment(database.settings.database_url, rating_scale="0-5", **settings))
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def job_when(database, status):
    return eventually(lambda: ask(database, queue.jobs_with, status))[0]


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_killed_servers_processes_end_and_another_worker_finishes_its_job(database):
    rate_in_two_groups(database)
    with started(database, [sys.executable, "-c", PARENT_OF_A_WORKER]) as server:
        assert job_when(database, "running").reason == "no model"
        family = descendants(server.pid)
    eventually(lambda: all(map(has_ended, family)))
    with started(database, [*COMMAND, "worker"]):
        assert job_when(database, "succeeded").id == 1
    assert state_of(database).active_model_id is not None


def test_a_stopped_worker_hands_its_job_back_and_a_killed_ones_is_retried(database):
    rate_in_two_groups(database)
    with started(database, [*COMMAND, "worker"]) as worker:
        job_when(database, "running")
        worker.terminate()
        assert worker.wait() == 0
    assert job_when(database, "queued").attempts == 0

    with started(database, [*COMMAND, "worker"]):
        job_when(database, "running")
        assert start_next_job(database) is None
    with started(database, [*COMMAND, "worker"], stall_seconds=1):
        eventually(lambda: ask(database, queue.get_job, 1).attempts >= 2)


def test_a_frozen_worker_is_taken_over_from_and_changes_nothing_when_it_wakes(database):
    rate_in_two_groups(database)
    with started(database, [*COMMAND, "worker"]) as worker:
        (trainer,) = eventually(lambda: descendants(worker.pid))
        with database.write():  # so that neither is frozen with SQLite's one write lock
            for pid in (worker.pid, trainer):
                os.kill(int(pid), signal.SIGSTOP)
        try:
            database.settings = database.settings.model_copy(update={"stall_seconds": 1})
            run_job(database, eventually(lambda: start_next_job(database)))
        finally:
            for pid in (worker.pid, trainer):
                os.kill(int(pid), signal.SIGCONT)
        eventually(lambda: has_ended(trainer))
    job = ask(database, queue.get_job, 1)
    assert (job.status, job.attempts, [version.id for version in ask(database, list_versions)]) == ("succeeded", 2, [1])


def test_a_hung_training_is_ended_and_its_job_retried(database):
    rate_in_two_groups(database)
    with started(database, [*COMMAND, "worker"], stall_seconds=1) as worker:
        (trainer,) = eventually(lambda: descendants(worker.pid))
        os.kill(int(trainer), signal.SIGSTOP)
        eventually(lambda: "no progress" in (ask(database, queue.get_job, 1).error or ""))
        assert has_ended(trainer)
        eventually(lambda: ask(database, queue.get_job, 1).attempts > 1)
