"""The time of the other routes and commands. They have no peer; the point is to see what is out of line."""

import httpx
from inputs import KINDS
from load import Connection, request
from processes import KEY, our_server, tastegraph
from tables import duration

REPEATS = 21
RANKED, LISTS = 500, 100
READS = (
    "/v1/users/{user}/recommendations",
    "/v1/users/{user}/recommendations?n=100",
    "/v1/users/{user}/recommendations?predict=true",
    "/v1/users/{user}/recommendations?explain=true",
    "/v1/users/{user}/recommendations?cap=genres:2",
    "/v1/users/{user}/predictions/{item}",
    "/v1/users/{user}/similar",
    "/v1/items/{item}/similar",
    "/v1/items/{item}/together",
    "/v1/popular",
    "/v1/trending",
    "/v1/users/{user}",
    "/v1/users/{user}/ratings",
    "/v1/users/{user}/events",
    "/v1/users/{user}/tags",
    "/v1/users",
    "/v1/items/{item}",
    "/v1/items",
    "/v1/items?search={item}",
    "/v1/admin/users/{user}/why-not/{item}",
    "/v1/admin/models",
    "/v1/admin/jobs",
    "/v1/admin/keys",
    "/v1/admin/attributes",
    "/v1/admin/store",
    "/health/ready",
    "/metrics",
    "/dashboard",
    "/dashboard/users?q={user}",
    "/dashboard/user?id={user}",
    "/dashboard/items?q={item}",
    "/dashboard/item?id={item}",
    "/dashboard/playground",
    "/dashboard/models",
)


def routes(bench):
    small, large = _route_times(bench.movielens), _route_times(bench.large)
    return [("routes", name, duration(small[name]), duration(large[name])) for name in small]


def _route_times(data):
    users, items = (list(map(str, data.draw(column, RANKED))) for column in ("user_id", "item_id"))
    # Users and items as often as they occur in ratings, which favours the busy ones.
    pairs = [(str(user), str(item)) for user, item, *_ in data.feedback.sample(REPEATS, seed=0).iter_rows()]
    with our_server(data.trained_url, pinned=False) as server:
        cookie, connection = _sign_in(server), Connection(server)
        requests = {
            f"`GET {path}`": [request("GET", path.format(user=user, item=item), None, cookie) for user, item in pairs]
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
        ("POST /v1/ratings", "", feedback | {"rating": 4}),
        ("POST /v1/ratings", f", {RANKED} rows", [feedback | {"item_id": other, "rating": 4} for other in items]),
        ("POST /v1/events", "", feedback | {"type": "view"}),
        ("POST /v1/tags", "", feedback | {"tag": "quiet"}),
        ("POST /v1/items", "", {"item_id": novelty, "tags": ["quiet"]}),
        ("PATCH /v1/items/{item}", "", {"hidden": True}),
        ("PUT /v1/users/{user}", "", {"tags": ["loud"]}),
        ("DELETE /v1/users/{user}/tags/loud", "", None),
        ("DELETE /v1/users/{user}/ratings/{rated}", "", None),
        ("DELETE /v1/users/{user}", "", None),
        ("DELETE /v1/items/{item}", "", None),
    ]
    return {
        f"`{route}`{note}": request(*route.format(user=guest, item=novelty, rated=item).split(), body)
        for route, note, body in sent
    }


def _sign_in(server):
    origin = f"http://127.0.0.1:{server.port}"
    answer = httpx.post(f"{origin}/dashboard/sign-in", data={"key": KEY}, headers={"Origin": origin}, trust_env=False)
    return f"Cookie: {answer.headers['set-cookie'].partition(';')[0]}\r\n"


def commands(bench):
    small, larger = (_command_times(data, bench.scratch()) for data in (bench.movielens, bench.tenth))
    return [("commands", f"`{name}`", duration(small[name]), duration(larger[name])) for name in small]


def _command_times(data, folder):
    exports = [f"export {kind} {{}}/{kind}.csv" for kind in (*KINDS[:3], "recommendations", "neighbours", "filled")]
    lines = [
        "models list",
        "recommend 1",
        *exports,
        "export ratings {}/ratings.parquet",
        "import ratings {}/ratings.csv",
        "import items {}/items.csv",
        "import users {}/users.csv",
        "evaluate -m popularity -m bias",
    ]
    url = data.copy_into(folder)
    return {
        line.replace("{}/", ""): tastegraph(url, *(word.format(folder) for word in line.split())).seconds
        for line in lines
    }
