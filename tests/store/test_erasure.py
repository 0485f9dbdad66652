import time

from sqlalchemy import select

from tastegraph.store import tables
from tastegraph.store.browsing import count_rows, get_entity, user_ratings
from tastegraph.store.changes import read_changes
from tastegraph.store.contents import read_contents
from tastegraph.store.erased import erasure_times
from tastegraph.store.writes import apply_writes, delete_item, erase_user
from tests.support.writing import act, apply_write, ask, put_user, rate, ratings, state_of, tag

SECRET = "someone@example.org"


def fill(database):
    rate(database, ("other", "i", 4), ("other", "j", 2))
    rate(database, (SECRET, "i", 5))
    act(database, {"user_id": SECRET, "event_id": f"order of {SECRET}"})
    tag(database, "gift", user_id=SECRET, item_id="i")
    put_user(database, SECRET, attributes={"email": SECRET})


def test_an_erased_user_is_in_no_table_and_no_file(database, tmp_path):
    fill(database)
    key, before = ask(database, get_entity, "user", SECRET).key, state_of(database)
    apply_writes(database, [ratings((SECRET, "j", 1)), erase_user(SECRET)])

    with database.read() as connection:
        assert not any(SECRET in str(connection.execute(select(t)).all()) for t in tables.metadata.tables.values())
        assert connection.scalars(select(tables.changes.c.item_key).filter_by(user_key=key)).all() == [tables.NO_KEY]
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert ask(database, count_rows) == {"users": 1, "items": 2, "ratings": 2, "events": 0, "tags": 0}
    changes = read_changes(database, before)
    assert changes.complete
    assert changes.users == {key: None}
    assert [item.tags for item in changes.items.values()] == [{}]


def test_an_erased_id_is_recognised_and_its_key_is_never_reused(database):
    fill(database)
    key = ask(database, get_entity, "user", SECRET).key
    apply_write(database, erase_user(SECRET))
    assert list(ask(database, erasure_times, ["other", SECRET])) == [SECRET]
    rate(database, (SECRET, "j", 1))
    assert ask(database, get_entity, "user", SECRET).key == key + 1


def test_a_deleted_item_takes_its_feedback_with_it(database):
    fill(database)
    apply_write(database, delete_item("i"))
    assert ask(database, count_rows) == {"users": 2, "items": 1, "ratings": 1, "events": 0, "tags": 0}
    rate(database, (SECRET, "i", 1))
    assert read_contents(database).deleted_item_ids == {"i"}
    assert [row["item_id"] for row in ask(database, user_ratings, "other").rows] == ["j"]


def test_no_retry_or_old_file_brings_an_erased_user_back(database, cli, tmp_path):
    ahead = int(time.time()) + 3600  # from a clock in the wrong zone
    events = [{"timestamp": 1000}, {"event_id": "e"}, {"timestamp": ahead}]
    act(database, *events)
    rate(database, ("u", "i", 3, ahead + 1))
    apply_write(database, erase_user("u"))

    act(database, *events, {"user_id": "other", "timestamp": 1000})
    rate(database, ("u", "i", 3, 1000), ("u", "i", 3, ahead + 1))
    old = f"user_id,item_id,timestamp,event_id\nu,i,1000,\nu,i,,\nu,i,{ahead},\nu,i,{ahead + 5},e\n"
    (tmp_path / "old.csv").write_text(old)
    assert "4 of erased users skipped" in cli("import", "events", tmp_path / "old.csv").out
    assert ask(database, count_rows) == {"users": 1, "items": 1, "ratings": 0, "events": 1, "tags": 0}

    act(database, {"event_id": "new"}, {"timestamp": ahead + 9})
    assert ask(database, count_rows)["events"] == 3
