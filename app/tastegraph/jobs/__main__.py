"""Where the processes that `children` starts begin. The slow imports wait until they can be told to stop."""

import os
import sys
import threading
from collections.abc import Callable

import orjson
from pydantic import TypeAdapter

from tastegraph.jobs.children import stop_on_signals
from tastegraph.logs import configure_logging
from tastegraph.settings import Settings
from tastegraph.store.database import Database

TRAINING_NICENESS = 10  # answering requests comes first


def _when_parent_ends(action: Callable[[], object]) -> None:
    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        action()

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    stored_settings, job = orjson.loads(sys.stdin.buffer.readline())
    database = Database(Settings(**stored_settings))
    configure_logging(database.settings.log_json)
    if job is None:
        stop = stop_on_signals()
        _when_parent_ends(stop.set)
        from tastegraph.jobs.worker import work

        work(database, stop)
    else:
        _when_parent_ends(lambda: os._exit(1))
        os.nice(TRAINING_NICENESS)
        from tastegraph.jobs.queue import Job
        from tastegraph.jobs.running import run_for_worker

        run_for_worker(database, TypeAdapter(Job).validate_python(job))


if __name__ == "__main__":
    main()
