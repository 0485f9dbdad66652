"""Fit the list blends to the held-out questions."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.features import Features
from tastegraph.model.holdout import Holdout
from tastegraph.model.lists import examples
from tastegraph.model.lists import signals as s
from tastegraph.model.lists.candidates import Limits
from tastegraph.model.lists.examples import Question
from tastegraph.model.lists.history import likings
from tastegraph.model.lists.measuring import best_first, knot_shares
from tastegraph.model.lists.ranker import NO_BONUS, NO_KEYS, Ranker
from tastegraph.model.lists.ranking import CANDIDATES, Scored
from tastegraph.model.lists.softmax import Sample, fit_weights
from tastegraph.model.lists.widening import widened
from tastegraph.sparse.rows import Array

LEADERS = 100
NEW_LEADERS = 30
MOST_HIDDEN_ITEMS = 1_000
QUESTIONS_AN_ITEM = 0.5


def fit_blend(ranker: Ranker, holdout: Holdout, features: Features) -> s.Blend:
    """`ranker` knows only the holdout's kept rows, and holds the weights to start from."""
    rng, fixed = np.random.default_rng(0), ranker.blend
    established = Limits(~ranker.catalogue.items.is_new, NO_KEYS, NO_BONUS, False)

    def sample_of(purpose: int, questions: Iterable[Question]) -> Sample:
        return _sample(ranker, questions, partial(ranker.candidates, purpose=purpose, limits=established), purpose)

    weights, knows_order = fixed.weights.copy(), ranker.parts.knows_order
    soon = sample_of(
        s.SOON, chain(examples.coming_picks(holdout, features), examples.newcomers(holdout, features, rng))
    )
    weights[[s.SOON, s.VERY_NEXT]] = widened(_fit_twice(soon, fixed.weights[s.SOON], LEADERS), soon, knows_order)
    if knows_order:
        very_next = sample_of(s.VERY_NEXT, examples.next_picks(holdout, features, rng))
        weights[s.VERY_NEXT, 1:] = _fit_twice(very_next, fixed.weights[s.VERY_NEXT], LEADERS)[1:]
    return fixed._replace(weights=weights, new_item_weights=_fit_new_items(ranker, holdout, features, rng))


def _fit_new_items(ranker: Ranker, holdout: Holdout, features: Features, rng: np.random.Generator) -> Array:
    hidden = rng.permutation(np.unique(holdout.of_hidden_items.cells.item))[:MOST_HIDDEN_ITEMS]

    def ask(profile: Profile) -> Scored:
        scored = ranker.given(profile, s.SOON, hidden)
        best = best_first(scored.scores, CANDIDATES)
        return scored._replace(keys=hidden[best], values=scored.values[:, best])

    sample = _sample(ranker, examples.new_items(holdout, features, rng), ask, s.SOON)
    # Every question is about the same few items, so it is their number that says how much there is to learn from.
    worth = min(1, QUESTIONS_AN_ITEM * len(hidden) / max(len(sample.sizes), 1))
    sample = sample._replace(wanted=sample.wanted * worth, knots=np.ones((len(sample.sizes), 1)))
    weights: Array = _fit_twice(sample, ranker.blend.new_item_weights[None], NEW_LEADERS)[0]
    return weights


def _fit_twice(sample: Sample, fixed: Array, leaders: int) -> Array:
    """The second fit, among the leaders alone, spends the weights on the top of the list."""
    return fit_weights(sample.leaders(fit_weights(sample, fixed), leaders), fixed)


def _sample(ranker: Ranker, questions: Iterable[Question], ask: Callable[[Profile], Scored], purpose: int) -> Sample:
    questions = list(questions)
    values = np.zeros((len(questions), s.N_SIGNALS, CANDIDATES), np.float32)
    keys = np.zeros((len(questions), CANDIDATES), np.int32)
    wanted = np.zeros(keys.shape, np.float32)
    sizes, knots, count = np.zeros(len(questions), np.int64), np.zeros((len(questions), len(s.KNOTS))), 0
    gain = np.zeros(len(ranker.catalogue), np.float32)
    for profile, answer in questions:
        scored = ask(profile)
        size = len(scored.keys)
        gain[answer.item] = np.maximum(likings(answer, ranker.parts.scale), 0) if purpose == s.SOON else 1
        found = gain[scored.keys]
        gain[answer.item] = 0
        if total := found.sum():
            # A user with many answers counts for more than one with few, but not in proportion.
            wanted[count, :size], values[count, :, :size] = found / np.sqrt(total), scored.values[:, :size]
            keys[count, :size], sizes[count], knots[count] = scored.keys, size, knot_shares(len(profile.history.item))
            count += 1
    wanted *= count / (wanted.sum() or 1)
    return Sample(keys[:count], values[:count], sizes[:count], wanted[:count], knots[:count])
