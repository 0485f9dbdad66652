import numpy as np
import pytest

from tastegraph.store.browsing import count_rows
from tastegraph.store.busy_pairs import EVENTS_COUNTED
from tastegraph.store.changes import read_changes
from tastegraph.store.contents import read_contents
from tastegraph.store.writes import withdraw_events
from tests.support.writing import act, apply_write, ask, state_of


def test_a_follower_and_a_snapshot_count_the_same_latest_events_of_each_type(database):
    times = 1e9 + 3_600 * np.random.default_rng(0).permutation(3 * EVENTS_COUNTED)
    views = [{"type": "view", "timestamp": at, "count": 1 + place % 3} for place, at in enumerate(times)]
    bought = [{"type": "purchase", "timestamp": at} for at in times[: EVENTS_COUNTED + 1]]
    act(database, *views, *bought, {"type": "cart", "timestamp": 1000}, {"item_id": "j", "type": "view"})
    latest = {"type": "view", "timestamp": 1.5e9}
    for write in (lambda: act(database, latest), lambda: apply_write(database, withdraw_events("u", type="purchase"))):
        before = state_of(database)
        write()
        (touched,), data = read_changes(database, before).feedback.values(), read_contents(database).data
        own = data.events.item == touched.items[0]
        assert sorted(touched.events.time) == sorted(data.events.time[own])
        assert np.bincount(touched.events.type).max() == EVENTS_COUNTED
        assert (touched.events.time.min(), touched.events.time.max()) == (1000, 1.5e9)
        stored = data.histories.cells.take(data.histories.cells.item == touched.items[0])
        for followed, whole in zip(touched.cells, stored, strict=True):
            assert followed == pytest.approx(whole, nan_ok=True)
    assert ask(database, count_rows)["events"] == len(views) + 3
