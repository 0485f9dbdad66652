"""Work split by rows. A block function sees `(start, stop, *shared)` and nothing else, so it can run anywhere."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Protocol

import numpy as np

from tastegraph.settings import load_settings
from tastegraph.sparse.rows import Rows

BLOCKS = 64  # enough that one slow block does not leave the other cores idle
SMALLEST_BLOCK = 32


class RunBlocks(Protocol):
    def __call__[Result](self, function: Callable[..., Result], height: int, *shared: Any) -> list[Result]:
        """Call `function(start, stop, *shared)` on each of `block_ranges(height)`, and give the results in order.

        The function must be importable by its name, and must not write to what is shared.
        """


def block_ranges(height: int) -> list[tuple[int, int]]:
    """At least one range. They depend on the height alone, so results are the same on any number of cores."""
    size = max(SMALLEST_BLOCK, -(-height // BLOCKS))
    return [(start, min(start + size, height)) for start in range(0, max(height, 1), size)]


@cache
def thread_count() -> int:
    """The setting, or else the cores that this process may use: joblib reads a container's CPU quota too."""
    from joblib import cpu_count

    return load_settings().threads or cpu_count()


def run_on_threads[Result](function: Callable[..., Result], height: int, *shared: Any) -> list[Result]:
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(lambda rows: function(*rows, *shared), block_ranges(height)))


def stack(blocks: Sequence[Rows]) -> Rows:
    """The blocks' rows, one after another."""
    lengths = np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)])
    return Rows(
        np.cumsum(lengths, dtype=np.int64),
        np.concatenate([block.indices for block in blocks]),
        np.concatenate([block.data for block in blocks]),
    )
