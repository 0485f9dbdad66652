import numpy as np
import pytest
from scipy.special import log_softmax

from tastegraph.graph.outlook import draw_cuts, learn_outlook, loss_slopes
from tastegraph.graph.sequences import Sequences
from tastegraph.progress import silent
from tastegraph.sparse.rows import Rows

MEMORIES = np.array([2, 10], np.float32)


def sequences_of(histories, width, places=np.arange):
    """Each history is given latest first."""
    indptr = np.cumsum([0, *map(len, histories)])
    steps = np.concatenate([places(len(history)) for history in histories])
    return Sequences(indptr, np.concatenate(histories).astype(np.int32), steps.astype(np.float32), width)


def cuts_of(sequences, count):
    ones, prior = np.ones(len(sequences.item), np.float32), np.zeros(sequences.width, np.float32)
    dice = np.random.default_rng(0).random(count + len(ones))
    return draw_cuts(sequences, ones, ones, prior, MEMORIES, np.zeros(count, np.int64), dice)


@pytest.mark.parametrize("seed", range(3))
def test_the_slopes_are_those_of_the_dense_cross_entropy(seed):
    rng, (cuts, width, rank) = np.random.default_rng(seed), (6, 9, 4)
    vectors, nudge = rng.normal(size=(2, width, 3, rank))
    pulls = rng.random((cuts, width, 3)).astype(np.float32) * [1, 1, 0]
    barred = rng.random((cuts, width)) < 0.3
    offsets, wanted = np.where(barred, -np.inf, rng.normal(size=width)), rng.random((cuts, width)) * ~barred

    def loss(vectors):
        chances = log_softmax(np.einsum("cim,ima,ja->cj", pulls, vectors, vectors[:, -1]) + offsets, axis=1)
        return -(wanted[~barred] * chances[~barred]).sum()

    slopes = loss_slopes(vectors, Rows.of(pulls.reshape(cuts, -1)), offsets, wanted)
    along = (loss(vectors + 1e-6 * nudge) - loss(vectors - 1e-6 * nudge)) / 2e-6
    assert slopes.ravel() @ nudge.ravel() == pytest.approx(along, rel=1e-4)


def test_a_cut_asks_for_the_later_items_and_gives_the_earlier_ones_fading():
    pulls, offsets, wanted = cuts_of(sequences_of([np.arange(8)], 10), 40)
    cuts = np.count_nonzero(wanted, axis=1)
    assert set(cuts) == set(range(1, 8))
    for row, cut in enumerate(cuts):
        assert np.flatnonzero(wanted[row]).tolist() == list(range(cut))
        assert np.flatnonzero(np.isinf(offsets[row])).tolist() == list(range(cut, 8))
        fading, expected = np.exp(-np.arange(8 - cut)[:, None] / MEMORIES), np.zeros((10, 3))
        expected[cut:8, :2] = fading / np.linalg.norm(fading, axis=0)
        assert pulls.matrix(30)[[row]].toarray().reshape(10, 3) == pytest.approx(expected, abs=1e-5)


def test_cells_of_one_moment_are_each_as_likely_to_be_asked_for():
    _, offsets, wanted = cuts_of(sequences_of([np.arange(8)], 8, places=np.zeros), 2_000)
    assert ((wanted > 0) != np.isinf(offsets)).all()
    assert (wanted > 0).mean(axis=0) == pytest.approx(0.5, abs=0.05)


def test_it_learns_which_way_histories_go_and_passes_that_on_to_items_outside_the_head():
    rng, width, shelves = np.random.default_rng(0), 120, 6
    # Everyone takes five items from one shelf, and then five from the next.
    shelf_of = np.arange(width + shelves) % shelves
    histories = [
        np.concatenate([rng.permutation(np.arange((user + later) % shelves, width, shelves))[:5] for later in (1, 0)])
        for user in range(1_500)
    ]
    ones, known = np.ones(10 * len(histories), np.float32), np.eye(shelves, dtype=np.float32)[shelf_of]
    _, start, end = learn_outlook(sequences_of(histories, width), ones, ones, np.arange(width), known, MEMORIES, silent)
    for shelf in range(shelves):
        scores = end[width:] @ start[shelf:width:shelves].mean(axis=0).sum(axis=0)
        assert set(np.argsort(-scores)[:2]) == {shelf, (shelf + 1) % shelves}
        assert scores[(shelf + 1) % shelves] > scores[shelf - 1] + 1
