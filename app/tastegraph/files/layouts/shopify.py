"""Shopify's exports of products, under its older and newer headings, and of orders."""

from dataclasses import replace

import polars as pl

from tastegraph.files.layouts.layout import Layout, aside, cell, word

OPTIONS = [(f"Option{number} Name", f"Option{number} Value") for number in (1, 2, 3)]


def _sku(*columns: str) -> pl.Expr:
    return cell(*columns).str.replace("^'([0-9])", "${1}")  # the apostrophe keeps a spreadsheet from rounding it


_handle = aside("Handle", "URL handle")
_variant_sku, _price = _sku("Variant SKU", "SKU"), cell("Variant Price", "Price")
_choices = pl.concat_str([cell(value) for _, value in OPTIONS], separator=" / ", ignore_nulls=True)
_title = cell("Title").first(ignore_nulls=True).over(_handle)
# A variant with no SKU goes by the name that its order lines have.
_line_name = pl.when(_choices.is_in(["", "Default Title"])).then(_title).otherwise(_title + " - " + _choices)
_count = cell("Variant Inventory Qty", "Inventory quantity")
_is_untracked = pl.coalesce("Variant Inventory Tracker", "Inventory tracker") == ""
_is_in_stock = _count.str.contains("^[1-9]").fill_null(False)
_is_draft = word("Status").ne("active").fill_null(False)
_is_unpublished = word("Published", "Published on online store").eq("false").fill_null(False)
_first_image = cell("Image Src", "Product image URL").first(ignore_nulls=True).over(_handle)

PRODUCTS = Layout(
    "products",
    "items",
    needs=["Handle|URL handle"],
    telltale=["Handle|URL handle", "Variant SKU|Variant Price|Option1 name"],
    columns={
        "item_id": pl.coalesce(_variant_sku, _line_name),
        "title": _title,
        "hidden": _is_draft | _is_unpublished,
        "product": _handle,
        "description": cell("Body (HTML)", "Description"),
        "brand": cell("Vendor"),
        "type": cell("Type"),
        "categories": cell("Product Category"),
        "tags": cell("Tags"),
        "price": _price,
        "stock": pl.when(_is_untracked & ~_is_in_stock).then(pl.lit("1")).otherwise(_count),
        "image": pl.coalesce(cell("Variant Image", "Variant image URL"), _first_image),
        "link": "/products/" + _handle,
    },
    fill_down=(
        "Handle|URL handle",
        [
            *("Body (HTML)", "Description", "Vendor", "Type", "Product Category", "Tags"),
            *("Status", "Published", "Published on online store"),
            *(name for name, _ in OPTIONS),
        ],
    ),
    lists={"tags": ","},
    html=["description"],
    named_values=OPTIONS,
    passes_over={
        "rows that only add a picture": pl.coalesce(_variant_sku, _price, cell("Title", "Option1 Value")).is_null()
    },
)

ORDERS = Layout(
    "orders",
    "events",
    needs=["Name", "Lineitem sku|Lineitem name"],
    telltale=["Lineitem sku|Lineitem name"],
    columns={
        "user_id": pl.coalesce(word("Email"), "guest:" + cell("Name")),
        "item_id": pl.coalesce(_sku("Lineitem sku"), cell("Lineitem name")),
        "type": pl.lit("purchase"),
        "count": cell("Lineitem quantity"),
        "timestamp": cell("Created at"),
        "basket_id": cell("Name"),
        "unit_price": cell("Lineitem price"),
        "line_discount": cell("Lineitem discount"),
    },
    fill_down=("Name", ["Email", "Created at", "Financial Status", "Cancelled at", "Canceled at"]),
    passes_over={"lines that were removed from their order": cell("Lineitem quantity") == "0"},
    points_out={
        "Lines with no email address, whose order counts as a guest of its own": cell("Email").is_null(),
        "Lines of partly refunded orders, which stay purchases": word("Financial Status") == "partially_refunded",
    },
)

# An earlier export may have shown the order as paid, so its purchase is kept and undone.
REFUNDS = replace(
    ORDERS,
    name="refunds",
    columns={**ORDERS.columns, "type": pl.lit("refund")},
    points_out={},
    rows=word("Financial Status").is_in(["refunded", "voided"]) | cell("Cancelled at", "Canceled at").is_not_null(),
)
