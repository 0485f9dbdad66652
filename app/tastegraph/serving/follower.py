"""Keeps a `Live` up with the store. SQL and rebuilding run in threads; the event loop only applies the result."""

import asyncio
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from tastegraph.errors import TastegraphError, UnavailableError, UnknownRevisionError
from tastegraph.serving.live import Live, Update
from tastegraph.serving.loading import open_live
from tastegraph.serving.placements import Spots, read_spots
from tastegraph.store.changes import read_changes
from tastegraph.store.database import Database
from tastegraph.store.erased import erased_within
from tastegraph.store.keys import Scope, key_scopes
from tastegraph.store.state import State, read_state
from tastegraph.store.tokens import GUEST_DAYS

logger = logging.getLogger(__name__)

THREADS = 3  # one each to write, to follow and to rebuild, so that none waits for another
POLL_SECONDS = 0.075  # well inside the 250 ms in which another process's write must show
RETRY_SECONDS = 2.0  # after a rebuild has failed
PATIENCE_SECONDS = 30.0
GRACE_SECONDS = 2.0

type Access = tuple[dict[str, Scope], set[str]]


class Stopping(Exception):
    """Ends a rebuild that nobody will use."""


class Gap(NamedTuple):
    """Revisions of which some need the rebuild that is under way."""

    after: int
    through: int
    since: float


class Follower:
    live: Live  # read it afresh for each request: a new model or snapshot replaces it

    def __init__(self, database: Database) -> None:
        self._database, self._threads = database, ThreadPoolExecutor(THREADS, "tastegraph")
        self.scopes: dict[str, Scope] = {}  # by the key's digest
        self.lately_erased: set[str] = set()  # digests of ids, for which a guest's token may not have expired
        self.spots = Spots()
        self._keys_revision = self._placements_revision = -1
        self._gap: Gap | None = None
        self._rebuild: asyncio.Future[Live] | None = None
        self._rebuild_from = 0.0
        self._stopping = threading.Event()
        self._wake = asyncio.Event()

    async def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._next_round: asyncio.Future[Exception | None] = self._loop.create_future()
        self.live = await self._loop.run_in_executor(self._threads, self._build, None)
        await self._round(starting=True)
        self._task = asyncio.create_task(self._follow())

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, *filter(None, [self._rebuild]), return_exceptions=True)

    async def catch_up(self) -> None:
        """Wait for a look at the store that begins after this call. Callers who wait together share one."""
        self._wake.set()
        if await asyncio.shield(self._next_round):
            raise UnavailableError("The store cannot be read, so its latest writes cannot be shown. Try again shortly.")

    async def wait_for(self, revision: int) -> None:
        """Returns once `live` shows that revision's write."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                if revision > self.live.revision:
                    await self.catch_up()
                if revision > self.live.revision:
                    raise UnknownRevisionError(revision, self.live.revision)
                while self._lacks(revision):
                    if await asyncio.shield(self._next_round):
                        await self.catch_up()
        except TimeoutError:
            raise UnavailableError(f"Revision {revision} is still being loaded. Try again shortly.") from None

    def _lacks(self, revision: int) -> bool:
        """A write made after an import shows without it, so it waits only as long as a small store's rebuild takes."""
        gap = self._gap
        if gap is None or revision <= gap.after:
            return False
        return revision <= gap.through or time.monotonic() < gap.since + GRACE_SECONDS

    async def _follow(self) -> None:
        failure: Exception | None = None
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._wake.wait()
            woken = self._wake.is_set()
            self._wake.clear()
            this_round, self._next_round = self._next_round, self._loop.create_future()
            try:
                await self._round(expect_writes=woken)
            except Exception as error:
                if failure is None:
                    _log("Answering from memory, since the store cannot be followed", error)
                failure = error
            else:
                if failure is not None:
                    logger.info("Following the store again.")
                failure = None
            this_round.set_result(failure)

    async def _round(self, expect_writes: bool = False, starting: bool = False) -> None:
        """A rebuilt `Live` takes over only once it has caught up, so no write that showed before goes missing."""
        rebuilt = self._rebuilt()
        live = rebuilt or self.live
        # A new `Live` is sure to be whole only as far as its snapshot: an import may have ended while it was built.
        before = live.snapshot.state if rebuilt or starting else live.state
        state, update, access = await self._loop.run_in_executor(self._threads, self._read, live, expect_writes)
        if state.placements_revision != self._placements_revision:
            self.spots = await self._loop.run_in_executor(self._threads, self._read_spots)
            self._placements_revision = state.placements_revision
        if update:
            live.apply(update)
        live.state = state
        if access is not None:
            (self.scopes, self.lately_erased), self._keys_revision = access, state.keys_revision
        if rebuilt:
            self.live, self._rebuild, self._gap = rebuilt, None, None
        self._note_gap(before, state)
        if (live.is_behind or live.is_worn) and self._rebuild is None and time.monotonic() >= self._rebuild_from:
            worn = live.snapshot.state if live.is_worn else None
            self._rebuild = self._loop.run_in_executor(self._threads, self._build, worn)
            self._rebuild.add_done_callback(lambda _: self._wake.set())

    def _note_gap(self, before: State, state: State) -> None:
        if not self.live.is_behind:
            self._gap = None
        elif self._gap is None:
            self._gap = Gap(before.revision, state.revision, time.monotonic())
        elif (before.bulk_revision, before.active_model_id) != (state.bulk_revision, state.active_model_id):
            self._gap = Gap(self._gap.after, state.revision, time.monotonic())

    def _rebuilt(self) -> Live | None:
        if self._rebuild is None or not self._rebuild.done():
            return None
        if (error := self._rebuild.exception()) is None:
            return self._rebuild.result()
        _log("A new snapshot or model could not be loaded, and will be tried again", error)
        self._rebuild, self._rebuild_from = None, time.monotonic() + RETRY_SECONDS
        return None

    def _read(self, live: Live, expect_writes: bool) -> tuple[State, Update | None, Access | None]:
        state, update, access = live.state, None, None
        if not expect_writes:
            with self._database.connect() as connection:
                state = read_state(connection)
        if expect_writes or (state.data_revision, state.data_time) != (live.state.data_revision, live.state.data_time):
            update = live.prepare(read_changes(self._database, live.state))
            state = update.changes.state
        if state.keys_revision != self._keys_revision:
            with self._database.connect() as connection:
                access = key_scopes(connection), erased_within(connection, GUEST_DAYS)
        return state, update, access

    def _read_spots(self) -> Spots:
        with self._database.read() as connection:
            return read_spots(connection)

    def _build(self, worn: State | None) -> Live:
        return open_live(self._database, self._give_up_if_stopping, worn)

    def _give_up_if_stopping(self, stage: str, done: float) -> None:
        if self._stopping.is_set():
            raise Stopping


def _log(what: str, error: BaseException) -> None:
    if isinstance(error, TastegraphError):
        logger.warning("%s: %s", what, str(error))
    else:
        logger.error("%s.", what, exc_info=error)
