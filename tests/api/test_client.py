"""The Python client, against real servers."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import httpx
import numpy as np
import pytest

from tastegraph import Client, transport
from tastegraph import client as client_module
from tastegraph.errors import InvalidInputError, NotFoundError, TastegraphError, UnavailableError
from tastegraph.serving import options
from tastegraph.web.api.gateway import MAX_MARKS
from tests.support.server import ADMIN_KEY, item_ids, serving


@pytest.fixture
def client(replica):
    with Client(replica.url, ADMIN_KEY, batch_size=3) as opened:
        yield opened


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(transport, "LONGEST_PAUSE_SECONDS", 0.01)


def watch(client, on_response):
    client._transport.http.event_hooks = {"response": [on_response]}


def test_importing_the_client_loads_none_of_the_servers_libraries():
    heavy = "{'numpy', 'numba', 'sqlalchemy', 'fastapi'}"
    script = f"import sys, tastegraph; tastegraph.Client; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_rows_go_in_batches_and_reads_wait_for_them(client, name):
    user_id, requests = f"{name}/é?", []
    watch(client, lambda response: requests.append(response.request))
    revision = client.add_ratings(
        {"user_id": user_id, "item_id": f"horror-{n}", "rating": np.float32(4)} for n in range(7)
    )
    listed = client.recommend(user_id, where="year:..1987", exclude=[f"comedy-{n}" for n in range(8)])
    assert item_ids(listed) == ["horror-7"]
    assert [request.method for request in requests] == ["POST", "POST", "POST", "GET"]
    assert requests[-1].url.params["after"] == str(revision)


def test_a_batch_is_also_cut_by_size():
    rows = [{"title": "x" * 2**20}] * 20
    assert [len(batch) for batch in transport.batches(rows, 10_000)] == [14, 6]
    dense = [{"sizes": [1] * (MAX_MARKS // 3)}] * 3  # few bytes, but too many values for one body
    assert [len(batch) for batch in transport.batches(dense, 10_000)] == [2, 1]


def test_a_bad_row_says_what_was_stored_before_it(client, name):
    rows = [{"user_id": name, "item_id": f"horror-{n}", "rating": 4 if n < 4 else float("nan")} for n in range(5)]
    with pytest.raises(InvalidInputError, match=r"\[1\].rating") as caught:
        client.add_ratings(rows)
    assert "first 3 rows were stored" in caught.value.__notes__[0]
    assert len(list(client.ratings(name))) == 3


def test_a_write_whose_answer_is_lost_is_retried_and_counts_once(client, name):
    answers = []

    def lose_every_first_answer(response):
        answers.append(response.status_code)
        if len(answers) % 2:
            raise httpx.ReadTimeout("lost")

    watch(client, lose_every_first_answer)
    client.add_events({"user_id": name, "item_id": "horror-1", "type": "view"})
    assert [event["count"] for event in client.events(name)] == [1]
    client.erase_user(name)
    assert answers == [200, 200, 200, 200, 200, 404]


def test_a_client_outlives_the_restore_of_a_backup(tmp_path):
    with (
        serving(f"sqlite:///{tmp_path}/store.db", tmp_path, "--no-worker") as server,
        Client(server.url, ADMIN_KEY) as reader,
        Client(server.url, ADMIN_KEY) as writer,
    ):
        backed_up = reader.rate("ann", "kept", 5)
        with closing(sqlite3.connect(tmp_path / "store.db")) as store:
            store.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
        for client in (reader, writer) * 2:
            client.rate("ann", "lost", 5)
        server.stop()
        server.database_url = f"sqlite:///{tmp_path}/backup.db"
        server.start()

        sent = []
        watch(reader, lambda response: sent.append((response.status_code, int(response.url.params["after"]))))
        assert item_ids(reader.popular()) == item_ids(reader.popular()) == ["kept"]
        assert sent == [(422, backed_up + 3), (200, backed_up), (200, backed_up)]
        assert writer.rate("bob", "kept", 5) == backed_up + 1


def test_a_503_is_retried_until_the_retries_run_out(client):
    attempts = []

    def as_a_busy_proxy(response):
        attempts.append(response)
        response.status_code = 503

    watch(client, as_a_busy_proxy)
    with pytest.raises(UnavailableError, match="503"):
        client.popular()
    assert len(attempts) == 5


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, "key", timeout=0.05, retries=1) as client, pytest.raises(UnavailableError, match="timed out"):
            client.popular()


def test_refusals_are_errors_with_the_servers_words(client, replica, name):
    with pytest.raises(NotFoundError):
        client.delete_item(name)
    with pytest.raises(InvalidInputError, match="cannot be an id"):
        client.withdraw_rating("horror-fan-1", "..")
    with Client(replica.url, "wrong") as stranger, pytest.raises(TastegraphError, match="unknown or revoked"):
        stranger.popular()


def test_each_read_gives_what_its_route_gives(client, replica):
    fan, best = "horror-fan-5", replica.top("horror-fan-5", n=2)
    assert item_ids(client.rank(fan, reversed(best), where="genres:Horror")) == best
    assert [item_ids(each) for each in client.recommend_to_many([fan] * 4, n=2)] == [best] * 4
    assert len(list(client.recommend_to_many([fan] * 3, n=600, explain=True))) == 3
    assert len(client.recommend_to_visitor({"tags": ["Horror"]}, n=2, exclude=best[0])["items"]) == 2
    assert client.similar("horror-0", n=2) == replica.get("/v1/items/horror-0/similar", n=2)
    assert item_ids(client.together("comedy-0", "purchase")) == ["comedy-1"]
    assert item_ids(client.trending(user_id=fan)) == item_ids(replica.get("/v1/trending", user_id=fan))
    assert client.similar_users(fan, 3) == replica.get(f"/v1/users/{fan}/similar", n=3)
    ratings = [entry["rating"] for entry in client.predict_many([(fan, best[0])] * 4)]
    assert ratings == pytest.approx([client.predict(fan, best[0])["rating"]] * 4, abs=1e-3)
    assert fan in [user["user_id"] for user in client.users()]
    assert client.models() == replica.get("/v1/admin/models")


def test_each_write_can_be_undone(client, name):
    client.add_users({"user_id": name, "attributes": {"club": "comedy"}})
    client.add_items({"item_id": name, "tags": ["new"]})
    client.add_tags({"user_id": name, "tag": "cosy"})
    client.add_events({"user_id": name, "item_id": name})
    client.rate(name, name, 5, datetime(2024, 3, 4, tzinfo=UTC))
    client.hide_item(name)
    assert [rating["timestamp"] for rating in client.ratings(name)] == ["2024-03-04T00:00:00Z"]
    assert name in [item["item_id"] for item in client.items() if item["hidden"]]

    client.withdraw_rating(name, name)
    client.withdraw_events(name, name)
    client.withdraw_tag("cosy", user_id=name)
    client.withdraw_tag("new", item_id=name)
    assert [*client.ratings(name), *client.events(name), *client.user(name)["tags"], *client.item(name)["tags"]] == []
    client.delete_item(name)


def test_events_can_be_deleted_in_bulk(client, name):
    client.add_events({"user_id": name, "item_id": "h0", "type": name, "timestamp": "2020-01-01"})
    assert client.delete_events(365, name, dry_run=True)["users"] == len(list(client.events(name))) == 1
    assert client.delete_events(365, name)["events"] == 1
    with pytest.raises(NotFoundError):
        client.user(name)
    with pytest.raises(InvalidInputError, match="Say which events"):
        client.delete_events()


def test_retrain_can_wait_for_its_model(client):
    earlier = client.models()["active_model_id"]
    job = client.retrain(wait=True)
    assert (job["status"], job["progress"]) == ("succeeded", 1)
    assert client.popular()["model_id"] == job["model_id"] != earlier
    client.activate(earlier)
    assert client.popular()["model_id"] == earlier


@pytest.mark.parametrize("collect", [set, frozenset, tuple, np.array, iter, lambda ids: dict.fromkeys(ids).keys()])
def test_exclusions_may_be_any_collection(client, collect):
    best = item_ids(client.recommend("horror-fan-5", n=4))
    assert item_ids(client.recommend("horror-fan-5", n=2, exclude=collect(best[:2]))) == best[2:]
    lists = client.recommend_to_many(["horror-fan-5"] * 4, n=2, exclude=collect(best[:2]))
    assert [item_ids(each) for each in lists] == [best[2:]] * 4


def test_exclusions_may_be_a_range_or_too_many_for_a_url(client):
    ranked = client.rank("horror-fan-5", range(900_000, 900_004), exclude=range(900_001, 900_004))
    assert item_ids(ranked) == ["900000"]
    best, padding = item_ids(client.popular(n=4)), [f"an-unknown-item-{n}" for n in range(9_000)]
    assert item_ids(client.popular(n=2, exclude=padding + best[:2], repeats=True)) == best[2:]


def test_a_key_may_end_in_a_newline_and_is_in_no_error(replica):
    with Client(replica.url, f"{ADMIN_KEY}\n") as client:
        assert client.popular()["items"]
    with pytest.raises(InvalidInputError, match="line break") as caught:
        Client(replica.url, "secret\nkey")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (403, '{"title": "Blocked"}', "403 Blocked"),
        (403, "<p>", "403 Forbidden"),
        (403, "[1]", "403"),
        (200, "<p>", "not JSON"),
    ],
)
def test_a_proxys_own_answer_is_a_plain_error(status, body, said):
    answer = httpx.Response(status, text=body, headers={"Content-Type": "application/problem+json"})
    with Client("http://127.0.0.1", "key") as client, pytest.raises(TastegraphError, match=said):
        client._transport.http = httpx.Client(
            base_url="http://127.0.0.1", transport=httpx.MockTransport(lambda _: answer)
        )
        client.popular()


def test_the_client_names_every_list_option():
    for name in ("ListOptions", "PersonalOptions", "SharedOptions"):
        assert getattr(client_module, name).__optional_keys__ == getattr(options, name).model_fields.keys()
    fields = options.PersonalOptions.model_fields | options.TogetherOptions.model_fields
    assert set(client_module.REPEATABLE) == {name for name, field in fields.items() if options.is_repeatable(field)}


def test_orders_keep_their_lines_and_no_retry_undoes_an_erasure(client, name):
    line = {"user_id": name, "item_id": name, "timestamp": "2024-05-02", "value": 9.5, "list_id": "l"}
    orders = [line | {"basket_id": basket} for basket in "12"]
    client.add_events(orders)
    stored = [(event["basket_id"], event["value"], event["list_id"]) for event in client.events(name)]
    assert stored == [("1", 9.5, "l"), ("2", 9.5, "l")]
    with pytest.raises(InvalidInputError, match=r"timestamp.*more than a day in the future"):
        client.add_events(line | {"timestamp": "2099-01-01"})

    client.erase_user(name)
    client.add_events(orders)
    with pytest.raises(NotFoundError):
        client.user(name)
    client.delete_item(name)


def test_the_operator_is_told_of_an_id_outside_the_catalogue(server, name):
    server.post("/v1/events", {"user_id": name, "item_id": name})
    told = server.get("/v1/admin/store")["undescribed_items"]
    server.delete(f"/v1/items/{name}")
    assert name in told["examples"]
