"""Each system's usual export loads with no options."""

import hmac
import io
import json

import polars as pl

from tastegraph.files.columns import split_heading

SHOPIFY_PRODUCTS = """\
Handle,Title,Body (HTML),Vendor,Tags,Published,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,\
Variant Inventory Tracker,Variant Inventory Qty,Variant Price,Image Src,Variant Image,Status
apron,Linen apron,"<style>p {}</style><p>Soft &amp; <b>str</b>ong</p>
<p>Washable | 40°</p>","Loom, Ltd.","kitchen, linen",TRUE,Size,38,Colour,Red,'0071,shopify,4,30.00,https://x.test/a.jpg,,active
apron,,,,,,,40,,Blue,,shopify,0,32.50,https://x.test/b.jpg,https://x.test/blue.jpg,
apron,,,,,,,,,,,,,,https://x.test/c.jpg,,
whisk,Whisk,,Loom,,TRUE,Title,Default Title,,,,,0,8.00,,,active
pan,Pan,,Loom,,TRUE,Size,S,,,PAN-S,shopify,3,20.00,,,draft
pan,,,,,,,L,,,PAN-L,shopify,3,25.00,,,
"""
SHOPIFY_ORDERS = """\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Notes,Cancelled at,\
Lineitem discount
#1,Ann@example.com,paid,2024-03-01 10:00:00 -0500,3,Linen apron - 38 / Red,19.99,0071,"ring
twice",,0.00
#1,,,,1,Linen apron - 40 / Blue,32.50,,"",,2.50
#2,,paid,2024-03-02 10:00:00 -0500,1,Whisk,8.00,,,,0.00
#2,,,,0,Pan - S,20.00,PAN-S,,,0.00
#3,ben@example.com,refunded,2024-03-03 10:00:00 -0500,1,Whisk,8.00,,,,0.00
#3,,,,2,Pan - L,25.00,PAN-L,,,0.00
"""
WOO_PRODUCTS = """\
ID,Type,SKU,Name,Published,Visibility in catalog,Description,Date sale price ends,In stock?,Stock,Sale price,\
Regular price,Categories,Images,Parent,Attribute 1 name,Attribute 1 value(s)
21,variation,,Cap - Red,1,visible,,,1,parent,,12,,,CAP,Colour,Red
20,variable,CAP,Cap,1,visible,<p>Wool</p>\\nand silk,,1,7,,,"Hats\\, caps, Sale",\
"https://x.test/1.jpg, https://x.test/2.jpg",,Colour,"Red, Blue"
22,variation,CAP-B,Cap - Blue,1,visible,,,0,,9.5,12,,https://x.test/b.jpg,id:20,Colour,Blue
30,variable,,Scarf,'-1,visible,,,1,,,,,,,,
31,variation,SCARF-1,Scarf - Long,1,visible,,2020-01-01 23:59:59,backorder,,5,20,,,id:30,,
40,simple,PIN,Pin,1,hidden,,,1,,,2,,,,,
"""
WOO_ORDERS = """\
order_id,order_date,status,customer_id,billing_email,item_id,item_product_id,item_sku,item_quantity,item_total,\
item_refunded,item_refunded_qty
1,2024-03-01 10:00:00,completed,7,ann@example.com,901,22,CAP-B,3,28.50,9.50,-1
2,2024-03-02 10:00:00,wc-refunded,0,ben@example.com,902,21,,1,12,0,0
3,2024-03-03 10:00:00,failed,7,ann@example.com,903,40,PIN,1,2,0,0
"""
FEED = """<?xml version="1.0"?>
<rss xmlns:g="http://base.google.com/ns/1.0" version="2.0"><channel><title>Shop</title>
<item><g:id>A</g:id><title>Lamp</title><link>https://x.test/a</link><g:image_link>https://x.test/a.jpg</g:image_link>
<g:price>1,200.00 SEK</g:price><g:sale_price>999.50 SEK</g:sale_price><g:availability>in_stock</g:availability>
<g:item_group_id>lamp</g:item_group_id><g:shipping><g:price>5 SEK</g:price></g:shipping></item>
<item><g:id>B</g:id><title>Shade</title><g:price>80.00 SEK</g:price><g:sale_price>1.00 SEK</g:sale_price>
<g:sale_price_effective_date>2020-01-01T00:00Z/2020-02-01T00:00Z</g:sale_price_effective_date>
<g:availability>out of stock</g:availability><g:pause>all</g:pause></item>
</channel></rss>"""


def ga4_event(name, *items, **more):
    return {"event_name": name, "event_timestamp": 1709287200123456, "user_pseudo_id": "1.2", "items": items} | more


GA4 = [
    ga4_event("page_view", device={"category": "mobile"}),
    ga4_event("view_item", {"item_id": "MUG", "price": 4.5}, ecommerce={"transaction_id": "(not set)"}),
    ga4_event(
        "purchase",
        {"item_id": "MUG", "quantity": 2, "item_revenue": 8.0},
        {"item_id": "TEE", "quantity": 3, "price": 10.0},
        user_id="ann",
        ecommerce={"transaction_id": "T1"},
    ),
]


def items(store):
    rows = ({split_heading(heading)[0]: value for heading, value in row.items()} for row in store.rows("items"))
    return {row.pop("item_id"): row for row in rows}


def events(store, *names):
    return sorted(tuple(row[name] for name in ("user_id", "item_id", "type", *names)) for row in store.rows("events"))


def lines(*records):
    return "\n".join(map(json.dumps, records))


def test_shopify_variants_are_full_items_of_one_product(store):
    assert "1 passed over" in store.load("shopify", SHOPIFY_PRODUCTS)
    stored = items(store)
    shared = {
        "title": "Linen apron",
        "hidden": False,
        "product": "apron",
        "description": ["Soft & strong Washable | 40°"],  # an export keeps the bar so
        "brand": "Loom, Ltd.",
        "tags": ["kitchen", "linen"],
        "link": "/products/apron",
    }
    red = {"size": "38", "colour": "Red", "price": 30, "stock": 4, "image": "https://x.test/a.jpg"}
    blue = {"size": "40", "colour": "Blue", "price": 32.5, "stock": 0, "image": "https://x.test/blue.jpg"}
    assert (stored["0071"], stored["Linen apron - 40 / Blue"]) == (shared | red, shared | blue)
    assert stored["Whisk"]["stock"] == 1  # the shop does not count it
    assert [name for name, item in stored.items() if item["hidden"]] == ["PAN-L", "PAN-S"]


def test_shopifys_newer_headings_give_the_same_items(store):
    store.load("shopify", SHOPIFY_PRODUCTS)
    header = (
        "URL handle,Title,Description,Vendor,Tags,Published on online store,Option1 name,Option1 value,Option2 name,"
        "Option2 value,SKU,Inventory tracker,Inventory quantity,Price,Product image URL,Variant image URL,Status\n"
    )
    before = items(store)
    store.load("shopify", header + SHOPIFY_PRODUCTS.partition("\n")[2].replace("32.50", "33"))
    before["Linen apron - 40 / Blue"]["price"] = 33
    assert items(store) == before


def test_shopify_orders_meet_their_products_with_baskets_values_and_refunds(either_store):
    files = either_store.file(SHOPIFY_ORDERS, "orders.csv"), either_store.file(SHOPIFY_PRODUCTS, "products.csv")
    summary = either_store.run("import", "shopify", *files).out
    assert "5 of 5 rows (100%) name an item" in summary and "email addresses: 2." in summary
    assert "guest of its own: 1." in summary
    assert events(either_store, "basket_id", "count", "value") == [
        ("ann@example.com", "0071", "purchase", "#1", 3, 59.97),
        ("ann@example.com", "Linen apron - 40 / Blue", "purchase", "#1", 1, 30),
        ("ben@example.com", "PAN-L", "purchase", "#3", 2, 50),
        ("ben@example.com", "PAN-L", "refund", "#3", 2, 50),
        ("ben@example.com", "Whisk", "purchase", "#3", 1, 8),
        ("ben@example.com", "Whisk", "refund", "#3", 1, 8),
        ("guest:#2", "Whisk", "purchase", "#2", 1, 8),
    ]
    assert either_store.column("events", "timestamp")[:2] == ["2024-03-01T15:00:00Z"] * 2
    assert "6 rows read: 0 stored, 5 replaced" in either_store.run("import", "shopify", *files).out


def test_a_bad_order_line_is_named_as_the_file_has_it_and_can_be_mended(store):
    orders = SHOPIFY_ORDERS.replace(",32.50,", ",free,")
    assert (
        "line 4, column Lineitem price: 'free'" in store.run("import", "shopify", store.file(orders), check=False).err
    )
    store.load("shopify", orders, "--skip-invalid")
    store.load("shopify", (store.folder / "file.orders.rejects.csv").read_text().replace(",free,", ",32.50,"))
    assert ("ann@example.com", "Linen apron - 40 / Blue", "purchase", 30) in events(store, "value")


def test_email_addresses_can_be_stored_as_keyed_hashes(store):
    orders = "email,sku\nAnn@example.com,a\n7,a\n"
    assert "TASTEGRAPH_EMAIL_KEY" in store.refusal("events", orders, "--hash-emails")
    store.load("events", orders, "--columns", "user_id=email", "--hash-emails", email_key="secret")
    assert set(store.column("users", "user_id")) == {"7", hmac.digest(b"secret", b"ann@example.com", "sha256").hex()}


def test_woocommerce_variations_take_what_they_lack_from_their_parent(store):
    store.load("woocommerce", WOO_PRODUCTS)
    stored = items(store)
    assert stored["21"] == {
        "title": "Cap - Red",
        "hidden": False,
        "product": "CAP",
        "description": "Wool and silk",
        "categories": ["Hats, caps", "Sale"],
        "colour": ["Red"],
        "price": 12,
        "stock": 7,
        "image": "https://x.test/1.jpg",
        "link": "/?p=20",
    }
    assert [stored[name]["product"] for name in ("CAP", "CAP-B", "SCARF-1")] == ["CAP", "CAP", "30"]
    offers = {name: (item["price"], item["stock"], item["hidden"]) for name, item in stored.items() if name != "21"}
    assert offers == {
        "CAP": (9.5, 7, False),
        "CAP-B": (9.5, 0, False),
        "30": (20, 1, True),
        "SCARF-1": (20, 1, True),
        "PIN": (2, 1, True),
    }


def test_an_export_of_a_few_columns_leaves_the_others_as_they_are(store):
    store.load("woocommerce", WOO_PRODUCTS)
    store.load("shopify", SHOPIFY_PRODUCTS)
    expected = items(store)
    store.load("woocommerce", "SKU,Stock\nSCARF-1,9\n")
    store.load("shopify", "Handle,Variant SKU,Variant Price\napron,0071,28\n")
    expected["SCARF-1"]["stock"], expected["0071"]["price"] = 9, 28
    assert items(store) == expected


def test_woocommerce_orders_leave_out_the_unpaid_and_undo_the_refunded(store):
    store.load("woocommerce", WOO_ORDERS)
    assert events(store, "count", "value") == [
        ("7", "CAP-B", "purchase", 3, 28.5),
        ("7", "CAP-B", "refund", 1, 9.5),
        ("ben@example.com", "21", "purchase", 1, 12),
        ("ben@example.com", "21", "refund", 1, 12),
    ]


def test_a_merchant_feed_has_the_price_of_today(store):
    store.load("merchant-feed", FEED, name="feed.xml")
    store.load("merchant-feed", "id\timage link\tprice\nC\thttps://x.test/c.jpg\t7.00 SEK\n", name="feed.txt")
    lamp = {"title": "Lamp", "link": "https://x.test/a", "image": "https://x.test/a.jpg"}
    assert items(store) == {
        "A": lamp | {"hidden": False, "product": "lamp", "price": 999.5, "stock": 1},
        "B": {"title": "Shade", "hidden": True, "product": "B", "price": 80, "stock": 0},
        "C": {"title": None, "hidden": False, "price": 7, "image": "https://x.test/c.jpg"},
    }


def test_ga4_has_an_event_for_each_item_in_json_and_in_parquet(store):
    assert "Passed over events with no item: 1." in store.load("ga4", lines(*GA4), name="events.json")
    assert events(store, "basket_id", "count", "value") == [
        ("1.2", "MUG", "view_item", None, 1, None),
        ("ann", "MUG", "purchase", "T1", 2, 8),
        ("ann", "TEE", "purchase", "T1", 3, 30),
    ]
    assert set(store.column("events", "timestamp")) == {"2024-03-01T10:00:00.123456Z"}
    assert "1 passed over" in store.load("ga4", lines(GA4[0]), name="quiet.jsonl")
    pl.read_ndjson(lines(*GA4).encode()).write_parquet(file := io.BytesIO())
    assert "0 stored, 3 replaced" in store.load("ga4", file.getvalue(), name="events.parquet")


def test_personalize_takes_only_a_purchases_value_for_money(store):
    store.load("personalize", "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\nu,a,1,Watch,75\nu,a,2,Purchase,9.5\n")
    store.load("personalize", "ITEM_ID,GENRES,PRICE,CREATION_TIMESTAMP\na,Action|Drama,3.5,1709287200\n")
    store.load("personalize", "USER_ID,AGE\nu,30\n")
    assert events(store, "value") == [("u", "a", "Purchase", 9.5), ("u", "a", "Watch", None)]
    assert items(store) == {"a": {"title": None, "genres": ["Action", "Drama"], "price": 3.5, "added": "2024-03-01"}}
    assert store.rows("users") == [{"user_id": "u", "age": 30}]


def test_gorse_labels_become_attributes_and_hidden_items_stay_hidden(store):
    never = "0001-01-01T00:00:00Z"
    first = {"ItemId": "a", "IsHidden": True, "Categories": None, "Timestamp": never, "Labels": {"cast": ["x", "y"]}}
    second = {"ItemId": "b", "IsHidden": False, "Categories": ["c"], "Labels": ["new"], "Comment": "Good"}
    store.load("gorse", lines(first, second), name="items.jsonl")
    store.load(
        "gorse", lines({"FeedbackType": "star", "UserId": "u", "ItemId": "a", "Timestamp": never}), name="f.jsonl"
    )
    assert items(store) == {
        "a": {"title": None, "hidden": True, "cast": ["x", "y"]},
        "b": {"title": None, "hidden": False, "categories": ["c"], "labels": ["new"], "description": "Good"},
    }
    assert events(store, "timestamp") == [("u", "a", "star", None)]


def test_the_general_importer_names_the_command_for_a_known_header(store):
    assert "tastegraph import shopify" in store.refusal("items", SHOPIFY_PRODUCTS)
    assert "tastegraph import woocommerce" in store.load("items", WOO_PRODUCTS, "--dry-run")
    assert "tastegraph import ga4" in store.refusal("events", lines(*GA4), name="events.jsonl")


def test_a_file_of_another_system_is_refused(store):
    outcome = store.run("import", "shopify", store.file(WOO_ORDERS), check=False)
    assert "no export of shopify" in outcome.err and "Lineitem sku" in outcome.err


def test_the_users_columns_outrank_a_layouts(store):
    store.load("woocommerce", WOO_PRODUCTS, "--columns", "item_id=ID", "--ignore", "description")
    assert sorted(items(store)) == ["20", "21", "22", "30", "31", "40"]
    assert set(store.column("items", "description")) == {None}
