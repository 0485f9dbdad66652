"""Keeps pages quick when what they show takes seconds to read from a large store."""

import asyncio
import time
from collections.abc import Callable

from tastegraph.web.access import Call

CHEAP_SECONDS = 0.25  # a quicker read is made again whenever the data has changed
REST = 20  # after a slower one, the store is left alone for this many times as long


class SlowRead[T]:
    """Reads once at a time, however many pages ask. After `patience` seconds a page gets the last result, or none."""

    def __init__(self, call: Call, query: Callable[..., T], patience: float | None = None) -> None:
        self._call, self._query, self._patience = call, query, patience
        self._latest: T | None = None
        self._read_from: tuple[object, ...] = ()
        self._rests_until = 0.0
        self._task: asyncio.Task[None] | None = None

    async def latest(self, *arguments: object) -> tuple[T | None, bool]:
        """The latest result, and whether it is of the data as it is now."""
        source = (self._call.service.live.state.data_time, *arguments)
        if self._task is None and source != self._read_from and time.monotonic() >= self._rests_until:
            self._task = asyncio.create_task(self._read(source))
        if task := self._task:
            await asyncio.wait([task], timeout=self._patience)
            if task.done():
                self._task = None
                task.result()
        return self._latest, source == self._read_from

    async def _read(self, source: tuple[object, ...]) -> None:
        started = time.monotonic()
        self._latest, self._read_from = await self._call.read(self._query, *source[1:]), source
        if (seconds := time.monotonic() - started) > CHEAP_SECONDS:
            self._rests_until = time.monotonic() + REST * seconds
