"""One server process's live state, with the tasks that keep it fresh. Use it from the event loop only."""

import asyncio
import sys

from tastegraph.model.warming import warm_kernels
from tastegraph.serving.baskets import warm_basket_kernel
from tastegraph.serving.counting import Counter
from tastegraph.serving.follower import Follower
from tastegraph.serving.search import ItemSearch
from tastegraph.serving.writer import Writer
from tastegraph.store.database import Database
from tastegraph.store.keys import Scope, key_digest
from tastegraph.store.writes import Write

# A list takes the interpreter back several times from a thread that is writing or loading, by default after 5 ms each.
SWITCH_SECONDS = 0.0002


def warm_serving_kernels() -> None:
    warm_kernels()
    warm_basket_kernel()


class Service(Follower):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.ready = False
        self.item_search = ItemSearch()
        admin_key = database.settings.admin_key
        self._admin_digest = key_digest(admin_key.get_secret_value()) if admin_key else None
        self._writer = Writer(database, self, self._threads)
        self.counter = Counter(database)

    async def start(self) -> None:
        """Kernels are warmed even with no model, so that the first one to arrive is not kept waiting."""
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            await asyncio.get_running_loop().run_in_executor(self._threads, warm_serving_kernels)
            await super().start()
        except BaseException:
            self._stopping.set()
            raise
        self.counter.start()
        self.ready = True

    async def stop(self) -> None:
        """Writes that were accepted are committed first."""
        self._stopping.set()
        if self.ready:
            self.ready = False
            await self._writer.finish()
            await self.counter.stop()
            await super().stop()
        self._threads.shutdown(wait=False)

    def scope_of(self, key: str) -> Scope | None:
        digest = key_digest(key)
        return "admin" if digest == self._admin_digest else self.scopes.get(digest)

    def key_digests(self) -> list[str]:
        return [*self.scopes, self._admin_digest] if self._admin_digest else [*self.scopes]

    async def write(self, write: Write) -> int:
        """Returns the revision, once the write is on disk and shows in `live`."""
        return await self._writer.write(write)

    async def refresh(self) -> None:
        """Show what the caller has changed in the store by other means than `write`, such as a key or the model."""
        await self.catch_up()
        if self.live.awaits_model:
            await self.wait_for(self.live.revision)
