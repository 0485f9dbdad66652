"""One server with a small trained bookshop, and browser tabs on it."""

from contextlib import closing

import pytest

from tastegraph.files.sample import generate_sample, store_sample
from tastegraph.jobs.running import train_now
from tastegraph.settings import Settings
from tastegraph.store.opening import open_database
from tests.support.browser import chromium, watched_page
from tests.support.server import ADMIN_KEY, serving

MARKUP = "<img src=x onerror=alert(1)> \"'></a></title><b>Bold</b> & $(echo co)"
ODD_ID = "a/b?c=d&e#<i>'\":%"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def bookshop(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('store')}/store.db"
    with closing(open_database(Settings(database_url=url, admin_key=ADMIN_KEY))) as opened:
        store_sample(opened, generate_sample(users=120, items=72))
        train_now(opened)
        yield opened


@pytest.fixture(scope="package")
def server(bookshop, tmp_path_factory):
    with serving(bookshop.settings.database_url, tmp_path_factory.mktemp("server")) as running:
        described = {"attributes": {"<b>name</b>": MARKUP}, "tags": [MARKUP]}
        running.post("/v1/items", {"item_id": ODD_ID, "title": MARKUP, **described})
        running.post("/v1/users", {"user_id": ODD_ID, **described})
        running.post("/v1/ratings", [{"user_id": ODD_ID, "item_id": item, "rating": 5} for item in (ODD_ID, "b1")])
        yield running
    assert "Traceback" not in running.log


@pytest.fixture
def stranger(browser, server):
    with watched_page(browser, server.url) as page:
        yield page


@pytest.fixture
def page(stranger, server):
    stranger.request.post("/dashboard/sign-in", form={"key": ADMIN_KEY}, headers={"Origin": server.url})
    return stranger
