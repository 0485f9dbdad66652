from dataclasses import replace

import numpy as np
import pytest

from tastegraph.errors import ConflictError
from tastegraph.graph.prediction import predict_runs
from tastegraph.model.answers import Source
from tastegraph.model.data import NOBODY, Dataset, Histories, History, Traits
from tastegraph.model.format import pack, unpack
from tastegraph.model.ratings.blend import RATING_BELIEFS, fit_rating_weights
from tastegraph.model.ratings.factors import LiveItems, trait_matrix, unit_rows
from tastegraph.model.ratings.gibbs import OWN_NOISE_DAMPING
from tastegraph.model.ratings.signals import DAMPING, DOUBT_SHARE, SPANS, factor_signals
from tastegraph.model.scorer import Scorer
from tastegraph.model.train import train
from tastegraph.model.warming import warm_kernels
from tastegraph.sparse.rows import Rows

USERS, ITEMS, DAY = 200, 120, 86_400.0
YOUNG, OLD, HORROR, ROMANCE = ("age", "young"), ("age", "old"), ("genre", "horror"), ("genre", "romance")


def dataset(ratings, times=np.nan, user_traits=(), item_traits=()):
    known = ~np.isnan(ratings)
    users, items = known.nonzero()
    cells = History.of(items, ratings[known], time=np.broadcast_to(times, known.shape)[known])
    traits = Traits.of(user_traits, len(known)), Traits.of(item_traits, known.shape[1])
    return Dataset(Histories.of(users, cells, len(known)), *traits)


def ask(scorer, users, items, time=np.nan, changed=None):
    users, items, times = np.broadcast_arrays(np.atleast_1d(users), items, time)
    return scorer.predict(users, items, times, changed)


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


class World:
    """Even users are young and like the even items, which are horror. Each rates in two sittings, in two moods."""

    def __init__(self):
        rng, shape = np.random.default_rng(0), (USERS, ITEMS)
        sitting = rng.integers(2, size=shape)
        self.times = 1e9 + sitting * 100 * DAY + rng.uniform(0, 600, shape)
        tastes = 0.7 * np.outer((-1) ** np.arange(USERS), (-1) ** np.arange(ITEMS))
        tastes += rng.normal(0, 0.5, (USERS, 2)) @ rng.normal(0, 0.5, (2, ITEMS))
        moods = np.take_along_axis(rng.normal(0, 0.4, (USERS, 2)), sitting, axis=1)
        self.ratings = (3 + tastes + moods + rng.uniform(0.1, 1, (USERS, 1)) * rng.normal(size=shape)).clip(0, 5)
        self.known = rng.random(shape) < 0.3
        users = [(key, {OLD if key % 2 else YOUNG: 1}) for key in range(USERS)]
        items = [(key, {ROMANCE if key % 2 else HORROR: 1}) for key in range(ITEMS)]
        self.data = dataset(np.where(self.known, self.ratings, np.nan), self.times, users, items)
        self.model = unpack(*pack(train(self.data)))

    def held_out(self, times):
        answers = ask(Scorer(self.model, self.data), *(~self.known).nonzero(), times[~self.known])
        return answers, answers.rating - self.ratings[~self.known]


@pytest.fixture(scope="module")
def world():
    return World()


@pytest.fixture
def scorer(world):
    return Scorer(world.model, world.data)


def test_the_signals_match_the_dense_formulas(world):
    model, data, user = world.model, world.data, 7
    scale, factors, prior = model.ratings.scale, model.ratings.factors, model.ratings.factors.user_prior
    features = model.vocabulary.encode("user", data.user_traits)
    live = LiveItems(factors, model.vocabulary.encode("item", data.item_traits))
    table, history, asked = live.table, data.histories.row(user), np.arange(ITEMS, dtype="i4")
    tables = scale, prior, table, live.traits, data.histories, features
    signals, variances = factor_signals(*tables, np.full(ITEMS, user, "i4"), asked, world.times[user])

    own, y = history.item, scale.standardise(history.rating)
    audience = unit_rows(Rows(np.array([0, len(own)]), own, table.audience_weight[own]), ITEMS + 1)
    expected = np.log(len(own)) ** np.arange(3) @ prior.by_count + (audience @ table.audience)[0]
    expected += prior.by_traits.of(trait_matrix(features, len(model.vocabulary)))[user] - prior.audience_centre
    design, bias = np.column_stack([np.ones(ITEMS), table.vector[asked, 1:]]), table.vector[asked, 0]
    weights, noise = table.precision[own], prior.noise
    doubt, weighted = weights @ table.doubt[own], design[own].T * weights
    for _ in range(2):
        precision = weighted @ design[own] / noise + np.diag(
            prior.precision + DOUBT_SHARE * doubt * prior.doubt / noise
        )
        vector = np.linalg.solve(precision, prior.precision * expected + weighted @ (y - bias[own]) / noise)
        errors = y - bias[own] - design[own] @ vector
        absorbed = noise * np.sum(1 - prior.precision / np.diag(np.linalg.cholesky(precision)) ** 2)
        noise = (weights @ errors**2 + doubt + absorbed + OWN_NOISE_DAMPING * prior.noise) / (
            len(y) + OWN_NOISE_DAMPING
        )
    alike = [np.maximum(unit[asked] @ unit[own].T, 0) ** 4 for unit in (table.direction, live.traits)]
    near = [1 / (1 + ((world.times[user][:, None] - history.time) / span) ** 2) for span in SPANS]
    means = [closeness @ errors / (closeness.sum(1) + DAMPING) for closeness in alike + near]

    np.testing.assert_allclose(signals.T, [bias + design @ vector, *means], atol=1e-4)
    of_vector = np.diag(design @ np.linalg.inv(precision) @ design.T)
    np.testing.assert_allclose(variances, noise / table.precision[asked] + table.doubt[asked] + of_vector, rtol=1e-3)


def test_the_blend_beats_the_neighbours_alone_and_the_baseline(world):
    answers, errors = world.held_out(world.times)
    neighbours = answers.neighbour_rating - world.ratings[~world.known]
    validation = world.model.report["validation"]["rmse"]
    assert rmse(errors) < 0.95 * rmse(neighbours[~np.isnan(neighbours)])
    assert validation["model"] < 0.8 * validation["baseline"]
    assert world.model.objection is None


def test_the_mood_of_a_sitting_counts_during_it_and_fades_afterwards(world):
    (later, later_errors), (untimed, _) = (world.held_out(world.times + wait) for wait in (3_000 * DAY, np.nan))
    assert rmse(world.held_out(world.times)[1]) < 0.97 * rmse(later_errors)
    np.testing.assert_allclose(later.rating, untimed.rating, atol=1e-3)


def test_error_falls_as_confidence_rises_and_confidence_is_the_chance_of_a_near_miss(world):
    answers, errors = world.held_out(world.times)
    quarters = np.array_split(np.argsort(answers.confidence), 4)
    assert np.all(np.diff([rmse(errors[rows]) for rows in quarters]) < 0)
    near = np.abs(errors) < world.model.ratings.scale.deviation / 2
    for rows in quarters:
        assert answers.confidence[rows].mean() == pytest.approx(near[rows].mean(), abs=0.15)


def test_a_visitors_ratings_count_at_once(scorer):
    def horror_over_romance(horror, romance):
        visitor = scorer.profile(NOBODY, History.of([0, 1, 2, 3], [horror, romance] * 2))
        ratings = ask(scorer, NOBODY, np.arange(4, ITEMS), changed={NOBODY: visitor}).rating
        return ratings[::2].mean() - ratings[1::2].mean()

    assert horror_over_romance(5, 1) > 0.8
    assert horror_over_romance(1, 5) < -0.8


def test_a_pair_gets_the_same_answer_alone_in_a_batch_and_through_a_profile(scorer):
    users, items = np.array([5, NOBODY, 3, 5, 10_000, 3]), np.array([9, 2, 10_000, 1, 4, 9])
    batch = ask(scorer, users, items)
    np.testing.assert_allclose(ask(scorer, users, items, changed={5: scorer.profile(5)}), batch, rtol=1e-5)
    alone = np.hstack([ask(scorer, user, item) for user, item in zip(users, items, strict=True)])
    np.testing.assert_allclose(alone, batch, rtol=1e-5)
    assert all(len(column) == 0 for column in ask(scorer, users[:0], items[:0]))


def test_new_users_and_items_are_served_from_their_traits_and_say_so(scorer):
    scorer.update_item(ITEMS + 50, {HORROR: 1})
    scorer.update_item(ITEMS + 51, {ROMANCE: 1})
    changed = {USERS: scorer.profile(USERS, traits={YOUNG: 1})}
    users, items = np.meshgrid([0, USERS, NOBODY], [0, ITEMS + 50, NOBODY])
    nine = ask(scorer, users.ravel(), items.ravel(), changed=changed)
    assert np.isfinite(nine.rating).all()
    assert nine.sources.tolist() == np.maximum.outer(list(Source), list(Source)).ravel().tolist()
    assert nine.confidence[0] > nine.confidence[-1]
    assert nine.user_neighbours[1] > 0
    assert nine.item_neighbours[3] > 0
    for user in (0, USERS):
        horror, romance = ask(scorer, user, [ITEMS + 50, ITEMS + 51], changed=changed).rating
        assert horror > romance + 0.7


def test_an_item_added_live_is_predicted_as_it_will_be_from_the_next_snapshot(world, scorer):
    scorer.update_item(ITEMS, {HORROR: 1})
    traits = [(key, world.data.item_traits.row(key % ITEMS)) for key in range(ITEMS + 1)]
    newer = Scorer(world.model, replace(world.data, item_traits=Traits.of(traits, ITEMS + 1)))
    np.testing.assert_allclose(ask(scorer, [0, 1], ITEMS), ask(newer, [0, 1], ITEMS), rtol=1e-5)


def test_a_snapshot_older_than_the_model_still_gets_answers(world):
    older = Scorer(world.model, dataset(np.array([[4.0, 2.0]])))
    assert np.isfinite(ask(older, [0, 150], [ITEMS - 1, 1]).rating).all()


def test_erased_users_stop_being_neighbours(scorer):
    assert ask(scorer, 0, np.arange(ITEMS)).user_neighbours.any()
    for user in range(1, USERS):
        scorer.erase_user(user)
    assert not ask(scorer, 0, np.arange(ITEMS)).user_neighbours.any()


@pytest.mark.parametrize("method", ["spgraph", "rit-ua"])
def test_the_papers_methods_give_the_neighbours_estimate_or_else_the_baseline(world, method):
    model = train(world.data, method, scored=False)
    answers = ask(Scorer(model, world.data), [0, 1, 0, NOBODY], [5, 6, NOBODY, 6])
    baseline = model.ratings.baseline
    np.testing.assert_array_equal(answers.rating[:2], answers.neighbour_rating[:2])
    assert np.isnan(answers.neighbour_rating[2:]).all()
    np.testing.assert_allclose(answers.rating[2:], [baseline.users[0], baseline.overall + baseline.items[6]], rtol=1e-5)


@pytest.mark.parametrize(
    "ratings",
    [[[0.0]], [[1.0, 5.0, 3.0]], [[1.0], [5.0]], np.full((20, 15), 4.0), np.where(np.eye(10), np.arange(10.0), np.nan)],
    ids=["one rating", "one user", "one item", "all equal", "diagonal"],
)
def test_degenerate_data_gives_finite_ratings_within_those_seen(ratings):
    data = dataset(np.array(ratings))
    model = train(data)
    answers = ask(Scorer(model, data), [0, 0, NOBODY, NOBODY], [0, NOBODY, 0, NOBODY])
    assert model.objection is None
    assert np.all((np.nanmin(ratings) <= answers.rating) & (answers.rating <= np.nanmax(ratings)))
    assert np.all((answers.confidence > 0) & (answers.confidence <= 1))


def test_the_scale_of_the_ratings_makes_no_difference(world):
    small = np.where(world.known, world.ratings, np.nan)[:20, :25]
    answers = [ask(Scorer(train(data), data), 3, np.arange(25)) for data in (dataset(small), dataset(64 * small))]
    np.testing.assert_allclose(answers[1].rating / 64, answers[0].rating, atol=0.01)


def test_events_alone_give_no_ratings():
    data = dataset(np.ones((3, 3)))
    events = replace(data, histories=data.histories._replace(cells=History.of(data.histories.cells.item, strength=1)))
    with pytest.raises(ConflictError, match="no ratings"):
        ask(Scorer(train(events), events), 0, 0)


def test_weights_stay_near_the_fixed_ones_until_there_are_rows_enough():
    rng = np.random.default_rng(0)

    def weights(rows, without=()):
        signals = {name: rng.normal(size=rows) for name in RATING_BELIEFS}
        return fit_rating_weights(signals, signals["neighbours"], without)[0]

    assert weights(5)["factors"] == pytest.approx(RATING_BELIEFS["factors"].weight, abs=0.05)
    assert weights(20_000)["factors"] == pytest.approx(0, abs=0.05)
    assert "factors" not in weights(5, without={"factors"})


def test_warming_loads_the_very_kernels_that_a_model_needs(scorer):
    warm_kernels()
    scorer.warm()
    ask(scorer, 0, 0)
    assert len(factor_signals.signatures) == len(predict_runs.signatures) == 1
