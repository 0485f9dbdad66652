"""The rows on what one large piece of work costs: to everyone else, and to whoever asks next."""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl
from load import Connection, request
from online import ROUNDS, top_ten
from processes import alternate, our_server, tastegraph, timed
from tables import duration, target

from tastegraph.store.records import MAX_BATCH

PAUSE = 0.002  # between two plain lists; without it, most would fall into the gaps of the other client's work
EVENTS_ON_A_PAIR = 100_000
REPEATS = 21


def beside_large_requests(bench):
    data = bench.movielens
    users, items = (list(map(str, data.draw(column, MAX_BATCH))) for column in ("user_id", "item_id"))
    pairs = [{"user_id": user, "item_id": item} for user, item in zip(users, items[::-1], strict=True)]
    work = {
        f"{MAX_BATCH:,} predictions": [request("POST", "/v1/predictions", {"pairs": pairs})],
        "`explain` for 100 items": [
            request("GET", f"/v1/users/{user}/recommendations?n=100&explain=true") for user in users[:50]
        ],
    }
    with our_server(data.copy_into(bench.scratch())) as server:
        for name, requests in work.items():
            yield _beside(bench, server, data, name, partial(_in_turn, Connection(server), itertools.cycle(requests)))


def beside_a_shops_work(bench):
    data, folder = bench.shop, bench.scratch()
    items = list(map(str, range(min(MAX_BATCH, data.liked.shape[1]))))
    feeds = [[{"item_id": item, "attributes": {"stock": left}} for item in items] for left in (3, 4)]
    work = {
        f"`rank` of {len(items):,} items": [request("POST", "/v1/rank", {"user_id": "1", "item_ids": items})],
        f"a stock feed of {len(items):,}": [request("POST", "/v1/items", feed) for feed in feeds],
    }
    url = data.copy_into(folder)
    data.feedback.tail(100).write_csv(folder / "latest.csv")
    with our_server(url) as server:
        connection = Connection(server)
        for name, requests in work.items():
            yield _beside(bench, server, data, name, partial(_in_turn, connection, itertools.cycle(requests)))

        def renew():
            """A write that follows an import shows only once the server has loaded that."""
            tastegraph(url, "import", "events", folder / "latest.csv")
            connection.send(request("GET", f"/v1/popular?after={data.revision(url)}"))

        yield _beside(bench, server, data, "a snapshot's renewal", renew)


def _in_turn(connection, requests):
    connection.send(next(requests))


def _beside(bench, server, data, name, work):
    """The mean time of a plain list, while another client does the work again and again."""
    connection, lists = Connection(server), itertools.cycle(top_ten(data.draw("user_id", 1_000)))

    def list_times(until):
        times = []
        while not until():
            time.sleep(PAUSE)
            times.append(timed(_in_turn, connection, lists))
        return times

    def keep_working():
        deadline = time.monotonic() + bench.options.seconds
        while time.monotonic() < deadline:
            work()

    work()
    idle_until = time.monotonic() + 1
    idle = statistics.fmean(list_times(lambda: time.monotonic() > idle_until))
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(keep_working)
        times = list_times(working.done)
        working.result()
    busy = statistics.fmean(times)
    ours = f"{duration(busy)}; p99 {duration(np.quantile(times, 0.99))}"
    return target(
        f"A list beside {name}", ours, f"idle: {duration(idle)}", busy / idle, "at most 10x", busy <= 10 * idle
    )


def busy_pair(bench):
    folder, count = bench.scratch(), EVENTS_ON_A_PAIR
    url = bench.tiny.copy_into(folder)
    plays = pl.DataFrame(
        {"user_id": "radio", "item_id": "1", "type": "play", "timestamp": 1.6e9 + 200 * np.arange(count)}
    )
    plays.write_csv(folder / "plays.csv")
    tastegraph(url, "import", "events", folder / "plays.csv")
    with our_server(url) as server:
        send = Connection(server).median_seconds
        events = (
            request("POST", "/v1/events", {"user_id": user, "item_id": "1", "type": "play"}) for user in ("radio", "1")
        )
        busy, usual = alternate(ROUNDS, *(partial(send, [event] * REPEATS) for event in events))
    times = duration(busy), f"on another: {duration(usual)}"
    yield target(f"An event on a pair that has {count:,}", *times, busy / usual, "at most 1.5x", busy <= 1.5 * usual)


def deleting(bench, data):
    """The busiest items, whose rows are the most to remove, and then typical ones."""
    busiest = data.feedback["item_id"].value_counts(sort=True)["item_id"][:5].to_list()
    typical = list(set(data.draw("item_id", 5)) - set(busiest))
    with our_server(data.copy_into(bench.scratch())) as server:
        for kind, items in {"typical": typical, "top-selling": busiest}.items():
            seconds = Connection(server).median_seconds([request("DELETE", f"/v1/items/{item}") for item in items])
            yield target(f"Deleting a {kind} item, {data.name}", duration(seconds), "", None, "25 ms", seconds <= 0.025)
