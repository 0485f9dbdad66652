"""The contract that every method keeps, and the baselines' formulas."""

from dataclasses import replace

import numpy as np
import pytest

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation import baselines, methods
from tastegraph.evaluation.methods import METHODS, NEED_RATINGS, Candidate, fit
from tastegraph.model.lists.layout import Ask
from tastegraph.model.scorer import Scorer
from tastegraph.model.train import train
from tests.support import dense
from tests.support.dense import Table

_ = np.nan
USERS, ITEMS = 24, 16
EVERYONE, EVERYTHING = np.arange(USERS, dtype=np.int32), np.ones(ITEMS, bool)


def two_tastes():
    """Even users love even items and dislike odd ones; odd users the reverse. Key 0 of each has no feedback."""
    agrees = (np.arange(USERS)[:, None] + np.arange(ITEMS)) % 2 == 0
    random = np.random.default_rng(0)
    ratings = np.where(agrees, 4, 1) + random.integers(2, size=agrees.shape)
    known = random.random(agrees.shape) < 0.55
    known[0] = known[:, 0] = False
    return Table.of(np.where(known, ratings, np.nan)), agrees


TABLE, AGREES = two_tastes()
DATA = TABLE.dataset()
EVENTS = replace(TABLE, ratings=np.full(AGREES.shape, np.nan), known=TABLE.known & AGREES).dataset()


def predict_all(fitted, shape):
    users, items = np.indices(shape, np.int32).reshape(2, -1)
    return fitted.predict(users, items, np.full(len(users), np.nan)).reshape(shape)


def share_of_own_taste(lists):
    return np.mean([AGREES[user, lists[user][0]] for user in range(1, USERS)])


@pytest.fixture(scope="module", params=METHODS)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(method):
    return fit(Candidate.of(method), DATA)


def test_a_list_is_distinct_eligible_unseen_and_as_long_as_it_can_be(fitted):
    eligible = np.arange(ITEMS) % 3 > 0
    for user, shown in enumerate(fitted.top(EVERYONE, eligible, 5)):
        allowed = set(np.flatnonzero(eligible & ~TABLE.known[user]))
        assert set(shown) <= allowed
        assert len(shown) == len(set(shown)) == min(5, len(allowed))


def test_a_short_list_begins_a_long_one(fitted):
    for short, long in zip(fitted.top(EVERYONE, EVERYTHING, 2), fitted.top(EVERYONE, EVERYTHING, 6), strict=True):
        assert short.tolist() == long[:2].tolist()


def test_nothing_eligible_gives_empty_lists(fitted):
    assert [len(shown) for shown in fitted.top(EVERYONE[:2], ~EVERYTHING, 3)] == [0, 0]


def test_every_pair_gets_a_rating_within_the_scale_even_with_no_feedback(method, fitted):
    if method == "popularity":
        assert fitted.predict is None
    else:
        predicted = predict_all(fitted, AGREES.shape)
        assert ((predicted >= 1) & (predicted <= 5)).all()


def test_fitting_again_gives_the_same_lists(method, fitted):
    again = fit(Candidate.of(method), DATA).top(EVERYONE[::-1], EVERYTHING, 4)[::-1]
    assert [shown.tolist() for shown in again] == [shown.tolist() for shown in fitted.top(EVERYONE, EVERYTHING, 4)]


def test_all_but_the_yardsticks_tell_two_tastes_apart(method, fitted):
    predicted = predict_all(fitted, AGREES.shape)[1:, 1:] if fitted.predict else np.zeros((USERS - 1, ITEMS - 1))
    missing, agrees = ~TABLE.known[1:, 1:], AGREES[1:, 1:]
    gap = predicted[missing & agrees].mean() - predicted[missing & ~agrees].mean()
    assert (gap > 1) == (method not in ("popularity", "bias"))


def test_events_alone_give_lists_or_a_reason(method):
    if method in NEED_RATINGS:
        with pytest.raises(InvalidInputError, match=f"{method} needs ratings"):
            fit(Candidate.of(method), EVENTS)
        return
    fitted = fit(Candidate.of(method), EVENTS)
    assert fitted.predict is None
    assert (share_of_own_taste(fitted.top(EVERYONE, EVERYTHING, 1)) > 0.85) == (method != "popularity")


@pytest.mark.parametrize("served", ["default", "spgraph", "rit-ua"])
def test_what_is_measured_is_what_is_served(served, stored):
    data, users = stored.data, np.arange(1, 30, dtype=np.int32)
    scorer, measured = Scorer(train(data, served), data), fit(Candidate.of(served), data)
    lists = [scorer.top(scorer.profile(user), Ask(5, stored.catalogue)).keys.tolist() for user in users]
    assert [shown.tolist() for shown in measured.top(users, stored.catalogue, 5)] == lists
    pairs = users, users + 1, np.full(len(users), np.nan)
    assert measured.predict(*pairs) == pytest.approx(scorer.predict(*pairs).rating)


def test_by_rating_a_served_method_lists_its_highest_predictions(monkeypatch):
    monkeypatch.setattr(methods, "PAIRS_AT_ONCE", 5 * ITEMS)
    fitted = fit(Candidate.of("spgraph", by_rating=True), DATA)
    predicted = predict_all(fitted, AGREES.shape)
    assert fitted.ranking == "predicted rating"
    for user, shown in enumerate(fitted.top(EVERYONE, EVERYTHING, 3)):
        assert predicted[user, shown] == pytest.approx(np.sort(predicted[user, ~TABLE.known[user]])[::-1][:3])


def test_popularity_counts_users_but_not_their_dislikes():
    known = np.array([[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]], bool)
    data = Table(np.full(known.shape, np.nan), known, np.zeros(known.shape)).dataset()
    data.histories.cells.strength[data.histories.cells.item == 2] = -1
    assert fit(Candidate.of("popularity"), data).top(np.array([3]), np.ones(3, bool), 3)[0].tolist() == [1, 0, 2]


# User 0 is asked about item 2. Every user's mean is 3, so the centred rows are
#    2 -2  .     sim(u0, u1) = (2 + 4) / sqrt(8 * 5)      sim(i2, i0) = (1 - 2 + 4) / sqrt(9 * 6)
#    1 -2  1     sim(u0, u2) = (2 - 2) / sqrt(8 * 2) = 0  sim(i2, i1) = (-2 - 2 + 0) / sqrt(9 * 5) < 0
#    1  1 -2     sim(u0, u3) = (4 + 0) / sqrt(8 * 4)
#    2  0  2 -2 -2
EXAMPLE = Table.of([[5, 1, _, _, _], [4, 1, 4, _, _], [4, 4, 1, _, _], [5, 3, 5, 1, 1]])
U1, U3, I0 = 6 / 40**0.5, 4 / 32**0.5, 3 / 54**0.5
# Users 0 and 2 have the same job, and items 1 and 2 the same genre, which adds 0.1 to 0.9 of each similarity.
JOBS, GENRES = [{("job", job): 1} for job in "abac"], [{("genre", genre): 1} for genre in "xyyzz"]


def mixed(users, items):
    """(16-22), from each neighbour's similarity and centred rating."""
    total = weight = 0
    for preference, neighbours in ((0.9, users), (0.1, items)):
        similarities, centred = np.array(neighbours).T
        confidence = similarities @ similarities / similarities.sum()
        total += preference * confidence * (similarities @ centred / similarities.sum())
        weight += preference * confidence
    return 3 + total / weight


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("ubcf", {}, 3 + (U1 * 1 + U3 * 2) / (U1 + U3)),
        ("ubcf", {"top_k": 1}, 3 + 1),
        ("ibcf", {}, 5),
        ("hcf", {}, mixed([(U1, 1), (U3, 2)], [(I0, 2)])),
        ("tncf", {}, mixed([(0.9 * U1, 1), (0.9 * U3, 2), (0.1, -2)], [(0.9 * I0, 2), (0.1, -2)])),
        # Each is measured against the best neighbour, and those by attribute alone fall below 0.4 of it.
        ("mscf", {}, mixed([(1, 1), (U3 / U1, 2)], [(1, 2)])),
    ],
)
def test_each_baseline_gives_the_worked_example(name, overrides, expected):
    fitted = fit(Candidate.of(name, {"shrinkage": 0} | overrides), EXAMPLE.dataset(JOBS, GENRES))
    assert predict_all(fitted, (4, 5))[0, 2] == pytest.approx(expected, abs=1e-5)


def test_the_bias_baseline_gives_the_worked_example():
    """The mean is 3. Neither user is biased; the items are, by +-(2 + 2) / (2 + 7)."""
    predicted = predict_all(fit(Candidate.of("bias"), Table.of([[5, 1], [5, 1]]).dataset()), (2, 2))
    assert predicted[0] == pytest.approx([3 + 4 / 9, 3 - 4 / 9])


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("pearson", lambda table: dense.pearson(table.centred, table.known, 0)),
        ("ubcf", lambda table: dense.pearson(table.centred, table.known, 50)),
        ("adjusted-cosine", lambda table: dense.pearson(table.ratings - dense.item_means(table), table.known, 0)),
        ("pip", dense.pip),
        ("nhsm", dense.nhsm),
    ],
)
def test_a_prediction_takes_the_top_k_among_the_items_raters(name, formula):
    table = Table.random(3, events=0)
    similarities, checked = formula(table), 0
    predicted = predict_all(fit(Candidate.of(name, {"top_k": 3}), table.dataset()), table.known.shape)
    for user, item in np.argwhere(~table.known):
        raters = np.flatnonzero(table.known[:, item] & (similarities[user] > 1e-6))
        raters = raters[np.argsort(-similarities[user, raters])]
        weights = similarities[user, raters]
        if len(raters) > 3 and weights[2] > 1.001 * weights[3]:  # a tie could fall either way
            expected = table.means[user] + np.average(table.centred[raters[:3], item], weights=weights[:3])
            assert predicted[user, item] == pytest.approx(np.clip(expected, 1, 5), abs=1e-3)
            checked += 1
    assert checked > 100


def test_blocks_of_items_give_the_same_predictions(monkeypatch):
    fitted = fit(Candidate.of("hcf"), DATA)
    whole = predict_all(fitted, AGREES.shape)
    monkeypatch.setattr(baselines, "MOST_CELLS", 3 * ITEMS)
    assert (predict_all(fitted, AGREES.shape) == whole).all()
