import uuid

import pytest

from tests.api.shop import stock_and_train
from tests.support.server import Server, running
from tests.support.stores import BACKENDS, empty_store


@pytest.fixture(scope="package", params=BACKENDS)
def replicas(request, tmp_path_factory):
    """Two servers on one trained store. Tests share them, so each writes under names of its own."""
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    with empty_store(request.param, first) as url:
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
        with running(trainer, pair) as servers:
            yield servers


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
