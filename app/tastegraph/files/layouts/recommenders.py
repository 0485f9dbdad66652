"""The data sets of Amazon Personalize, and the exports of Gorse."""

import polars as pl

from tastegraph.event_types import KINDS, folded
from tastegraph.files.layouts.layout import Layout, aside, cell

_PURCHASES = [folded(name) for name in ("purchase", *KINDS["purchase"].other_names.split())]
_is_a_purchase = aside("EVENT_TYPE").str.to_lowercase().str.replace_all(r"[\W_]", "").is_in(_PURCHASES)
_created = pl.from_epoch(cell("CREATION_TIMESTAMP").cast(pl.Int64, strict=False)).dt.date()

PERSONALIZE = (
    Layout(
        "interactions",
        "events",
        needs=["USER_ID", "ITEM_ID"],
        telltale=["USER_ID", "ITEM_ID", "EVENT_VALUE|IMPRESSION"],
        columns={
            "user_id": cell("USER_ID"),
            "item_id": cell("ITEM_ID"),
            "type": cell("EVENT_TYPE"),
            "timestamp": cell("TIMESTAMP"),
            "value": pl.when(_is_a_purchase).then(cell("EVENT_VALUE")),  # elsewhere it may be a share watched
        },
    ),
    Layout(
        "items",
        "items",
        needs=["ITEM_ID"],
        telltale=["ITEM_ID", "CREATION_TIMESTAMP|CATEGORY_L1"],
        columns={"item_id": cell("ITEM_ID"), "description": cell("DESCRIPTION"), "added": _created},
        html=["description"],
        rest="",
        rest_separator="|",
    ),
    Layout("users", "users", needs=["USER_ID"], columns={"user_id": cell("USER_ID")}, rest="", rest_separator="|"),
)

_time = pl.when(~cell("Timestamp").str.starts_with("0001-")).then(cell("Timestamp"))  # Go's zero time means none

GORSE = (
    Layout(
        "feedback",
        "events",
        needs=["UserId", "ItemId"],
        telltale=["FeedbackType", "UserId"],
        columns={
            "user_id": cell("UserId"),
            "item_id": cell("ItemId"),
            "type": cell("FeedbackType"),
            "timestamp": _time,
        },
    ),
    Layout(
        "items",
        "items",
        needs=["ItemId"],
        telltale=["ItemId", "IsHidden"],
        columns={
            "item_id": cell("ItemId"),
            "hidden": cell("IsHidden"),
            "description": cell("Comment", "description"),
            "categories": cell("Categories"),
            "labels": cell("Labels"),
            "added": _time.str.head(10),
        },
        lists={"categories": "|", "labels": "|"},
        rest="Labels.",
    ),
    Layout(
        "users",
        "users",
        needs=["UserId"],
        telltale=["UserId", "Labels"],
        columns={"user_id": cell("UserId"), "labels": cell("Labels")},
        lists={"labels": "|"},
        rest="Labels.",
    ),
)
