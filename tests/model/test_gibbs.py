import os

import numpy as np

from tastegraph.model.ratings.gibbs import WIDTH, Observed, draw_rows, factorise
from tastegraph.sparse.rows import Rows


def cells(ratings, known):
    return Rows(np.append(0, known.sum(1).cumsum()), known.nonzero()[1].astype("i4"), ratings[known].astype("f4"))


def test_repeated_draws_follow_the_exact_posterior():
    rng, chains, count = np.random.default_rng(0), 4_000, 50
    others = rng.normal(0, 0.3, (count, WIDTH)).astype("f4")
    ratings, mean = rng.normal(size=count), rng.normal(0, 0.2, WIDTH).astype("f4")
    prior_precision, weights = rng.uniform(5, 20, WIDTH).astype("f4"), rng.uniform(0.5, 2, count).astype("f4")
    design = np.column_stack([np.ones(count), others[:, 1:]])
    covariance = np.linalg.inv(np.diag(prior_precision) + 1.5 * (design.T * weights) @ design)
    exact = covariance @ (prior_precision * mean + 1.5 * (design.T * weights) @ (ratings - others[:, 0]))

    rows = cells(np.tile(ratings, (chains, 1)), np.ones((chains, count), bool))
    fixed = others, np.tile(mean, (chains, 1)), prior_precision, np.full(chains, 1.5, "f4"), weights
    vectors = np.zeros((chains, WIDTH), "f4")
    for _ in range(30):
        dice = rng.standard_normal(vectors.shape, "f4")
        vectors, _, errors = draw_rows(0, chains, rows, vectors, *fixed, dice, np.float32(0.7))

    np.testing.assert_allclose(vectors.mean(0), exact, atol=0.02)
    np.testing.assert_allclose(np.cov(vectors.T), covariance, atol=0.008)
    np.testing.assert_allclose(errors, (ratings - others[:, 0] - vectors @ design.T) ** 2 @ weights, rtol=1e-3)


def test_the_sampler_finds_planted_tastes_noisy_users_and_the_effect_of_a_covariate():
    rng = np.random.default_rng(1)
    covariate = np.tile([[-1.0], [1.0]], (75, 1))
    truth = 0.6 * covariate + rng.normal(0, 0.7, (150, 2)) @ rng.normal(0, 0.7, (2, 80))
    noise = np.repeat([0.2, 0.8], 75)[:, None]
    ratings, known = truth + noise * rng.normal(size=truth.shape), rng.random(truth.shape) < 0.4

    users = Observed(cells(ratings, known), [np.ones((150, 1)), covariate])
    of_users, of_items, _ = factorise(users, Observed(cells(ratings.T, known.T), [np.ones((80, 1))]), sweeps=80)

    def estimates(vectors):
        return vectors[:, :1] + of_items.vectors[:, 0] + vectors[:, 1:] @ of_items.vectors[:, 1:].T

    assert (estimates(of_users.vectors) - truth)[~known].std() < 0.35 * truth.std()
    assert of_users.noise[75:].mean() > 2 * of_users.noise[:75].mean()
    low, high = estimates(np.array([[1, -1], [1, 1]]) @ of_users.coefficients).mean(1)
    assert 1.0 < high - low < 1.4


def test_the_result_is_the_same_on_any_number_of_cores(monkeypatch):
    rng = np.random.default_rng(2)
    ratings, known = rng.normal(size=(200, 100)), rng.random((200, 100)) < 0.2
    sides = [Observed(cells(r, k), [np.ones((len(r), 1))]) for r, k in ((ratings, known), (ratings.T, known.T))]

    def item_vectors(cores):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
        return factorise(*sides, sweeps=12)[1].vectors

    np.testing.assert_array_equal(item_vectors(1), item_vectors(5))


def test_covariates_that_repeat_each_other_do_not_make_the_sampler_diverge():
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(300, 40)) * (rng.random((300, 40)) < 0.3)
    users, items = (
        Observed(Rows.of(cells), [rng.normal(size=(len(cells), 1)).repeat(4, axis=1)]) for cells in (ratings, ratings.T)
    )
    of_users, of_items, _ = factorise(users, items, sweeps=60)
    assert max(abs(of_users.vectors).max(), abs(of_items.vectors).max()) < 3
