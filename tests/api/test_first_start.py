"""A server's life from an empty store: its first key, its first model, and its end."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.shop import shop_rows
from tests.support.commands import run_cli
from tests.support.server import ADMIN_KEY, Server, item_ids, running, wait_until

only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def read_everything(server):
    """Every read route that takes unknown ids must succeed. Returns the user's list."""
    for path in (
        "items/i/similar",
        "items/i/together",
        "popular",
        "trending",
        "users/u/similar",
        "users/u/predictions/i",
    ):
        server.get(f"/v1/{path}")
    for path in (
        "users",
        "items",
        "admin/jobs",
        "admin/models",
        "admin/keys",
        "admin/store",
        "admin/users/u/why-not/i",
    ):
        server.get(f"/v1/{path}")
    server.post("/v1/recommendations", {"tags": ["Horror"], "ratings": [{"item_id": "i", "rating": 3}]})
    server.post("/v1/recommendations/batch", {"user_ids": ["u"]})
    server.post("/v1/rank", {"user_id": "u", "item_ids": ["i"]})
    server.post("/v1/predictions", {"pairs": [{"user_id": "u", "item_id": "i"}]})
    assert server.http.get("/metrics").is_success
    return server.get("/v1/users/horror-fan-1/recommendations", explain=True, predict=True)


def test_an_empty_store_answers_and_then_trains_by_itself(database_url, tmp_path):
    trainer = Server(database_url, tmp_path, auto_retrain=True, retrain_delay_seconds=0)
    with running(Server(database_url, tmp_path, "--no-worker")) as (server,):
        assert read_everything(server) == {"items": [], "model_id": None, "next_cursor": None}
        for route, rows in shop_rows().items():
            server.post(f"/v1/{route}", rows)
        answer = read_everything(server)
        assert (answer["model_id"], len(answer["items"])) == (None, 10)
        assert {entry["source"] for entry in answer["items"]} == {"popularity"}

        with running(trainer):
            first = wait_until(lambda: server.get("/v1/popular")["model_id"])
            assert read_everything(server)["items"][0]["source"] == "history"
            server.post("/v1/ratings", [row | {"user_id": f"{row['user_id']}-twin"} for row in rows_to_grow_by()])
            wait_until(lambda: server.get("/v1/popular")["model_id"] != first)
        jobs = [(job["reason"], job["status"]) for job in server.get("/v1/admin/jobs")["jobs"]]
        assert jobs == [("growth", "succeeded"), ("no model", "succeeded")]

        queued = [server.http.post("/v1/admin/retrain") for _ in range(2)]
        assert [(answer.status_code, answer.json()["status"]) for answer in queued] == [(202, "queued")] * 2
        assert queued[0].json()["job_id"] == queued[1].json()["job_id"]


def rows_to_grow_by():
    return shop_rows()["ratings"][:200]


@only_sqlite
def test_the_first_key_is_printed_once_and_a_killed_server_frees_its_port(database_url, tmp_path):
    with running(Server(database_url, tmp_path, "--no-worker", "--workers", "2", admin_key="")) as (server,):
        (key,) = re.findall(r"tg_[\w-]+", server.log)
        with server.connect(key) as http:
            assert http.post("/v1/items", json={"item_id": "lamp"}).is_success
        server.kill()
        wait_until(lambda: not is_listening(server.port), seconds=60)

        server.options = ["--no-worker"]
        with server.start().connect(key) as http:
            assert item_ids(http.get("/v1/popular").json()) == ["lamp"]
        assert re.findall(r"tg_[\w-]+", server.log) == [key]
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.glob("store.db*"))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@only_sqlite
def test_shutdown_finishes_the_request_in_flight_and_cleans_up(database_url, tmp_path):
    body = b'{"user_id": "ann", "item_id": "lamp", "rating": 4}'
    head = f"POST /v1/ratings HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nExpect: 100-continue\r\n"
    with (
        running(Server(database_url, tmp_path)) as (server,),
        ThreadPoolExecutor() as pool,
        socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection,
    ):
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        exit_code = pool.submit(server.stop)
        wait_until(lambda: not is_listening(server.port))
        connection.sendall(body)
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
        assert exit_code.result() == 0
    assert not re.search("ERROR|WARNING|Warning|Traceback", server.log)


@only_sqlite
def test_a_port_in_use_is_a_plain_error(database_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = run_cli(database_url, "serve", "--port", taken.getsockname()[1], check=False)
    assert outcome.code == 1
    assert "already in use. Change --host or --port" in outcome.err
