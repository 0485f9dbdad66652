"""Who gets in, over plain HTTP, and what the pages say of a store with little or nothing in it."""

import httpx
import pytest

from tastegraph.web.dashboard.guard import COOKIE
from tests.support.server import ADMIN_KEY, serving

PAGES = ["", "/", "/users", "/items", "/playground", "/results", "/models"]
FORMS = {
    "/item": {"item_id": "lamp", "hidden": "true"},
    "/results/start": {"name": "spring", "placement": "home", "rival": "none", "metric": "conversion"},
    "/results/stop": {"name": "spring"},
    "/models/retrain": {"method": "default"},
    "/models/activate": {"model_id": "1"},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with serving(f"sqlite:///{folder}/store.db", folder, "--no-worker") as running:
        yield running
    assert "Traceback" not in running.log


@pytest.fixture
def visitor(server):
    with server.connect(key=None) as client:
        client.headers["Origin"] = server.url
        yield client


@pytest.fixture
def operator(visitor):
    sign_in(visitor, ADMIN_KEY)
    return visitor


def sign_in(client, key, headers=None, **fields):
    return client.post("/dashboard/sign-in", data={"key": key, **fields}, headers=headers)


def is_turned_away(response):
    return response.status_code == 303 and response.headers["location"].startswith("/dashboard/sign-in")


def test_an_empty_store_and_then_one_with_events_alone_say_what_to_do_next(operator, server):
    texts = [operator.get(f"/dashboard{path}").raise_for_status().text for path in PAGES]
    advice = [
        "import ratings",
        "next step is to import",
        "import users",
        "import items",
        "import events",
        "no placements yet",
        "tastegraph train",
    ]
    assert [words in text for words, text in zip(advice, texts, strict=True)] == [True] * len(PAGES)
    assert not any("Train one" in text for text in texts)

    server.post("/v1/events", {"user_id": "ann", "item_id": "lamp", "type": "view"})
    assert "Train one" in operator.get("/dashboard/playground").text
    assert "No ratings" in operator.get("/dashboard").text
    assert "No neighbours yet" in operator.get("/dashboard/user?id=ann&why=lamp").text
    assert "Nothing to list" in operator.get("/dashboard/item?id=lamp").text
    server.post("/v1/items", [{"item_id": "a", "title": "Superman"}, {"item_id": "b", "title": "Up"}])
    assert "<bdi>Up</bdi>" in operator.get("/dashboard/user?id=ann&why=up").text.partition('id="diagnosis"')[2]
    assert 'value="lamp" checked' in operator.get("/dashboard/playground?item_ids=lamp").text
    narrowed = operator.get("/dashboard/playground?n=1&exclude=lamp&repeats=true").text
    assert all(f'name="{name}"' in narrowed for name in ("where", "boost", "cap", "horizon"))
    listed = narrowed.partition('id="list"')[2]
    assert listed.count("/dashboard/item?id=") == 1 and "id=lamp" not in listed


def test_every_page_and_form_needs_a_sign_in(visitor):
    for path in [*PAGES, "/user?id=ann", "/item?id=lamp", "/nowhere"]:
        assert is_turned_away(visitor.get(f"/dashboard{path}")), path
    for path, fields in FORMS.items():
        assert is_turned_away(visitor.post(f"/dashboard{path}", data=fields)), path


def test_only_an_admin_key_signs_in(visitor, server):
    for key in ("", "mistyped", server.post("/v1/admin/keys", {"scope": "write"})["key"]):
        refusal = sign_in(visitor, key)
        assert refusal.status_code == 403 and "not an admin key" in refusal.text and not visitor.cookies


def test_the_cookie_is_guarded_holds_no_key_and_does_not_open_the_api(visitor):
    cookie = sign_in(visitor, ADMIN_KEY).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie and ADMIN_KEY not in cookie
    assert visitor.get("/v1/popular", headers={"Cookie": cookie.partition(";")[0]}).status_code == 401
    assert "default-src 'none'" in visitor.get("/dashboard").headers["content-security-policy"]
    assert "Secure" in sign_in(visitor, ADMIN_KEY, {"X-Forwarded-Proto": "https"}).headers["set-cookie"]


def test_a_sign_in_ends_with_its_key_or_on_signing_out(visitor, server):
    key = server.post("/v1/admin/keys", {"scope": "admin"})
    sign_in(visitor, key["key"])
    assert visitor.get("/dashboard").is_success
    server.delete(f"/v1/admin/keys/{key['key_id']}")
    assert is_turned_away(visitor.get("/dashboard"))

    token = sign_in(visitor, ADMIN_KEY).cookies[COOKIE]
    visitor.post("/dashboard/sign-out")
    assert is_turned_away(visitor.get("/dashboard", headers={"Cookie": f"{COOKIE}={token}"}))


@pytest.mark.parametrize("then", ["//example.com", "https://example.com", "@example.com"])
def test_signing_in_never_leads_to_another_site(visitor, server, then):
    assert str(httpx.URL(server.url).join(sign_in(visitor, ADMIN_KEY, then=then).headers["location"])).startswith(
        f"{server.url}/dashboard"
    )


@pytest.mark.parametrize(
    "headers", [{}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_a_form_from_elsewhere_changes_nothing(operator, server, headers):
    del operator.headers["Origin"]
    for path, fields in (FORMS | {"/sign-in": {"key": ADMIN_KEY}, "/sign-out": {}}).items():
        assert operator.post(f"/dashboard{path}", data=fields, headers=headers).status_code == 403, path
    assert operator.get("/dashboard").is_success and not server.get("/v1/admin/jobs")["jobs"]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/user?id=nobody", 404, "There is no user"),
        ("/item?id=%00", 404, "There is no item"),
        ("/user?id=ann&page=0", 422, "page:"),
        ("/items?cursor=x", 422, "cursor:"),
        ("/playground?rating:lamp=high", 200, "valid number"),
        ("/playground?rating:lamp=99", 200, "outside the rating scale"),
    ],
)
def test_a_mistake_gets_a_page_that_names_it(operator, path, status, words):
    response = operator.get(f"/dashboard{path}")
    assert response.status_code == status and words in response.text and "Sign out" in response.text
