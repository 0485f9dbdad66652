"""Freshness, swaps and faults, with the follower and the writer running."""

import asyncio
import threading
import weakref
from contextlib import asynccontextmanager, closing

import psycopg
import pytest
from sqlalchemy import update

from tastegraph.errors import InvalidInputError, UnavailableError
from tastegraph.jobs.running import train_now
from tastegraph.serving import follower
from tastegraph.serving import live as live_module
from tastegraph.serving.loading import open_live
from tastegraph.serving.service import Service
from tastegraph.settings import Settings
from tastegraph.store import keys, tables, versions, writes
from tastegraph.store.opening import open_database
from tastegraph.store.records import Rating
from tastegraph.store.transaction import bulk_writing
from tests.support.shop import ITEMS, ids, list_for
from tests.support.stores import postgres_server
from tests.support.writing import rate, ratings

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def running(database):
    service = Service(database)
    await service.start()
    try:
        yield service
    finally:
        await service.stop()


async def until(probe):
    async with asyncio.timeout(120):
        while not probe():
            await asyncio.sleep(0.01)


def offered(service, user):
    return ids(list_for(service.live, user, n=1000))


def import_rating(database, user, item):
    """As an import does: with nothing in the log."""
    with bulk_writing(database) as transaction:
        writes.add_ratings([Rating(user_id=user, item_id=item, rating=5)])(transaction)
    return transaction.state.revision


@pytest.fixture
def rebuilds(monkeypatch):
    """Clear it to hold back each rebuilt state, as a large store would."""
    allowed, build = threading.Event(), follower.open_live
    allowed.set()
    monkeypatch.setattr(follower, "open_live", lambda *arguments: (build(*arguments), allowed.wait())[0])
    yield allowed
    allowed.set()


async def test_a_write_shows_at_once_here_with_after_elsewhere_and_soon_without(database):
    async with running(database) as here, running(database) as elsewhere:
        revision = await here.write(ratings(("u", "a", 5)))
        assert offered(here, "nobody") == ["a"]
        await elsewhere.wait_for(revision)
        assert offered(elsewhere, "nobody") == ["a"]
        await here.write(ratings(("u", "b", 5)))
        await until(lambda: offered(elsewhere, "nobody") == ["a", "b"])
        with pytest.raises(InvalidInputError, match="not yet 99"):
            await here.wait_for(99)


async def test_concurrent_writes_share_a_commit_and_a_bad_one_fails_alone(database):
    def unforeseen(transaction):
        raise ZeroDivisionError

    async with running(database) as service:
        batch = [ratings(("u", f"i{number}", 50 if number == 3 else 5)) for number in range(20)]
        outcomes = await asyncio.gather(*map(service.write, batch), return_exceptions=True)
        assert isinstance(outcomes.pop(3), InvalidInputError)
        assert len(set(outcomes)) == 1
        batch = [unforeseen, ratings(("u", "last", 5))]
        fault, revision = await asyncio.gather(*map(service.write, batch), return_exceptions=True)
        assert (type(fault), revision) == (ZeroDivisionError, service.live.revision)
        assert len(offered(service, "nobody")) == 20


async def test_writes_that_were_accepted_survive_a_caller_who_leaves_and_a_shutdown(store):
    async with running(store) as service:
        left, stayed = (asyncio.create_task(service.write(ratings(("u", item, 5)))) for item in "ab")
        await asyncio.sleep(0)
        left.cancel()
    assert await stayed
    async with running(store) as service:
        assert offered(service, "nobody") == ["a", "b"]


async def test_after_waits_for_an_import_while_later_writes_show_without_it(database, rebuilds, monkeypatch):
    monkeypatch.setattr(follower, "GRACE_SECONDS", 0)
    async with running(database) as service:
        rebuilds.clear()
        waiting = asyncio.create_task(service.wait_for(import_rating(database, "u", "imported")))
        await service.refresh()
        await service.wait_for(await service.write(ratings(("v", "posted", 5), ("v", "imported", 5))))
        assert offered(service, "nobody") == ["posted"]
        assert not waiting.done()
        rebuilds.set()
        await waiting
        assert offered(service, "nobody") == ["imported", "posted"]
        assert (offered(service, "u"), offered(service, "v")) == (["posted"], [])


async def test_too_many_writes_bring_a_new_snapshot(store, monkeypatch):
    monkeypatch.setattr(live_module, "MOST_CHANGES", 10)
    async with running(store) as service:
        revision = await service.write(ratings(*(("u", item, 5) for item in ITEMS)))
        await until(lambda: service.live.snapshot.state.revision == revision)
        assert set(offered(service, "nobody")) == set(ITEMS)


async def test_a_state_that_was_replaced_is_let_go(shop):
    async with running(shop) as service:
        mapped = weakref.ref(service.live.snapshot.data.histories.cells.item.base)
        await service.wait_for(import_rating(shop, "u", "h3"))
        await until(lambda: mapped() is None)
        assert set(offered(service, "nobody")) - set(offered(service, "u")) == {"h3"}


async def test_a_rebuild_that_fails_leaves_the_old_state_serving_and_is_tried_again(store, monkeypatch):
    def fail_once(*arguments):
        monkeypatch.setattr(follower, "open_live", open_live)
        raise MemoryError

    monkeypatch.setattr(follower, "RETRY_SECONDS", 0)
    async with running(store) as service:
        monkeypatch.setattr(follower, "open_live", fail_once)
        await service.wait_for(import_rating(store, "u", "imported"))
        assert follower.open_live is open_live
        assert offered(service, "nobody") == ["imported"]


async def test_an_erased_users_feedback_leaves_the_snapshot(store, monkeypatch):
    monkeypatch.setattr(live_module, "ERASURE_SECONDS", 0)
    rate(store, ("u", "i", 5))
    async with running(store) as service:
        await service.write(writes.erase_user("u"))
        await until(lambda: not len(service.live.snapshot.data.histories.cells.item))
        assert list(service.live.user_ids()) == []


async def test_models_of_different_sizes_swap_under_load_and_no_write_is_lost(shop):
    added, models = [f"new{number}" for number in range(40)], set()
    async with running(shop) as service:

        async def write_and_read():
            for number in range(10**6):
                item = added[number % len(added)]
                await service.write(ratings((f"w{number // len(added)}", item, 5)))
                answer = list_for(service.live, f"w{number // len(added)}", n=1000)
                assert set(ITEMS) <= set(ids(answer)) <= {*ITEMS, *added[number % len(added) + 1 :]}
                models.add(answer["model_id"])

        load = asyncio.create_task(write_and_read())
        await until(lambda: len(offered(service, "nobody")) > 70 or load.done())
        await asyncio.to_thread(train_now, shop, "spgraph")
        await until(lambda: 2 in models or load.done())
        await asyncio.to_thread(versions.activate, shop, 1)
        await service.refresh()
        assert service.live.model_id == 1
        models.clear()
        await until(lambda: models or load.done())
        load.cancel()
        with pytest.raises(asyncio.CancelledError):
            await load


async def test_a_damaged_model_gives_way_to_the_one_before(shop):
    async with running(shop) as service:
        train_now(shop, "spgraph")  # the event loop is held, so the follower first sees it damaged
        with shop.write() as connection:
            connection.execute(
                update(tables.model_chunks).where(tables.model_chunks.c.model_id == 2).values(checksum=0)
            )
        await service.refresh()
        assert list_for(service.live, "h-fan0")["model_id"] == 1
        assert not service.live.is_behind


async def test_keys_are_noticed_when_made_and_when_revoked(database_url):
    with closing(open_database(Settings(database_url=database_url, admin_key="chosen"))) as database:
        async with running(database) as service:
            record, secret = keys.create_key(database, "shop", "read")
            await service.refresh()
            assert [service.scope_of(key) for key in (secret, "chosen", "other", "")] == ["read", "admin", None, None]
            keys.revoke_key(database, record.id)
            await until(lambda: service.scope_of(secret) is None)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_reads_go_on_while_the_database_is_away_and_writes_resume(database):
    name = database.engine.url.database
    async with running(database) as service:
        revision = await service.write(ratings(("u", "before", 5)))
        with psycopg.connect(postgres_server(), autocommit=True) as server:
            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            server.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
            for refused in (service.write(ratings(("u", "during", 5))), service.wait_for(revision + 1)):
                with pytest.raises(UnavailableError):
                    await refused
            await service.wait_for(revision)
            assert offered(service, "nobody") == ["before"]
            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        await service.write(ratings(("u", "after", 5)))
        assert offered(service, "nobody") == ["before", "after"]
