"""Placements over HTTP and through the client."""

import pytest

from tastegraph import Client
from tastegraph.errors import InvalidInputError, NotFoundError
from tests.support.server import ADMIN_KEY, item_ids, wait_until


@pytest.fixture
def client(server):
    with Client(server.url, ADMIN_KEY) as client:
        yield client


def test_a_page_has_pins_rules_fields_and_no_item_twice(client, name):
    options = {"n": 4, "fields": ["year"]}
    rules = [{"pin": "comedy-7", "place": 2}, {"where": "year:..2010", "when": "club:horror"}]
    client.put_placement(name, {"options": options, "rules": rules})
    client.put_placement(f"{name}-more", {"list": "together", "options": {"n": 30}, "fill": "popular"})
    first, second = client.page([name, f"{name}-more"], "horror-fan-1", item_ids="horror-0")["rows"]
    assert (first["placement"], first["arm"], item_ids(first)[1]) == (name, None, "comedy-7")
    assert all(entry["attributes"].keys() == {"year"} for entry in first["items"])
    assert max(entry["attributes"]["year"] for entry in first["items"]) <= 2010
    assert len({"horror-0", *item_ids(first), *item_ids(second)}) == 35


def test_a_change_reaches_another_replica_and_can_be_undone(client, replica, name):
    def length():
        answer = replica.http.post("/v1/page", json={"placements": [name]})
        return answer.is_success and len(answer.json()["rows"][0]["items"])

    for n in (3, 5):
        client.put_placement(name, {"list": "popular", "options": {"n": n}})
        wait_until(lambda n=n: length() == n, 10)
    client.undo_placement(name)
    wait_until(lambda: length() == 3, 10)
    client.delete_placement(name)
    with pytest.raises(NotFoundError):
        client.page(name)
    client.undo_placement(name)
    assert client.placement(name)["options"] == {"n": 3}
    assert [each["version"] for each in client.placement_versions(name)] == [5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("placement", "named"),
    [
        ({"rules": [{"boost": "brnad:x^2"}]}, r"rules\[0\].boost.*'brand'"),
        ({"rules": [{"pin": "a", "when": "clb:x"}]}, r"rules\[0\].when.*'club'"),
        ({"rules": [{"pin": "a", "cap": "brand:1"}]}, r"rules\[0\].*exactly one"),
        ({"rules": [{"pin": "a", "place": 11}]}, r"rules\[0\].place"),
        ({"rules": [{"pin": "a", "from": "soon"}]}, r"rules\[0\].from"),
        ({"rules": [{"pin": "a", "from": "2027-02-02", "until": "2027-02-01"}]}, "until is before from"),
        ({"options": {"fields": ["yaer"]}}, "options.fields.*'year'"),
        ({"options": {"days": 7}}, "options.days"),
        ({"list": "best"}, "list"),
    ],
)
def test_a_bad_placement_is_named_and_changes_nothing(client, name, placement, named):
    client.put_placement(name, {"list": "trending"})
    before = client.placement(name)
    with pytest.raises(InvalidInputError, match=named):
        client.put_placement(name, placement)
    with pytest.raises(InvalidInputError, match=named):
        client.import_placements({"placements": [{"name": name}, {"name": "other", **placement}]})
    assert client.placement(name) == before


def test_importing_an_export_makes_no_new_versions(client, name):
    client.put_placement(name, {"rules": [{"pin": "horror-1", "from": "2027-01-01"}]})
    file = client.placements()
    client.import_placements(file, prune=True)
    assert client.placements() == file


def test_a_page_needs_the_scope_that_its_options_need(client, server, name):
    client.put_placement(name, {})
    client.put_placement(f"{name}-again", {"options": {"repeats": "only"}})
    with server.connect(server.post("/v1/admin/keys", {"scope": "read", "name": name})["key"]) as http:
        assert http.post("/v1/page", json={"placements": [name]}).status_code == 200
        assert http.post("/v1/page", json={"placements": [name, f"{name}-again"]}).status_code == 403
        assert http.put(f"/v1/admin/placements/{name}", json={}).status_code == 403


def test_the_list_options_and_their_routes_reach_the_client(client, server, name):
    client.put_placement(name, {"rules": [{"where": "year:..1990"}]})
    found = server.get("/v1/admin/users/horror-fan-1/why-not/comedy-30", placement=name, item_ids="horror-0")
    assert "Rule 1" in found["detail"]
    assert set(item_ids(client.popular(type="purchase", days=3650, where="year:..1981"))) >= {"horror-0", "comedy-1"}
    (entry,) = client.similar("horror-3", n=1, fields="brand", where="brand:$item", because=True, group="year")["items"]
    assert entry["attributes"] == {"brand": "brand-3"} and entry["because"]["text"]
    assert item_ids(client.rank(None, ["horror-5", "comedy-5"], {"basket": "comedy-4"}))[0] == "comedy-5"
    assert client.interests("horror-fan-1", "genres")["interests"][0]["where"] == "genres:Horror"
    users = client.audience("comedy-5", n=3, when="club:comedy")["users"]
    assert [user["user_id"][:6] for user in users] == ["comedy"] * 3
