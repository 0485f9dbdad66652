"""Widening, on questions whose answers are known: 20 hits that all users share, and 180 items that suit a few each."""

import numpy as np
import pytest

from tastegraph.model.lists import signals as s
from tastegraph.model.lists.fixed import as_table
from tastegraph.model.lists.softmax import Sample
from tastegraph.model.lists.widening import widened

QUESTIONS, ITEMS, HITS = 300, 200, 20
CROWDED = np.array([as_table({s.POPULARITY: (0.0, 0.9), s.AUDIENCE: (0.5, 0.0)})] * len(s.KNOTS))


def sample(only_hits_are_wanted):
    is_hit = np.arange(ITEMS) < HITS
    suits = (np.random.default_rng(0).random((QUESTIONS, ITEMS)) < 0.03) & ~is_hit
    values = np.zeros((QUESTIONS, s.N_SIGNALS, ITEMS), np.float32)
    values[:, s.POPULARITY], values[:, s.AUDIENCE], values[:, s.TAKEN] = is_hit, suits, suits
    wanted = (is_hit | (suits & (not only_hits_are_wanted))).astype(np.float32)
    knots = np.eye(len(s.KNOTS))[np.full(QUESTIONS, 2)]
    return Sample(np.tile(np.arange(ITEMS), (QUESTIONS, 1)), values, np.full(QUESTIONS, ITEMS), wanted, knots)


def covered(questions, weights):
    return len(np.unique(questions.leaders(weights, 10).keys))


def test_crowded_lists_are_widened_for_the_histories_that_have_them():
    questions = sample(only_hits_are_wanted=False)
    weights = widened(CROWDED, questions, knows_order=True)
    assert covered(questions, CROWDED) <= HITS and covered(questions, weights) > 0.9 * ITEMS
    assert (weights[[0, 3, 4]] == CROWDED[[0, 3, 4]]).all()


def test_lists_stay_crowded_where_wider_ones_would_be_wrong():
    questions = sample(only_hits_are_wanted=True)
    assert questions.leaders(widened(CROWDED, questions, knows_order=True), 10).wanted.mean() > 0.97


@pytest.mark.parametrize(("count", "widens"), [(100, False), (2_000, True)])
def test_a_wide_lead_is_spent_on_coverage_only_when_many_lists_show_it(count, widens):
    questions = Sample(*(column[np.arange(count) % QUESTIONS] for column in sample(only_hits_are_wanted=False)))
    is_hit, suits = questions.values[:, s.POPULARITY].copy(), questions.values[:, s.AUDIENCE]
    questions.wanted[:] = is_hit + 0.85 * suits  # widening costs about a tenth
    questions.values[:, s.TASTE] = is_hit
    questions.values[:, s.POPULARITY] = questions.values[:, s.TAKEN] = (questions.wanted == 0) * 0.1
    questions.values[:, s.TAKEN] *= np.random.default_rng(1).random((count, ITEMS))
    by_taste = np.array([as_table({s.TASTE: (1.0, 0.0), s.AUDIENCE: (0.5, 0.0)})] * len(s.KNOTS))
    assert (covered(questions, widened(by_taste, questions, knows_order=True)) > HITS) == widens
