"""A step of training that runs beside the others."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

from tastegraph.progress import Progress, silent


@contextmanager
def in_background[Result](step: Callable[[Progress], Result]) -> Iterator[Callable[[Progress], Result]]:
    """Yields the way to wait for the step, which reports its progress only from then on.

    If the block is left early, by an error or Ctrl+C, the step stops at its next report.
    """
    listener: Progress | None = silent

    def report(stage: str, done: float) -> None:
        if (current := listener) is None:
            raise CancelledError
        current(stage, done)

    def wait(progress: Progress) -> Result:
        nonlocal listener
        listener = progress
        return running.result()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(step, report)
        try:
            yield wait
        finally:
            listener = None
