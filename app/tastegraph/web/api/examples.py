"""A body for each route that takes one, by the route's name. /docs fills its forms with them."""

from typing import Any

_USER = {"attributes": {"country": "DE"}}
_ITEM = {"title": "Blue mug", "attributes": {"brand": "Acme", "price": 12.5}}
_PLACEMENT = {"list": "recommendations", "options": {"n": 6}, "fill": "popular"}

EXAMPLES: dict[str, Any] = {
    "recommend_to_visitor": {"events": [{"item_id": "mug", "type": "view"}], "n": 5},
    "recommend_to_many": {"user_ids": ["ann", "bob"], "n": 5},
    "rank": {"user_id": "ann", "item_ids": ["mug", "lamp"]},
    "predict_many": {"pairs": [{"user_id": "ann", "item_id": "mug"}]},
    "add_ratings": [{"user_id": "ann", "item_id": "mug", "rating": 4}],
    "add_events": [{"user_id": "ann", "item_id": "mug", "type": "purchase", "value": 12.5}],
    "add_tags": [{"item_id": "mug", "tag": "gift"}],
    "add_users": [{"user_id": "ann", **_USER}],
    "replace_user": _USER,
    "update_user": _USER,
    "merge_user": {"from": "guest-7"},
    "create_token": {"user_id": "ann", "minutes": 60},
    "create_visitor": {},
    "add_items": [{"item_id": "mug", **_ITEM}],
    "replace_item": _ITEM,
    "update_item": {"attributes": {"price": 9.5}},
    "page": {"placements": ["home"], "user_id": "ann"},
    "put_placement": _PLACEMENT,
    "import_placements": {"placements": [{"name": "home", **_PLACEMENT}]},
    "undo": {},
    "start_ab_test": {"placement": "home", "arms": {"control": {"list": "popular"}, "ours": {}}},
    "adopt_arm": {"arm": "ours"},
    "retrain": {"method": "default"},
    "create_key": {"scope": "read", "name": "website"},
    "change_attributes": {"brand": "category"},
}
