"""Public keys and tokens: what they may see and send, when they die, and how much they may do."""

import itertools
import math
import time
from datetime import datetime

import pytest

from tastegraph.client import Client
from tastegraph.store.tokens import Token, new_guest_id, read_token
from tastegraph.web.api import limits
from tests.support.server import ADMIN_KEY, item_ids, wait_until
from tests.support.stores import opened
from tests.support.writing import state_of

PAGE = {"placements": ["window"]}
VIEW = {"item_id": "horror-30", "type": "view"}

_addresses = (f"198.51.100.{number}" for number in itertools.count(1))


@pytest.fixture(scope="module")
def public_key(replicas):
    """`year` is public. `brand` and `genres` are not."""
    server = replicas[0]
    placements = {
        "window": {"options": {"fields": ["year"]}, "public": True},
        "stockroom": {"options": {"fields": ["brand"]}},
    }
    for name, placement in placements.items():
        server.ask("PUT", f"/v1/admin/placements/{name}", placement)
    yield server.post("/v1/admin/keys", {"scope": "public"})["key"]
    for name in placements:
        server.delete(f"/v1/admin/placements/{name}")


@pytest.fixture
def send(server):
    """As the proxy would pass on a request, from an address that no other test has."""
    own_address = next(_addresses)

    def send(key, path, body=None, *, to=server, address=own_address, **headers):
        headers |= {"Authorization": f"Bearer {key}", "X-Forwarded-For": address}
        return to.http.request("GET" if body is None else "POST", f"/v1/{path}", json=body, headers=headers)

    return send


@pytest.fixture
def guest(send, public_key):
    return send(public_key, "visitors", {}).json()


@pytest.fixture
def item(server, name):
    server.post("/v1/items", {"item_id": name, "title": "New"})
    yield name
    server.delete(f"/v1/items/{name}")


def events_of(server, user_id):
    return server.get(f"/v1/users/{user_id}/events")["events"]


def secret_of(server):
    with opened(server.database_url) as database:
        return state_of(database).secret


def test_a_guest_is_stored_by_their_first_event_and_gets_their_own_row(server, replica, send, guest):
    assert send(guest["token"], "page", PAGE, to=replica).is_success
    assert server.http.get(f"/v1/users/{guest['user_id']}").status_code == 404
    send(guest["token"], "events", [{"item_id": f"comedy-{number}", "type": "cart"} for number in (3, 5, 8)])
    (row,) = send(guest["token"], "page", PAGE).json()["rows"]
    assert item_ids(row) == server.top(guest["user_id"])
    assert all(each.startswith("comedy") for each in item_ids(row)[:5])


def test_a_browser_names_no_other_user_and_no_private_placement(send, public_key, guest):
    other = {"user_id": "horror-fan-1"}
    refused = [
        send(public_key, "popular?user_id=horror-fan-1"),
        send(public_key, "items/horror-1/similar?user_id=horror-fan-1"),
        send(public_key, "recommendations", other),
        send(public_key, "rank", other | {"item_ids": ["horror-1"]}),
        send(public_key, "recommendations", {"explain": True}),
        send(public_key, "popular?repeats=only"),
        send(public_key, "popular?because=true"),
        send(public_key, "page", PAGE | {"user_id": guest["user_id"]}),
        send(guest["token"], "page", PAGE | other),
        send(guest["token"], "events", [VIEW, VIEW | other]),
        *(
            send(key, "page", {"placements": ["window", name]})
            for key in (public_key, guest["token"])
            for name in ("stockroom", "no-such")
        ),
    ]
    assert [answer.status_code for answer in refused] == [403] * len(refused)
    assert send(guest["token"], "page", PAGE | {"user_id": guest["user_id"]}).is_success
    assert send(public_key, "page", PAGE).is_success


@pytest.mark.parametrize(
    "option", ["where={}:1990", "where=-{}:1990", "boost={}:1990^2", "cap={}:1", "group={}", "fields=year,{}"]
)
def test_a_private_attribute_is_refused_like_one_that_does_not_exist(send, public_key, option):
    private, absent, public = (
        send(public_key, f"popular?{option.format(name)}") for name in ("brand", "brant", "year")
    )
    assert (private.status_code, public.status_code) == (403, 200)
    assert private.text == absent.text.replace("brant", "brand")


def test_a_page_cannot_be_used_to_probe_attributes(send, guest):
    def ask(**more):
        return send(guest["token"], "page", PAGE | more)

    probes = [ask(where=["brand:brand-1"]), ask(where=["tag:x"]), ask(attributes={"club": "horror"}), ask(tags=["x"])]
    assert [answer.status_code for answer in probes] == [403] * 4
    assert ask(where=["year:brand:1"]).text == ask(where=["year:brant:1"]).text
    (row,) = ask(where=["year:1990"]).json()["rows"]
    assert [entry["attributes"] for entry in row["items"]] == [{"year": 1990}] * 2


def test_a_browser_is_not_told_which_attributes_users_have(server, send, public_key, guest, name):
    server.post("/v1/users", {"user_id": name, "attributes": {"yearly": "big spender"}})
    for answer in (
        send(public_key, "popular?where=year:$user"),
        send(public_key, "popular?boost=year:1990|$user^2"),
        send(guest["token"], "page", PAGE | {"where": ["year:$user"]}),
    ):
        assert (answer.status_code, "yearly" in answer.text) == (403, False)


def test_a_cause_never_names_a_hidden_item(server, send, guest, item):
    def cause():
        (row,) = send(guest["token"], "page", {"placements": [item], "item_ids": [item]}).json()["rows"]
        return row["items"][0]["because"]

    placement = {"list": "together", "options": {"because": True}, "public": True}
    server.ask("PUT", f"/v1/admin/placements/{item}", placement)
    server.post("/v1/events", [{"user_id": item, "item_id": each, "type": "purchase"} for each in (item, "horror-30")])
    assert cause()["text"] == "Goes with New"
    server.ask("PATCH", f"/v1/items/{item}", {"hidden": True})
    assert cause()["kind"] != "item"
    server.delete(f"/v1/admin/placements/{item}")


def test_a_token_is_told_its_causes_but_no_private_attribute(server, send, public_key, name):
    def causes(fields):
        placement = {"options": {"because": True, "fields": fields}, "public": True}
        server.ask("PUT", f"/v1/admin/placements/{name}", placement)
        return str(
            [entry["because"] for entry in send(token, "page", {"placements": [name]}).json()["rows"][0]["items"]]
        )

    server.post("/v1/users", {"user_id": name, "tags": ["Horror"]})
    token = server.post("/v1/tokens", {"user_id": name})["token"]
    assert "Horror" in causes(["genres"])
    assert "Horror" not in causes(["year"])
    assert send(public_key, "page", {"placements": [name]}).status_code == 403
    server.delete(f"/v1/admin/placements/{name}")


def test_a_browsers_events_are_not_believed(server, send, guest, name):
    boast = VIEW | {
        "type": "add_to_cart",
        "timestamp": 5,
        "count": 1e9,
        "value": 99,
        "basket_id": "b",
        "event_id": name,
    }
    for _ in range(2):
        assert send(guest["token"], "events", [boast, boast]).is_success
    (stored,) = events_of(server, guest["user_id"])
    assert (stored["type"], stored["count"], stored["value"], stored["basket_id"]) == ("cart", 1, None, None)
    assert datetime.fromisoformat(stored["timestamp"]).year > 1970
    server.post("/v1/events", VIEW | {"user_id": name, "event_id": name})  # the id is still free for the shop

    assert send(guest["token"], "events", [VIEW, VIEW | {"type": "purchase"}]).status_code == 403
    unknown = send(guest["token"], "events", [VIEW, VIEW | {"item_id": name}])
    assert [fault["field"] for fault in unknown.json()["errors"]] == ["[1].item_id"]
    assert send(guest["token"], "events", [VIEW] * 101).status_code == 422
    assert send(guest["token"], "page", PAGE | {"exclude": ["x" * 100] * 700}).status_code == 413
    assert len(events_of(server, guest["user_id"])) == 1


def test_a_merge_takes_a_token_as_proof_and_then_the_token_opens_nothing(
    server, replica, send, public_key, guest, name
):
    def merge(account, proof, **more):
        return server.http.post(f"/v1/users/{account}/merge", json={"from": proof, **more}).status_code

    token = guest["token"]
    send(token, "events", VIEW)
    assert merge(name, token[:-4] + "AAAA") == 422
    with Client(server.url, ADMIN_KEY) as client:
        client.merge_user(name, token)
        client.merge_user(name, token)
        own = client.create_token(name)
    assert [event["item_id"] for event in events_of(server, name)] == ["horror-30"]
    assert (merge(f"{name}-2", token), merge(f"{name}-2", token, force=True), merge(f"{name}-2", own)) == (409,) * 3
    assert send(own, "page", PAGE, to=replica).is_success
    assert (send(token, "page", PAGE).status_code, send(token, "events", VIEW).status_code) == (401, 401)
    assert send(public_key, "visitors", {"token": token}).status_code == 422
    wait_until(lambda: send(token, "page", PAGE, to=replica).status_code == 401)


def test_only_a_guests_live_token_is_renewed(server, send, public_key, guest, name):
    renewed = send(public_key, "visitors", {"token": guest["token"]}).json()
    secret = secret_of(server)
    old, new = (read_token(secret, each["token"]) for each in (guest, renewed))
    assert (renewed["user_id"], new.expires > old.expires) == (guest["user_id"], True)

    expired = old._replace(expires=time.time() - 1).signed(secret)
    assert "expired" in send(expired, "page", PAGE).json()["detail"]
    assert send(public_key, "visitors", {"token": expired}).status_code == 422
    own = server.post("/v1/tokens", {"user_id": name})["token"]
    assert send(public_key, "visitors", {"token": own}).status_code == 403


def test_a_token_dies_with_its_key(server, replica, send, public_key, name):
    for scope, path, body in (("public", "visitors", {}), ("write", "tokens", {"user_id": name})):
        key = server.post("/v1/admin/keys", {"scope": scope})
        token = send(key["key"], path, body).json()["token"]
        assert send(token, "page", PAGE, to=replica).is_success
        server.delete(f"/v1/admin/keys/{key['key_id']}")
        assert send(token, "page", PAGE).status_code == 401


def test_a_token_dies_with_its_user_even_if_the_id_is_used_again(server, replica, send, public_key, guest, name):
    merged = send(public_key, "visitors", {}).json()["token"]
    server.post(f"/v1/users/{name}/merge", {"from": merged})
    tokens = [guest["token"], merged, server.post("/v1/tokens", {"user_id": name})["token"]]
    send(guest["token"], "events", VIEW)
    for user_id in (guest["user_id"], name):
        server.delete(f"/v1/users/{user_id}")
    server.post("/v1/events", VIEW | {"user_id": name})
    assert [send(token, "events", VIEW).status_code for token in tokens] == [401] * 3
    wait_until(lambda: {send(token, "page", PAGE, to=replica).status_code for token in tokens} == {401})


def test_a_page_of_an_unlisted_origin_is_refused(replica, send, public_key, guest):
    for key in (public_key, guest["token"]):
        origins = ("https://shop.example", "https://shop.example.org", "null")
        assert [send(key, "page", PAGE, to=replica, Origin=each).status_code for each in origins] == [200, 403, 403]
        assert send(key, "page", PAGE, Origin="https://shop.example").status_code == 403  # this server lists none


def test_a_busy_token_is_told_to_wait_and_its_neighbour_is_not(send, public_key, guest):
    batch = [VIEW | {"type": "impression", "event_id": "one"}] * 100
    refusal = next(answer for _ in range(13) if not (answer := send(guest["token"], "events", batch)).is_success)
    assert (refusal.status_code, 1 <= int(refusal.headers["retry-after"]) <= 60) == (429, True)
    assert send(send(public_key, "visitors", {}).json()["token"], "page", PAGE).is_success


def test_an_address_is_limited_whatever_it_tells_the_proxy(send, public_key):
    claims = (f"192.0.2.{number}, 2001:db8::{number}" for number in range(2 * limits.GUESTS_BY_ADDRESS + 1))
    assert any(send(public_key, "visitors", {}, address=claim).status_code == 429 for claim in claims)
    assert send(public_key, "visitors", {}, address="2001:db8:1::1").is_success


def test_a_proxy_that_is_not_named_is_not_believed(server, replica, send, public_key, guest, item):
    send(guest["token"], "page?after=" + str(server.get("/v1/admin/store")["revision"]), PAGE, to=replica)
    for number in range(3 * limits.WHOLE_EVENTS):
        send(guest["token"], "events", VIEW | {"item_id": item}, to=replica, address=f"192.0.2.{number}")
    assert min(event["count"] for event in events_of(server, guest["user_id"])) < 1
    assert "TASTEGRAPH_TRUSTED_PROXIES" in replica.log


def test_a_crowd_of_scripted_guests_has_the_votes_of_a_few_buyers(server, send, guest, item):
    secret = secret_of(server)
    issuer = read_token(secret, guest["token"]).issuer
    for _ in range(200):  # signed here, in place of waiting out the limit on new guests
        token = Token(new_guest_id(), None, issuer, time.time() + 600).signed(secret)
        assert send(token, "events", {"item_id": item, "type": "cart"}).is_success
    scores = {entry["item_id"]: entry["score"] for entry in server.get("/v1/popular", n=1000)["items"]}
    assert 3 < math.expm1(scores[item]) < 7
    for chart in ("/v1/trending", "/v1/popular"):
        assert item in item_ids(server.get(chart, n=1000, type="cart"))
        assert item not in item_ids(server.get(chart, n=1000, type="purchase"))


def test_a_flood_of_keys_is_forgotten_before_a_busy_one(monkeypatch):
    monkeypatch.setattr(limits, "MOST_COUNTED", 10)
    tally = limits.Tally(600)
    tally.add("busy", 5)
    for number in range(100):
        tally.add(number)
    assert (tally.add("busy"), tally.add(0)) == (6, 1)
