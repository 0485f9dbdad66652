"""Items that only feedback has named."""

from tastegraph.serving.loading import open_live
from tastegraph.store.writes import delete_item, erase_user
from tests.support.commands import run_cli
from tests.support.shop import catch_up, every_list, ids, list_of, rank_for, stock_shop, without_cache
from tests.support.writing import act, apply_write, put_item


def listed(database, live):
    """Everything in the lists of a follower, which a restart from a new snapshot must agree with."""
    views = catch_up(live, database), without_cache(database)
    followed, restarted = (set().union(*(every_list(view) | {"rank": []}).values()) for view in views)
    assert followed == restarted
    assert live.catalogue.strays() == views[1].catalogue.strays()
    return followed


def test_a_late_event_does_not_list_a_deleted_item(store):
    act(store, {"item_id": "kept"}, {"item_id": "gone"})
    live = open_live(store)
    apply_write(store, delete_item("gone"))
    act(store, {"item_id": "gone"})
    assert listed(store, live) == {"kept"}
    assert ids(rank_for(live, "nobody", ["gone", "kept"])) == ["kept"]
    put_item(store, "gone")
    assert listed(store, live) == {"kept", "gone"}


def test_an_id_outside_the_catalogue_is_ranked_but_not_listed_until_it_is_described(store, caplog):
    stock_shop(store)
    live = open_live(store)
    act(store, *({"user_id": f"buyer{n}", "item_id": "undefined", "type": "purchase"} for n in range(50)))
    assert "undefined" not in listed(store, live)
    assert live.catalogue.strays() == {"count": 1, "examples": ["undefined"]}
    assert "described: 1, such as ['undefined']" in caplog.text
    assert rank_for(live, "nobody", ["undefined"])["items"][0]["score"] is not None

    put_item(store, "undefined")
    assert "undefined" in listed(store, live)
    assert live.catalogue.strays()["count"] == 0


def test_a_partial_catalogue_holds_nothing_back(store):
    stock_shop(store)
    act(store, {"item_id": "stray"})
    live = open_live(store)
    act(store, *({"user_id": "browser", "item_id": f"new{n}"} for n in range(20)))
    assert {"stray", "new0"} <= listed(store, live)
    apply_write(store, erase_user("browser"))
    assert not {"stray", "new0"} & listed(store, live)


def test_an_export_does_not_describe_what_the_catalogue_lacks(store, tmp_path):
    stock_shop(store)
    act(store, {"item_id": "undefined"})
    url = store.settings.database_url
    run_cli(url, "export", "items", tmp_path / "items.csv")
    assert "60 rows read" in run_cli(url, "import", "items", tmp_path / "items.csv").out
    assert "undefined" not in ids(list_of(open_live(store), "popular", n=100))
