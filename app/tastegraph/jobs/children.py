"""Child processes that end with their parent, however it ends.

A child gets its orders on standard input, and then watches for that pipe to close.
"""

import logging
import math
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson

from tastegraph.settings import Settings

logger = logging.getLogger(__name__)

GRACE_SECONDS = 10
RESTART_SECONDS = 2
POLL_SECONDS = 0.1


@contextmanager
def child_process(settings: Settings, job: object = None) -> Iterator[subprocess.Popen[bytes]]:
    """A worker or, given a job, the process that trains for it."""
    orders = settings.model_dump(mode="json", exclude={"admin_key"}), job
    # -P keeps the current folder off the import path. In its own group, the child leaves Ctrl-C to its parent.
    command = [sys.executable, "-P", "-m", "tastegraph.jobs"]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, process_group=0)
    assert child.stdin is not None
    try:
        with suppress(BrokenPipeError):  # the caller sees that the child has ended
            child.stdin.write(orjson.dumps(orders) + b"\n")
        yield child
    finally:
        child.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
        child.kill()
        child.wait()


@contextmanager
def child_worker(settings: Settings) -> Iterator[None]:
    """Keep a worker running in a child process for the length of the block. The store must have been opened once."""
    stop = threading.Event()

    def keep_running() -> None:
        while not stop.is_set():
            with child_process(settings) as worker:
                wait_for(worker, stop)
            if not stop.wait(RESTART_SECONDS):
                logger.warning("The worker ended with status %s, and is being restarted", worker.returncode)

    keeper = threading.Thread(target=keep_running, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stop.set()
        keeper.join()


def wait_for(child: subprocess.Popen[bytes], stop: threading.Event, seconds: float = math.inf) -> bool:
    """Wait for the child to end, or for `stop`. False if the time ran out first."""
    deadline = time.monotonic() + seconds
    while child.poll() is None and not stop.wait(POLL_SECONDS):
        if time.monotonic() > deadline:
            return False
    return True


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread: the handler may have interrupted code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
