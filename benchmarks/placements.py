"""What placements cost beside a plain list: python benchmarks/placements.py [--store URL | --scale 1]

With no store, it trains on the generated shop of `speed/shop.py`: at scale 1, all 200,000 items, and one user in ten so
that training is quick. Each case is timed as a request to a server on loopback, which is what a shop pays, and as a
call in this process. The server keeps an item's companions until the next write; the call always counts them afresh.

Give a store that may be written to: it gains placements named `benchmark-*`, which are deleted again, and their counts
of lists.
"""

import argparse
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from urllib.parse import quote

import numpy as np
import orjson
import polars as pl

from tastegraph import Client
from tastegraph.serving import lists
from tastegraph.serving.loading import open_live
from tastegraph.serving.options import PersonalOptions
from tastegraph.serving.page import PageRequest, answer_page
from tastegraph.serving.placements import Filler, Placement, Spot
from tastegraph.serving.request import ListRequest, request_for
from tastegraph.serving.rules import filter_for
from tastegraph.settings import Settings
from tastegraph.store.attributes import as_text, values_of
from tastegraph.store.opening import open_database
from tastegraph.store.results.showings import Showings
from tastegraph.store.times import now

ROUNDS = 5  # the first only warms caches
ONE_USER_IN = 10
PREFIX = "benchmark-"
CASES = {
    "A plain list": [],
    "A placement with no rules": ["recommendations"],
    "A placement with five rules": ["rules"],
    "Home page: for you, trending, popular": ["recommendations", "trending", "popular"],
    "Product page: similar, together, for you": ["similar", "together", "recommendations"],
}


def generated_store(folder, scale):
    url = f"sqlite:///{folder}/store.db"
    subprocess.run([sys.executable, Path(__file__).with_name("speed") / "shop.py", folder, str(scale)], check=True)
    for name in ("users", "events"):
        path = f"{folder}/{name}.csv"
        pl.read_csv(path).filter(pl.col("user_id") % ONE_USER_IN == 0).write_csv(path)
    for words in (*(["import", kind, f"{folder}/{kind}.csv"] for kind in ("items", "users", "events")), ["train"]):
        variables = os.environ | {"TASTEGRAPH_DATABASE_URL": url}
        subprocess.run([sys.executable, "-m", "tastegraph", *words], env=variables, check=True, stdout=sys.stderr)
    return url


def five_rules(live):
    """A pin, a filter, two boosts and a cap, on a category of the store's popular items."""
    popular = [entry["item_id"] for entry in lists.answer(live, ListRequest(kind="popular", n=200))["items"]]
    name = next(name for name in ("genres", "brand", *live.kinds["item"]) if live.kinds["item"].get(name) == "category")
    held = (live.details.of(live.catalogue.names.key_of(item)).get(name, []) for item in popular)
    first, second, third, *_ = dict.fromkeys(
        filter_for(name, as_text(part)) for each in held for part in values_of(each)
    )
    condition = {"when": f"-{min(live.kinds['user'])}:0"} if live.kinds["user"] else {}
    return [
        {"pin": popular[-1], "place": 2, "from": "2000-01-01"},
        {"where": f"-{third}"},
        {"boost": f"{first}^2"},
        {"boost": f"{second}^0.5", **condition},
        {"cap": f"{name}:5"},
    ]


def sample(live, count):
    """Users, as often as they are active, each with an item."""
    histories = live.snapshot.data.histories
    cells = np.random.default_rng(0).integers(len(histories.cells.item), size=count)
    users = map(live.users.id_of, (histories.indptr.searchsorted(cells, "right") - 1).tolist())
    return list(zip(users, map(live.catalogue.names.id_of, histories.cells.item[cells].tolist()), strict=True))


def page_for(rows, user, item):
    context = {"item_ids": [item]} if "similar" in rows else {}
    return {"placements": [PREFIX + row for row in rows], "user_id": user, **context}


def call(live, spots, rows, user, item):
    live.baskets.forget()
    if not rows:
        return orjson.dumps(lists.answer(live, request_for("recommendations", PersonalOptions(), user_id=user)))
    return orjson.dumps(answer_page(live, spots, PageRequest(**page_for(rows, user, item)), Showings(), now()))


def request(connection, key, rows, user, item):
    """On a bare socket, since a client library would cost as much as the answer."""
    line = "POST /v1/page" if rows else f"GET /v1/users/{quote(user, safe='')}/recommendations"
    body = orjson.dumps(page_for(rows, user, item)) if rows else b""
    head = f"{line} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {key}\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    answer = connection.recv(2**16)  # the server sends each answer in one write
    assert answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"}"), answer


@contextmanager
def served(url, definitions):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, key = listener.getsockname()[1], secrets.token_hex()
    variables = os.environ | {"TASTEGRAPH_DATABASE_URL": url, "TASTEGRAPH_ADMIN_KEY": key}
    command = [sys.executable, "-m", "tastegraph", "serve", "--no-worker", "--port", str(port)]
    with (
        subprocess.Popen(command, env=variables) as server,
        Client(f"http://127.0.0.1:{port}", key, retries=60) as client,
    ):
        try:
            for name, definition in definitions.items():
                client.put_placement(name, definition)
            with socket.create_connection(("127.0.0.1", port)) as connection:
                yield partial(request, connection, key)
            for name in definitions:
                client.delete_placement(name)
        finally:
            server.terminate()


def medians(ask, pairs):
    """Microseconds, by case. The cases take turns, so that a busy moment slows them alike. No round repeats."""
    times = {name: [] for name in CASES}
    for turn in range(ROUNDS):
        for name, rows in CASES.items():
            for user, item in pairs[turn::ROUNDS]:
                start = time.perf_counter()
                ask(rows, user, item)
                times[name].append((time.perf_counter() - start) * 1e6)
    return np.array([np.median(each[len(pairs) // ROUNDS :]) for each in times.values()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="the URL of a trained store")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--users", type=int, default=500)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        url = arguments.store or generated_store(folder, arguments.scale)
        with closing(open_database(Settings(database_url=url, cache_dir=folder))) as database:
            live = open_live(database)
        definitions = {PREFIX + kind: {"list": kind} for kind in get_args(Filler)}
        definitions[f"{PREFIX}rules"] = {"rules": five_rules(live)}
        spots = {name: Spot(name, 1, Placement(**each)) for name, each in definitions.items()}
        pairs = sample(live, ROUNDS * arguments.users)
        calls = medians(partial(call, live, spots), pairs)
        with served(url, definitions) as ask:
            requests = medians(ask, pairs)
    print(f"| {len(live.catalogue.names.keys):,} items | A request, µs | Ratio | A call, µs | Ratio |")
    print("|---|---|---|---|---|")
    for name, called, asked in zip(CASES, calls, requests, strict=True):
        print(f"| {name} | {asked:,.0f} | {asked / requests[0]:.2f} | {called:,.0f} | {called / calls[0]:.2f} |")


if __name__ == "__main__":
    main()
