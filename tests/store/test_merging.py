"""Merging guests into accounts."""

import pytest

from tastegraph.errors import ConflictError, InvalidInputError, NotFoundError
from tastegraph.serving.loading import open_live
from tastegraph.store import browsing, writes
from tastegraph.store.changes import read_changes
from tastegraph.store.retention import delete_events
from tests.support.writing import act, apply_write, ask, put_user, rate, tag

LONG_AGO = 1_700_000_000


def merge(database, account, guest, force=False):
    return apply_write(database, writes.merge_user(account, guest, force))


def items_of(database, user_id):
    return sorted(event["item_id"] for event in ask(database, browsing.user_events, user_id).rows)


def user_ids(database):
    return [user.id for user in ask(database, browsing.list_entities, "user").rows]


def test_a_merge_moves_everything_and_the_accounts_own_values_win(database):
    rate(database, ("ann", "a", 2, LONG_AGO), ("guest", "a", 5), ("guest", "b", 4))
    both = {"item_id": "a", "timestamp": LONG_AGO}
    act(database, both | {"user_id": "ann"}, both | {"user_id": "guest", "count": 7})
    act(database, {"user_id": "guest", "item_id": "c", "event_id": "e1"})
    put_user(database, "ann", attributes={"country": "DE"}, tags=["member"])
    put_user(database, "guest", attributes={"country": "FR", "phone": True}, tags=["member", "night"])
    tag(database, "funny", user_id="guest", item_id="a")

    for _ in range(2):
        merge(database, "ann", "guest")
        ann = ask(database, browsing.get_entity, "user", "guest")
        assert (ann.id, ann.attributes) == ("ann", {"country": "DE", "phone": True})
        assert ann.tags == {"funny": 1, "member": 1, "night": 1}
        ratings = ask(database, browsing.user_ratings, "ann").rows
        assert {row["item_id"]: row["rating"] for row in ratings} == {"a": 2, "b": 4}
        events = ask(database, browsing.user_events, "ann").rows
        assert sorted((row["item_id"], row["count"]) for row in events) == [("a", 1), ("c", 1)]
        assert user_ids(database) == ["ann"]


def test_late_and_repeated_events_land_once_on_the_end_of_a_chain(database):
    first = {"user_id": "guest", "item_id": "a", "event_id": "e1"}
    act(database, first)
    merge(database, "ann", "guest")
    merge(database, "ann", "not-yet-seen")
    merge(database, "anne", "ann", force=True)
    merge(database, "guest", "anne")  # both already mean one user
    act(database, first, first | {"user_id": "anne"}, {"user_id": "not-yet-seen", "item_id": "b"})
    assert (user_ids(database), items_of(database, "ann")) == (["anne"], ["a", "b"])
    with pytest.raises(ConflictError, match="another event"):
        act(database, first | {"user_id": "bob"})


def test_an_account_is_not_taken_for_a_guest(database):
    merge(database, "ann", "guest")
    for taken in ("ann", "guest"):
        with pytest.raises(ConflictError, match="force"):
            merge(database, "bob", taken)
    with pytest.raises(InvalidInputError, match="own id"):
        merge(database, "bob", "bob")
    assert user_ids(database) == ["ann"]


def test_a_file_with_old_ids_is_imported_under_the_account(database, cli, tmp_path):
    act(database, {"user_id": "guest", "item_id": "a", "event_id": "e1", "timestamp": LONG_AGO})
    merge(database, "ann", "guest")
    lines = [f"guest,a,e1,{LONG_AGO}", f"guest,b,,{LONG_AGO}", f"ann,b,,{LONG_AGO}"]
    (file := tmp_path / "events.csv").write_text("\n".join(["user_id,item_id,event_id,timestamp", *lines]))
    cli("import", "events", file)
    assert (user_ids(database), items_of(database, "ann")) == (["ann"], ["a", "b"])


@pytest.mark.parametrize("named", ["ann", "guest"])
def test_erasure_by_any_id_covers_them_all(database, named):
    old = [{"user_id": name, "timestamp": LONG_AGO} for name in ("ann", "guest", "other-guest")]
    act(database, *old)
    merge(database, "ann", "guest")
    merge(database, "ann", "other-guest")
    apply_write(database, writes.erase_user(named))
    act(database, *old)
    assert user_ids(database) == []
    act(database, {"user_id": "guest"})
    assert user_ids(database) == ["guest"]
    with pytest.raises(NotFoundError):
        items_of(database, "ann")


def test_retention_keeps_an_account_and_its_old_ids(database):
    act(database, {"user_id": "guest", "timestamp": LONG_AGO})
    merge(database, "ann", "guest")
    assert delete_events(database, 1) == (1, 0)
    act(database, {"user_id": "guest"})
    assert items_of(database, "ann") == ["i"]


def test_a_follower_and_a_new_server_agree_on_merges(database):
    act(database, *({"user_id": name, "item_id": item} for name, item in ("ga", "gb", "hb", "uc")))
    follower = open_live(database)

    def views():
        follower.apply(follower.prepare(read_changes(database, follower.state)))
        for live in (follower, open_live(database)):
            lengths = [len(live.profile(live.users.key_of(name)).history.item) for name in "ghu"]
            yield list(live.user_ids()), lengths, live.users.current_id("g")

    merge(database, "h", "g")
    merge(database, "u", "h", force=True)
    assert list(views()) == [(["u"], [3, 3, 3], "u")] * 2
    apply_write(database, writes.erase_user("g"))
    assert list(views()) == [([], [0, 0, 0], "g")] * 2
