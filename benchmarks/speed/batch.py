"""The rows that are measured without a server."""

import os
import secrets
import shutil
import sys
import time
import warnings
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
from processes import PEERS, TASTEGRAPH, alternate, run, tastegraph, timed
from sqlalchemy import make_url
from tables import duration, size, target

from tastegraph.graph.feedback import Feedback
from tastegraph.graph.measures import comparison
from tastegraph.graph.similarity import most_similar
from tastegraph.model.format import pack
from tastegraph.model.train import train
from tastegraph.settings import Settings
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.hubs import EVERY
from tastegraph.sparse.rows import Rows
from tastegraph.sparse.spark import spark_blocks
from tastegraph.store.contents import read_contents
from tastegraph.store.opening import open_database

SWEEPS = 150  # of myFM's sampler
BEYOND = 4  # the sizing table's last row, as a multiple of the large input


def help_text(bench):
    (seconds,) = alternate(7, lambda: run([*TASTEGRAPH, "--help"]).seconds)
    yield target("`tastegraph --help`", duration(seconds), "", None, "about 0.3 s", seconds <= 0.33)


def csv_import(bench):
    csv = bench.movielens.csv
    backends = [("SQLite", "`executemany`", _sqlite_store)]
    if bench.options.postgres:
        backends.append(("PostgreSQL", "`COPY`", _postgres_store))

    def into_empty(store, load):
        with store(bench) as url:
            open_database(Settings(database_url=url)).close()
            return load(url).seconds

    for name, bare, store in backends:
        ours, theirs = alternate(
            3,
            partial(into_empty, store, lambda url: tastegraph(url, "import", "ratings", csv)),
            partial(into_empty, store, lambda url: run([sys.executable, PEERS / "bare_import.py", url, csv])),
        )
        times, ratio = (duration(ours), f"bare {bare}: {duration(theirs)}"), ours / theirs
        yield target(f"CSV import, {name}", *times, ratio, "at most 2x the time", ratio <= 2)


@contextmanager
def _sqlite_store(bench):
    yield f"sqlite:///{bench.scratch()}/store.db"


@contextmanager
def _postgres_store(bench):
    import psycopg

    name = f"tastegraph_speed_{secrets.token_hex(6)}"
    with psycopg.connect(bench.options.postgres, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(bench.options.postgres).set(database=name).render_as_string(hide_password=False)
        finally:
            server.execute(f"DROP DATABASE {name}")


def training(bench):
    from peers.factorisation import seconds_to_fit

    data, sweeps = bench.movielens, bench.options.sweeps
    _train(bench.tiny)  # compiles the kernels
    ours = _train(data)
    with closing(open_database(Settings(database_url=data.url))) as database:
        theirs = seconds_to_fit(read_contents(database).data, sweeps, SWEEPS)
    beside = f"myFM: {duration(theirs)}" + (f", extrapolated from {sweeps} sweeps" if sweeps < SWEEPS else "")
    ratio = theirs / ours.seconds
    yield target(f"`train`, {data.name}", duration(ours.seconds), beside, ratio, "10x", ratio >= 10)
    yield _sizing(data, ours)


def training_at_scale(bench):
    _train(bench.tiny)
    tenth, large = _train(bench.tenth), _train(bench.large)
    seconds, peak, growth = *large, large.seconds / tenth.seconds
    yield target("`train`, large", duration(seconds), "", None, "at most 393 s", seconds <= 393)
    yield target("- its peak memory", size(peak), "", None, "at most 5.1 GB", peak <= 5.1e9)
    beside = f"a tenth: {duration(tenth.seconds)}"
    yield target("- its growth", duration(seconds), beside, growth, "at most 15x the time", growth <= 15)
    yield _sizing(bench.tenth, tenth)
    yield _sizing(bench.large, large)
    yield _sizing(bench.large, large, BEYOND)


def training_beside_movielens(bench, data, most_time, most_bytes):
    """`most_time` is a multiple of MovieLens 1M's."""
    _train(bench.tiny)
    theirs = _train(bench.movielens).seconds
    ours = _train(data.afresh())  # so that the store ends with one model
    ratio, stored = ours.seconds / theirs, data.store.stat().st_size
    times = duration(ours.seconds), f"{bench.movielens.name}: {duration(theirs)}"
    yield target(f"`train`, {data.name}", *times, ratio, f"at most {most_time}x the time", ratio <= most_time)
    yield target("- its store, with one model", size(stored), "", None, size(most_bytes), stored <= most_bytes)
    yield _sizing(data, ours)


def on_spark(bench):
    """What stays on the driver is told by this process's own CPU time."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with closing(open_database(Settings(database_url=bench.shop.url))) as database:
        data = read_contents(database).data

    def trained(run_blocks):
        started = time.process_time()
        return pack(train(data, run_blocks=run_blocks))[1], time.process_time() - started

    here, whole = trained(run_on_threads)
    with spark_blocks("local-cluster[2,1,2048]") as run_blocks:
        there, kept = trained(run_blocks)
    is_same = here.keys() == there.keys() and all(
        np.array_equal(here[name], there[name], equal_nan=here[name].dtype.kind == "f") for name in here
    )
    left = f"{1 - kept / whole:.0%} of the CPU time left the driver"
    yield target("`train --spark`, shop", left, f"on threads: {duration(whole)}", None, "the same model", is_same)


def _train(data):
    shutil.rmtree(data.cache, ignore_errors=True)  # so that writing the server's snapshot is part of the time
    return tastegraph(data.url, "train")


def _sizing(data, cost, scale=1):
    users, items = (data.feedback[column].n_unique() for column in ("user_id", "item_id"))
    shape = f"{data.feedback.height * scale / 1e6:.3g} million", f"{users * scale:,} x {items:,}"
    costs = duration(cost.seconds * scale), size(cost.peak_bytes * scale), size(data.model_bytes() * scale)
    return "sizes", *shape, *costs, "measured" if scale == 1 else "extrapolated in proportion"


def similarity(data, sizes, rounds):
    """Cosine between the items' sets of users, with no sampling. Each starts from its own form of the matrix."""
    from implicit.nearest_neighbours import CosineRecommender
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer

    warnings.simplefilter("ignore")  # implicit warns of a conversion that it makes itself
    doubles, dataset = data.liked.astype(float), from_interactions_df(data.feedback[:, :2].to_pandas())
    _cosine_neighbours(data.liked[:50], 1)  # loads the kernels
    for k in sizes:
        ours, implicit, lenskit = alternate(
            rounds,
            partial(timed, _cosine_neighbours, data.liked, k),
            lambda k=k: timed(CosineRecommender(k).fit, doubles, False),
            lambda k=k: timed(ItemKNNScorer(save_nbrs=k, feedback="implicit").train, dataset),
        )
        beside, ratio = f"implicit: {duration(implicit)}; LensKit: {duration(lenskit)}", min(implicit, lenskit) / ours
        yield target(f"Item similarity, {data.name}, K = {k}", duration(ours), beside, ratio, "2x", ratio >= 2)


def _cosine_neighbours(liked, k):
    rows = Rows.of(liked)
    by_item = Feedback(*rows, rows.data, np.empty(0), liked.shape[1]).transposed()
    return most_similar(comparison(by_item, "cosine", EVERY), k)
