"""A deleted item's feedback, while it is still being removed and afterwards."""

import threading

import pytest
from sqlalchemy import func, select

from tastegraph.store import sweeping
from tastegraph.store.browsing import count_rows, user_events
from tastegraph.store.changes import read_changes
from tastegraph.store.contents import read_contents
from tastegraph.store.erasure import finish_deletions
from tastegraph.store.writes import delete_item, merge_user
from tests.support.writing import act, apply_write, ask, rate, state_of

USERS = [f"u{number}" for number in range(7)]


@pytest.fixture
def before(database, monkeypatch):
    """The state before all users took `kept` and then `gone`, whose deletion has swept only two of them."""
    monkeypatch.setattr(sweeping, "USERS_IN_A_SWEEP", 2)
    for user in USERS:
        act(database, {"user_id": user, "item_id": "kept"})
    state = state_of(database)
    act(database, *({"user_id": user, "item_id": "gone", "event_id": user} for user in USERS))
    rate(database, *((user, item, 4) for user in USERS for item in ("kept", "gone")))
    apply_write(database, delete_item("gone"))
    assert rows_on_disk(database) == 2 * (7 + 5)
    return state


def rows_on_disk(database):
    with database.read() as connection:
        return sum(connection.scalar(select(func.count()).select_from(table)) for table in sweeping.FEEDBACK_TABLES)


def test_no_reader_sees_what_is_left(database, before):
    data = read_contents(database).data
    assert set(data.histories.cells.item) == set(data.events.item) == {1}
    assert ask(database, count_rows) == {"users": 7, "items": 1, "ratings": 7, "events": 7, "tags": 0}
    assert [row["item_id"] for row in ask(database, user_events, USERS[-1]).rows] == ["kept"]
    followed = read_changes(database, before).feedback.values()
    assert [(own.cells.item.tolist(), own.events.item.tolist()) for own in followed] == [([1], [1])] * 7


def test_a_worker_removes_the_rest_even_from_a_guest_who_was_merged_meanwhile(database, before):
    apply_write(database, merge_user(USERS[0], USERS[-1]))
    finish_deletions(database, threading.Event())
    counts = ask(database, count_rows)
    assert rows_on_disk(database) == counts["ratings"] + counts["events"] == 6 + 7
    assert not ask(database, sweeping.has_unswept)


def test_its_events_ids_are_free_at_once(database, before, cli, tmp_path):
    act(database, {"user_id": "other", "item_id": "kept", "event_id": USERS[-1]})
    (tmp_path / "events.csv").write_text(f"user_id,item_id,event_id\nother,gone,{USERS[-2]}\n")
    cli("import", "events", tmp_path / "events.csv")
    assert {row["event_id"] for row in ask(database, user_events, "other").rows} == set(USERS[-2:])
    assert rows_on_disk(database) == 2 * 7 + 2
