"""What placements cost beside a plain list: python benchmarks/placements.py [--store URL | --scale 1]

With no store, it trains on the generated shop of `speed/shop.py`, which at scale 1 has 200,000 items. Times are of the
CPU, with no HTTP, which would add the same to each and bring the ratios nearer to 1. Nothing is written to a store.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from tastegraph.serving import lists
from tastegraph.serving.loading import open_live
from tastegraph.serving.options import PersonalOptions
from tastegraph.serving.page import PageRequest, answer_page
from tastegraph.serving.placements import Placement, Spot
from tastegraph.serving.request import ListRequest, request_for
from tastegraph.serving.rules import filter_for
from tastegraph.settings import Settings
from tastegraph.store.attributes import as_text, values_of
from tastegraph.store.opening import open_database
from tastegraph.store.results.showings import Showings
from tastegraph.store.times import now

ROUNDS = 3  # the first only warms caches


def generated_store(folder, scale):
    url = f"sqlite:///{folder}/store.db"
    subprocess.run([sys.executable, Path(__file__).with_name("speed") / "shop.py", folder, str(scale)], check=True)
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


def measure(live, count):
    """Microseconds for each user, by case. The cases take turns, so that a busy moment slows them alike."""
    random, histories = np.random.default_rng(0), live.snapshot.data.histories
    cells = random.integers(len(histories.cells.item), size=count)  # so users come as often as they are active
    users = [live.users.id_of(key) for key in (histories.indptr.searchsorted(cells, "right") - 1).tolist()]
    items = [live.catalogue.names.id_of(key) for key in histories.cells.item[cells].tolist()]
    definitions = {"rules": {"rules": five_rules(live)}} | {
        kind: {"list": kind} for kind in ("recommendations", "similar", "together", "popular", "trending")
    }
    spots, showings = {name: Spot(name, 1, Placement(**each)) for name, each in definitions.items()}, Showings()

    def page(*names, **context):
        return answer_page(live, spots, PageRequest(placements=names, **context), showings, now())

    cases = {
        "A plain list": lambda user, _: lists.answer(
            live, request_for("recommendations", PersonalOptions(), user_id=user)
        ),
        "A placement with no rules": lambda user, _: page("recommendations", user_id=user),
        "A placement with five rules": lambda user, _: page("rules", user_id=user),
        "Home: for you, trending, popular": lambda user, _: page(
            "recommendations", "trending", "popular", user_id=user
        ),
        "Product: similar, together, for you": lambda user, item: page(
            "similar", "together", "recommendations", user_id=user, item_ids=[item]
        ),
    }
    times = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, case in cases.items():
            for user, item in zip(users, items, strict=True):
                start = time.thread_time()
                orjson.dumps(case(user, item))
                times[name].append((time.thread_time() - start) * 1e6)
    return {name: each[count:] for name, each in times.items()}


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
            times = measure(live, arguments.users)
    plain = np.median(times["A plain list"])
    print(f"| {len(live.catalogue.names.keys):,} items | Median, µs | 99th percentile | Times a plain list |")
    print("|---|---|---|---|")
    for name, each in times.items():
        print(f"| {name} | {np.median(each):,.0f} | {np.percentile(each, 99):,.0f} | {np.median(each) / plain:.2f} |")


if __name__ == "__main__":
    main()
