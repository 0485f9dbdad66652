from dataclasses import replace

import numpy as np
import pytest

from tastegraph.graph.attributes import Attributes, with_forest_weights
from tastegraph.graph.measures import comparison
from tastegraph.graph.similarity import attribute_mix, most_similar
from tastegraph.model.parameters import Parameters
from tastegraph.model.relations import centred_feedback
from tastegraph.sparse.hubs import EVERY, reversed_edges
from tastegraph.sparse.rows import Rows
from tests.support import dense
from tests.support.dense import Table, to_dense

NONE = np.nan
FORMULAS = {
    "pearson": lambda table: dense.pearson(table.centred, table.known, 0),
    "adjusted-cosine": lambda table: dense.pearson(table.ratings - dense.item_means(table), table.known, 0),
    "cosine": lambda table: dense.cosine(np.where(table.known, np.nan_to_num(table.ratings, nan=1), 0)),
    "ri": dense.rating_interest,
    "pip": dense.pip,
    "nhsm": dense.nhsm,
}


def feedback_of(table):
    return centred_feedback(table.dataset(), Parameters())[0]


def compared(table, measure):
    return comparison(feedback_of(table), measure, EVERY, forgetting=0.005)


def similarities(data, mix=None):
    return to_dense(most_similar(data, EVERY, mix=mix), data.rows.height)


# Users 0 and 1 share (5, 4) and (1, 2), and both average 3. Those two items average 10/3 and 8/3.
@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("pearson", (2 * 1 + 2 * 1) / np.sqrt(8 * 2)),
        ("adjusted-cosine", (10 / 9 + 10 / 9) / np.sqrt(50 / 9 * 8 / 9)),
        ("cosine", 22 / np.sqrt(26 * 29)),
        ("ri", (2 / (1 + np.e)) ** 2 * (1 + np.exp(-0.005 * 100)) / 2),
        ("pip", 2 * 8**2 * (3 * 2) * (1 + (7 / 6) ** 2)),
        ("nhsm", 2 * 0.268941 * 0.880797 * 0.237458 * 2 / (2 * 3) * 0.5),
    ],
)
def test_each_measure_gives_the_worked_example(measure, expected):
    table = Table.of([[5, 1, NONE], [4, 2, 3], [1, 5, NONE]])
    table.days[:2, :2] = [[0, 0], [0, 100]]
    assert similarities(compared(table, measure))[0, 1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("measure", FORMULAS)
@pytest.mark.parametrize(("seed", "events"), [(0, 0), (1, 0.3), (2, 1)])
def test_each_measure_equals_its_dense_formula(measure, seed, events):
    table = Table.random(seed, events=events)
    np.testing.assert_allclose(similarities(compared(table, measure)), FORMULAS[measure](table), 1e-4, 1e-5)


def test_items_are_compared_on_ratings_centred_by_user_and_shrunk():
    table = Table.random(3)
    data = comparison(feedback_of(table).transposed(), "pearson", EVERY, shrinkage=50)
    np.testing.assert_allclose(similarities(data), dense.pearson(table.centred.T, table.known.T, 50), 1e-4, 1e-6)


@pytest.mark.parametrize("measure", ["pearson", "ri", "pip", "nhsm"])
def test_the_rating_scale_does_not_change_similarities(measure):
    table = Table.random(4)
    stretched = replace(table, ratings=table.ratings * 256 - 512)
    np.testing.assert_allclose(
        similarities(compared(stretched, measure)), similarities(compared(table, measure)), 1e-4, 1e-5
    )


def test_rit_ua_adds_the_weights_of_the_attributes_that_agree():
    table = Table.random(5)
    held = np.random.default_rng(5).random((40, 7)) < 0.3
    attribute_of, weights = np.array([0, 0, 1, 1, 1, 2, 2], np.int32), np.array([0.5, 0.3, 0.2], np.float32)
    data = compared(table, "ri")
    mix = attribute_mix(0.9, Attributes(Rows.of(held), attribute_of, weights), data, EVERY)

    agreement = dense.pairwise(held, lambda a, b, shared: weights[np.unique(attribute_of[shared])].sum())
    np.testing.assert_allclose(similarities(data, mix), 0.9 * dense.rating_interest(table) + 0.1 * agreement, 1e-4)


def test_the_forest_finds_the_attribute_that_taste_follows():
    random = np.random.default_rng(6)
    taste, few_valued, many_valued = (random.integers(values, size=120) for values in (2, 2, 30))
    ratings = random.integers(1, 6, (2, 30))[taste]
    table = Table.of(np.where(random.random(ratings.shape) < 0.6, ratings, NONE))
    held = np.hstack([np.eye(2)[few_valued], np.eye(2)[taste], np.eye(30)[many_valued]])
    equal = Attributes(Rows.of(held), np.repeat(np.arange(3, dtype=np.int32), [2, 2, 30]), np.full(3, 1 / 3, "f4"))

    weights = with_forest_weights(equal, compared(table, "ri"), seed=0).weights

    assert weights[1] > 0.95
    assert weights.sum() == pytest.approx(1)


def test_a_sampled_hub_keeps_its_most_active_members_and_its_whole_weight():
    edges = Rows.of(np.array([[1, 0], [1, 0], [1, 5], [1, 0]]))
    hubs = reversed_edges(edges, 2, most=2, activity=np.array([1, 9, 0, 4]))
    assert to_dense(hubs, 4).tolist() == [[0, 2, 0, 2], [0, 0, 5, 0]]
