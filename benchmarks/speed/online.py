"""The rows that are measured over HTTP."""

import shutil
from functools import partial

import numpy as np
import orjson
import scipy.sparse as sp
from load import Connection, hammer, request
from processes import alternate, memory, our_server, peak_memory, peer_server, tastegraph, timed
from tables import duration, size, target

from tastegraph.store.records import MAX_BATCH
from tastegraph.store.statements import in_batches

ROUNDS = 3
DISTINCT_REQUESTS = 50_000
NEW_USERS = 500
LONG_HISTORY = 2_000
PREDICTED_PAIRS = 3 * MAX_BATCH


def top_ten(users, query=""):
    return [request("GET", f"/v1/users/{user}/recommendations?n=10{query}") for user in users]


def single_writes(data, users, items):
    what = {"rating": 4} if data.kind == "ratings" else {"type": "view"}
    rows = ({"user_id": str(user), "item_id": str(item)} | what for user, item in zip(users, items, strict=True))
    return [request("POST", f"/v1/{data.kind}", row) for row in rows]


def lists(bench, data, wanted):
    requests = top_ten(data.draw("user_id", DISTINCT_REQUESTS))
    with our_server(data.copy_into(bench.scratch())) as ours, peer_server("als_server", _fit_als(data)) as peer:
        us, them = _side_by_side(ours, peer, requests, bench.options.seconds)
        ratio, tail = us.rate / them.rate, them.p99 / us.p99
        rates = f"{us.rate:,.0f} a second", f"implicit ALS: {them.rate:,.0f}"
        yield target(f"Top 10, {data.name}", *rates, ratio, wanted, ratio >= float(wanted.partition("x")[0]))
        yield target("- its p99", duration(us.p99), duration(them.p99), tail, "no worse", tail >= 1)
        yield from _harder_lists(ours, data)
        # `_harder_lists` has just written for these users, so nothing that came with the snapshot holds for them.
        rate = hammer(ours, top_ten(data.draw("user_id", NEW_USERS)), bench.options.seconds).rate
        yield "targets", "- users who have written", f"{rate:,.0f} a second", "", f"{rate / them.rate:.2f}x", "", ""


def _side_by_side(ours, peer, requests, seconds):
    loads = [partial(hammer, server, requests, seconds) for server in (ours, peer)]
    alternate(1, *loads)  # brings their files into memory
    return alternate(ROUNDS, *loads)


def _fit_als(data):
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    if not (data.folder / "als.npz").exists():
        sp.save_npz(data.folder / "liked.npz", data.liked, compressed=False)
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(factors=64, iterations=3, random_state=0)  # more would serve no faster
            model.fit(data.liked, show_progress=False)
        model.save(data.folder / "als.npz")
    return data.folder


def _harder_lists(server, data):
    """Each as a multiple of the plain list's time, on one connection."""
    connection, users = Connection(server), data.draw("user_id", NEW_USERS)
    profiles = (orjson.loads(connection.send(request("GET", f"/v1/users/{user}"))) for user in users)
    newcomers = [{"user_id": f"new-{n}", "attributes": known["attributes"]} for n, known in enumerate(profiles)]
    connection.send(request("POST", "/v1/users", newcomers))
    lengths = np.diff(data.liked.indptr)
    busy = np.where(lengths >= min(LONG_HISTORY, lengths.max()), lengths, np.inf).argmin()
    kinds = {
        "with a filter": [top_ten(users, f"&where={data.filter}")],
        "a new user": [top_ten(user["user_id"] for user in newcomers)],
        f"a user with {lengths[busy]:,} items": [top_ten([busy] * len(users))],
        "just after a write": [top_ten(users), single_writes(data, users, data.draw("item_id", len(users)))],
    }
    turns = (partial(connection.median_seconds, *sent) for sent in [[top_ten(users)], *kinds.values()])
    plain, *times = alternate(ROUNDS, *turns)
    for name, seconds in zip(kinds, times, strict=True):
        beside, ratio = f"plain: {duration(plain)}", seconds / plain
        yield target(f"- {name}", duration(seconds), beside, ratio, "at most 3x the time", ratio <= 3)


def predictions(bench):
    from surprise import Dataset, KNNBaseline, Reader

    data = bench.movielens
    rows = [(str(user), str(item), rating, None) for user, item, rating, _ in data.feedback.iter_rows()]
    peer = KNNBaseline(sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False)
    peer.fit(Dataset(Reader(rating_scale=(1, 5))).construct_trainset(rows))
    # Users and items as often as they occur in ratings, as in a held-out fifth, but paired afresh.
    places = np.random.default_rng(0).integers(len(rows), size=(len(rows) // 5, 2))
    held_out = [(rows[first][0], rows[second][1], 0) for first, second in places]
    orders = {"by user": sorted(held_out), "shuffled": held_out}
    with our_server(data.copy_into(bench.scratch())) as server:
        for order, pairs in orders.items():
            ours, theirs = _prediction_rates(Connection(server), peer, pairs[:PREDICTED_PAIRS])
            rates, ratio = (f"{ours:,.0f} a second", f"Surprise KNNBaseline: {theirs:,.0f}"), ours / theirs
            yield target(f"Batch predictions, {order}", *rates, ratio, "10x", ratio >= 10)


def _prediction_rates(connection, peer, asked):
    pairs = [{"user_id": user, "item_id": item} for user, item, _ in asked]
    requests = [request("POST", "/v1/predictions", {"pairs": batch}) for batch in in_batches(pairs, MAX_BATCH)]
    ours, theirs = alternate(ROUNDS, partial(connection.median_seconds, requests), partial(timed, peer.test, asked))
    return MAX_BATCH / ours, len(asked) / theirs


def writes(bench):
    data, folder = bench.movielens, bench.scratch()
    requests = single_writes(
        data, data.draw("user_id", DISTINCT_REQUESTS), data.draw("item_id", DISTINCT_REQUESTS)[::-1]
    )
    peers_store = f"sqlite:///{folder}/peer.db"
    tastegraph(peers_store, "import", "ratings", data.csv)
    with our_server(data.copy_into(folder)) as ours, peer_server("commit_server", peers_store) as peer:
        us, them = _side_by_side(ours, peer, requests, bench.options.seconds)
    rates, ratio = (f"{us.rate:,.0f} a second", f"a commit each: {them.rate:,.0f}"), us.rate / them.rate
    yield target("Durable single ratings, 32 clients", *rates, ratio, "2x", ratio >= 2)


def footprint(bench):
    data, used = bench.large, []
    url, requests = data.trained_url, top_ten(data.draw("user_id", DISTINCT_REQUESTS))
    shutil.rmtree(data.cache, ignore_errors=True)
    with our_server(url, pinned=False) as server:
        cold, cold_peak = server.ready_seconds, peak_memory(server.pid)
    for workers in (1, 2):
        with our_server(url, workers, pinned=False) as server:
            for _ in range(3 * workers):  # afresh, so that a worker that was ready later gets connections too
                hammer(server, requests, bench.options.seconds)
            used.append((server.ready_seconds, memory(server.pid), peak_memory(server.pid)))
    (ready, one, peak), (_, two, _) = used
    yield target("Server ready, large", duration(ready), "", None, "about 10 s", ready <= 11)
    yield target("- its peak memory", size(peak), "", None, "under 2 GB", peak < 2e9)
    yield target("- with a second worker", size(two), f"one: {size(one)}", two / one, "under 1.25x", two < 1.25 * one)
    yield target("- a new replica, with no cache", f"{duration(cold)}, {size(cold_peak)}", "", None, "15 s", cold <= 15)
