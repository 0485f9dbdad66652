"""WooCommerce's export of products, and those of its order export plugins that have a row for each line."""

from dataclasses import replace

import polars as pl

from tastegraph.files.layouts.layout import Layout, aside, cell, is_today_within, word

MOST_ATTRIBUTES = 20

_item, _is_variation = aside("SKU", "ID"), aside("Parent").is_not_null()
# A variation names its parent by SKU, or as id:12.
_family = aside("Parent").fill_null("id:" + aside("ID"))
_parent_by_id = pl.when(~_is_variation).then(_item).first(ignore_nulls=True).over(_family)
_parent = pl.coalesce(_parent_by_id, aside("Parent").str.strip_prefix("id:"))
_product = pl.when(_is_variation).then(_parent).otherwise(_item)


def _of_parent(value: pl.Expr) -> pl.Expr:
    return pl.when(~_is_variation).then(value).first(ignore_nulls=True).over(_product)


def _inherited(*columns: str) -> pl.Expr:
    return pl.coalesce(cell(*columns), _of_parent(cell(*columns)))


_is_on_sale = is_today_within(cell("Date sale price starts"), cell("Date sale price ends"))
_price = pl.coalesce(pl.when(_is_on_sale).then(cell("Sale price")), cell("Regular price"))
_lowest_price = _price.sort_by(_price.str.replace(",", ".").cast(pl.Float64, strict=False), nulls_last=True).first()
_count = pl.when(cell("Stock") == "parent").then(_of_parent(cell("Stock"))).otherwise(cell("Stock"))
_is_withheld = (
    ~word("Published").is_in(["1", "true"]) | word("Visibility in catalog").is_in(["hidden", "search"])
).fill_null(False)

PRODUCTS = Layout(
    "products",
    "items",
    needs=["ID|SKU", "Name|Regular price|Stock"],
    telltale=["Visibility in catalog|Regular price|In stock?", "SKU"],
    columns={
        "item_id": cell("SKU", "ID"),
        "title": _inherited("Name"),
        "hidden": _is_withheld | _of_parent(_is_withheld).fill_null(False),
        "product": pl.when(cell("Parent").is_null()).then(_item).otherwise(_parent),
        "description": _inherited("Description", "Short description").str.replace_all(r"\n", " ", literal=True),
        "brand": _inherited("Brands"),
        "categories": _inherited("Categories").str.replace_all("&amp;", "&"),
        "tags": _inherited("Tags").str.replace_all("&amp;", "&"),
        "price": pl.coalesce(_price, pl.when(~_is_variation).then(_lowest_price.over(_product))),
        "stock": pl.coalesce(_count, cell("In stock?").replace("backorder", "1")),
        "image": _inherited("Images").str.extract(r"^(.*?)(?:,\s*https?:.*)?$"),
        "link": pl.coalesce(cell("External URL"), "/?p=" + pl.coalesce(_of_parent(cell("ID")), cell("ID"))),
    },
    lists={"brand": ",", "categories": ",", "tags": ","},
    html=["description"],
    named_values=[(f"Attribute {n} name", f"Attribute {n} value(s)") for n in range(1, MOST_ATTRIBUTES + 1)],
    named_separator=",",
)

_ORDER = ("Order ID", "Order Number")
_CUSTOMER = ("Customer ID", "Customer User ID", "Customer User")
_EMAIL = ("Billing Email", "Email (Billing)", "Customer Email", "Email")
_DATE = ("Order Date", "Date")
_STATUS = ("Order Status", "Status")
_SKU = ("Item SKU", "SKU")
_PRODUCT = ("Variation ID", "Item Product ID", "Product ID")


def _unless_zero(*columns: str) -> pl.Expr:
    return pl.coalesce(cell(column).replace("0", None) for column in columns)


_buyer = pl.coalesce(_unless_zero(*_CUSTOMER), word(*_EMAIL))
_status = word(*_STATUS).str.strip_prefix("wc-")
_quantity, _total = cell("Item Quantity", "Quantity", "Qty"), cell("Item Total", "Order Line Total", "Line Total")

ORDERS = Layout(
    "orders",
    "events",
    needs=["|".join(_ORDER), "|".join(_SKU + _PRODUCT)],
    telltale=["item_refunded_qty|Email (Billing)"],
    columns={
        "user_id": pl.coalesce(_buyer, "guest:" + cell(*_ORDER)),
        "item_id": pl.coalesce(cell(*_SKU), _unless_zero(*_PRODUCT)),
        "type": pl.lit("purchase"),
        "count": _quantity,
        "timestamp": cell(*_DATE),
        "basket_id": cell(*_ORDER),
        "value": _total,
        "unit_price": cell("Item Cost", "Item Price"),
    },
    fill_down=("|".join(_ORDER), [*_CUSTOMER, *_EMAIL, *_DATE, *_STATUS]),
    passes_over={
        "lines of orders that were not paid": _status.str.contains("^(pending|failed|trash)|draft"),
        "lines that were removed from their order": _quantity == "0",
    },
    points_out={"Lines with no customer, whose order counts as a guest of its own": _buyer.is_null()},
)

_is_undone = _status.is_in(["refunded", "cancelled"])
_returned = _unless_zero("Item Refunded Qty", "Item Refunded Quantity").str.strip_prefix("-")
_repaid = cell("Item Refunded", "Order Line Total Refunded").str.strip_prefix("-")

REFUNDS = replace(
    ORDERS,
    name="refunds",
    columns={
        **ORDERS.columns,
        "type": pl.lit("refund"),
        "count": pl.when(_is_undone).then(_quantity).otherwise(_returned),
        "value": pl.when(_is_undone).then(_total).otherwise(_repaid),
    },
    points_out={},
    rows=_is_undone | _returned.is_not_null(),
)
