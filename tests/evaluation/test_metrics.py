import numpy as np
import pytest

from tastegraph.evaluation.metrics import Items, Ratio, Score, audiences, list_metrics, rating_metrics, surprise
from tastegraph.sparse.rows import Rows
from tests.support.dense import Table

_ = np.nan
# Items 0 and 1 share one of their two users, so their cosine is 1/2. Item 2 is item 0 again, and nobody has item 4.
DATA = Table.of([[1, 1, 1, _, _], [1, _, 1, _, _], [_, 1, _, 1, _]]).dataset()
ITEMS = Items(np.ones(5, bool), surprise(DATA), audiences(DATA))


def values(lists, liked, n):
    metrics = list_metrics([np.array(own, np.int32) for own in lists], [np.array(own) for own in liked], n, ITEMS)
    return {name.partition("@")[0]: ratio.value() for name, ratio in metrics.items()}


def test_errors_give_the_worked_example():
    held = Rows(np.array([0, 2, 2, 3]), np.array([0, 1, 0]), np.array([4.0, 2.0, 5.0]))
    metrics = rating_metrics(held, np.array([3.0, 2.0, 2.0]))
    assert metrics["mae"].value() == pytest.approx((1 + 0 + 3) / 3)
    assert metrics["rmse"].value() == pytest.approx(((1 + 0 + 9) / 3) ** 0.5)


def test_lists_give_the_worked_example():
    second, third = 1 / np.log2(3), 1 / 2
    assert values([[0, 1, 2, 3], [4, 0]], [[1], [4, 1, 2, 3]], 3) == pytest.approx(
        {
            "precision": (1 / 3 + 1 / 3) / 2,
            "recall": (1 + 1) / (1 + 4),
            "ndcg": (second / 1 + 1 / (1 + second + third)) / 2,
            "diversity": ((1 - (0.5 + 1 + 0.5) / 3) + 1) / 2,
            "coverage": 4 / 5,
            "novelty": (4 * np.log2(4 / 3) + np.log2(4 / 1)) / 5,
        }
    )


def test_an_empty_list_is_a_miss_and_a_list_of_one_has_no_diversity():
    measured = values([[], [1], [0, 1]], [[1], [1], [3]], 2)
    assert measured["ndcg"] == pytest.approx(1 / 3)
    assert measured["diversity"] == pytest.approx(0.5)


def test_the_spread_of_folds_is_their_standard_deviation():
    score = Score.of([Ratio.mean(np.array([value])) for value in (1.0, 2.0, 3.0)])
    assert (score.value, score.spread) == (2, 1)


def test_the_spread_of_one_fold_is_the_standard_error_over_users():
    by_user = np.random.default_rng(1).normal(0, 2, 400)
    assert Score.of([Ratio.mean(by_user)]).spread == pytest.approx(2 / 400**0.5, rel=0.15)


def test_a_difference_is_paired_so_that_shared_luck_drops_out():
    by_user = np.random.default_rng(1).normal(0, 2, 400)
    change = Score.of([Ratio.mean(by_user + 0.01)]).minus(Score.of([Ratio.mean(by_user)]))
    assert (change.value, change.spread) == pytest.approx((0.01, 0))
