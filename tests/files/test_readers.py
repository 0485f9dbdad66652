"""A file as people save it gives the same rows as a clean one, or a message that says what to do."""

import gzip
import io
import json
import random
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import psycopg
import pytest
import xlsxwriter

from tastegraph.files.options import ImportOptions
from tastegraph.files.readers import delimited
from tests.support.commands import COMMAND, environment
from tests.support.stores import empty_store

CLEAN = "user_id,item_id,rating,timestamp\n007,é,4.5,1709553600\n7,NA,0,1709553601\n"
EXPECTED = [
    {"user_id": "007", "item_id": "é", "rating": 4.5, "timestamp": "2024-03-04T12:00:00Z"},
    {"user_id": "7", "item_id": "NA", "rating": 0.0, "timestamp": "2024-03-04T12:00:01Z"},
]
HEADER, BODY = CLEAN.split("\n", 1)
TIMES = [datetime(2024, 3, 4, 12, 0, second) for second in (0, 1)]
TYPED_ROWS = [HEADER.split(","), ["007", "é", 4.5, TIMES[0]], [7, "NA", 0, TIMES[1]]]


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                for place, cell in enumerate(row):
                    if cell == "#N/A":
                        sheet.write_formula(number, place, "=NA()", None, cell)
                    else:
                        sheet.write(number, place, cell)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


SAME_AS_CLEAN = {
    "clean.csv": CLEAN,
    "bom-crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.CSV": CLEAN.replace("\n", "\r").rstrip(),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bars.txt": CLEAN.replace(",", "|"),
    "colons.dat": CLEAN.replace(",", "::"),
    "aligned.txt": CLEAN.replace(",", "   "),
    "decimal-comma.csv": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "padded.csv": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quoted.csv": "".join('"' + line.replace(",", '", "') + '" \n' for line in CLEAN.splitlines()),
    "trailing-separator.csv": CLEAN.replace("\n", ",\n"),
    "trailing-separator-in-rows.csv": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title-and-gaps.csv": "Ratings, by user\n\n" + CLEAN.replace("\n", "\n\n  \n") + ",,,\n",
    "other-names.csv": "Score,Note,Date,product_id,User ID\n4.5,x,1709553600,é,007\n0,y,1709553601,NA,7\n",
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": "\n\n".join(map(json.dumps, EXPECTED)).replace('"7"', "7"),
    "lines.json": "\n".join(map(json.dumps, EXPECTED)),
    "list.json": json.dumps(EXPECTED, indent=2),
    "wrapped.json": json.dumps({"total": 2, "data": EXPECTED}),
    "typed.parquet": parquet(userId=["007", "7"], movieId=["é", "NA"], rating=[4.5, 0], timestamp=TIMES),
    "book.xlsx": workbook(Notes=[["Exported on Monday"]], Data=[["Report"], [], *(["", *row] for row in TYPED_ROWS)]),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_every_way_of_saving_gives_the_same_rows(store, name):
    assert "2 rows read: 2 stored" in store.load("ratings", SAME_AS_CLEAN[name], name=name)
    assert store.rows("ratings") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause", "option"),
    [
        (CLEAN.encode("cp1252"), "Line 2 is not utf-8", "--encoding=cp1252"),
        (CLEAN.encode("utf-16"), "Line 1 is not utf-8", "--encoding=utf-16"),
        (BODY, "no column for user_id", f"--columns={HEADER}"),
        (CLEAN.replace("user_id", "who"), "no column for user_id", "--columns=user_id=who"),
        (
            "customer_id,member_id,item_id,rating,time\n" + BODY.replace("7,", "7,x,"),
            "could each be user_id",
            "--columns=user_id=customer_id",
        ),
    ],
)
def test_a_file_that_needs_an_option_names_it(store, content, cause, option):
    message = store.refusal("ratings", content)
    assert cause in message and option.partition("=")[0] in message
    store.load("ratings", content, option)
    assert store.rows("ratings") == EXPECTED


def test_a_header_is_not_stored_when_columns_are_listed(store):
    assert "first row is a header" in store.load("tags", "userID,x,label\nu,1,good\n", "--columns", "user_id,-,tag")
    assert store.rows("tags") == [{"user_id": "u", "item_id": None, "tag": "good"}]


def test_rows_that_do_not_fit_are_rejected_by_their_line(store):
    content = 'item_id,title\na,"two\nlines"\n\nb,too,many\nc\nitem_id,title\nd,"Big" Sur\ne,5" disk\nf,"open\ng,x\n'
    message = store.refusal("items", content)
    assert "5 of 7 rows" in message
    for fault in ("5: more values", "6: has 1 of the 2", "7: repeats the header", "8: bad quoting", "10: bad quoting"):
        assert f"line {fault}" in message


def test_quotes_can_be_plain_text(store):
    store.load("items", 'id\tname\n1\t"Big" Sur\n2\t"open\n', "--no-quotes")
    assert store.column("items", "title") == ['"Big" Sur', '"open']


def test_a_quoted_cell_may_run_on_into_the_next_block(store, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 16)
    titles = {f"{number:03}": "a\nb,\r\nc" if number % 5 == 0 else "plain" for number in range(100)}
    content = "item_id,title\n" + "".join(f'{i},"{t}"\n' if "\n" in t else f"{i},{t}\n" for i, t in titles.items())
    assert "line 142: has 1" in store.load("items", content + "short\n", "--skip-invalid")
    assert store.column("items", "title") == list(titles.values())


def test_polars_and_the_csv_module_read_quoted_cells_alike(monkeypatch):
    rng = random.Random(0)

    def cell():
        text = "".join(rng.choices(["a", "é", ",", '"', "\n", "\r\n", " "], [9, 1, 1, 1, 1, 1, 1], k=rng.randint(0, 4)))
        return '"{}"'.format(text.replace('"', '""')) if rng.random() < 0.3 or set(text) & set(',"\n') else text

    def read(content):
        table = delimited.read_delimited(content.encode(), "items", ImportOptions())
        return table.rows.rows(), table.positions.to_list(), table.flaws

    files = ["item_id,b\n" + "".join(f"{cell()},{cell()}\n" for _ in range(3)) for _ in range(150)]
    with_polars = list(map(read, files))
    monkeypatch.setattr(delimited, "_read_regular", lambda *_: None)
    assert with_polars == list(map(read, files))


def test_json_keeps_every_digit_of_an_id_and_names_a_broken_line(store):
    lines = ['{"user_id": 98765432109876543210}', '{"user_id": "b"', "[1]", '{"user_id": "\\ud800"}', "[" * 100_000]
    summary = store.load("users", "\n".join(lines), "--skip-invalid", name="users.jsonl")
    assert all(f"line {number}: is not one JSON object" in summary for number in (2, 3, 4, 5))
    assert store.column("users", "user_id") == ["98765432109876543210"]


def test_a_workbook_with_two_fitting_sheets_asks_which(store):
    content = workbook(May=TYPED_ROWS[:2], June=TYPED_ROWS)
    assert "--sheet" in store.refusal("ratings", content, name="book.xlsx")
    store.load("ratings", content, "--sheet", "June", name="book.xlsx")
    assert store.rows("ratings") == EXPECTED


def test_a_spreadsheet_error_is_not_taken_for_a_value(store):
    content = workbook(Items=[["item_id", "brand"], ["a", "#N/A"]])
    assert "row 2: holds the spreadsheet error #N/A" in store.refusal("items", content, name="book.xlsx")
    store.load("items", content, "--missing", "#N/A", name="book.xlsx")
    assert store.rows("items") == [{"item_id": "a", "title": None}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.csv", b"", "empty"),
        ("cut.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("cut.parquet", SAME_AS_CLEAN["typed.parquet"][:-20], "not Parquet"),
        ("cut.xlsx", SAME_AS_CLEAN["book.xlsx"][:-200], "damaged"),
        ("cut.json", SAME_AS_CLEAN["list.json"][:-20], "not valid JSON"),
        ("deep.json", "[" * 100_000, "nested too deeply"),
        ("bomb.csv.gz", gzip.compress(bytes(2**24)) * 600, "unpacks to more than 100 times"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(store, name, content, cause):
    assert cause in store.refusal("ratings", content, name=name)


def test_a_pipe_carries_rows_in_and_out_whatever_the_time_zone(store):
    def run(*words, **more):
        variables = environment(store.url) | {"TZ": "Asia/Tokyo"}
        return subprocess.run([*COMMAND, *words], env=variables, check=True, capture_output=True, **more).stdout

    run("import", "ratings", "-", input=SAME_AS_CLEAN["typed.parquet"])
    assert json.loads(run("export", "ratings", "-", "--format", "json")) == EXPECTED


def test_a_query_on_sqlite_is_read_and_cannot_write(store):
    with closing(sqlite3.connect(store.folder / "shop.db")) as shop, shop:
        shop.execute("CREATE TABLE reviews (customer_id, sku, stars, created_at)")
        shop.executemany("INSERT INTO reviews VALUES (?, ?, ?, ?)", [list(row.values()) for row in EXPECTED])
    words = "import", "ratings", "--from-database", "sqlite:///shop.db", "--query"
    assert "readonly" in store.run(*words, "DELETE FROM reviews RETURNING *", check=False).err
    store.run(*words, "SELECT * FROM reviews WHERE created_at LIKE '%:00:%'")
    assert store.rows("ratings") == EXPECTED


def test_a_query_on_postgres_keeps_its_types(store):
    with empty_store("postgres", store.folder) as url:
        with psycopg.connect(url) as shop:
            shop.execute("CREATE TABLE products (id bigint, price numeric, colours text[], added timestamptz)")
            shop.execute("INSERT INTO products VALUES (7, 9.50, '{red,a|b}', %s)", [TIMES[0].replace(tzinfo=UTC)])
        query = "SELECT id, price, colours, added::date FROM products WHERE 'a:b' LIKE 'a%'"
        store.run("import", "items", "--from-database", url, "--query", query)
    attributes = {"added": "2024-03-04", "colours": ["red", "a|b"], "price": 9.5}
    assert store.rows("items") == [{"item_id": "7", "title": None, **attributes}]


@pytest.mark.parametrize(
    ("name", "content"),
    [("tags.jsonl", '{"item_id": "a", "tags": ["x", "y"]}'), ("tags.parquet", parquet(item_id=["a"], tags=[["x"]]))],
    ids=["json", "parquet"],
)
def test_a_list_is_not_taken_for_one_value(store, name, content):
    assert "is not one value" in store.refusal("tags", content, name=name)


def test_a_misspelt_field_is_an_error(store):
    assert "one of the fields" in store.refusal("events", "user_id,item_id,n\nu,a,3\n", "--columns", "cnt=n")
