"""What could be read in two ways is read rightly, asked about or pointed out."""

import json
from uuid import UUID

import pytest

from tests.files.test_readers import parquet, workbook


@pytest.mark.parametrize("content", ['item_id,sizes\na,"38,40"\nb,42\n', "item_id;sizes\na;38,40\nb;42\n"])
def test_digits_round_a_comma_may_be_a_list(store, content):
    assert "--list-separator 'sizes=,'" in store.refusal("items", content)
    store.load("items", content, "--list-separator", "sizes=,")
    assert store.column("items", "sizes") == [[38, 40], [42]]


def test_a_comma_for_lists_leaves_prices_whole(store):
    store.load("items", "item_id;price;colours\na;12,50;red, blue\n", "--list-separator", ",")
    assert store.rows("items") == [{"item_id": "a", "title": None, "price": 12.5, "colours": ["red", "blue"]}]


def test_marks_between_thousands_count_in_stock_too(store):
    store.load("items", "item_id;stock\na;1.200\nb;7\n", "--decimal-mark", ",")
    assert store.column("items", "stock") == [1200, 7]


def test_amounts_of_one_currency_are_numbers(store):
    store.load("items", 'item_id,price,rrp,paper\na,15.00 USD,"1.299,50 €",300 GSM\nb,USD 7,-€2,80 GSM\n')
    assert [store.column("items", name) for name in ("price", "rrp", "paper")] == [
        [15, 7],
        [1299.5, -2],
        ["300 GSM", "80 GSM"],
    ]
    assert "amounts in EUR and USD" in store.refusal("items", "item_id,price\na,1 USD\nb,1 EUR\n")
    assert "--decimal-mark" in store.refusal("items", "item_id,price\na,€1.299\n")


@pytest.mark.parametrize("header", ["date,time", "Order Date,Order Time"])
def test_a_date_and_a_time_of_day_make_one_time(store, header):
    store.load("events", f"user_id,item_id,{header}\nu,a,25/03/2024,9:30 PM\n")
    assert store.column("events", "timestamp") == ["2024-03-25T21:30:00Z"]


def test_an_empty_date_is_pointed_out_and_refused_within_a_dated_order(store):
    assert "no time: 1, from line 3" in store.load("ratings", "user,item,rating,date\nu,a,1,2024-03-01\nu,b,1,\n")
    orders = "order_id,user,item,date\n1,u,a,2024-03-01\n1,u,b,\n"
    assert "--fill-down 'order_id=date'" in store.refusal("events", orders)


def test_filling_down_stays_within_an_order(store):
    orders = "order_id,user,item\n1,u,a\n,,b\n2,,c\n"
    assert "line 4, column user: is empty" in store.load(
        "events", orders, "--fill-down=order_id=user", "--skip-invalid"
    )
    assert [(row["user_id"], row["basket_id"]) for row in store.rows("events")] == [("u", "1")] * 2


def test_a_layouts_means_are_open_as_options(store):
    order = {"buyer": {"id": None, "phone": "555"}, "lines": [{"sku": "a", "each": "$2.50"}, {"sku": "b"}]}
    columns = "user_id=buyer.id|buyer.phone,item_id=lines.sku,unit_price=lines.each"
    store.load("events", json.dumps(order), "--each", "lines", "--columns", columns, name="orders.jsonl")
    assert [(row["user_id"], row["item_id"], row["value"]) for row in store.rows("events")] == [
        ("555", "a", 2.5),
        ("555", "b", None),
    ]
    store.load("items", "item_id,body\na,<p>One</p><p>1 < 2 &amp; 3</p>\n", "--html", "body")
    assert store.column("items", "body")[0] == "One 1 < 2 & 3"


@pytest.mark.parametrize(
    "content",
    [
        "code,sort\n1,service\n2,product\n3,service\n",
        "code,label\n1,a fine product here\n2,a b c d\n",
        "code,labels\n1,book|movie|toy\n2,a|b|c\n",
        "code\nfirst\nitem\nlast\n",
    ],
)
def test_a_row_of_data_is_not_promoted_to_header(store, content):
    assert "no column for item_id among 'code'" in store.refusal("items", content)


def test_a_header_of_loose_names_is_found_below_a_title(store):
    store.load("items", "Stock list, March\n\nsku,product,price\nA-S,A,1\nA-M,A,2\n")
    assert store.column("items", "product") == ["A", "A"]


def test_a_weight_in_an_order_is_not_taken_for_the_count(store):
    assert "count = weight" in store.load("events", "user,item,weight\nu,a,3\n")
    assert "--ignore Weight" in store.refusal("events", "order_id,user,item,Weight\n1,u,a,250\n")
    assert "--ignore weight" in store.refusal("events", "customer,sku,weight,date\nu,a,250,2024-03-01\n")


@pytest.mark.parametrize(
    ("option", "content"),
    [
        ("--type=purchase", "user,item,event\nu,a,1\n"),
        ("--timezone=Europe/Paris", "user,item,placed\nu,a,2024-03-01\n"),
        ("--time-format=day-first", "user,item\nu,a\n"),
        ("--decimal-mark=,", "user,item\nu,a\n"),
        ("--sheet=May", "user,item\nu,a\n"),
    ],
)
def test_an_option_with_no_effect_is_refused(store, option, content):
    message = store.refusal("events", content, option)
    assert option.partition("=")[0] in message and "no effect" in message


def test_binary_ids_are_stored_as_people_write_them(store):
    uuid = UUID("7d444840-9dc0-11d1-b245-5ffdce74fad2")
    store.load("events", parquet(user_id=[uuid.bytes], item_id=["é-1".encode()]), name="events.parquet")
    store.load("users", parquet(user_id=[uuid.bytes], token=[b"\x00\xff"]), name="users.parquet")
    assert store.rows("users") == [{"user_id": str(uuid), "token": "00ff"}]
    assert store.column("items", "item_id") == ["é-1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("long.xlsx", workbook(Users=[["user_id"], [1234567890123456789]])),
        ("sixteen.xlsx", workbook(Users=[["user_id"], [1234567890123450]])),
        ("float.parquet", parquet(user_id=[1.2345678901234568e18])),
        ("saved.csv", "user_id\n1.23457E+18\n"),
    ],
    ids=["xlsx", "sixteen digits", "parquet", "csv"],
)
def test_an_id_that_was_rounded_is_refused(store, name, content):
    assert "export the column as text" in store.refusal("users", content, name=name)


def test_marks_for_null_among_ids_are_pointed_out(store):
    summary = store.load("events", "user,item\n\\N,a\nundefined,a\n0,a\n0,b\n")
    assert "--missing '\\N' --missing 'undefined' --missing '0'" in summary


def test_files_that_do_not_meet_name_the_column_that_would(either_store):
    either_store.load("items", "id,sku\n10,HON\n11,JAM\n")
    summary = either_store.load("events", "user,item,ref\nu,x,10\nu,y,11\nu,11,11\n", "--dry-run")
    assert "1 of 3 rows (33%)" in summary and "--columns 'item_id=ref'" in summary
    assert "attribute 'sku' matches" in either_store.load("events", "user,sku\nu,HON\n", "--dry-run")
    assert "--columns 'item_id=ref'" in either_store.load("items", "id,ref\np,10\nq,11\n", "--dry-run")
