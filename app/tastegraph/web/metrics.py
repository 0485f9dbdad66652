"""Request metrics that add up across workers.

Each worker counts in its own block of one memory-mapped file, and a scrape sums the blocks. Counting is then an array
increment; prometheus-client's own multiprocess mode takes a lock and a system call for each. The file has no name, so
no cleaner of temporary files can remove it.
"""

import fcntl
import mmap
import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence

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
    def __init__(self, descriptor: int, routes: Sequence[str]) -> None:
        """The file is shared by one server's workers. A dead worker's block stays, so no counter falls."""
        self._descriptor = descriptor
        self._answers = {answer: place for place, answer in enumerate(ANSWERS)}
        self._rows = {route: len(ANSWERS) + row * _ROW for row, route in enumerate([*routes, OTHER_ROUTE])}
        size = np.zeros(len(ANSWERS) + len(self._rows) * _ROW).nbytes
        size += -size % mmap.ALLOCATIONGRANULARITY
        fcntl.lockf(descriptor, fcntl.LOCK_EX)
        start = os.fstat(descriptor).st_size
        os.ftruncate(descriptor, start + size)
        fcntl.lockf(descriptor, fcntl.LOCK_UN)
        self._cells = memoryview(mmap.mmap(descriptor, size, offset=start)).cast("d")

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
        blocks = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)
        totals: Array = np.frombuffer(blocks).reshape(-1, len(self._cells)).sum(axis=0)
        return totals
