import numpy as np
import pytest
from scipy.special import log_softmax

from tastegraph.model.data import History
from tastegraph.model.lists.history import Memory, Picks
from tastegraph.model.signals.softmax_model import LOG_ODDS, draw_cuts, loss_gradient, softmax_vectors
from tastegraph.sparse.rows import Rows
from tastegraph.sparse.short_vectors import RANK
from tests.support.corpus import corpus_of

STEPS = np.array([2, 10])


def cuts_of(places, width, count):
    """Of one history, whose items are 0, 1, 2... from the latest back."""
    size = len(places)
    ones = np.ones(size, np.float32)
    picks = Picks(np.arange(size, dtype=np.int32), ones, ones, places.astype(np.float32), np.zeros(size, np.int32))
    memories = np.array([Memory(steps, size, 0.5, 0.5, 0) for steps in STEPS], np.float32)
    users, dice = np.zeros(count, np.int64), np.random.default_rng(0).random(count + size)
    return draw_cuts(np.array([0, size]), picks, ones, np.zeros(width, np.float32), memories, users, dice)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_is_that_of_the_dense_cross_entropy(seed):
    rng, (cuts, width, rank) = np.random.default_rng(seed), (6, 9, 4)
    vectors, nudge = rng.normal(size=(2, width, 3, rank))
    pulls = rng.random((cuts, width, 3)).astype(np.float32) * [1, 1, 0]
    barred = rng.random((cuts, width)) < 0.3
    offsets, wanted = np.where(barred, -np.inf, rng.normal(size=width)), rng.random((cuts, width)) * ~barred

    def loss(vectors):
        chances = log_softmax(np.einsum("cim,ima,ja->cj", pulls, vectors, vectors[:, -1]) + offsets, axis=1)
        return -(wanted[~barred] * chances[~barred]).sum()

    gradient = loss_gradient(vectors, Rows.of(pulls.reshape(cuts, -1)), offsets, wanted)
    along = (loss(vectors + 1e-6 * nudge) - loss(vectors - 1e-6 * nudge)) / 2e-6
    assert gradient.ravel() @ nudge.ravel() == pytest.approx(along, rel=1e-4)


def test_a_cut_asks_for_the_later_items_and_gives_the_earlier_ones_fading():
    pulls, offsets, wanted = cuts_of(np.arange(8), 10, 40)
    cuts = np.count_nonzero(wanted, axis=1)
    assert set(cuts) == set(range(1, 8))
    for row, cut in enumerate(cuts):
        assert np.flatnonzero(wanted[row]).tolist() == list(range(cut))
        assert np.flatnonzero(np.isinf(offsets[row])).tolist() == list(range(cut, 8))
        fading, expected = np.exp(-np.arange(8 - cut)[:, None] / STEPS), np.zeros((10, 3))
        expected[cut:8, :2] = fading / np.linalg.norm(fading, axis=0)
        assert pulls.matrix(30)[[row]].toarray().reshape(10, 3) == pytest.approx(expected, abs=1e-5)


def test_cells_of_one_moment_are_each_as_likely_to_be_asked_for():
    _, offsets, wanted = cuts_of(np.zeros(8), 8, 2_000)
    assert ((wanted > 0) != np.isinf(offsets)).all()
    assert (wanted > 0).mean(axis=0) == pytest.approx(0.5, abs=0.05)


def test_it_learns_which_way_histories_go_and_passes_that_on_to_items_outside_the_head(monkeypatch):
    rng, width, shelves, users = np.random.default_rng(0), 120, 6, 1_500
    monkeypatch.setattr("tastegraph.model.signals.corpus.MOST_HEAD", width)
    # Everyone takes five items from one shelf, and then five from the next. Each shelf's last item is taken once.
    taken = [
        (user, item, 60 * (5 * later + step))
        for user in range(users)
        for later in (0, 1)
        for step, item in enumerate(rng.permutation(np.arange((user + later) % shelves, width, shelves))[:5])
    ]
    taken += [(users + shelf, width + shelf, 0) for shelf in range(shelves)]
    user, item, time = np.array(taken).T
    traits = [{("shelf", f"s{key % shelves}"): 1} for key in range(width + shelves)]
    vectors = softmax_vectors(corpus_of(user, History.of(item, strength=1, time=time), traits)).learned
    vectors = vectors.reshape(width + shelves, -1, RANK)
    for shelf in range(shelves):
        scores = vectors[width:, -1] @ vectors[shelf:width:shelves, :-1].mean(axis=0).sum(axis=0) * LOG_ODDS
        assert set(np.argsort(-scores)[:2]) == {shelf, (shelf + 1) % shelves}
        assert scores[(shelf + 1) % shelves] > scores[shelf - 1] + 1
