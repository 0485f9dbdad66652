import json

import pytest

from tastegraph.store.records import MAX_TRAITS
from tests.support.writing import put_item


def test_attributes_add_up_over_a_file_and_a_later_file_replaces_those_it_names(either_store):
    either_store.load("items", "item_id,title,genres,stock,brand\na,Alien,Sci-Fi|Horror,5,X\na,,Classic,5,\n")
    item = {"item_id": "a", "title": "Alien", "genres": ["Classic", "Horror", "Sci-Fi"]}
    assert either_store.rows("items") == [item | {"stock": 5, "brand": "X"}]
    either_store.load("items", "Item ID,Stock,brand\na,0,\n")
    assert either_store.rows("items") == [item | {"stock": 0}]


def test_json_leaves_an_absent_key_alone_and_removes_a_null_one(store):
    body = {"user_id": "u", "attributes": {"age": 30, "city": "Lyon", "vip": True}, "tags": ["Horror"]}
    store.load("users", json.dumps(body), name="users.json")
    store.load("users", '{"user_id": "u", "city": null}\n{"user_id": "v", "age": 9}', name="users.jsonl")
    assert store.rows("users") == [{"user_id": "u", "age": 30, "vip": True}, {"user_id": "v", "age": 9}]
    assert store.column("tags", "tag") == ["Horror"]


def test_inferred_kinds_are_shown_and_can_be_changed(store):
    content = "item_id;maker;price;zip;url\na;301;1.299,50;02134;https://example.org/a\nb;17;9,99;T8H1N;\n"
    assert "maker (number), price (number), zip (category), url (filter)" in store.load("items", content)
    assert store.column("items", "price") == [1299.5, 9.99]
    assert "maker (category)" in store.load("items", content, "--kind", "maker=category")
    assert "maker (category)" in store.load("items", content)
    assert "one of the kinds" in store.refusal("items", content, "--kind", "maker=colour")


def test_text_in_a_number_attribute_is_rejected_with_the_ways_out(store):
    store.load("users", "user_id,age\nu,30\n")
    message = store.refusal("users", "user_id,age\nu,31\nv,?\n")
    assert "line 3, column age: '?' is not a number" in message and "--missing '?'" in message
    store.load("users", "user_id,age\nu,31\nv,?\n", "--missing", "?")
    assert store.column("users", "age") == [31, None]


def test_cells_that_may_be_lists_or_missing_marks_are_pointed_out(store):
    content = 'item_id,title,genres\na,"NA, really","Drama, Comedy"\nb,NA,?\n'
    summary = store.load("items", content)
    assert "--list-separator 'genres=,'" in summary and "--missing '?'" in summary
    store.load("items", content, "--list-separator", ",", "--missing", "?")
    assert store.column("items", "genres") == [["Drama", "Comedy"], None]
    assert store.column("items", "title") == ["NA, really", "NA"]


def test_a_full_catalogue_hides_what_it_lacks_and_shows_what_returns(either_store):
    either_store.load("items", "item_id,price\na,1\nb,1\nc,1\n")
    assert "Hid 1 " in either_store.load("items", "item_id,price\na,1\nb,x\n", "--hide-missing", "--skip-invalid")
    assert either_store.column("items", "hidden") == [False, False, True]
    either_store.load("items", "item_id\nb\nc\n", "--hide-missing")
    assert either_store.column("items", "hidden") == [True, False, False]
    assert "hide them all" in either_store.refusal("items", "item_id\n", "--hide-missing")


def test_a_cut_off_feed_changes_nothing_unless_it_is_confirmed(either_store):
    def feed(size, price):
        return "item_id,price\n" + "".join(f"i{number},{price}\n" for number in range(size))

    either_store.load("items", feed(100, 1))
    for options in ([], ["--dry-run"]):
        refusal = " ".join(either_store.refusal("items", feed(79, 2), "--hide-missing", *options).split())
        assert "hide 21 of the 100" in refusal and "--confirm-hiding" in refusal
    shopify = "Handle,Title,Variant SKU,Variant Price\nmug,Mug,i0,3\n"
    outcome = either_store.run("import", "shopify", either_store.file(shopify), "--hide-missing", check=False)
    assert outcome.code == 1 and "--confirm-hiding" in outcome.err
    assert "goes with" in either_store.refusal("items", feed(79, 2), "--confirm-hiding")
    assert "Hid 20 " in either_store.load("items", feed(80, 2), "--hide-missing")
    assert "Hid 70 " in either_store.load("items", feed(10, 2), "--hide-missing", "--confirm-hiding")


def test_a_full_catalogue_leaves_hidden_what_someone_chose_to_hide(either_store, database):
    either_store.load("items", "item_id,hidden\na,false\nb,true\nc,false\nd,false\n")
    assert "would hide 2 " in either_store.load("items", "item_id\na\n", "--hide-missing", "--dry-run")
    either_store.load("items", "item_id\na\n", "--hide-missing")
    put_item(database, "c", hidden=True)
    put_item(database, "d", title="Retitled")
    assert "showed 1 " in either_store.load("items", "item_id\na\nb\nc\nd\n", "--hide-missing")
    assert either_store.column("items", "hidden") == [False, True, True, False]


@pytest.mark.parametrize("options", [["--dry-run"], []])
def test_the_trait_limit_counts_what_is_stored_in_a_dry_run_too(store, options):
    store.load("tags", "item_id,tag\n" + "".join(f"a,t{n}\n" for n in range(MAX_TRAITS - 1)))
    store.load("items", "item_id,colour\na,red\n")
    assert "would have 10,001" in store.refusal("items", "item_id,size\na,large\n", *options)
    assert "would have 10,001" in store.refusal("tags", "item_id,user_id,tag\na,u,new\n", *options)
    store.load("tags", "item_id,user_id,tag\na,u,t0\n", *options)
    store.load("items", "item_id,colour,size\na,,large\n", *options)
    store.load("items", '{"item_id": "a", "tags": ["only"], "shape": "round"}', *options, name="items.jsonl")


def test_what_the_store_cannot_hold_is_refused(store):
    assert "line 2, column title" in store.refusal("items", "item_id,title\na,x\0\n")
    assert "column size" in store.refusal("items", '{"item_id": "a", "size": [{"cm": 3}]}', name="items.jsonl")
    assert "2 columns are named 'size'" in store.refusal("items", "item_id,size,size\na,1,2\n")
    assert "limit" in store.refusal("users", "user_id,x\n" + "".join(f"u,v{n}\n" for n in range(MAX_TRAITS + 1)))


def test_a_column_with_values_and_no_name_is_reported(store):
    assert "Columns not used: column 1" in store.load("users", ",user_id,age\n0,u,30\n")
    assert store.rows("users") == [{"user_id": "u", "age": 30}]


def test_a_data_frames_lists_are_read_as_lists(store):
    store.load("items", """item_id,genres\na,"['Drama', ""Children's""]"\nb,[draft]\nc,[]\n""")
    assert store.column("items", "genres") == [["Drama", "Children's"], ["[draft]"], None]


def test_one_word_among_numbers_is_pointed_out_and_among_prices_rejected(store):
    rows = "a,5.50\nb,7\nc,ask\n"
    assert "depth was kept as text, because of 'ask'" in store.load("items", "item_id,depth\n" + rows)
    assert "line 4, column price: 'ask' is not a number" in store.refusal("items", "item_id,price\n" + rows)


def test_a_row_of_totals_is_rejected(store):
    assert "line 4: looks like a row of totals" in store.refusal("items", "item_id,price\na,5\nb,7\nTotal,12\n")


def test_dates_among_attributes_become_iso_once_their_order_is_given(store):
    content = "item_id,added\na,02/04/2024\nb,03/04/2024 10:30\n"
    assert "--time-format day-first" in store.load("items", content)
    store.load("items", content, "--time-format", "day-first")
    assert store.column("items", "added") == ["2024-04-02", "2024-04-03T10:30:00Z"]


def test_a_long_code_keeps_its_digits(store):
    store.load("items", "item_id,serial\na,98765432109876543211\n")
    assert store.column("items", "serial") == ["98765432109876543211"]
