"""Items that only feedback has named."""

from tastegraph.serving.loading import open_live
from tastegraph.store.changes import read_changes
from tastegraph.store.writes import delete_item
from tests.support.writing import act, apply_write, put_item


def listed(database, live):
    """What a follower may list, which a restart from a new snapshot must agree with."""
    live.apply(live.prepare(read_changes(database, live.state)))
    views = [live, open_live(database, worn=open_live(database).snapshot.state)]
    followed, restarted = (
        {name for name, key in v.catalogue.names.keys.items() if v.catalogue.visible[key]} for v in views
    )
    assert followed == restarted
    return followed


def test_a_late_event_does_not_list_a_deleted_item(store):
    act(store, {"item_id": "kept"}, {"item_id": "gone"})
    live = open_live(store)
    apply_write(store, delete_item("gone"))
    act(store, {"item_id": "gone"})
    assert listed(store, live) == {"kept"}
    put_item(store, "gone")
    assert listed(store, live) == {"kept", "gone"}
