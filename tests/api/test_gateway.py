"""What the gateway makes of unusual requests and routes."""

import http.client
import json
from contextlib import closing
from typing import Annotated

import pytest
from fastapi import Depends, Header
from fastapi.routing import APIRoute

from tastegraph.web.access import Reader
from tastegraph.web.api.endpoint import Endpoint, Parameters
from tests.support.server import ADMIN_KEY, item_ids

UPGRADE = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQAAP__"}


def test_a_request_that_offers_an_upgrade_keeps_its_body_and_its_connection(server, name):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:

        def ask(method, body=None):
            connection.request(method, f"/v1/items/{name}", body, UPGRADE | {"Authorization": f"Bearer {ADMIN_KEY}"})
            response = connection.getresponse()
            assert (response.status, response.will_close) == (200, False)
            return json.load(response)

        ask("PUT", b'{"title": "Lamp", "hidden": true}')
        ask("PATCH", iter([b'{"tags": ', b'["new"]}']))  # in chunks
        item = ask("GET")
    assert (item["title"], item["tags"]) == ("Lamp", ["new"])


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
@pytest.mark.parametrize("kind", ["items", "users"])
def test_an_update_with_no_body_is_refused(server, name, method, kind):
    server.ask("PUT", f"/v1/{kind}/{name}", {"tags": ["kept"]})
    refusal = server.http.request(method, f"/v1/{kind}/{name}")
    assert refusal.status_code == 422 and "needs a JSON body" in refusal.json()["detail"]
    assert server.get(f"/v1/{kind}/{name}")["tags"] == ["kept"]
    server.delete(f"/v1/{kind}/{name}")


def test_a_posted_query_is_read_like_any_other_and_needs_the_same_key(server):
    posted = {"headers": {"X-HTTP-Method-Override": "GET"}, "data": {"where": "genres:Comedy"}}
    expected = server.get("/v1/popular", n=3, where="genres:Comedy")
    assert item_ids(server.http.post("/v1/popular?n=3", **posted).json()) == item_ids(expected)
    with server.connect(key=None) as stranger:
        assert stranger.post("/v1/popular", **posted).status_code == 401


async def plain(call: Reader, n: int = 3): ...
async def plain_query(call: Reader, query: str): ...
async def header(call: Reader, query: Annotated[Parameters, Header()]): ...
async def dependent(call: Reader, limit: Annotated[int, Depends(lambda: 1)]): ...
async def own_call(call: Annotated[int, Depends(lambda: 1)]): ...
async def sound(call: Reader): ...
def blocking(call: Reader): ...


@pytest.mark.parametrize("function", [plain, plain_query, header, dependent, own_call, blocking])
def test_a_route_that_the_gateway_cannot_run_as_declared_is_refused_at_start(function):
    with pytest.raises(TypeError, match="The route /x"):
        Endpoint(APIRoute("/x", function))


def test_a_routes_own_dependencies_are_refused_too():
    Endpoint(APIRoute("/x", sound))
    with pytest.raises(TypeError, match="dependencies"):
        Endpoint(APIRoute("/x", sound, dependencies=[Depends(lambda: 1)]))
