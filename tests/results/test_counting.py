import asyncio

from tastegraph.results.earnings import totals_by_placement
from tastegraph.serving.counting import Counter
from tests.support.stores import opened
from tests.support.writing import ask


def test_counts_outlast_a_locked_store_and_are_saved_when_the_server_stops(tmp_path):
    async def serve(database):
        counter = Counter(database)
        counter.start()
        counter.showings.lists["home", 1] += 2
        with database.write():
            await counter.catch_up(patience=None)
        assert ask(database, totals_by_placement) == {}
        counter.showings.lists["home", 1] += 1
        await counter.stop()

    with opened(f"sqlite:///{tmp_path}/store.db", lock_wait_seconds=0.05) as database:
        asyncio.run(serve(database))
        assert ask(database, totals_by_placement)["home"]["lists"] == 3
