import numpy as np
import pytest

from tastegraph.graph.feedback import Means, baseline_means, user_means
from tastegraph.graph.prediction import Rule, new_predictor, predict
from tastegraph.sparse.hubs import EVERY
from tastegraph.sparse.rows import Rows

PAPER = Rule(theta=0.9, filled_weight=0.1, squared=False, damping=0.0, top_k=EVERY)
# User 0 (mean 3) has only a filled cell for item 0. Users 1 (mean 4) and 2 (mean 2) rated it.
RATINGS = Rows.of([[0, 3, 0], [5, 3, 0], [1, 0, 3]])
FILLED = Rows.of([[4.5, 0, 0]])
ITEM_NEIGHBOURS = Rows.of([[0, 0.5, 0.4]])


def estimate(items=(0,), rule=PAPER, ratings=RATINGS, erased=(), means=None):
    """For a visitor who gave 4 and 2 to items 1 and 2."""
    means = means or user_means(RATINGS, 3)
    model = new_predictor(rule, means, ITEM_NEIGHBOURS, FILLED, ratings, np.array(erased, bool), 3)
    neighbours = np.array([1, 0, 2], "i4"), np.array([1, 0.8, 0.5], "f4")
    items = np.array(items, "i4")
    return predict(model, *neighbours, np.array([1, 2], "i4"), np.array([4, 2], "f4"), items, items)


def test_the_hybrid_gives_the_worked_example():
    by_users = 3 + (1 * 1 + 0.08 * 1.5 - 0.5 * 1) / 1.58
    by_items = (0.5 * 4 + 0.4 * 2) / 0.9
    user_share, item_share = 0.9 * (1 + 0.08 * 0.8 + 0.25) / 1.58, 0.1 * (0.25 + 0.16) / 0.9
    hybrid = (user_share * by_users + item_share * by_items) / (user_share + item_share)
    assert np.ravel(estimate()) == pytest.approx([hybrid, 3, by_users, by_items, 1.58, 0.9, 3, 2])


def test_a_baseline_squared_weights_and_damping_apply_to_each_side():
    means = Means(3.0, 2.0, np.array([3, 4, 2], "f4"), np.array([0.5, 0, -2], "f4"))
    answer = estimate(rule=PAPER._replace(squared=True, damping=0.5), means=means)
    own_mean = 3 + (1 + 1) / (2 + 2)
    assert answer.by_users == pytest.approx(own_mean + 0.5 + (0.5 + 0.064 * 1 - 0.25 * 1.5) / (1.314 + 0.5))
    assert answer.by_items == pytest.approx(own_mean + 0.5 + (0.25 * 0.5 + 0.16 * 0.5) / (0.41 + 0.5))


def test_an_erased_user_is_no_neighbour_even_through_filled_cells():
    answer = estimate(erased=[True, True])
    assert (answer.by_users[0], answer.user_neighbours[0]) == (2, 1)


def test_a_newer_rating_replaces_a_filled_cell():
    newer = Rows.of([[1, 3, 0, 0, 5], [5, 3, 0, 0, 0], [1, 0, 3, 0, 0], [2, 0, 0, 0, 0]])
    assert estimate(ratings=newer).by_users == pytest.approx(3 + (1 - 0.8 * 2 - 0.5) / 2.3)


def test_ratings_older_than_the_model_leave_the_filled_cells():
    assert estimate(ratings=Rows.empty(0)).by_users == pytest.approx(4.5)


def test_unknown_and_repeated_items_do_not_disturb_the_others():
    answer = estimate([-1, 0, 99, 0])
    alone = estimate().hybrid[0]
    np.testing.assert_array_equal(answer.hybrid, [np.nan, alone, np.nan, alone])
    assert answer.expected.tolist() == [3] * 4


@pytest.mark.parametrize("asked", [[0], [77], [78, 199], list(range(200))])
def test_long_histories_give_the_same_values_searched_or_scanned(asked):
    row = np.where(np.arange(200) % 3, np.arange(200) % 5 + 1, 0)
    ratings = Rows.of([row, row, row])
    means = Means(0.0, 0.0, np.zeros(3, "f4"), np.zeros(200, "f4"))
    model = new_predictor(PAPER, means, Rows.empty(0), Rows.empty(0), ratings, np.zeros(0, bool), 200)
    items = np.array(asked, "i4")
    answer = predict(model, np.array([1], "i4"), np.ones(1, "f4"), *Rows.empty(0).row(0), items, items)
    assert np.nan_to_num(answer.hybrid).tolist() == row[asked].tolist()


def test_the_baseline_recovers_user_and_item_biases():
    random = np.random.default_rng(0)
    ratings = 5 + random.uniform(-1, 1, (200, 1)) + random.uniform(-1, 1, 200)
    means = baseline_means(Rows.of(ratings * (random.random(ratings.shape) < 0.7)), 200)
    assert abs(means.users[:, None] + means.items - ratings).max() < 0.12
