"""A Google Merchant Center feed, and the events that Google Analytics 4 exports to BigQuery."""

import polars as pl

from tastegraph.files.layouts.layout import Layout, aside, cell, is_today_within, word

_sale_dates = cell("sale_price_effective_date").str.split_exact("/", 1)
_is_on_sale = is_today_within(_sale_dates.struct[0].str.strip_chars(), _sale_dates.struct[1].str.strip_chars())

MERCHANT_FEED = Layout(
    "products",
    "items",
    needs=["id"],
    telltale=["id", "image_link|image link"],
    columns={
        "item_id": cell("id"),
        "title": cell("title"),
        "hidden": word("pause").eq_missing("all"),
        "product": pl.coalesce(cell("item_group_id"), aside("id")),
        "description": cell("description", "summary"),
        "categories": cell("product_type", "google_product_category"),
        "price": pl.coalesce(pl.when(_is_on_sale).then(cell("sale_price")), cell("price")),
        "stock": word("availability").str.contains("^out|discontinued").not_().cast(pl.Int8),
        "image": cell("image_link"),
        "link": cell("link"),
        **{name: cell(name) for name in ("brand", "color", "size", "material", "pattern", "gender", "age_group")},
        "condition": cell("condition"),
    },
    html=["description"],
)


def _if_set(*columns: str) -> pl.Expr:
    return pl.coalesce(cell(column).replace("(not set)", None) for column in columns)


_user = _if_set("user_id", "user_pseudo_id")
_item = _if_set("items.item_id", "item_id", "items.item_name", "item_name")
_is_a_sale = aside("event_name").is_in(["purchase", "refund"])

GA4 = Layout(
    "events",
    "events",
    needs=["event_name", "user_pseudo_id|user_id"],
    telltale=["user_pseudo_id"],
    columns={
        "user_id": _user,
        "item_id": _item,
        "type": cell("event_name"),
        "count": cell("items.quantity", "quantity").replace("0", None),
        "timestamp": cell("event_timestamp"),
        "basket_id": pl.when(_is_a_sale).then(_if_set("ecommerce.transaction_id", "transaction_id")),
        "value": cell("items.item_revenue", "item_revenue", "items.item_refund", "item_refund"),
        "unit_price": pl.when(_is_a_sale).then(cell("items.price", "price")),
    },
    passes_over={"events with no item": _item.is_null(), "events with no user": _user.is_null()},
)
