"""What an event's type means. Types are stored as they are sent, and matched whatever their case and punctuation."""

from functools import lru_cache
from typing import NamedTuple


class EventKind(NamedTuple):
    weight: float
    other_names: str  # as GA4, Segment, Shopify, Personalize, Recombee and Gorse call it
    can_mark_seen: bool = True


KINDS = {
    "view": EventKind(
        0.2, "view_item product_viewed product_view detail_view view_portion page_view page_viewed viewed read"
    ),
    "click": EventKind(0.4, "select_item select_content select_promotion product_clicked promotion_clicked clicked"),
    "cart": EventKind(
        1.0,
        "add_to_cart added_to_cart product_added product_added_to_cart cart_addition begin_checkout checkout_started "
        "add_payment_info add_shipping_info payment_info_entered payment_info_submitted",
    ),
    "wishlist": EventKind(1.0, "add_to_wishlist product_added_to_wishlist bookmark"),
    "like": EventKind(1.5, "liked star favorite favourite thumbs_up"),
    "purchase": EventKind(2.0, "purchased order order_completed checkout_completed transaction buy in_app_purchase"),
    "dislike": EventKind(-1.5, "disliked not_interested thumbs_down"),
    # It outweighs one purchase together with the view, click and cart that led to it.
    "refund": EventKind(-4.0, "refunded order_refunded order_cancelled order_canceled return returned"),
    "remove_from_cart": EventKind(
        -1.0,
        "product_removed product_removed_from_cart removed_from_cart remove_from_wishlist "
        "product_removed_from_wishlist",
        can_mark_seen=False,
    ),
    "impression": EventKind(
        0.0, "view_item_list product_list_viewed view_promotion promotion_viewed collection_viewed", can_mark_seen=False
    ),
    "navigation": EventKind(
        0.0,
        "view_cart cart_viewed search search_submitted products_searched view_search_results product_list_filtered "
        "scroll session_start first_visit user_engagement login sign_up",
        can_mark_seen=False,
    ),
}


def folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name


@lru_cache(1024)
def kind_of(event_type: str) -> str:
    """The name in KINDS, such as `cart` for `Add To Cart`; for any other type, its folded name."""
    return _KIND_BY_NAME.get(name := folded(event_type), name)


_KIND_BY_NAME = {folded(name): kind for kind, known in KINDS.items() for name in (kind, *known.other_names.split())}
