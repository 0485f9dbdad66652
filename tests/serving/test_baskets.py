import numpy as np
import pytest

from tastegraph.serving import baskets
from tastegraph.serving.baskets import DAMPING, BasketIndex, Baskets, pair_of
from tastegraph.serving.companions import Lines, count_votes, gather_items
from tastegraph.serving.lists import answer
from tastegraph.serving.loading import open_live
from tastegraph.serving.request import ListRequest
from tastegraph.serving.service import warm_serving_kernels
from tests.support.shop import catch_up, list_of
from tests.support.writing import act

ITEMS, USERS, KINDS, BASKETS = 12, 9, 3, 300


def lines_in(present, basket_ids):
    """From a mask by item, user, kind and basket."""
    item, user, kind, basket = np.nonzero(present)
    return Lines(pair_of(item, user), kind.astype(np.int32), basket_ids[basket], np.zeros(len(item), np.int32))


def dense_companions(present, item, kinds):
    """With so few items, everyone has a whole vote."""
    wanted = present[:, :, list(kinds)].any(axis=2)
    people, in_basket = wanted.any(axis=2).sum(axis=1), wanted.any(axis=1)
    votes = (in_basket.astype(int) @ wanted[item].T > 0).sum(axis=1)
    with np.errstate(divide="ignore"):
        return np.log(votes / (people + DAMPING * people[item] + 1))


def baskets_of(rows):
    """From (user, item, basket)."""
    item, user, basket = np.unique(np.array(rows)[:, [1, 0, 2]], axis=0).T
    zeros = np.zeros(len(item), np.int32)
    return Baskets(BasketIndex.of(Lines(pair_of(item, user), zeros, basket, zeros)))


def shoppers(items, chance):
    """Each has one basket, of three items whose keys end in the same digit. Low keys sell best."""
    odds = 1 / np.arange(2, items // 10 + 2)
    return [
        (user, 10 * number + user % 10, user)
        for user in range(600)
        for number in chance.choice(len(odds), 3, replace=False, p=odds / odds.sum())
    ]


def scores_of(baskets, item, kinds, size):
    scores = np.full(size, -np.inf)
    found = baskets.companions(item, kinds, size)
    scores[found.keys] = found.scores
    return scores


def best_ten(scores, item):
    return [key for key in np.argsort(-scores, kind="stable")[:11] if key != item and scores[key] > -np.inf]


@pytest.mark.parametrize("seed", range(3))
def test_companions_follow_the_dense_formula_through_any_replacements(seed):
    chance, shape = np.random.default_rng(seed), (ITEMS, USERS, KINDS, BASKETS)
    basket_ids = chance.integers(-(2**63), 2**63, BASKETS)
    present = chance.random(shape) < 0.002
    # An item, a kind and some baskets that only later writes bring.
    present[-1] = present[:, :, -1] = present[..., -50:] = False
    followed = Baskets(BasketIndex.of(lines_in(present, basket_ids)))
    for round_number in range(5):
        for kinds in [(), (0,), (0, 2), (0, 1, 2), (1,)][: round_number + 3]:
            for item in range(ITEMS):
                expected = dense_companions(present, item, kinds)
                np.testing.assert_allclose(scores_of(followed, item, kinds, ITEMS), expected, atol=1e-5)
        touched = chance.random((ITEMS, USERS)) < 0.3
        written = (chance.random(shape) < 0.002) & touched[..., None, None]
        present = (present & ~touched[..., None, None]) | written
        followed.replace(pair_of(*np.nonzero(touched)), lines_in(written, basket_ids))


@pytest.mark.parametrize(("limit", "value"), [("BASKETS_READ", 100), ("ROWS_READ", 200)])
def test_a_sample_is_drawn_from_every_period_and_scaled_up(monkeypatch, limit, value):
    monkeypatch.setattr(baskets, limit, value)
    holds = np.zeros((4, BASKETS), bool)
    holds[0] = holds[1, :100] = holds[2, 100:] = holds[3, 1] = True
    present = holds[:, :, None, None] & np.eye(BASKETS, dtype=bool)[:, None]  # a person for each basket
    scores = scores_of(Baskets(BasketIndex.of(lines_in(present, np.arange(BASKETS)))), 0, (0,), 4)
    np.testing.assert_allclose(scores[:3], dense_companions(present, 0, (0,))[:3], atol=0.05)
    assert scores[3] == -np.inf  # its one basket was passed over


@pytest.mark.parametrize("items", [60, 300, 3_000])
@pytest.mark.parametrize("views_a_day", [10, 300, 10_000])
def test_a_crawler_puts_nothing_beside_any_item(items, views_a_day):
    chance = np.random.default_rng(0)
    # Views have no basket id, so a basket is a day and a user.
    crawl = [
        (600, item, view // views_a_day << 32 | 600) for view, item in enumerate(chance.integers(items, size=10_000))
    ]
    crawled = baskets_of(shoppers(items, chance) + crawl)
    listed = [(item, other) for item in range(items) for other in best_ten(scores_of(crawled, item, (0,), items), item)]
    assert len(listed) > 4 * min(items, 300) and all(item % 10 == other % 10 for item, other in listed)


def test_a_huge_order_is_listed_but_after_what_ordinary_baskets_hold():
    rows = shoppers(300, np.random.default_rng(0)) + [(600, item, 7_777) for item in range(300)]
    scores = scores_of(baskets_of(rows), 0, (0,), 300)
    assert np.isfinite(scores).all() and all(other % 10 == 0 for other in best_ten(scores, 0))


def test_thirty_baskets_of_one_user_count_as_one():
    rows, top_seller, pushed = shoppers(300, np.random.default_rng(0)), 0, 299
    once, often = (
        baskets_of(rows + [(600, item, 600 + n) for n in range(times) for item in (top_seller, pushed)])
        for times in (1, 30)
    )
    scores = scores_of(often, top_seller, (0,), 300)
    assert scores.tolist() == scores_of(once, top_seller, (0,), 300).tolist()
    assert pushed not in best_ten(scores, top_seller)


def test_a_warm_server_compiles_nothing_more_for_baskets(store):
    warm_serving_kernels()
    assert len(gather_items.signatures) == len(count_votes.signatures) == 1
    act(store, {"item_id": "tent", "type": "view"})
    live = open_live(store)
    act(store, {"item_id": "pegs", "type": "view"})
    assert list_of(catch_up(live, store), "together", "pegs")["items"]
    assert len(gather_items.signatures) == len(count_votes.signatures) == 1


def test_a_basket_lists_each_companion_once_by_its_best_score(store):
    orders = [("tent", "pegs"), ("tent", "pegs"), ("tent", "gas"), ("stove", "gas"), ("stove", "gas")]
    for number, order in enumerate(orders):
        act(store, *({"user_id": f"u{number}", "item_id": item, "type": "purchase"} for item in order))
    request = ListRequest(kind="together", item_ids=["tent", "stove"], because=True)
    items = answer(open_live(store), request)["items"]
    assert [(entry["item_id"], entry["because"]["item_id"]) for entry in items] == [("pegs", "tent"), ("gas", "stove")]
