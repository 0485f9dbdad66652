"""Bad requests get a problem document that names the cause, and store nothing."""

import http.client
import json
import socket
from contextlib import closing

import pytest

from tastegraph.settings import Settings
from tastegraph.store.opening import open_database
from tastegraph.store.transaction import writing
from tastegraph.web.api.gateway import MAX_BODY_BYTES
from tests.support.server import ADMIN_KEY

LIST = "/v1/users/horror-fan-1/recommendations"


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert document["title"] and document["type"] == "about:blank"
    return document["detail"]


@pytest.mark.parametrize(
    ("target", "said"),
    [
        (f"{LIST}?wehre=genres:Horror", "wehre: unknown name; did you mean where?"),
        (f"{LIST}?limit=3", "this route knows after, because, boost"),
        (f"{LIST}?n=1001", "n: Input should be less than or equal to 1000"),
        (f"{LIST}?n=3&n=4", "n: this parameter takes one value"),
        (f"{LIST}?n=", "n: "),
        (f"{LIST}?after=soon", "after: "),
        (f"{LIST}?where=%ff", "not UTF-8"),
        (f"{LIST}?cursor=nonsense", "cursor"),
        ("/v1/users/%ff/recommendations", "not UTF-8"),
        ("/v1/users/a%00b", "user_id: an id is text"),
        ("/v1/admin/models?verbose=1", "verbose: unknown name"),
    ],
)
def test_a_bad_parameter_is_named(server, target, said):
    assert said in problem(server.http.get(target), 422)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"user_id": None}, "[1].user_id"),
        ({"item_id": ""}, "[1].item_id"),
        ({"item_id": ".."}, "[1].item_id"),
        ({"rating": float("nan")}, "[1].rating"),
        ({"rating": float("inf")}, "[1].rating"),
        ({"rating": True}, "[1].rating"),
        ({"rating": 50}, "row 1, rating: 50 is outside the rating scale"),
        ({"timestamp": "yesterday"}, "[1].timestamp: give an ISO 8601 time"),
        ({"timestmap": 5}, "[1].timestmap: unknown name; did you mean timestamp?"),
    ],
)
def test_one_bad_row_keeps_the_whole_batch_out(server, name, change, said):
    good = {"user_id": name, "item_id": "horror-1", "rating": 4}
    assert said in problem(server.http.post("/v1/ratings", content=json.dumps([good, good | change])), 422)
    problem(server.http.get(f"/v1/users/{name}"), 404)


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (lambda: b'{"user_id": ', 422, "Invalid JSON"),
        (lambda: b'{"user_id": "\\ud800"}', 422, "Invalid JSON"),
        (lambda: b"[" * 100_000, 422, "nested too deeply"),
        (lambda: json.dumps([{"user_id": "a"}] * 10_001), 422, "send at most 10,000"),
        (lambda: json.dumps([{"user": "a"}] * 100), 422, "and 190 more"),
        (lambda: json.dumps(dict.fromkeys(range(150_000), 0)), 422, "150,001 faults"),
        (lambda: b"[" + b"{}," * 2_000_000 + b"{}]", 413, "objects and lists"),
        (lambda: (b" " * 2**20 for _ in range(17)), 413, "over 16 MB"),
    ],
    ids=["cut short", "surrogate", "nesting", "rows", "faults", "countless faults", "brackets", "chunked"],
)
def test_a_body_past_a_limit_is_refused_in_few_words(server, body, status, said):
    detail = problem(server.http.post("/v1/users", content=body()), status)
    assert said in detail
    assert len(detail) < 1000


def test_a_body_declared_too_long_is_refused_before_it_is_sent(server):
    head = f"POST /v1/ratings HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(f"{head}Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_url_too_long_to_parse_is_a_problem_too(server):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request("GET", "/v1/popular?exclude=" + "x" * 2**16)
        assert "URL is over 64 KB" in json.load(connection.getresponse())["detail"]


def test_a_header_without_end_is_cut_off(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\nX-Long: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"x" * 2**26)


def test_a_body_at_the_limits_is_taken(server):
    body = json.dumps({"pairs": [{"user_id": "horror-fan-1", "item_id": "horror-2"}] * 10_000})
    answer = server.http.post("/v1/predictions", content=body.ljust(MAX_BODY_BYTES))
    assert len(answer.json()["predictions"]) == 10_000


def test_unknown_paths_and_methods_are_problems_too(server):
    assert "/docs" in problem(server.http.get("/v1/users/a/b/recommendations"), 404)
    problem(server.http.get("/v1%2Fpopular"), 404)
    wrong = server.http.delete("/v1/popular")
    problem(wrong, 405)
    assert wrong.headers["allow"] == "GET, HEAD"
    assert server.http.head("/v1/popular").status_code == 200


def test_an_unforeseen_fault_is_a_500_that_points_to_the_log(server):
    with closing(open_database(Settings(database_url=server.database_url))) as database, database.connect() as store:
        store.exec_driver_sql("ALTER TABLE api_keys RENAME TO mislaid")
        try:
            failed = server.http.get("/v1/admin/keys")
        finally:
            store.exec_driver_sql("ALTER TABLE mislaid RENAME TO api_keys")
    request_id = failed.headers["x-request-id"]
    assert request_id in problem(failed, 500)
    assert "api_keys" not in failed.text
    assert any(request_id in line and "in list_keys" in line for line in server.log.splitlines())


def test_a_write_that_cannot_wait_gets_503_while_reads_go_on(server, name):
    rating = {"user_id": name, "item_id": "horror-1", "rating": 4}
    with closing(open_database(Settings(database_url=server.database_url))) as database, writing(database):
        refused = server.http.post("/v1/ratings", json=rating)
        assert len(server.top("horror-fan-1")) == 10
    assert "locked" in problem(refused, 503)
    assert refused.headers["retry-after"] == "1"
    problem(server.http.get(f"/v1/users/{name}"), 404)
    assert server.post("/v1/ratings", rating)["revision"] > 0
