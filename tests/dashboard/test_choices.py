import asyncio
from types import SimpleNamespace

from tastegraph.serving.loading import open_live
from tastegraph.web.dashboard import choices, slow_reads
from tests.support.shop import catch_up
from tests.support.writing import ask, put_item, put_user, tag


def test_choices_are_read_again_only_after_a_change_and_a_rest(database, monkeypatch):
    put_item(database, "lamp", tags=["bright"])
    put_item(database, "rug", tags=["soft"])
    live, reads = open_live(database), []

    async def read(query, *arguments):
        reads.append(query)
        return ask(database, query, *arguments)

    keeper = slow_reads.SlowRead(SimpleNamespace(read=read, service=SimpleNamespace(live=live)), choices.read_choices)

    def offered(*popular):
        keys = catch_up(live, database).catalogue.names.keys_of(popular).tolist()
        return asyncio.run(keeper.latest(keys))[0].interests["tags"]

    monkeypatch.setattr(slow_reads, "CHEAP_SECONDS", 0)
    monkeypatch.setattr(slow_reads, "REST", 0)
    assert offered("lamp") == offered("lamp") == ["bright"]
    assert len(reads) == 1
    assert offered("rug") == ["soft"]
    monkeypatch.setattr(slow_reads, "REST", 10**9)
    tag(database, "red", item_id="rug")
    assert offered("rug") == ["red", "soft"]
    tag(database, "round", item_id="rug")
    assert offered("rug") == ["red", "soft"]


def test_a_value_that_one_user_alone_holds_is_not_offered(database):
    for name, city in (("ann", "Oslo"), ("bo", "Oslo"), ("cy", "Hidden Vale")):
        put_user(database, name, attributes={"city": city})
    assert ask(database, choices.read_choices, []).attributes == {"city": ["Oslo"]}
