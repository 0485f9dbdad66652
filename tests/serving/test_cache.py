import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tastegraph.jobs.running import train_now
from tastegraph.serving import snapshot
from tastegraph.serving.cache import cache_folder
from tastegraph.serving.loading import open_live
from tastegraph.store import writes
from tastegraph.store.contents import read_contents
from tastegraph.store.entities import change_kinds
from tastegraph.store.keys import create_key
from tastegraph.store.opening import open_database
from tests.support.shop import ids, list_for
from tests.support.writing import act, apply_write, rate, state_of


def reads_store(database):
    """Opens a `Live`, and says whether that took a new snapshot."""
    stages = set()
    open_live(database, lambda stage, _: stages.add(stage))
    return "Reading the store" in stages


def with_settings(database, **settings):
    return closing(open_database(database.settings.model_copy(update=settings)))


def test_of_workers_that_start_together_one_builds_and_the_rest_map_its_files(shop):
    with ThreadPoolExecutor(3) as workers:
        assert sorted(workers.map(reads_store, [shop] * 3)) == [False, False, True]
    live = open_live(shop)
    assert not live.snapshot.data.histories.cells.item.flags.owndata
    assert not live.model.neighbourhood.item_neighbours.indices.flags.owndata


def test_the_cache_outlasts_writes_but_not_a_bulk_change(shop):
    open_live(shop)
    rate(shop, ("u", "h0", 5))
    assert not reads_store(shop)
    assert "h0" not in ids(list_for(open_live(shop), "u", n=100))
    change_kinds(shop, "item", {"year": "filter"})
    assert reads_store(shop)


def test_training_on_a_large_store_leaves_a_snapshot_for_the_server(shop, monkeypatch):
    monkeypatch.setattr(snapshot, "SLOW_TO_READ", 100)
    snapshot.cache_snapshot(shop, read_contents(shop))
    assert not reads_store(shop)


def test_other_event_settings_need_another_snapshot(store):
    act(store, {"type": "view"})
    assert ids(list_for(open_live(store), "u")) == ["i"]
    with with_settings(store, unseen_events=()) as strict:
        assert ids(list_for(open_live(strict), "u")) == []


def test_the_files_are_private_hold_no_user_id_and_do_not_pile_up(shop):
    open_live(shop)
    before = sorted(cache_folder(shop).iterdir())
    apply_write(shop, writes.erase_user("h-fan0"))
    change_kinds(shop, "item", {"year": "filter"})
    train_now(shop)
    open_live(shop)
    assert sorted(cache_folder(shop).iterdir()) == before
    for path in (cache_folder(shop), *before):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    assert not any(b"-fan" in path.read_bytes() for path in before)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:70] + b"\xff\xff" + data[72:]],
    ids=["emptied", "cut", "overwritten"],
)
def test_a_damaged_file_is_made_again(shop, damage):
    expected = list_for(open_live(shop), "h-fan0")
    for path in [path for path in cache_folder(shop).iterdir() if path.suffix != ".lock"]:
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(damage(data))
    assert reads_store(shop)
    assert list_for(open_live(shop), "h-fan0") == expected


def test_a_snapshot_that_lacks_a_part_is_made_again(shop):
    open_live(shop)
    file = snapshot._file(shop, state_of(shop))
    with file.locked():
        info, arrays = file.read()
        file.write(info | {"baskets": {}}, arrays)
    assert [reads_store(shop), reads_store(shop)] == [True, False]


def test_a_folder_that_cannot_be_used_costs_only_a_warning(shop, tmp_path, caplog):
    (tmp_path / "a file").touch()
    with with_settings(shop, cache_dir=tmp_path / "a file") as database:
        assert list_for(open_live(database), "h-fan0") == list_for(open_live(shop), "h-fan0")
    assert "TASTEGRAPH_CACHE_DIR" in caplog.text


@pytest.mark.parametrize("first_change_is_a_key", [False, True])
@pytest.mark.parametrize("later_writes", [0, 1, 3])
def test_a_restored_store_does_not_get_the_cache_of_what_it_replaced(
    store, tmp_path, later_writes, first_change_is_a_key
):
    path = Path(store.engine.url.database)
    rate(store, ("u", "kept", 5))
    store.close()
    shutil.copy(path, tmp_path / "backup")
    rate(store, ("u", "lost", 5))
    open_live(store)
    store.close()
    shutil.copy(tmp_path / "backup", path)
    if first_change_is_a_key:
        create_key(store, "shop", "read")
    for number in range(later_writes):
        rate(store, ("u", f"new{number}", 5))
    assert ids(list_for(open_live(store), "nobody")) == ["kept", *(f"new{number}" for number in range(later_writes))]
