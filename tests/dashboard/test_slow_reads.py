import asyncio
from types import SimpleNamespace

from tastegraph.web.dashboard import slow_reads


def test_pages_share_one_slow_read_do_not_wait_for_it_and_then_let_the_store_rest(monkeypatch):
    monkeypatch.setattr(slow_reads, "CHEAP_SECONDS", 0)
    monkeypatch.setattr(slow_reads, "REST", 10**6)

    async def scenario():
        state, counted, reads = SimpleNamespace(data_time=1), asyncio.Event(), []

        async def read(query):
            reads.append(query)
            await counted.wait()
            return "figures"

        call = SimpleNamespace(read=read, service=SimpleNamespace(live=SimpleNamespace(state=state)))
        slow = slow_reads.SlowRead(call, None, patience=0.01)
        assert await asyncio.gather(slow.latest(), slow.latest()) == [(None, False)] * 2
        counted.set()
        assert await slow.latest() == ("figures", True)
        state.data_time = 2
        assert await slow.latest() == ("figures", False)
        assert len(reads) == 1

    asyncio.run(scenario())
