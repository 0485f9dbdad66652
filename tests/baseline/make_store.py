"""Make the store that later releases must still open: python -m tests.baseline.make_store

Run it once for a release, and commit the result. The stores of earlier releases are never remade.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from tastegraph.files.sample import generate_sample, store_sample
from tastegraph.jobs.running import train_now
from tastegraph.serving import lists, predictions
from tastegraph.serving.loading import open_live
from tastegraph.serving.request import ListRequest
from tastegraph.store import writes
from tastegraph.store.browsing import count_rows, get_entity, user_events, user_ratings, user_tags
from tastegraph.store.keys import create_key
from tests.support.stores import opened
from tests.support.writing import act, apply_write, ask, put_item, rate

FOLDER = Path(__file__).parent
UNTIL = datetime(2026, 1, 1, tzinfo=UTC)
READER, HIDDEN, ERASED, AWKWARD = "u1", "b1", "u2", "a/b é"


def fill(database):
    """An import, a model, and then one of each kind of write that the model has not seen."""
    store_sample(database, generate_sample(users=48, items=48, until=UNTIL))
    train_now(database)
    create_key(database, "storefront", "read")
    put_item(database, HIDDEN, hidden=True)
    put_item(database, AWKWARD, title='新书, "quoted"', attributes={"year": 2025}, tags=["new"])
    rate(database, (READER, AWKWARD, 0, UNTIL.timestamp()))
    act(database, {"user_id": READER, "item_id": "b2", "event_id": "e1", "count": 2.5, "timestamp": UNTIL.timestamp()})
    apply_write(database, writes.erase_user(ERASED))
    apply_write(database, writes.delete_item("b3"))


def contents_of(database):
    """In the form that JSON gives back."""
    found = {
        "counts": ask(database, count_rows),
        "items": [ask(database, get_entity, "item", name) for name in (HIDDEN, AWKWARD)],
        "history": [ask(database, query, READER, None, 100).rows for query in (user_ratings, user_events, user_tags)],
    }
    found["items"] = [[item.id, item.title, item.hidden, item.attributes, item.tags] for item in found["items"]]
    return json.loads(json.dumps(found, default=datetime.isoformat))


def answers_of(database, n=3):
    live = open_live(database)
    listed = lists.answer(live, ListRequest(user_id=READER, n=n))
    return {
        "model_id": listed["model_id"],
        "list": [[entry["item_id"], entry["source"]] for entry in listed["items"]],
        "rating": predictions.predict_one(live, READER, "b7", UNTIL.timestamp())["rating"],
    }


if __name__ == "__main__":
    release = version("tastegraph")
    with tempfile.TemporaryDirectory() as scratch:
        with opened(f"sqlite:///{scratch}/store.db") as database:
            fill(database)
            expected = {"contents": contents_of(database), "answers": answers_of(database)}
        with closing(sqlite3.connect(f"{scratch}/store.db")) as connection:
            connection.execute("VACUUM INTO ?", [f"{scratch}/backup.db"])
        (FOLDER / f"{release}.db.gz").write_bytes(gzip.compress(Path(scratch, "backup.db").read_bytes(), mtime=0))
    (FOLDER / f"{release}.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", encoding="utf-8")
