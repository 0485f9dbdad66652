import uuid
from contextlib import ExitStack
from functools import cache

import pytest

from tests.api.shop import stock_and_train
from tests.support.server import Server, running
from tests.support.stores import BACKENDS, empty_store


@pytest.fixture(scope="package")
def replicas_on(tmp_path_factory):
    """By backend. pytest keeps one value of a parameter at a time, and would start the servers again for each file."""

    @cache
    def start(backend):
        first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
        url = cleanup.enter_context(empty_store(backend, first))
        stock_and_train(url)
        trainer = Server(
            url,
            first,
            keep_models=10,
            log_json=True,
            log_requests=True,
            lock_wait_seconds=2,
            trusted_proxies="127.0.0.1",
        )
        pair = Server(url, second, "--workers", "2", "--no-worker", cors_origins="https://shop.example")
        return cleanup.enter_context(running(trainer, pair))

    with ExitStack() as cleanup:
        yield start


@pytest.fixture(scope="package", params=BACKENDS)
def replicas(request, replicas_on):
    """Two servers on one trained store. Tests share them, so each writes under names of its own."""
    return replicas_on(request.param)


@pytest.fixture
def server(replicas):
    """One process, which also runs training jobs and logs each request as JSON."""
    return replicas[0]


@pytest.fixture
def replica(replicas):
    """Two workers, with CORS for one origin."""
    return replicas[1]


@pytest.fixture
def name():
    return f"new-{uuid.uuid4().hex[:12]}"
