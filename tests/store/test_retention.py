import threading

import pytest

from tastegraph.jobs.running import train_now
from tastegraph.jobs.worker import work
from tastegraph.serving.loading import open_live
from tastegraph.store import tables
from tastegraph.store.browsing import count_rows
from tastegraph.store.contents import read_user_ids
from tastegraph.store.erased import erasure_times
from tastegraph.store.feedback.events import events
from tastegraph.store.retention import delete_events
from tastegraph.store.times import DAY, from_stored, now
from tests.support.shop import catch_up, list_of, without_cache
from tests.support.writing import act, ask, eventually, put_user, rate, state_of, tag

STAYERS = {"recent", "buyer", "rater", "tagger", "member", "undated", "no events"}


def event(user, days, type="view", item="old"):
    return {"user_id": user, "item_id": item, "type": type, "timestamp": from_stored(now() - days * DAY)}


def users(database):
    return set(filter(None, ask(database, read_user_ids)))


@pytest.fixture
def store(database):
    act(database, *(event(f"guest{number}", 100) for number in range(300)), event("guest0", 101, "View Item"))
    act(database, *(event(user, 100) for user in STAYERS - {"no events"}))
    act(database, event("recent", 5, item="new"), event("buyer", 100, "purchase", "bought"))
    rate(database, ("rater", "rated", 4))
    tag(database, "gift", user_id="tagger")
    put_user(database, "member", attributes={"country": "DE"})
    put_user(database, "no events")
    with database.write() as connection:
        undated = events.c.user_key == read_user_ids(connection).index("undated")
        connection.execute(events.update().where(undated).values(time=tables.NO_TIME))
    return database


def test_old_views_go_with_the_guests_who_had_nothing_else_as_the_dry_run_said(store, cli):
    live, before = open_live(store), state_of(store)
    popular = list_of(live, "popular")["items"]
    words = "delete-events", "--older-than-days", 30, "--type", "VIEW"
    assert "Would delete 306 events, and 300 users" in cli(*words, "--dry-run").out
    assert state_of(store) == before
    assert "Deleted 306 events, and 300 users" in cli(*words).out
    assert (users(store), ask(store, count_rows)["events"]) == (STAYERS, 3)
    assert ask(store, erasure_times, ["guest0"]) == {}

    catch_up(live, store)
    assert set(live.user_ids()) == STAYERS
    assert list_of(live, "popular")["items"] == list_of(without_cache(store), "popular")["items"] != popular


def test_a_deletion_takes_no_more_than_it_names(store, cli):
    assert delete_events(store, None, ["view_item"], dry_run=True) == (1, 0)
    assert delete_events(store, None, ["view"], dry_run=True) == (308, 302)
    assert delete_events(store, 30, dry_run=True) == (307, 301)
    assert delete_events(store, 30, ["veiw"]) == (0, 0)
    for words in [(), ("--older-than-days", "-1"), ("--older-than-days", "nan")]:
        assert cli("delete-events", *words, check=False).code == 1
    assert ask(store, count_rows)["events"] == 309


def test_a_guests_key_is_given_out_again_once_no_model_knows_it_and_brings_nothing_along(store):
    def key_of_new(user):
        act(store, event(user, 0, item="new"))
        return ask(store, read_user_ids).index(user)

    store.settings = store.settings.model_copy(update={"keep_models": 1})
    height = len(ask(store, read_user_ids))
    train_now(store, "spgraph")
    live = open_live(store)
    delete_events(store, 30, ["view"])
    assert key_of_new("first") == height
    train_now(store, "spgraph")
    key = key_of_new("second")
    assert key < height

    for served in (catch_up(live, store), open_live(store)):
        assert served.profile(key).history.item.tolist() == served.profile(height).history.item.tolist()
        assert set(served.user_ids()) == STAYERS | {"first", "second"}
    act(store, *(event(f"crowd{number}", 0) for number in range(301)))
    assert len(ask(store, read_user_ids)) == height + 3


def test_a_worker_keeps_to_the_retention_period(store):
    changed = {"auto_retrain": False, "retention_days": 30, "retention_events": ("view",)}
    store.settings, stop = store.settings.model_copy(update=changed), threading.Event()
    worker = threading.Thread(target=work, args=(store, stop))
    worker.start()
    try:
        eventually(lambda: users(store) == STAYERS, seconds=30)
    finally:
        stop.set()
        worker.join()
