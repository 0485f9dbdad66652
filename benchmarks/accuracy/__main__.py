"""The default model's accuracy beside tuned peers: python benchmarks/accuracy DATA [TASK...]

DATA holds the data sets as their publishers ship them, each unpacked into a folder of the name that its tasks have.
Results are kept between runs, so that the slow parts can be measured once and the tables printed again.
"""

import argparse
import json
import sys
import time
from functools import cache, partial
from pathlib import Path

from ours import measure_ours
from report import report
from sources import read_tables
from tasks import TASKS, make_task


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"all unless told; a prefix of: {', '.join(TASKS)}")
    parser.add_argument("--peers", action="store_true", help="measure the peers; needs that dependency group")
    parser.add_argument("--only-ease", action="store_true", help="with --peers: just the one that coverage is held to")
    parser.add_argument("--validation", action="store_true", help="split the training rows again; no test row is used")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--work", type=Path, default=Path("build/accuracy"), help="keeps the results")
    options = parser.parse_intermixed_args()
    if unknown := [given for given in options.tasks if not any(task.startswith(given) for task in TASKS)]:
        parser.error(f"no such task: {', '.join(unknown)}")
    options.tasks = [task for task in TASKS if task.startswith(tuple(options.tasks) or "")]
    if missing := {str(folder) for task in options.tasks if not (folder := (options.data / task).parent).is_dir()}:
        parser.error(f"no such folder: {', '.join(sorted(missing))}. Unpack the data there, or name other tasks.")
    return options


def choose_measure(options):
    if options.peers:
        from peers import measure_peers  # nothing else needs their libraries

        return "peers", partial(measure_peers, only_ease=options.only_ease)
    return "ours", measure_ours


def main():
    options, tables_in = parse_options(), cache(read_tables)
    part, measure = choose_measure(options)
    folder = options.work / f"{'validation' if options.validation else 'test'}-{options.seed}"
    for name in options.tasks:
        started, (source, split) = time.process_time(), name.split("/")
        task = make_task(tables_in(options.data / source), split, options.seed)
        if options.validation:
            task = make_task(task.train, split, options.seed + 1)
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / f"{part}.json").write_text(json.dumps(measure(task)))
        print(f"{name} took {time.process_time() - started:.0f} s of CPU", file=sys.stderr)
    kept = {name: {path.stem: json.loads(path.read_text()) for path in folder.glob(f"{name}/*.json")} for name in TASKS}
    print(report(kept))


if __name__ == "__main__":
    main()
