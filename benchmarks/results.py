"""What counting adds to a page, and how long results take to open over many events.

python -m benchmarks.results [--only pages|opening] [--events 10000000] [--database-url URL-OF-AN-EMPTY-DATABASE]
"""

import argparse
import time
from math import ceil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sqlalchemy import Connection, Table, delete, select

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
from tastegraph.store.identity import find_keys
from tastegraph.store.placements import save_placements
from tastegraph.store.results.ab_tests import start_test
from tastegraph.store.results.credit import COUNTS
from tastegraph.store.results.ledger import DEEDS, add_to_totals, count_waiting
from tastegraph.store.results.list_ids import NO_PLACE, make_list_id
from tastegraph.store.results.showings import Showings, save_showings
from tastegraph.store.results.tables import MONEY_UNITS, daily_totals, item_totals, meetings, uncounted
from tastegraph.store.signing import keyed_hash
from tastegraph.store.tables import items
from tastegraph.store.times import DAY, MICROSECONDS, now
from tastegraph.store.transaction import bulk_writing
from tests.support.server import ADMIN_KEY, serving
from tests.support.stores import opened

ROUNDS = 9
DAYS, ITEMS, ROW, LISTS_A_USER = 90, 20_000, 6, 5
CLICKED, BOUGHT = 0.05, 0.1  # of impressions, and of clicks
PRICE = 19.99
LISTS_COUNTED, LISTS_IN_A_BATCH = 10_000, 200_000  # neither splits a user's lists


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


def draw_lists(secret: str, spots: Spots, numbers: range) -> pl.DataFrame:
    dice, names, lists = np.random.default_rng(numbers.start), list(spots), []
    times = now() - dice.integers(3600 * MICROSECONDS, DAYS * DAY, len(numbers))
    rows = (ITEMS * dice.random((len(numbers), 1)) ** 3 + np.arange(ROW)).astype(int).tolist()
    item_ids = list(map(str, range(ITEMS + ROW)))
    for number, moment, row in zip(numbers, times.tolist(), rows, strict=True):
        user_id, spot = f"visitor-{number // LISTS_A_USER}", spots[names[number % len(names)]]
        person, shown = keyed_hash(secret, user_id), [item_ids[item] for item in row]
        test_id, arm = (spot.split.test_id, spot.split.arm_of(secret, user_id)) if spot.split else (None, None)
        list_id = make_list_id(secret, spot.name, spot.version, None, moment, person, None, shown)
        lists.append((user_id, person, spot.name, test_id, arm, row[0], moment, moment // DAY, list_id))
    columns = ["user_id", "person", "placement", "test_id", "arm", "first", "timestamp", "day", "list_id"]
    return pl.DataFrame(lists, columns, orient="row")


def draw_events(lists: pl.DataFrame) -> pl.DataFrame:
    """Each with what it earns."""
    seen = lists.join(pl.DataFrame({"place": range(1, ROW + 1)}), how="cross")
    seen = seen.with_columns(item_id=(pl.col("first") + pl.col("place") - 1).cast(pl.String))
    clicked = seen.sample(fraction=CLICKED, seed=0)
    bought = clicked.sample(fraction=BOUGHT, seed=0).with_columns(list_id=None, value=PRICE)
    kinds = {"impression": seen, "click": clicked, "purchase": bought}
    events = pl.concat([rows.with_columns(type=pl.lit(kind)) for kind, rows in kinds.items()], how="diagonal_relaxed")
    return events.with_columns(
        *((pl.col("type") == kind).alias(f"{kind}s") for kind in kinds),
        revenue=(pl.col("value").fill_null(0) * MONEY_UNITS).round(),
        count=1.0,
        event_id=pl.lit(None, pl.String),
        basket_id=pl.lit(None, pl.String),
    )


def totals_of(connection: Connection, lists: pl.DataFrame, events: pl.DataFrame) -> dict[Table, pl.DataFrame]:
    """What counting would leave in the tables that results are read from."""
    shown = lists.group_by("placement", "day").agg(place=pl.lit(NO_PLACE), lists=pl.len())
    by_place = events.group_by("placement", "day", "place").agg(pl.col(COUNTS).sum())
    deeds = events.filter(~pl.col("impressions"))
    keys = find_keys(connection, items, deeds["item_id"].unique())
    by_item = deeds.group_by("placement", "day", item_key=pl.col("item_id").replace_strict(keys))
    met = lists.drop_nulls("test_id").sort("timestamp").unique("person", keep="first")
    met = met.select("test_id", "person", "arm", time="timestamp")
    since = met.join(deeds, "person").filter(pl.col("timestamp") >= pl.col("time")).group_by("person")
    totals = {
        daily_totals: pl.concat([shown, by_place], how="diagonal_relaxed"),
        item_totals: by_item.agg(pl.col(DEEDS).sum()),
        meetings: met.join(since.agg(pl.col(DEEDS).sum()), "person", "left"),
    }
    return {table: rows.select(table.columns.keys()).fill_null(0) for table, rows in totals.items()}


def measure_crediting(database: Database, secret: str, spots: Spots) -> int:
    """A first batch is counted as a server would, which also checks `totals_of`. Returns its number of events."""
    events, showings = draw_events(lists := draw_lists(secret, spots, range(LISTS_COUNTED))), Showings()
    showings.lists.update(lists.select("placement", "day").rows())
    for meeting in (
        lists.drop_nulls("test_id").sort("timestamp").select("test_id", "user_id", "timestamp", "arm").rows()
    ):
        showings.meet(*meeting)
    save_showings(database, showings)
    with bulk_writing(database) as transaction:
        insert_events(transaction, events, silent)
    start = time.process_time()
    count_waiting(database)
    print(f"Crediting: {events.height / (time.process_time() - start):,.0f} events a second of processor time")
    with database.read() as connection:
        for table, rows in totals_of(connection, lists, events).items():
            assert set(map(tuple, connection.execute(select(table)))) == set(rows.rows()), table.name
    return events.height


def load_batch(database: Database, secret: str, spots: Spots, numbers: range) -> int:
    """Events with their totals ready made, since crediting millions takes minutes. Returns how many."""
    events = draw_events(lists := draw_lists(secret, spots, numbers))
    with bulk_writing(database) as transaction:
        connection = transaction.connection
        insert_events(transaction, events, silent)
        connection.execute(delete(uncounted))
        for table, rows in totals_of(connection, lists, events).items():
            width = len(table.primary_key)
            add_to_totals(connection, table, rows.columns[width:], {row[:width]: row[width:] for row in rows.rows()})
    return events.height


def fill(database: Database, secret: str, spots: Spots, wanted: int) -> None:
    start, stored = time.monotonic(), measure_crediting(database, secret, spots)
    rest = range(LISTS_COUNTED, ceil(wanted / stored * LISTS_COUNTED))
    for first in range(0, len(rest), LISTS_IN_A_BATCH):
        stored += load_batch(database, secret, spots, rest[first : first + LISTS_IN_A_BATCH])
    print(f"Loaded {stored:,} events in {time.monotonic() - start:.0f} s")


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
    parser.add_argument("--only", choices=["pages", "opening"])
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--database-url")
    options = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        opened(url := options.database_url or f"sqlite:///{folder}/store.db") as database,
    ):
        add_covers(sample := generate_sample())
        store_sample(database, sample)
        if options.only != "opening":
            train_now(database)
        save_placements(database, {name: Placement(**fields).definition() for name, fields in PLACEMENTS.items()})
        live = open_live(database)
        arms = checked_arms(live, Placement(**PLACEMENTS[TEST.placement]), TEST)
        start_test(database, TEST_NAME, TEST.placement, 1, TEST.metric, arms)
        with database.read() as connection:
            spots = read_spots(connection)
        if options.only != "opening":
            for names in (["home"], [TEST.placement], list(spots)):
                measure_pages(database, live, spots, names)
        if options.only != "pages":
            with database.write() as connection:
                connection.execute(delete(daily_totals))  # of the pages above
            fill(database, live.state.secret, spots, options.events)
            measure_opening(url, Path(folder))


if __name__ == "__main__":
    main()
