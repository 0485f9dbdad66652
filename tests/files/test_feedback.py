import random
import re
import time
from contextlib import closing

import numpy as np

from tastegraph.files.sample import generate_sample, store_sample
from tastegraph.settings import Settings
from tastegraph.store import bulk_import, writes
from tastegraph.store.contents import read_contents
from tastegraph.store.opening import open_database
from tests.support.writing import apply_write

RATINGS = "user_id,item_id,rating,timestamp\n"
EVENTS = "user_id,item_id,type,count,timestamp,event_id\n"


def test_the_later_rating_wins_within_a_file_and_across_files(either_store):
    summary = either_store.load("ratings", RATINGS + "u,a,5,200\nu,a,1,100\nu,b,1,\nu,b,2,\nu,c,3,300\n")
    assert "5 rows read: 3 stored, 0 replaced or already there, 2 merged" in summary
    summary = either_store.load("ratings", RATINGS + "u,a,2,150\nu,c,4,400\nu,d,0,1\n")
    assert "3 rows read: 1 stored, 2 replaced" in summary
    assert either_store.column("ratings", "rating") == [5, 2, 4, 0]


def test_a_large_file_twice_equals_once_in_any_order(either_store, monkeypatch):
    monkeypatch.setattr(bulk_import, "CHUNK_ROWS", 1100)
    lines = [f"u{n % 70},i{n // 70},{n % 6},{n}\n" for n in range(3000)]
    either_store.load("ratings", RATINGS + "".join(lines[:1234]))
    random.Random(0).shuffle(lines)
    assert "1,766 stored, 1,234 replaced" in either_store.load("ratings", RATINGS + "".join(lines))
    once = either_store.rows("ratings")
    assert "0 stored, 3,000 replaced" in either_store.load("ratings", RATINGS + "".join(lines))
    assert either_store.rows("ratings") == once
    assert (len(once), len(either_store.rows("users")), len(either_store.rows("items"))) == (3000, 70, 43)


def test_bad_values_are_named_by_line_column_and_cause(store):
    rows = ["u,a,1,1", ",a,1,1", "u,..,1,1", "u,b,NaN,1", "u,c,inf,1", "u,d,50,1", "u,e,,1", "u,f,1,soon", "u\0,g,1,1"]
    message = store.refusal("ratings", RATINGS + "\n".join(rows + ["u,h,x,1"] * 5), rating_scale="1-5")
    assert re.findall(r"line (\d+), column (\w+)", message)[:8] == [
        ("3", "user_id"),
        ("4", "item_id"),
        *((line, "rating") for line in "5678"),
        ("9", "timestamp"),
        ("10", "user_id"),
    ]
    assert "'50' is outside the rating scale, 1 to 5" in message and "and 3 more" in message
    assert "\0" not in message and store.rows("users") == []


def test_the_first_import_adopts_a_scale_and_a_dry_run_does_not(store):
    assert "1 would be stored" in store.load("ratings", RATINGS + "u,a,90,1", "--dry-run")
    assert store.rows("users") == []
    assert "scale is now 0 to 10." in store.load("ratings", RATINGS + "u,a,7,1")
    assert "outside the rating scale, 0 to 10" in store.refusal("ratings", RATINGS + "u,b,90,1", "--dry-run")


def test_rejects_go_to_a_file_that_can_be_mended_and_imported(store):
    summary = store.load("ratings", RATINGS + "u,a,1,1\n=u,b,four,1\n", "--skip-invalid")
    assert "2 rows read: 1 stored, 0 replaced or already there, 1 rejected" in summary
    rejects = (store.folder / "file.rejects.csv").read_text()
    assert "'=u,b,four,1,line 3," in rejects
    store.load("ratings", rejects.replace(",four,", ",4,"))
    assert store.column("ratings", "user_id") == ["=u", "u"]


def test_events_with_one_identity_add_up_and_overlapping_files_do_not(either_store):
    monday = "u,a,view,,100,\nu,a,view,,200,\nu,a,view,2.5,200,\nu,b,share,,300,e1\nu,b,share,,300,e1\n"
    summary = either_store.load("events", EVENTS + monday)
    assert "3 stored" in summary and "2 merged" in summary and "counts were added" in summary
    assert re.search("No weight is set.*: share.", summary)
    assert "1 stored, 3 replaced" in either_store.load("events", EVENTS + monday + "u,a,view,,400,\n")
    assert either_store.column("events", "count") == [1, 3.5, 1, 2]


def test_an_event_id_stands_for_one_event(either_store):
    either_store.load("events", EVENTS + "u,a,view,,100,e1\n")
    message = either_store.refusal("events", EVENTS + "u,b,view,,100,e1\nu,a,view,,1,e2\nv,a,view,,1,e2\n")
    assert re.findall(r"line (\d), column event_id: 'e\d' belongs to another event", message) == ["2", "4"]
    assert "0 stored, 1 replaced" in either_store.load("events", EVENTS + "u,a,view,,,e1\n")


def test_an_order_export_becomes_purchases_in_baskets(store):
    orders = "Order ID,Customer ID,SKU,Quantity\n1,u,a,2\n1,u,b,{}\n"
    assert "column Quantity: '0' must be above 0" in store.refusal("events", orders.format(0))
    store.load("events", orders.format(1), "--type", "purchase")
    first = {"user_id": "u", "item_id": "a", "type": "purchase", "count": 2, "basket_id": "1"}
    assert store.rows("events")[0] == first | dict.fromkeys(["timestamp", "event_id", "value", "list_id"])


def test_a_tag_needs_one_owner_at_least(either_store):
    tags = "user_id,item_id,tag\n,a,NA\nu,,NA\nu,a,NA\nu,a,NA\n"
    assert "line 6, column tag: 'x' needs a user_id" in either_store.refusal("tags", tags + ",,x\n")
    assert "3 stored" in either_store.load("tags", tags)
    owners = [(row["user_id"], row["item_id"]) for row in either_store.rows("tags")]
    assert owners == [(None, "a"), ("u", None), ("u", "a")]


def test_old_files_do_not_bring_back_an_erased_user(either_store, database):
    files = {
        "users": "user_id,age\ngone,30\nkept,40\n",
        "ratings": RATINGS + "gone,a,1,100\nkept,a,1,100\n",
        "events": "user_id,item_id\ngone,a\nkept,a\n",
        "tags": "user_id,tag\ngone,x\nkept,x\n",
    }
    for kind, content in files.items():
        either_store.load(kind, content)
    apply_write(database, writes.erase_user("gone"))
    for kind, content in files.items():
        assert "1 of erased users skipped" in either_store.load(kind, content)
        assert either_store.column(kind, "user_id") == ["kept"]
    assert "1 stored" in either_store.load("ratings", RATINGS + f"gone,b,1,{int(time.time()) + 60}\n")


def test_shuffled_files_give_the_same_keys_and_the_same_data_to_train_on(database, tmp_path):
    sample = generate_sample(users=30, items=40)
    store_sample(database, sample)
    with closing(open_database(Settings(database_url=f"sqlite:///{tmp_path}/other.db"))) as other:
        store_sample(other, {kind: random.Random(0).sample(rows, len(rows)) for kind, rows in sample.items()})
        first, second = read_contents(database), read_contents(other)
    assert (first.users, first.items, first.kinds) == (second.users, second.items, second.kinds)
    np.testing.assert_equal(tuple(first.data.histories), tuple(second.data.histories))
