"""Keys, scopes and CORS."""

import re

import pytest

from tastegraph.web.app import ROUTES
from tests.support.server import wait_until

READ_ROUTES = {
    "GET /metrics",
    "GET /v1/items/{item_id}/similar",
    "GET /v1/items/{item_id}/together",
    "GET /v1/popular",
    "GET /v1/trending",
    "GET /v1/users/{user_id}/predictions/{item_id}",
    "GET /v1/users/{user_id}/recommendations",
    "POST /v1/page",
    "POST /v1/predictions",
    "POST /v1/rank",
    "POST /v1/recommendations",
    "POST /v1/recommendations/batch",
    "POST /v1/visitors",
}
PUBLIC_ROUTES = {
    "GET /v1/items/{item_id}/similar",
    "GET /v1/items/{item_id}/together",
    "GET /v1/popular",
    "GET /v1/trending",
    "POST /v1/page",
    "POST /v1/rank",
    "POST /v1/recommendations",
    "POST /v1/visitors",
}
TOKEN_ROUTES = {"POST /v1/events", "POST /v1/page"}
ALL_ROUTES = {f"{method} {route.path}" for route in ROUTES for method in route.methods}
ADMIN_ROUTES = {route for route in ALL_ROUTES if "/admin/" in route}
OPEN_ROUTES = {"GET /health/live", "GET /health/ready", "GET /tastegraph.js"}


def new_key(server, scope):
    return server.post("/v1/admin/keys", {"name": "a test", "scope": scope})


def routes_let_in(http):
    """The misspelt parameter is judged after the key, and keeps each route from running."""
    requests = {route: re.sub(r"\{\w+}", "1", route + "?misspelt=1").split() for route in ALL_ROUTES}
    statuses = {route: http.request(*request).status_code for route, request in requests.items()}
    assert set(statuses.values()) <= {401, 403, 422}
    return {route for route, status in statuses.items() if status == 422}


@pytest.mark.parametrize("key", [None, "not-a-key", "tgt_not.a-token"])
def test_only_health_and_the_script_are_open(server, key):
    with server.connect(key) as http:
        assert routes_let_in(http) == OPEN_ROUTES
        assert http.get("/v1/popular").headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("scope", "allowed"),
    [
        ("public", OPEN_ROUTES | PUBLIC_ROUTES),
        ("read", OPEN_ROUTES | READ_ROUTES),
        ("write", ALL_ROUTES - ADMIN_ROUTES),
        ("admin", ALL_ROUTES),
    ],
)
def test_a_key_opens_the_routes_of_its_scope_and_below(server, scope, allowed):
    with server.connect(new_key(server, scope)["key"]) as http:
        assert routes_let_in(http) == allowed


@pytest.mark.parametrize("maker", ["visitors", "tokens"])
def test_a_token_opens_only_pages_and_events(server, name, maker):
    token = server.post(f"/v1/{maker}", {"user_id": name} if maker == "tokens" else {})["token"]
    with server.connect(token) as http:
        assert routes_let_in(http) == OPEN_ROUTES | TOKEN_ROUTES


def test_a_read_key_gets_no_reasons(server):
    with server.connect(new_key(server, "read")["key"]) as http:
        answers = [
            http.get("/v1/users/horror-fan-1/recommendations?explain=true"),
            http.post("/v1/rank", json={"user_id": "horror-fan-1", "item_ids": ["horror-1"], "explain": True}),
            http.post("/v1/recommendations/batch", json={"user_ids": ["horror-fan-1"], "explain": True}),
            http.post("/v1/recommendations", json={"explain": True}),
        ]
    assert [answer.status_code for answer in answers] == [403] * 4


def test_a_key_is_shown_once_and_its_revocation_reaches_every_replica(server, replica):
    created = new_key(server, "read")
    listed = server.http.get("/v1/admin/keys")
    assert created["key_id"] in [key["key_id"] for key in listed.json()["keys"]]
    assert created["key"] not in listed.text
    with server.connect(created["key"]) as near, replica.connect(created["key"]) as far:
        assert far.get("/v1/popular").is_success
        server.delete(f"/v1/admin/keys/{created['key_id']}")
        assert near.get("/v1/popular").status_code == 401
        wait_until(lambda: far.get("/v1/popular").status_code == 401)


def test_cors_is_off_unless_the_origin_is_named(server, replica):
    def allowed(target, origin):
        asking = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type",
        }
        with target.connect(key=None) as browser:
            preflight = browser.options("/v1/rank", headers={"Origin": origin, **asking})
        answer = target.http.get("/v1/popular", headers={"Origin": origin})
        return preflight.is_success, answer.headers.get("access-control-allow-origin")

    assert allowed(server, "https://shop.example") == (False, None)
    assert allowed(replica, "https://other.example") == (False, None)
    assert allowed(replica, "https://shop.example") == (True, "https://shop.example")
