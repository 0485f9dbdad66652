"""The signals' tables, beside their formulas written plainly on dense matrices."""

import numpy as np
import pytest

from tastegraph.model.data import History
from tastegraph.model.lists.logit import Choices, fit_logit
from tastegraph.model.signals import implicit_als, rp3beta
from tastegraph.model.signals.ease import ease_edges
from tastegraph.model.signals.sequences import next_edges
from tastegraph.sparse.rows import Rows
from tests.support.corpus import corpus_of
from tests.support.dense import to_dense

SEEDS = range(3)


def taken_at_random(seed):
    taken = np.random.default_rng(seed).random((90, 40)) < 0.2
    taken[:-1:7], taken[:, :-1:9] = False, False
    return taken


def corpus_from(taken):
    users, items = taken.nonzero()
    return corpus_of(users, History.of(items, strength=1))


@pytest.mark.parametrize("seed", SEEDS)
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(seed):
    taken = taken_at_random(seed)
    corpus, width = corpus_from(taken), taken.shape[1]
    corpus.ridge = 2.0
    edges, cells = to_dense(ease_edges(corpus), width), taken * corpus.user_weights[:, None]
    for item in range(width):
        others = np.delete(cells, item, axis=1)
        expected = np.linalg.solve(others.T @ others + 2 * np.eye(width - 1), others.T @ cells[:, item])
        assert edges[:, item] == pytest.approx(np.insert(expected, item, 0), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_rp3beta_is_a_walk_through_an_items_fans_held_back_at_hits(seed):
    taken = taken_at_random(seed)
    fans, likes = taken.sum(axis=0) + 1, taken.sum(axis=1) + 1
    expected = (taken / fans**rp3beta.SOURCE_POWER).T @ (taken / likes[:, None] / fans**rp3beta.BETA)
    assert to_dense(rp3beta.rp3beta_edges(corpus_from(taken)), len(fans)) == pytest.approx(expected, abs=1e-5)


def test_an_als_step_solves_its_normal_equations():
    rng = np.random.default_rng(0)
    vectors, weights = rng.normal(0, 0.1, (50, 8)).astype(np.float32), rng.random((4, 50)) * (rng.random((4, 50)) < 0.4)
    shared = implicit_als.UNSEEN * vectors.T @ vectors + 0.5 * np.eye(8)
    expected = [np.linalg.solve(vectors.T * own @ vectors + shared, own @ vectors) for own in weights]
    assert implicit_als.solve_rows(Rows.of(weights), vectors, 0.5) == pytest.approx(np.array(expected), abs=1e-3)


def test_als_vectors_tell_two_audiences_apart():
    same_group = np.arange(80)[:, None] % 2 == np.arange(30) % 2
    vectors = implicit_als.item_vectors(corpus_from(same_group & (np.random.default_rng(0).random((80, 30)) < 0.6)))
    likeness = vectors @ vectors[0]
    assert likeness[0::2].min() > 2 * abs(likeness[1::2]).max()


def test_what_comes_next_leads_forward_but_a_basket_has_no_order():
    users, items = np.arange(20).repeat(2), np.tile([0, 1], 20)
    cells = History.of(items, strength=1, time=60 * items)
    apart = to_dense(next_edges(corpus_of(users, cells)), 2)
    in_one_basket = to_dense(next_edges(corpus_of(users, cells._replace(basket=cells.basket + 7))), 2)
    assert apart[0, 1] > 1.5 * apart[1, 0] > 0
    assert in_one_basket[0, 1] == pytest.approx(in_one_basket[1, 0]) and in_one_basket[0, 1] > 0


def test_the_logit_finds_the_weights_behind_the_choices_and_keeps_to_its_floor():
    rng, truth = np.random.default_rng(0), np.array([1.5, -1.0, 0.0])
    terms = rng.normal(size=(3_000, 10, 3)).astype(np.float32)
    wanted = np.eye(10, dtype=np.float32)[(terms @ truth + rng.gumbel(size=(3_000, 10))).argmax(axis=1)]
    choices, no_floor = Choices(terms, np.zeros_like(wanted), wanted), np.full(3, -np.inf)
    assert fit_logit(choices, np.zeros(3), no_floor, pull=1) == pytest.approx(truth, abs=0.1)
    assert fit_logit(choices, np.zeros(3), np.zeros(3), pull=1)[1] == 0
    assert fit_logit(choices, np.ones(3), no_floor, pull=1e7) == pytest.approx(1, abs=0.01)
