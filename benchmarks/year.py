"""A year of steady traffic, with and without a retention period: python benchmarks/year.py [GUESTS_A_DAY]

The clock is moved a day at a time. A model is trained every ten days, and only the newest is kept.
"""

import sys
import tempfile
import tracemalloc
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np

from tastegraph.jobs.running import train_now
from tastegraph.serving.cache import cache_folder
from tastegraph.serving.loading import open_live
from tastegraph.settings import Settings
from tastegraph.store import times, writes
from tastegraph.store.browsing import count_rows
from tastegraph.store.opening import open_database
from tastegraph.store.records import Event
from tastegraph.store.retention import delete_events

ITEMS, REGULARS, RETENTION_DAYS = 200, 100, 30


def traffic(day, guests, random):
    """Guests view two items and never return. One regular in ten comes by, views three and buys one."""
    regulars = [f"regular-{number}" for number in random.choice(REGULARS, REGULARS // 10)]
    visits = [(f"guest-{day}-{number}", "view") for number in range(guests)] * 2
    visits += [(user, kind) for user in regulars for kind in ("view", "view", "view", "purchase")]
    items = (ITEMS * random.random(len(visits)) ** 2).astype(int).tolist()
    return [Event(user_id=user, item_id=item, type=kind) for (user, kind), item in zip(visits, items, strict=True)]


def megabytes(paths):
    return sum(path.stat().st_size for path in paths) / 1e6


def server_megabytes(database):
    """What a server allocates to hold the store and model, plus the files that it maps."""
    open_live(database)  # loads the kernels, and fills the cache
    tracemalloc.start()
    live = open_live(database)
    allocated, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert live.model_id
    return allocated / 1e6 + megabytes(cache_folder(database).iterdir())


def simulate(database, guests, retention_days):
    random, real_clock = np.random.default_rng(0), times.time.time_ns
    print(f"\nRetention in days: {retention_days}\n  Day   Users  Events  Store MB  Server MB")
    for day in range(1, 361):
        with mock.patch.object(times.time, "time_ns", lambda day=day: real_clock() + day * times.DAY * 1000):
            writes.apply_writes(database, [writes.add_events(traffic(day, guests, random))])
            if retention_days:
                delete_events(database, retention_days)
            if day % 10 == 0:
                train_now(database)
            if day % 60 == 0:
                database.empty_wal()
                with database.read() as connection:
                    counts = count_rows(connection)
                sizes = f"{megabytes([database.file]):9.1f} {server_megabytes(database):10.1f}"
                print(f"{day:5} {counts['users']:7} {counts['events']:7} {sizes}", flush=True)


if __name__ == "__main__":
    for days in (RETENTION_DAYS, None):
        with tempfile.TemporaryDirectory() as folder:
            settings = Settings(database_url=f"sqlite:///{Path(folder)}/year.db", keep_models=1)
            with closing(open_database(settings)) as opened:
                simulate(opened, int(sys.argv[1]) if sys.argv[1:] else 50, days)
