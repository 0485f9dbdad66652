import csv
import gzip
import random
from datetime import UTC, datetime

import pytest
from python_calamine import CalamineWorkbook

from tastegraph.files import writers
from tastegraph.store import bulk_export, writes
from tastegraph.store.entities import change_kinds
from tastegraph.store.records import Event, Item, Rating, Tag, User
from tests.support.ids import AWKWARD_IDS
from tests.support.stores import empty_store
from tests.support.writing import apply_write

KINDS = ("users", "items", "ratings", "events", "tags")
ENDINGS = ("csv", "tsv.gz", "jsonl", "json", "parquet", "xlsx")
IDS = [*AWKWARD_IDS, " a", "a ", " ", "=1", "-5"]
TEXTS = ["你好 🎬", 'a, "b"\r\nc', "=SUM(A1)", "'=x", "''+x", "'plain", "\t@x", " = ", "{=A1}", "_x000D_", "[1]", "a|b"]


def fill(database):
    rng = random.Random(0)
    texts = TEXTS + ["".join(rng.choices("'\"=- ,|\n\r\t\\[]a1", k=rng.randint(1, 6))) for _ in range(300)]
    time = datetime(2024, 3, 4, 12, 0, 0, 123456, UTC)
    items = [
        Item(item_id=f"i{n}", title=text, hidden=n == 3, attributes={"notes": [text, "and"], "=name": text})
        for n, text in enumerate(texts)
    ]
    attributes = {
        "age": -3,
        "score": 0.1 + 0.2,
        "vip": True,
        " pad ": 1,
        "-": "w",
        "floor": "12",
        "tags": "x",
        "User ID": "y",
        "a:number": "z",
    }
    for write in (
        writes.put_entities("item", items),
        writes.put_entities("user", [User(user_id="a", attributes=attributes), User(user_id="bare")]),
        writes.add_ratings([Rating(user_id=name, item_id=name, rating=1 / 3, timestamp=time) for name in IDS]),
        writes.add_events(
            [Event(user_id="a", item_id="A", type="=t", count=2.5, event_id=i, basket_id=i) for i in IDS]
        ),
        writes.add_tags([Tag(tag=text, item_id="7") for text in texts] + [Tag(tag="t", user_id="007")]),
    ):
        apply_write(database, write)
    change_kinds(database, "user", {"age": "filter"})


def contents(store):
    """A lone value and a list of that one value mean the same."""

    def as_lists(row):
        return {name: value if isinstance(value, list) else [value] for name, value in row.items()}

    return {kind: list(map(as_lists, store.rows(kind))) for kind in KINDS}


def assert_copied(source, target, ending):
    for kind in KINDS:
        source.run("export", kind, f"{kind}.{ending}")
        target.run("import", kind, f"{kind}.{ending}")
    assert contents(target) == contents(source)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("ending", ENDINGS)
def test_export_then_import_loses_nothing(either_store, database, store, ending, monkeypatch):
    assert_copied(either_store, store, ending)  # while it is empty
    monkeypatch.setattr(bulk_export, "BATCH_ROWS", 7)
    monkeypatch.setattr(bulk_export, "ENTITY_BATCH_ROWS", 50)
    fill(database)
    assert_copied(either_store, store, ending)
    assert -3 in store.column("users", "age:filter")
    assert sorted(store.column("ratings", "user_id")) == sorted(IDS)


def test_a_store_moves_between_the_databases(either_store, database, open_store, tmp_path):
    fill(database)
    with empty_store("postgres" if database.is_sqlite else "sqlite", tmp_path) as url:
        assert_copied(either_store, open_store(url), "csv")


def test_text_never_becomes_a_formula_unless_asked(store):
    store.load("items", 'item_id,title,@note,change\n=a,+1 free,-x,-5\nb,"\t=1",fine,2\n')
    guarded = [["item_id", "title", "'@note", "change"], ["'=a", "'+1 free", "'-x", "-5"], ["b", "'\t=1", "fine", "2"]]
    assert "Guarded 5 cells" in store.run("export", "items", "items.csv.gz").out
    with gzip.open("items.csv.gz", "rt", newline="") as file:
        assert list(csv.reader(file)) == guarded
    assert "Guarded 5 cells" in store.run("export", "items", "items.xlsx").out
    assert (
        CalamineWorkbook.from_path("items.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[1][0]
        == "'=a"
    )
    assert "Guarded" not in store.run("export", "items", "items.csv", "--no-guard").out
    assert "=a" in (store.folder / "items.csv").read_text().replace('"', "").splitlines()[1][:2]
    assert store.column("items", "item_id") == ["=a", "b"]


def test_a_failed_export_leaves_the_older_file(store):
    values = [f"{n:04}" * 60 for n in range(writers.SPREADSHEET_CELL_LENGTH // 200)]
    store.load("items", f"item_id,notes\na,{'|'.join(values)}\n")
    older = store.file("older", "items.xlsx")
    assert "does not fit a spreadsheet" in store.run("export", "items", older, check=False).err
    assert older.read_text() == "older" and not list(store.folder.glob(".export*"))


def test_an_unknown_extension_is_refused(store):
    assert "--format" in store.run("export", "items", "items.db", check=False).err
