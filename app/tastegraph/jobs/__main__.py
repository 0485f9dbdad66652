"""Where the processes that `children` starts begin."""

import os
import sys
from typing import Any

from pydantic import TypeAdapter

from tastegraph.errors import TastegraphError
from tastegraph.jobs.children import read_orders, stop_on_signals, when_parent_ends
from tastegraph.logs import configure_logging
from tastegraph.settings import Settings

TRAINING_NICENESS = 10  # answering requests comes first


def _work(settings: Settings) -> None:
    stop = stop_on_signals()
    when_parent_ends(stop.set)
    from tastegraph.jobs.worker import work
    from tastegraph.store.database import Database

    work(Database(settings), stop)


def _train(settings: Settings, job: dict[str, Any]) -> None:
    when_parent_ends(lambda: os._exit(1))
    os.nice(TRAINING_NICENESS)
    from tastegraph.jobs.queue import Job
    from tastegraph.jobs.running import run_for_worker
    from tastegraph.store.database import Database

    run_for_worker(Database(settings), TypeAdapter(Job).validate_python(job))


def main() -> None:
    settings, job = read_orders()
    configure_logging(settings.log_json)
    try:
        if job is None:
            _work(settings)
        else:
            _train(settings, job)
    except TastegraphError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
