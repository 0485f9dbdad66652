"""The papers' baselines: the hybrid prediction on similarities that were not propagated, with no fill.

No neighbour list is kept. Whole rows of similarities are worked out a block at a time, so a prediction draws on the
best K of all who rated the item, or of all that the user rated, with no cap or sampling to weaken it.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.graph.feedback import Feedback
from tastegraph.graph.measures import Comparison, comparison
from tastegraph.graph.prediction import Rule, new_predictor, predict
from tastegraph.graph.propagation import positive_k
from tastegraph.graph.similarity import AttributeMix, attribute_mix, similarity_block
from tastegraph.model.data import Dataset
from tastegraph.model.features import Side, build_features
from tastegraph.model.parameters import Parameters
from tastegraph.model.relations import attributes_of, centred_feedback
from tastegraph.sparse.blocks import run_on_threads
from tastegraph.sparse.hubs import EVERY
from tastegraph.sparse.rows import Array, Rows

MOST_CELLS = 16_000_000  # of item similarities in memory at once


class Similarities(NamedTuple):
    data: Comparison
    mix: AttributeMix | None
    threshold: float

    def rows(self, start: int, stop: int) -> Rows:
        every = similarity_block(start, stop, self.data, self.data.rows.height, self.mix)
        return positive_k(every, self.threshold) if self.threshold else every


class NearestNeighbours:
    def __init__(self, data: Dataset, p: Parameters) -> None:
        feedback, self._means = centred_feedback(data, p)
        self._rule = Rule(float(p.theta), 1.0, p.squared, float(p.damping), p.top_k or EVERY)
        self._ratings = feedback.with_values(feedback.rating)
        self._users = _similarities(data, "user", feedback, p) if p.theta > 0 else None
        self._items = _similarities(data, "item", feedback.transposed(), p) if p.theta < 1 else None

    def estimate(self, users: Array, items: Array) -> Array:
        """Each pair's rating; NaN without neighbours."""
        return np.asarray(self._answer(self._ratings, users, items)[0])

    def support(self, users: Array, items: Array) -> Array:
        """The summed similarity of each pair's neighbours, for whom an event counts as much as a rating."""
        ones = self._ratings._replace(data=np.ones_like(self._ratings.data))
        return np.asarray(self._answer(ones, users, items)[1])

    def _answer(self, ratings: Rows, users: Array, items: Array) -> Array:
        answers, n_items = np.empty((2, len(users)), np.float32), len(self._means.items)
        width = max(MOST_CELLS // n_items, 1) if self._items else n_items
        for first in (np.unique(items // width) * width).tolist():
            near = self._items.rows(first, min(first + width, n_items)) if self._items else Rows.empty(0)
            pairs = np.flatnonzero(items // width == first // width)
            pairs = pairs[np.argsort(users[pairs], kind="stable")]
            keys, starts = np.unique(users[pairs], return_index=True)
            asked = list(zip(keys.tolist(), np.split(items[pairs], starts[1:]), strict=True))
            answers[:, pairs] = np.hstack(run_on_threads(self._answer_block, len(asked), asked, ratings, near, first))
        return answers

    def _answer_block(
        self, start: int, stop: int, asked: list[tuple[int, Array]], ratings: Rows, near: Rows, first_item: int
    ) -> Array:
        nobody, theta = np.zeros(0, bool), self._rule.theta
        model = new_predictor(self._rule, self._means, near, Rows.empty(0), ratings, nobody, len(self._means.items))
        answers = []
        for user, items in asked[start:stop]:
            neighbours = self._users.rows(user, user + 1) if self._users else Rows.empty(1)
            found = predict(model, *neighbours.row(0), *ratings.row(user), items, items - first_item)
            answers.append([found.hybrid, theta * found.user_support + (1 - theta) * found.item_support])
        return np.hstack(answers)


def _similarities(data: Dataset, side: Side, feedback: Feedback, p: Parameters) -> Similarities:
    compared = comparison(
        feedback, p.user_measure if side == "user" else p.item_measure, EVERY, p.shrinkage, p.forgetting
    )
    if p.alpha == 1:
        return Similarities(compared, None, p.threshold)
    features = build_features(data)
    _, attributes = attributes_of(features.vocabulary, side, features.users if side == "user" else features.items)
    return Similarities(compared, attribute_mix(p.alpha, attributes, compared, EVERY), p.threshold)
