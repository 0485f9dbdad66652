"""Request metrics that add up across workers.

Each worker counts in a memory-mapped file of its own, with the same layout, and a scrape sums the files. Counting is
then an array increment; prometheus-client's own multiprocess mode takes a lock and a system call for each.
"""

import mmap
import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from prometheus_client.metrics_core import CounterMetricFamily, HistogramMetricFamily, Metric

from tastegraph.serving.answers import EVIDENCE
from tastegraph.sparse.rows import Array

OTHER_ROUTE = "other"
BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
ANSWERS = [(kind, source) for kind in ("list", "prediction") for source in (*EVIDENCE, "unknown")]

# A route's row holds its buckets, the overflow bucket, the seconds spent, and a count in each status's own column.
_SECONDS = len(BUCKETS) + 1
_STATUSES = range(100, 600)
_ROW = _STATUSES.stop


class Metrics:
    def __init__(self, folder: Path, routes: Sequence[str]) -> None:
        """`folder` is shared by one server's workers. A dead worker's file stays, so no counter falls."""
        self._folder = folder
        self._answers = {answer: place for place, answer in enumerate(ANSWERS)}
        self._rows = {route: len(ANSWERS) + row * _ROW for row, route in enumerate([*routes, OTHER_ROUTE])}
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(np.zeros(len(ANSWERS) + len(self._rows) * _ROW).tobytes())
            file.flush()
            self._cells = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        Path(file.name).rename(f"{file.name}.counts")  # only now may a scrape read it

    def count_request(self, route: str, status: int, seconds: float) -> None:
        cells, row = self._cells, self._rows[route]
        cells[row + bisect_left(BUCKETS, seconds)] += 1
        cells[row + _SECONDS] += seconds
        cells[row + status] += 1

    def count_answers(self, kind: str, source: str, count: int = 1) -> None:
        self._cells[self._answers[kind, source]] += count

    def answers(self) -> dict[tuple[str, str], int]:
        """By kind and source, since the start. A list's source is its first item's; an empty one's is unknown."""
        return {answer: int(count) for answer, count in zip(ANSWERS, self._totals(), strict=False)}

    def families(self) -> Iterator[Metric]:
        totals = self._totals()
        requests = CounterMetricFamily("tastegraph_requests", "Requests answered.", labels=["route", "status"])
        latency = HistogramMetricFamily("tastegraph_request_seconds", "Time to answer a request.", labels=["route"])
        for route, start in self._rows.items():
            row = totals[start : start + _ROW]
            if not row.any():
                continue
            bounds = [*map(str, BUCKETS), "+Inf"]
            latency.add_metric([route], list(zip(bounds, row[:_SECONDS].cumsum(), strict=True)), row[_SECONDS])
            for status in np.flatnonzero(row[_STATUSES.start :]) + _STATUSES.start:
                requests.add_metric([route, str(status)], row[status])
        answers = CounterMetricFamily("tastegraph_answers", "Lists and predictions served.", labels=["kind", "source"])
        for answer, count in zip(ANSWERS, totals, strict=False):
            answers.add_metric(answer, count)
        yield from (requests, latency, answers)

    def _totals(self) -> Array:
        totals: Array = np.sum([np.fromfile(path) for path in self._folder.glob("*.counts")], axis=0)
        return totals
