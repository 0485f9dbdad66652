"""What makes two events one."""

import pytest

from tastegraph.store.browsing import user_events
from tests.support.writing import act, ask

ORDERS = "user_id,item_id,order_id,date\nu,pen,7,2024-05-02\nu,ink,7,2024-05-02\nu,pen,8,2024-05-02\n"
LINES = [("ink", "7", 1), ("pen", "7", 1), ("pen", "8", 1)]
DAY = {"item_id": "pen", "timestamp": "2024-05-02"}


def stored(database, *fields):
    rows = ask(database, user_events, "u").rows
    return sorted((tuple(row[name] for name in fields or ("item_id", "basket_id", "count")) for row in rows), key=str)


@pytest.fixture
def load(cli, tmp_path):
    def run(text, *options):
        (tmp_path / "orders.csv").write_text(text)
        return cli("import", "events", tmp_path / "orders.csv", *options).out

    return run


def test_two_orders_of_one_day_stay_apart_in_one_request_or_several(database):
    act(database, DAY | {"basket_id": "7"}, DAY | {"basket_id": "8"})
    act(database, DAY | {"basket_id": "9"})
    act(database, DAY | {"basket_id": "8"})
    assert stored(database) == [("pen", "7", 1), ("pen", "8", 1), ("pen", "9", 1)]


def test_lines_of_one_order_add_their_values_and_a_bare_retry_keeps_them(database):
    act(database, DAY | {"value": 2.5, "list_id": "x" * 512}, DAY | {"value": 4})
    act(database, DAY | {"count": 2})
    assert stored(database, "count", "value", "list_id") == [(2, 6.5, "x" * 512)]


@pytest.mark.parametrize("basket", ["8", None])
def test_a_file_whose_orders_were_once_merged_is_not_doubled(database, load, basket):
    """As release 0.1.0 stored it: one row with the total, under the last basket or, with the column unread, none."""
    act(database, DAY | {"count": 2, "basket_id": basket}, DAY | {"item_id": "ink", "basket_id": basket and "7"})
    assert "1 stored, 2 replaced" in load(ORDERS)
    assert stored(database) == LINES


def test_a_file_imported_again_without_its_baskets_is_not_doubled(database, load):
    load(ORDERS)
    assert "0 stored" in load(ORDERS, "--ignore", "order_id")
    assert stored(database) == LINES


def test_a_later_order_of_the_same_day_replaces_nothing(database, load):
    load(ORDERS)
    load("user_id,item_id,order_id,date\nu,pen,9,2024-05-02\n")
    assert stored(database) == [*LINES, ("pen", "9", 1)]


def test_an_event_with_an_id_stays_one_when_a_file_corrects_its_basket(database, load):
    act(database, DAY | {"event_id": "e", "basket_id": "7"})
    load("user_id,item_id,order_id,date,event_id\nu,pen,8,2024-05-02,e\n")
    assert stored(database) == [("pen", "8", 1)]
