"""Running the server: its socket, its worker processes, and the child that trains."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import DupFd
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from tastegraph.errors import InvalidInputError, UnavailableError
from tastegraph.jobs.children import child_worker
from tastegraph.logs import configure_logging
from tastegraph.settings import Settings
from tastegraph.store.keys import first_key
from tastegraph.store.opening import open_database
from tastegraph.web.protocol import BoundedProtocol

SHUTDOWN_SECONDS = 20  # for requests in flight
SILENT_WORKER_SECONDS = 60  # a worker that is loading libraries on a busy machine is not hung

type AddPages = Callable[[Any], None] | None  # adds to the FastAPI application, as the demo does its shop

logger = logging.getLogger(__name__)


@dataclass
class SharedFile:
    """An open file that a worker process inherits when this is sent to it."""

    descriptor: int

    def __getstate__(self) -> Any:
        return DupFd(self.descriptor)

    def __setstate__(self, inherited: Any) -> None:
        self.descriptor = inherited.detach()


def serve(
    settings: Settings, listener: socket.socket, *, workers: int = 1, trains: bool = True, add_pages: AddPages = None
) -> None:
    """Serve until SIGINT or SIGTERM. A worker accepts connections only once its model is loaded and warm."""
    configure_logging(settings.log_json)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit(0))  # uvicorn raises it again when done; unwind and clean up
    with listener, tempfile.TemporaryFile() as counts:
        with closing(open_database(settings)) as database:
            if key := first_key(database):
                print(f"Your admin key, shown only this once: {key}", flush=True)
        host, port, *_ = listener.getsockname()
        logger.info("Starting on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        config = _config(
            partial(_worker_app, settings, SharedFile(counts.fileno()), add_pages), workers, settings.keep_alive_seconds
        )
        with child_worker(settings) if trains else nullcontext():
            _run(config, listener)


def bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InvalidInputError(f"Cannot serve on {host}:{port}: {error.strerror}. Change --host or --port.") from None
    return listener


def _config(factory: Callable[[], ASGIApp], workers: int, keep_alive: int) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        lifespan="on",
        http=BoundedProtocol,
        ws="none",
        log_config=None,
        access_log=False,  # its lines would hold user ids
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=keep_alive,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=SILENT_WORKER_SECONDS,
    )


def _run(config: uvicorn.Config, listener: socket.socket) -> None:
    if config.workers == 1:
        uvicorn.Server(config).run([listener])
        return
    supervisor = Multiprocess(config, [listener])
    supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise UnavailableError("A worker could not start. The log above says why.")


def _worker_app(settings: Settings, counts: SharedFile, add_pages: AddPages) -> ASGIApp:
    from tastegraph.web.app import create_app  # a supervisor of several workers need not hold it in memory

    configure_logging(settings.log_json)
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[supervisor], daemon=True).start()
    return create_app(settings, counts.descriptor, add_pages)


def _stop_after(supervisor: BaseProcess) -> None:
    """A worker that outlived a killed supervisor would keep the port from the next start."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)
