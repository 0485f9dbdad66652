"""The same block functions, run on Spark executors."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tastegraph.errors import InvalidInputError, UnavailableError
from tastegraph.sparse.blocks import RunBlocks, block_ranges

TASKS_A_CORE = 4
FEWEST_TASKS = 16  # the driver fetches one task's result at a time


@contextmanager
def spark_blocks(master_url: str) -> Iterator[RunBlocks]:
    """Each executor must have this release installed. Spark reruns the blocks of one that is lost."""
    if not find_spec("pyspark"):
        raise InvalidInputError("Training on Spark needs the spark extra. In a clone: pip install '.[spark]'")
    from pyspark import SparkConf, SparkContext

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = [("spark.ui.enabled", "false"), ("spark.ui.showConsoleProgress", "false")]
    try:
        context = SparkContext(master_url, "tastegraph", conf=SparkConf().setAll(settings))
    except Exception as error:
        raise UnavailableError(
            f"Spark did not start at {master_url}. Check that Java is installed, and that the master is running at "
            "a URL such as spark://host:7077."
        ) from error
    with context:
        yield partial(_run_on_executors, context)


def _run_on_executors(context: Any, function: Callable[..., Any], height: int, *shared: Any) -> list[Any]:
    from py4j.protocol import Py4JError
    from pyspark import StorageLevel

    ranges = block_ranges(height)
    tasks = min(len(ranges), max(TASKS_A_CORE * context.defaultParallelism, FEWEST_TASKS))
    arrays = context.broadcast(shared)
    # Sent by name, a kernel comes from the executor's cache; sent whole, every task would compile it again.
    run = partial(_run_block, function.__module__, function.__name__, arrays)
    blocks = context.parallelize(ranges, tasks).map(run).persist(StorageLevel.DISK_ONLY)
    try:
        # All are computed at once, but fetched in turn: together they may pass `spark.driver.maxResultSize`.
        blocks.count()
        return list(blocks.toLocalIterator(prefetchPartitions=True))
    except Py4JError as error:
        raise UnavailableError(
            "Spark could not finish the work; its log is above. Check that the workers are up, and that "
            f"{context.pythonExec} (set by PYSPARK_PYTHON) has this release of Tastegraph on each of them."
        ) from error
    finally:
        blocks.unpersist()
        arrays.destroy()


def _run_block(module: str, name: str, arrays: Any, rows: tuple[int, int]) -> Any:
    return getattr(import_module(module), name)(*rows, *arrays.value)
