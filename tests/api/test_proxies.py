"""A server set up for a proxy, on a machine that cleans its temporary files."""

import re
import shutil
import socket

import pytest

from tastegraph import Client
from tests.support.server import ADMIN_KEY, item_ids, serving

PREFIX = "/shop/recs"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store, folder = tmp_path_factory.mktemp("store"), tmp_path_factory.mktemp("server")
    settings = {"path_prefix": f"{PREFIX}/", "keep_alive_seconds": 1, "cache_dir": store / "cache"}
    with serving(f"sqlite:///{store}/store.db", folder, "--no-worker", **settings) as running:
        yield running


def test_the_api_answers_whether_the_proxy_keeps_the_prefix_or_strips_it(server):
    with Client(server.url + PREFIX, ADMIN_KEY) as client:
        client.add_items({"item_id": "a/b"})
        assert client.item("a/b")["item_id"] == "a/b"
    assert item_ids(server.get("/v1/popular")) == ["a/b"]


@pytest.mark.parametrize("kept", [PREFIX, ""])
def test_links_redirects_and_cookies_stay_under_the_prefix(server, kept):
    with server.connect(key=None) as http:
        assert http.get(f"{kept}/dashboard/items").headers["location"] == f"{PREFIX}/dashboard/sign-in?then=%2Fitems"
        form = {"key": ADMIN_KEY, "then": "/items"}
        signed_in = http.post(f"{kept}/dashboard/sign-in", data=form, headers={"Origin": server.url})
        assert signed_in.headers["location"] == f"{PREFIX}/dashboard/items"
        assert f"Path={PREFIX}/dashboard;" in signed_in.headers["set-cookie"]

        for path in (f"{kept}/docs", f"{PREFIX}/dashboard", f"{PREFIX}/dashboard/playground"):
            page = http.get(path).raise_for_status().text
            links = set(re.findall(r"""(?:src=|href=|url: )["']([^"'#]+)""", page))
            assert links and all(link.startswith(PREFIX) and http.get(link).is_success for link in links)
        assert f"{server.url}{PREFIX}/v1/recommendations" in page
        assert http.get(f"{kept}/openapi.json").json()["servers"] == [{"url": PREFIX}]


def test_a_redirect_names_no_scheme_or_host(server):
    assert server.http.get("/docs/").headers["location"] == "../docs"
    assert server.http.get(f"{PREFIX}/docs/", follow_redirects=True).url.path == f"{PREFIX}/docs"
    assert "location" not in server.http.get("/openapi.json/").headers


def test_an_idle_connection_is_closed_after_the_time_that_is_set(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\nHost: x\r\n\r\n")
        assert connection.makefile("rb").read().endswith(b'{"status":"ok"}')  # it reads until the close


def test_metrics_outlive_the_cleaning_of_temporary_files(server):
    with server.connect() as http:
        http.get("/v1/trending")
        for path in set(server.folder.iterdir()) - {server.log_file}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        assert 'route="GET /v1/trending",status="200"} 1.0' in http.get("/metrics").text
