"""Keeps the overview quick in a store that takes seconds to count."""

import asyncio
import time

from tastegraph.store.statistics import Census, take_census
from tastegraph.web.access import Call

PATIENCE_SECONDS = 0.5  # then the page goes out with the last census, or none, and asks again
CHEAP_SECONDS = 0.25  # a quicker census is taken whenever the data has changed
REST = 20  # after a slower one, the store is left alone for this many times as long


class CensusTaker:
    """Takes one at a time, however many pages ask."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._latest: Census | None = None
        self._data_time: int | None = None
        self._rests_until = 0.0
        self._task: asyncio.Task[None] | None = None

    async def latest(self) -> tuple[Census | None, bool]:
        """The latest census, and whether it is of the data as it is now."""
        data_time = self._call.service.live.state.data_time
        if self._task is None and data_time != self._data_time and time.monotonic() >= self._rests_until:
            self._task = asyncio.create_task(self._take(data_time))
        if task := self._task:
            await asyncio.wait([task], timeout=PATIENCE_SECONDS)
            if task.done():
                self._task = None
                task.result()
        return self._latest, data_time == self._data_time

    async def _take(self, data_time: int) -> None:
        started = time.monotonic()
        self._latest, self._data_time = await self._call.read(take_census), data_time
        if (seconds := time.monotonic() - started) > CHEAP_SECONDS:
            self._rests_until = time.monotonic() + REST * seconds
