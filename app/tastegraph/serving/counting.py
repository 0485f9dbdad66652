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
PATIENCE_SECONDS = 0.3


class Counter:
    """Use it from the event loop only."""

    def __init__(self, database: Database) -> None:
        self._database, self._thread = database, ThreadPoolExecutor(1, "tastegraph-counting")
        self.showings = Showings()  # read it afresh for each page
        self._round: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        self._task.cancel()
        if self._round:
            await self._round
        with suppress(UnavailableError):
            await self._save()
        self._thread.shutdown(wait=False)

    async def catch_up(self, patience: float | None = PATIENCE_SECONDS) -> None:
        """Count what is waiting, or join the round that is under way. A report need not wait for its end."""
        if self._round is None or self._round.done():
            self._round = asyncio.create_task(self._count())
        await asyncio.wait([self._round], timeout=patience)

    async def _run(self) -> None:
        while True:
            await asyncio.sleep(PAUSE_SECONDS)
            await self.catch_up(patience=None)

    async def _count(self) -> None:
        try:
            await self._save()
            await asyncio.get_running_loop().run_in_executor(self._thread, count_waiting, self._database, WORK_SECONDS)
        except UnavailableError:
            pass  # the follower logs an outage
        except Exception:
            logger.exception("Results could not be counted.")

    async def _save(self) -> None:
        taken, self.showings = self.showings, Showings()
        try:
            if taken.lists:
                await asyncio.get_running_loop().run_in_executor(self._thread, save_showings, self._database, taken)
        except UnavailableError:
            taken.extend(self.showings)
            self.showings = taken
            raise
