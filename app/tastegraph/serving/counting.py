"""Counting behind the reads: a page leaves a note in memory, and a thread takes the notes to the store."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tastegraph.errors import UnavailableError
from tastegraph.store.database import Database
from tastegraph.store.results.ledger import count_waiting
from tastegraph.store.results.showings import Showings, save_showings

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 2.0  # about what a crash loses
WORK_SECONDS = 1.0  # so a backlog takes at most a third of a server's time


class Counter:
    """Use it from the event loop only."""

    def __init__(self, database: Database) -> None:
        self._database, self._thread = database, ThreadPoolExecutor(1, "tastegraph-counting")
        self.showings = Showings()  # read it afresh for each page
        self._stopping = asyncio.Event()

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        self._stopping.set()
        await self._task
        self._thread.shutdown(wait=False)

    async def catch_up(self, seconds: float = WORK_SECONDS / 4) -> None:
        """Save what this process has shown, then credit new events. If the store is busy or away, that waits."""
        loop, taken = asyncio.get_running_loop(), self.showings
        with suppress(UnavailableError):
            if taken.lists or taken.meetings:
                self.showings = Showings()
                try:
                    await loop.run_in_executor(self._thread, save_showings, self._database, taken)
                except UnavailableError:
                    taken.extend(self.showings)
                    self.showings = taken
                    raise
            await loop.run_in_executor(self._thread, count_waiting, self._database, seconds)

    async def _run(self) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                async with asyncio.timeout(PAUSE_SECONDS):
                    await self._stopping.wait()
            is_last = self._stopping.is_set()
            try:
                await self.catch_up(0 if is_last else WORK_SECONDS)
            except Exception:
                logger.exception("Results could not be counted, and will be tried again.")
