import asyncio
from types import SimpleNamespace

from tastegraph.web.dashboard import census


def test_pages_share_one_slow_census_do_not_wait_for_it_and_then_let_the_store_rest(monkeypatch):
    monkeypatch.setattr(census, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(census, "CHEAP_SECONDS", 0)
    monkeypatch.setattr(census, "REST", 10**6)

    async def scenario():
        state, counted, reads = SimpleNamespace(data_time=1), asyncio.Event(), []

        async def read(query):
            reads.append(query)
            await counted.wait()
            return "figures"

        taker = census.CensusTaker(
            SimpleNamespace(read=read, service=SimpleNamespace(live=SimpleNamespace(state=state)))
        )
        assert await asyncio.gather(taker.latest(), taker.latest()) == [(None, False)] * 2
        counted.set()
        assert await taker.latest() == ("figures", True)
        state.data_time = 2
        assert await taker.latest() == ("figures", False)
        assert len(reads) == 1

    asyncio.run(scenario())
