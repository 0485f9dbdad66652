import pytest

from tastegraph.settings import Settings


@pytest.mark.parametrize(
    ("names", "weight", "marks_seen"),
    [
        (["view", "View", "view_item", "Product Viewed", "DetailView"], 0.2, False),
        (["cart", "AddToCart", "add-to-cart", "product_added_to_cart"], 1, False),
        (["Purchase", "Order Completed", "checkout_completed"], 2, True),
        (["refund", "Order Refunded"], -4, True),
        (["remove_from_cart", "RemoveFromCart", "Product Removed"], -1, False),
        (["not_interested", "Not Interested"], -1.5, True),
        (["impression", "view_item_list", "search"], 0, False),
        (["played", "视频", "!!"], 1, True),
    ],
)
def test_a_type_means_the_same_under_each_of_its_names(names, weight, marks_seen):
    settings = Settings()
    assert {(settings.event_weight(name), settings.marks_seen(name)) for name in names} == {(weight, marks_seen)}


def test_a_weight_for_one_name_leaves_the_rest_of_its_kind_alone():
    settings = Settings(event_weights="begin_checkout=1.8,View=0.1")
    assert [settings.event_weight(name) for name in ("BeginCheckout", "add_to_cart", "view_item")] == [1.8, 1, 0.1]
