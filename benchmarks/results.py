"""What counting adds to a page, and how long results take to open over many events.

python -m benchmarks.results [--events 10000000] [--database-url URL-OF-AN-EMPTY-DATABASE]
"""

import argparse
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sqlalchemy import delete

from tastegraph.files.sample import generate_sample, store_sample
from tastegraph.files.sample_traffic import PLACEMENTS, TEST, TEST_NAME, add_covers
from tastegraph.jobs.running import train_now
from tastegraph.progress import silent
from tastegraph.serving.ab_tests import checked_arms
from tastegraph.serving.live import Live
from tastegraph.serving.loading import open_live
from tastegraph.serving.page import PageRequest, answer_page, fill_rows
from tastegraph.serving.placements import Placement, Spots, read_spots
from tastegraph.store.bulk_import import insert_events
from tastegraph.store.database import Database
from tastegraph.store.placements import save_placements
from tastegraph.store.results.ab_tests import start_test
from tastegraph.store.results.ledger import count_waiting
from tastegraph.store.results.list_ids import make_list_id
from tastegraph.store.results.showings import Showings, save_showings
from tastegraph.store.results.tables import meetings
from tastegraph.store.signing import keyed_hash
from tastegraph.store.times import DAY, MICROSECONDS, now
from tastegraph.store.transaction import bulk_writing
from tests.support.server import ADMIN_KEY, serving
from tests.support.stores import opened

ROUNDS = 9
DAYS, ITEMS, ROW, LISTS_A_USER = 90, 20_000, 6, 5
CLICKED, BOUGHT = 0.05, 0.1  # of impressions, and of clicks
LISTS_IN_A_BATCH = 100_000


def measure_pages(database: Database, live: Live, spots: Spots, names: list[str]) -> None:
    """Processor time, with the writes behind but with no HTTP. At worst, as here, each page is a first meeting."""
    plain = counted = 0.0
    for turn in range(ROUNDS):
        showings, moment = Showings(), now()
        for number, user_id in enumerate(live.user_ids()):
            request, shown = PageRequest(placements=names, user_id=user_id, item_ids=["b1"]), []
            for spot in (spots[name] for name in names):
                shown.append(spot.split.arms[spot.split.arm_of(live.state.secret, user_id)] if spot.split else spot)
            for is_counted in (True, False) if (number + turn) % 2 else (False, True):  # the second finds warm caches
                start = time.thread_time()
                if is_counted:
                    answer_page(live, spots, request, showings, moment)
                    counted += time.thread_time() - start
                else:
                    fill_rows(live, shown, request, moment / MICROSECONDS)
                    plain += time.thread_time() - start
        start = time.thread_time()
        save_showings(database, showings)
        count_waiting(database)
        counted += time.thread_time() - start
        with database.write() as connection:
            connection.execute(delete(meetings))
    each = plain / ROUNDS / len(list(live.user_ids()))
    print(f"A page of {', '.join(names)}: {each * 1e6:,.0f} µs, and counting adds {counted / plain - 1:.1%}")


def add_lists(database: Database, secret: str, spots: Spots, numbers: range) -> int:
    """With their impressions, clicks and purchases, of which it returns the number."""
    dice, showings, names = np.random.default_rng(numbers.start), Showings(), list(spots)
    times = now() - dice.integers(3600 * MICROSECONDS, DAYS * DAY, len(numbers))
    rows = (ITEMS * dice.random((len(numbers), 1)) ** 3 + np.arange(ROW)).astype(int).astype(str).tolist()
    lists = []
    for number, moment, items in sorted(zip(numbers, times.tolist(), rows, strict=True), key=lambda each: each[1]):
        user_id, spot = f"visitor-{number // LISTS_A_USER}", spots[names[number % len(names)]]
        showings.lists[spot.name, moment // DAY] += 1
        if spot.split:
            showings.meet(spot.split.test_id, user_id, moment, spot.split.arm_of(secret, user_id))
        list_id = make_list_id(secret, spot.name, spot.version, None, moment, keyed_hash(secret, user_id), None, items)
        lists.append((user_id, items, moment, list_id))
    seen = pl.DataFrame(lists, ["user_id", "item_id", "timestamp", "list_id"], orient="row").explode("item_id")
    clicked = seen.sample(fraction=CLICKED, seed=0)
    bought = clicked.sample(fraction=BOUGHT, seed=0).with_columns(list_id=None, value=19.99)
    kinds = {"impression": seen, "click": clicked, "purchase": bought}
    events = pl.concat([rows.with_columns(type=pl.lit(kind)) for kind, rows in kinds.items()], how="diagonal_relaxed")
    events = events.with_columns(count=1.0, event_id=pl.lit(None, pl.String), basket_id=pl.lit(None, pl.String))
    with bulk_writing(database) as transaction:
        insert_events(transaction, events, silent)
    save_showings(database, showings)
    return events.height


def measure_opening(url: str, folder: Path) -> None:
    with serving(url, folder, "--no-worker") as server:
        server.http.post("/dashboard/sign-in", data={"key": ADMIN_KEY}, headers={"Origin": server.url})
        for path in (
            "/dashboard/results",
            f"/dashboard/results?days={DAYS}",
            "/v1/admin/results",
            f"/v1/admin/ab-tests/{TEST_NAME}",
        ):
            times = [server.http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(ROUNDS)]
            print(f"{path}: {times[0]:.3f} s at first, then {median(times[1:]):.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--database-url")
    options = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        opened(url := options.database_url or f"sqlite:///{folder}/store.db") as database,
    ):
        add_covers(sample := generate_sample())
        store_sample(database, sample)
        train_now(database)
        save_placements(database, {name: Placement(**fields).definition() for name, fields in PLACEMENTS.items()})
        live = open_live(database)
        arms = checked_arms(live, Placement(**PLACEMENTS[TEST.placement]), TEST)
        start_test(database, TEST_NAME, TEST.placement, 1, TEST.metric, arms)
        with database.read() as connection:
            spots = read_spots(connection)
        for names in (["home"], [TEST.placement], list(spots)):
            measure_pages(database, live, spots, names)

        lists = range(int(options.events / ROW / (1 + CLICKED + CLICKED * BOUGHT)) + 1)
        batches = (lists[start : start + LISTS_IN_A_BATCH] for start in lists[::LISTS_IN_A_BATCH])
        events = sum(add_lists(database, live.state.secret, spots, batch) for batch in batches)
        start = time.process_time()
        count_waiting(database)
        print(f"Crediting {events:,} events: {time.process_time() - start:.1f} s of processor time")
        measure_opening(url, Path(folder))


if __name__ == "__main__":
    main()
