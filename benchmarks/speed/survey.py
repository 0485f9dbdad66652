"""The time of the other routes and commands. They have no peer; the point is to see what is out of line."""

from functools import partial

import httpx
from load import Connection, request
from processes import KEY, our_server, tastegraph
from tables import duration

REPEATS = 21
RANKED, LISTS = 500, 100
TRIAL = {"placement": "home", "metric": "conversion", "arms": {"control": {"list": "popular"}, "ours": {}}}
READS = (
    "/v1/users/{user}/recommendations",
    "/v1/users/{user}/recommendations?explain=true",
    "/v1/users/{user}/recommendations?because=true",
    "/v1/users/{user}/recommendations?group={category}&fields={category}",
    "/v1/users/{user}/recommendations?repeats=only",
    "/v1/users/{user}/interests?attribute={category}",
    "/v1/items/{item}/audience",
    "/v1/users/{user}/similar",
    "/v1/items/{item}/similar",
    "/v1/items/{item}/together",
    "/v1/popular?days=7",
    "/v1/trending",
    "/v1/users/{user}/events",
    "/v1/items",
    "/v1/items?search={item}",
    "/v1/admin/users/{user}/why-not/{item}",
    "/v1/admin/placements",
    "/v1/admin/results",
    "/v1/admin/ab-tests/trial",
    "/v1/admin/store",
    "/tastegraph.js",
    "/metrics",
    "/dashboard",
    "/dashboard/users?q={user}",
    "/dashboard/user?id={user}",
    "/dashboard/items?q={item}",
    "/dashboard/item?id={item}",
    "/dashboard/placement?name=home",
    "/dashboard/results",
)


def routes(bench):
    small, large = (_route_times(data, bench.scratch()) for data in (bench.movielens, bench.shop))
    return [("routes", name, duration(small[name]), duration(large[name])) for name in small]


def _route_times(data, folder):
    users, items = (list(map(str, data.draw(column, RANKED))) for column in ("user_id", "item_id"))
    # Users and items as often as they occur in feedback, which favours the busy ones.
    pairs = [
        (str(user), str(item)) for user, item in data.feedback["user_id", "item_id"].sample(REPEATS, seed=0).rows()
    ]
    with our_server(data.copy_into(folder), pinned=False) as server:
        cookie, connection = _sign_in(server), Connection(server)
        connection.send(request("PUT", "/v1/admin/placements/home", {}))
        connection.send(request("PUT", "/v1/admin/ab-tests/trial", TRIAL))
        address = partial(str.format, category=data.filter.partition(":")[0])
        requests = {
            f"`GET {path}`": [request("GET", address(path, user=user, item=item), None, cookie) for user, item in pairs]
            for path in READS
        }
        for user, item in pairs:
            for name, each in _posts_and_deletes(user, item, users, items).items():
                requests.setdefault(name, []).append(each)
        return {name: connection.median_seconds(each) for name, each in requests.items()}


def _posts_and_deletes(user, item, users, items):
    """What these add, they also delete."""
    guest, novelty = f"guest-{user}-{item}", f"novelty-{user}-{item}"
    feedback = {"user_id": guest, "item_id": item}
    sent = [
        ("POST /v1/recommendations", ", 10 items in the basket", {"item_ids": items[:10]}),
        ("POST /v1/recommendations/batch", f", {LISTS} users", {"user_ids": users[:LISTS]}),
        ("POST /v1/rank", f", {RANKED} items", {"user_id": user, "item_ids": items}),
        ("POST /v1/page", "", {"placements": ["home"], "user_id": user}),
        ("PUT /v1/admin/placements/other", "", {"rules": [{"pin": item}]}),
        ("POST /v1/tokens", "", {"user_id": user}),
        ("POST /v1/ratings", f", {RANKED} rows", [feedback | {"item_id": other, "rating": 4} for other in items]),
        ("POST /v1/events", "", feedback | {"type": "view"}),
        ("POST /v1/users/account-{user}/merge", f", {RANKED} rows", {"from": guest}),
        ("POST /v1/items", "", {"item_id": novelty, "tags": ["quiet"]}),
        ("PATCH /v1/items/{item}", "", {"hidden": True}),
        ("DELETE /v1/users/account-{user}", "", None),
        ("DELETE /v1/items/{item}", "", None),
    ]
    return {
        f"`{route}`{note}": request(*route.format(user=guest, item=novelty).split(), body) for route, note, body in sent
    }


def _sign_in(server):
    origin = f"http://127.0.0.1:{server.port}"
    answer = httpx.post(f"{origin}/dashboard/sign-in", data={"key": KEY}, headers={"Origin": origin}, trust_env=False)
    return f"Cookie: {answer.headers['set-cookie'].partition(';')[0]}\r\n"


def commands(bench):
    small, larger = (_command_times(data, bench.scratch()) for data in (bench.movielens, bench.shop))
    return [("commands", f"`{name}`", duration(small[name]), duration(larger[name])) for name in small]


def _command_times(data, folder):
    lines = [
        "recommend 1",
        "results",
        "placements export",
        "export recommendations {}/lists.csv",
        "export audience {}/audience.csv --item 1",
        "export items {}/items.csv",
        "import items {}/items.csv",
        "export FEEDBACK {}/feedback.csv",
        "import FEEDBACK {}/feedback.csv",
        "backup {}/backup.db",
        "delete-events --older-than-days 1 --type view",
        "restore {}/backup.db",
    ]
    url = data.copy_into(folder)
    return {
        line.replace("{}/", ""): tastegraph(
            url, *(word.format(folder) for word in line.replace("FEEDBACK", data.kind).split())
        ).seconds
        for line in lines
    }
