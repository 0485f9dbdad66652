"""Tastegraph beside its peers: python benchmarks/speed ML_1M_FOLDER [ROW...]

Needs Linux, two cores, wrk and the `peers` dependency group. docs/speed.md describes each row.
"""

import argparse
import sys
import time
from pathlib import Path

import batch
import crowding
import online
import survey
from inputs import Bench
from tables import Results

# Training comes first, since it leaves the models that later rows serve.
ROWS = {
    "help": batch.help_text,
    "import": batch.csv_import,
    "train": batch.training,
    "train-large": batch.training_at_scale,
    "train-small": lambda bench: batch.training_beside_movielens(bench, bench.small, 0.33, 25e6),
    "train-shop": lambda bench: batch.training_beside_movielens(bench, bench.shop, 2, 400e6),
    "spark": batch.on_spark,
    "similarity": lambda bench: batch.similarity(bench.movielens, (20, 200), rounds=3),
    "similarity-large": lambda bench: batch.similarity(bench.large, (200,), rounds=1),
    "lists": lambda bench: online.lists(bench, bench.movielens, "2x"),
    "lists-large": lambda bench: online.lists(bench, bench.large, "2x"),
    "lists-shop": lambda bench: online.lists(bench, bench.shop, "5x"),
    "beside": crowding.beside_large_requests,
    "beside-shop": crowding.beside_a_shops_work,
    "predictions": online.predictions,
    "writes": online.writes,
    "busy-pair": crowding.busy_pair,
    "delete-shop": lambda bench: crowding.deleting(bench, bench.shop),
    "delete-large": lambda bench: crowding.deleting(bench, bench.large),
    "server-large": online.footprint,
    "routes": survey.routes,
    "commands": survey.commands,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("movielens", type=Path, help="the MovieLens 1M folder; ml-latest-small lies beside it")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"all unless told: {', '.join(ROWS)}")
    parser.add_argument("--work", type=Path, default=Path("build/speed"), help="keeps inputs, stores and results")
    parser.add_argument("--scale", type=float, default=1, help="shrink the shop and the large input to this share")
    parser.add_argument("--postgres", metavar="URL", help="a server on which `import` may create databases")
    parser.add_argument("--seconds", type=int, default=3, help="the length of one round of load")
    parser.add_argument("--sweeps", type=int, default=batch.SWEEPS, help="stop myFM early, and extrapolate its time")
    parser.add_argument("--page", type=Path, help="also replace the tables of this page, such as docs/speed.md")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")

    bench = Bench(options)
    results = Results(bench.work / "results.json", ROWS)
    for name in options.rows or ROWS:
        started = time.monotonic()
        results.record(name, list(ROWS[name](bench)))
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    print("\n\n".join(results.tables().values()))
    if options.page:
        results.write_into(options.page)


main()
