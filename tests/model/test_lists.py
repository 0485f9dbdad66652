"""The default model's lists, on a generated catalogue: four tastes, each a series that is read in order."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tastegraph.model.answers import Source
from tastegraph.model.data import NOBODY, TAG, Dataset, Histories, History, Traits
from tastegraph.model.format import pack, unpack
from tastegraph.model.lists import examples
from tastegraph.model.lists.blend import score_items
from tastegraph.model.lists.causes import find_causes
from tastegraph.model.lists.evidence import read_history
from tastegraph.model.lists.layout import ALIKE, COMING, VERY_NEXT, Ask
from tastegraph.model.lists.ranker import CAUSES_NAMED
from tastegraph.model.metrics import Comparison
from tastegraph.model.report import objection_to
from tastegraph.model.scorer import Scorer
from tastegraph.model.signals import corpus
from tastegraph.model.signals.implicit_als import IMPLICIT_ALS
from tastegraph.model.signals.softmax_model import MEMORIES, SOFTMAX_MODEL
from tastegraph.model.splits import Holdout
from tastegraph.model.text import word_counts, words_in
from tastegraph.model.train import train
from tastegraph.model.warming import warm_kernels
from tastegraph.sparse.short_vectors import RANK

TASTES, USERS, RATED, ITEMS = 4, 600, 800, 3_000  # items from RATED on have no feedback
SERIES = RATED // TASTES
EVERYTHING = np.ones(ITEMS, bool)


def generate(item_traits=lambda item: {("genre", f"g{item % TASTES}"): 1}):
    """A user reads about 25 of their taste's series in order, likes them, and dislikes a few others."""
    rng, rows = np.random.default_rng(0), []
    for user in range(USERS):
        read = (rng.integers(SERIES) + rng.choice([1, 2, 4], 25, p=[0.7, 0.2, 0.1]).cumsum()) % SERIES
        others = rng.choice(SERIES, 3, replace=False) * TASTES + (user + 1) % TASTES
        rows += [(user, item, rng.integers(1, 3), 0) for item in others]
        rows += [(user, n * TASTES + user % TASTES, rng.integers(4, 6), 3600 * day) for day, n in enumerate(read, 1)]
    users, items, ratings, times = np.array(rows).T
    return Dataset(
        Histories.of(users, History.of(items, ratings, time=times), USERS),
        Traits.of(((user, {("club", f"c{user % TASTES}"): 1}) for user in range(USERS)), USERS),
        Traits.of(((item, item_traits(item)) for item in range(ITEMS)), ITEMS),
    )


@pytest.fixture(scope="module", autouse=True)
def few_questions():
    """Answering them is most of a small training's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "MOST_QUESTIONS", 300)
        patch.setattr(examples, "MOST_SCORED", 300)
        yield


@pytest.fixture(scope="module")
def data():
    return generate()


@pytest.fixture(scope="module")
def model(data):
    """With a head smaller than the catalogue, as at scale, and through the stored form."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "MOST_HEAD", 600)
        info, arrays = pack(train(data))
    return unpack(json.loads(json.dumps(info, allow_nan=False)), arrays)


@pytest.fixture
def scorer(model, data):
    return Scorer(model, data, 0.05)


def visitor(scorer, traits=None, **columns):
    return scorer.profile(NOBODY, History.of(**columns), traits or {})


def similar_items(scorer, item, n):
    return scorer.top(scorer.fan_of(item), Ask(n, EVERYTHING, purpose=ALIKE)).keys


def test_the_model_beats_popularity_on_its_held_out_rows(model):
    scores = model.report["validation"]["ndcg"]
    assert scores["model"] > 0.5 > 10 * scores["baseline"] and model.objection is None


def test_the_next_horizon_follows_the_order_in_which_others_went_on(scorer):
    def hits(times, step):
        firsts = range(0, RATED - 100, 7)
        reads = [[first + TASTES * n for n in range(1, 5)] for first in firsts]
        readers = [visitor(scorer, item=read, rating=5, time=times) for read in reads]
        tops = [scorer.top(reader, Ask(2, EVERYTHING, purpose=VERY_NEXT)).keys for reader in readers]
        return np.mean([first + TASTES * step in top for first, top in zip(firsts, tops, strict=True)])

    assert hits([1, 2, 3, 4], step=5) > 0.7 > 0.2 > hits([1, 2, 3, 4], step=0)


@pytest.mark.parametrize("purpose", [COMING, VERY_NEXT])
def test_a_score_is_the_same_in_any_list_in_rank_and_in_its_reasons(scorer, purpose):
    narrow = np.arange(ITEMS) % 97 == 0
    for user in range(0, USERS, 25):
        profile = scorer.profile(user)
        for eligible in (EVERYTHING, narrow):
            top = scorer.top(profile, Ask(20, eligible, purpose=purpose))
            assert top.keys[:5].tolist() == scorer.top(profile, Ask(5, eligible, purpose=purpose)).keys.tolist()
            assert np.diff(top.scores).max() < 1e-5 and len(set(top.keys)) == 20
            assert scorer.score(profile, top.keys, purpose).scores == pytest.approx(top.scores, abs=1e-4)
            signals, shares, counts, causes, portions = scorer.explain(profile, top.keys, purpose)
            assert shares.sum(axis=1) == pytest.approx(top.scores, abs=1e-4)
            assert portions.sum(axis=2)[counts > 0] == pytest.approx(shares[counts > 0], abs=1e-4)
            assert (np.diff(abs(portions[:, :, :-1])) <= 0).all()
            named = np.arange(CAUSES_NAMED) < counts[:, :, None]
            named[:, np.isin(signals, list(scorer.feature_namers))] = False
            assert named.any() and set(causes[named]) <= set(profile.history.item)


def test_the_vector_signals_and_their_causes_agree_with_the_dense_formulas(model, data):
    weights = {name: np.zeros_like(own) for name, own in model.list_weights.items()}
    weights[IMPLICIT_ALS.name][..., 0] = weights[SOFTMAX_MODEL.name][..., 0] = 1
    scorer = Scorer(replace(model, list_weights=weights), data)
    own, times, others = np.array([8, 12, 16]), [1, 2, 3], np.arange(20, 60, 4, dtype=np.int32)
    accounts = scorer.explain(visitor(scorer, item=own, rating=5, time=times), others)

    vectors = np.zeros((ITEMS, model.lists.vectors.shape[1]))
    vectors[model.lists.known] = model.lists.vectors
    als, softmax = (
        vectors[:, model.lists.vector_columns[signal.name] :].reshape(ITEMS, -1, RANK)
        for signal in (IMPLICIT_ALS, SOFTMAX_MODEL)
    )
    by_als = als[others, 0] @ als[own, 0].T / np.linalg.norm(als[own, 0].sum(axis=0))
    pulls = np.exp(-np.array([2, 1, 0]) / [[memory.steps] for memory in MEMORIES])
    pulls /= np.linalg.norm(pulls, axis=1, keepdims=True)
    by_softmax = np.einsum("mo,oma,ia->io", pulls, softmax[own, : len(MEMORIES)], softmax[others, len(MEMORIES)])
    for signal, expected in ((IMPLICIT_ALS, by_als), (SOFTMAX_MODEL, by_softmax)):
        place = accounts.signals.index(signal.name)
        assert accounts.shares[:, place] == pytest.approx(expected.sum(axis=1), abs=1e-4)
        by_item = accounts.causes[:, place, :3].argsort(axis=1)
        assert np.take_along_axis(accounts.portions[:, place], by_item, 1) == pytest.approx(expected, abs=1e-3)


def test_the_edge_signals_agree_with_the_dense_formula(model, data):
    """Three picks are so few that every edge is followed."""
    weights = {name: np.zeros_like(own) for name, own in model.list_weights.items()}
    weights["taken_together"][:, :, 0] = 2, 3
    scorer, own = Scorer(replace(model, list_weights=weights), data), model.lists.known[:3]
    first, height = model.lists.edge_rows["taken_together"]
    sums = model.lists.edges.matrix(ITEMS)[first : first + height].toarray()[own].sum(axis=0)
    others = np.setdiff1d(np.arange(RATED, dtype=np.int32), own)
    values = sums[others] / abs(sums[others]).max()
    scores = scorer.score(visitor(scorer, item=np.sort(own), rating=5), others).scores
    assert scores == pytest.approx(2 * values + 3 * np.sign(values) * np.sqrt(abs(values)), abs=1e-3)


@pytest.mark.parametrize("n", [1, 10, 1_000])
def test_exclusions_hold_and_a_list_is_short_only_when_too_few_are_eligible(scorer, n):
    rng = np.random.default_rng(n)
    for user, share in enumerate((0, 0.002, 0.05, 0.5, 1) * 4):
        profile, eligible = scorer.profile(user), rng.random(ITEMS + 50) < share
        excluded = rng.integers(0, ITEMS, 300, np.int32)
        allowed = set(np.flatnonzero(eligible)) - set(excluded) - set(profile.history.item)
        keys = scorer.top(profile, Ask(n, eligible, excluded)).keys
        assert set(keys) <= allowed and len(set(keys)) == len(keys) == min(n, len(allowed))


def test_a_boost_reaches_items_that_no_edge_leads_to(scorer, model):
    obscure = np.array([model.lists.known[-1], ITEMS - 1])
    bonus = np.zeros(ITEMS, np.float32)
    bonus[obscure] = 50
    assert set(scorer.top(visitor(scorer), Ask(2, EVERYTHING, bonus=bonus)).keys) == set(obscure)


def test_purchases_count_for_more_than_views(scorer):
    view, purchase = 0.2 * np.log(2), 2 * np.log(2)
    shopper = visitor(scorer, item=[40, 41, 44, 45], strength=[view, purchase] * 2, seen=[False, True] * 2)
    assert set(scorer.top(shopper, Ask(5, EVERYTHING)).keys % TASTES) == {1}


@pytest.mark.parametrize("feedback", [{"rating": [5, 5, 1]}, {"strength": [1, 1, -1]}], ids=["rating", "dislike"])
def test_a_lowest_rating_or_a_dislike_lowers_that_items_neighbours(scorer, feedback):
    neighbours = similar_items(scorer, 401, 5)
    before = visitor(scorer, item=[0, 4], time=[1, 2], **{name: cells[:2] for name, cells in feedback.items()})
    after = visitor(scorer, item=[0, 4, 401], time=[1, 2, 3], **feedback)
    assert (scorer.score(after, neighbours).scores < scorer.score(before, neighbours).scores).all()


@pytest.mark.parametrize("trait", [("club", "c2"), (TAG, "G2")])
def test_a_newcomer_is_served_by_an_attribute_or_by_a_tag_that_names_a_genre(scorer, trait):
    top = scorer.top(visitor(scorer, {trait: 1}), Ask(10, EVERYTHING))
    assert set(top.keys % TASTES) == {2} and set(top.sources) == {Source.ATTRIBUTES}
    assert set(scorer.top(visitor(scorer), Ask(10, EVERYTHING)).sources) == {Source.POPULARITY}


def test_an_item_added_after_training_has_similar_items_and_ranks_with_its_kind(scorer):
    added = np.array([ITEMS + 10, ITEMS + 11], np.int32)
    for taste, key in enumerate(added.tolist()):
        scorer.update_item(key, {("genre", f"g{taste}"): 1})
    assert set(similar_items(scorer, ITEMS + 11, 10) % TASTES) == {1}
    for user in (0, 1, 4, 5):
        assert scorer.score(scorer.profile(user), added).scores.argmax() == user % TASTES


def test_a_new_item_with_only_a_title_goes_to_those_who_liked_its_namesakes():
    titles = [f"Saga {item % TASTES}, part {item + 10}" for item in range(RATED)]
    data = replace(generate(lambda _: {}), words=word_counts(titles))
    scorer, added = Scorer(train(data), data), np.array([ITEMS, ITEMS + 1], np.int32)
    scorer.update_item(ITEMS, {}, "Saga 0")
    scorer.update_item(ITEMS + 1, {}, "SAGA \uff11: the return")  # a full-width 1
    for user in (0, 1, 4, 5):
        assert scorer.score(scorer.profile(user), added).scores.argmax() == user % TASTES


@pytest.mark.parametrize("share", [0, 0.02, 0.25])
def test_new_items_get_their_share_of_places_and_go_to_those_whom_they_suit(model, data, share):
    scorer, visible = Scorer(model, data, share), np.arange(ITEMS) < RATED + 200
    scorer.visible = visible
    lists = np.array([scorer.top(scorer.profile(user), Ask(10, visible)).keys for user in range(USERS)])
    users, places = np.nonzero(lists >= RATED)
    assert len(users) / lists.size == pytest.approx(share, rel=0.2)
    assert np.count_nonzero(lists[users, places] % TASTES != users % TASTES) <= 0.1 * len(users)
    assert len(set(lists[users, places])) >= min(len(users) // 4, 100)


def test_meaningless_attributes_cost_neither_accuracy_nor_coverage():
    rng = np.random.default_rng(1)

    def measure(data):
        model = train(data)
        scorer = Scorer(model, data)
        covered = {key for user in range(USERS) for key in scorer.top(scorer.profile(user), Ask(10, EVERYTHING)).keys}
        return np.array([model.report["validation"]["ndcg"]["model"], len(covered)])

    noisy = generate(lambda _: {("size", f"s{rng.integers(3)}"): 1, (TAG, f"t{rng.integers(50)}"): 1})
    assert (measure(noisy) > 0.98 * measure(generate(lambda _: {}))).all()


def test_the_same_rows_give_the_same_model_in_any_order_and_on_one_thread(data, monkeypatch):
    expected = pack(train(data))[1]
    order = np.random.default_rng(0).permutation(len(data.histories.users))
    shuffled = Histories.of(data.histories.users[order], data.histories.cells.take(order), USERS)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    for name, array in pack(train(replace(data, histories=shuffled)))[1].items():
        np.testing.assert_allclose(array, expected[name], atol=1e-3, err_msg=name)


def test_no_held_out_row_stays_among_the_kept_and_the_held_are_the_latest(data):
    holdout = Holdout.of(data, seed=0)
    rows, kept, hidden = holdout.log.rows, holdout.kept.histories, holdout.of_hidden_items.rows
    assert holdout.is_timed and rows.time[holdout.held].min() > kept.cells.time.max()
    assert len(holdout.hidden_users) and not np.isin(holdout.hidden_users, kept.users).any()
    assert len(hidden.item) and not np.isin(hidden.item, kept.cells.item).any()


def test_only_a_clear_loss_on_enough_rows_or_a_non_finite_value_keeps_a_model_from_serving(model):
    errors = np.random.default_rng(0).normal(size=1_000)

    def objection(factor, rows):
        return objection_to(model, {"rmse": Comparison.of_errors(errors[:rows] * factor, errors[:rows])})

    assert "clearly worse" in objection(1.5, 1_000) and "bias baseline" in objection(1.5, 1_000)
    assert objection(1.5, 20) is None and objection(1.01, 1_000) is None and objection(0.5, 1_000) is None
    assert "vectors" in objection_to(replace(model, lists=replace(model.lists, vectors=np.array([0, np.inf]))), {})


def test_warming_loads_the_very_list_kernels_that_a_model_needs(scorer):
    warm_kernels()
    scorer.warm()
    similar_items(scorer, 0, 1)
    assert len(score_items.signatures) == len(read_history.signatures) == len(find_causes.signatures) == 1


@pytest.mark.parametrize("timed_users", [3, 100], ids=["a few live posts", "a sixth of the rows"])
def test_times_on_some_rows_alone_do_no_harm(data, timed_users):
    """The timed rows are on the least popular items, so what is learned from order says nothing of the busiest."""
    cells, users = data.histories.cells, data.histories.users
    tail = (users < timed_users) & (cells.time > 0)
    rows = cells._replace(item=np.where(tail, cells.item + RATED, cells.item), time=np.where(tail, cells.time, np.nan))
    mixed = replace(data, histories=Histories.of(users, rows, USERS))
    model = train(mixed)
    scorer = Scorer(model, mixed)
    tops = {user: scorer.top(scorer.profile(user), Ask(10, EVERYTHING)) for user in range(0, USERS, 7)}
    assert ("comes_next" in model.lists.signals) == (timed_users == 100)
    assert max(top.scores.max() for top in tops.values()) < 50
    assert np.mean([top.keys % TASTES == user % TASTES for user, top in tops.items()]) > 0.95


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("Amélie (2001): L'ÉTÉ", {"amélie", "2001", "l", "été"}),
        ("进击的巨人2", {"进击", "击的", "的巨", "巨人", "2"}),
        ("दाल वाला", {"दाल", "वाला"}),
        ("🎬 …", set()),
    ],
)
def test_titles_split_into_words_with_or_without_spaces(title, words):
    assert set(words_in(title)) == words


def test_feedback_that_is_all_of_one_moment_still_makes_a_good_model(data):
    cells = data.histories.cells
    model = train(replace(data, histories=data.histories._replace(cells=cells._replace(time=0 * cells.time))))
    scores = model.report["validation"]["ndcg"]
    assert model.objection is None and scores["model"] > 10 * scores["baseline"]
