"""The lists that a shop can make without a model, which a replay sets beside ours."""

import numpy as np
import scipy.sparse as sp

from tastegraph.evaluation.replaying import Lister, Question
from tastegraph.model.data import Dataset
from tastegraph.model.feedback import TAKES
from tastegraph.model.liking import LikingScale, is_liked
from tastegraph.model.lists.history import all_picks
from tastegraph.model.trends import ALL_TIME, WEEK, Trends
from tastegraph.sparse.products import top_product
from tastegraph.sparse.rows import Array, Rows, largest

DEPTH = 300  # of a history; a crawler's would otherwise cost its square
COMPANIONS = 200  # kept for an item
LATEST_ITEMS = 50  # from which co-occurrence starts, outside a visit
MEANINGS = (
    "best-sellers: what most people took lately; a sale counts half after a week.",
    "co-occurrence: what people who took the user's latest items also took.",
    "habits: what the user has taken most often, then most lately.",
)


class SimpleLists:
    """Like the model, they learn from the training rows and follow the trends. Best-sellers fill a short list."""

    def __init__(self, data: Dataset) -> None:
        self._scale = LikingScale.of(data.histories.cells)
        self.trends = Trends(data.histories, data.n_items, self._scale)
        self._companions = _companions(data, self._scale)
        self._selling = np.zeros(0, np.int32)
        self.listers: dict[str, Lister] = {
            "best-sellers": self._filled,
            "co-occurrence": lambda question: self._filled(question, self._co_occurring(question)),
            "habits": lambda question: self._filled(question, self._habitual(question)),
        }

    def _co_occurring(self, question: Question) -> Array:
        """The companions of the present visit's items, or else of the latest."""
        liked = question.history.take(is_liked(question.history, self._scale))
        in_visit = liked.item[np.isin(liked.item, question.visit)]
        rows = self._companions[in_visit if len(in_visit) else liked.item[np.argsort(-liked.time)[:LATEST_ITEMS]]]
        items, places = np.unique(rows.indices, return_inverse=True)
        return np.asarray(items[np.argsort(-np.bincount(places, rows.data), kind="stable")])

    def _habitual(self, question: Question) -> Array:
        liked = question.history.take(is_liked(question.history, self._scale))
        return np.asarray(liked.item[np.lexsort((-liked.time, -liked.habit[:, TAKES].astype(int)))])

    def _filled(self, question: Question, *leading: Array) -> Array:
        trends, ask = self.trends, question.ask
        if trends.changed != set():
            selling = largest(trends.counts[WEEK] + trends.counts[ALL_TIME] / 1e6, len(ask.eligible))
            self._selling, trends.changed = selling[ask.eligible[selling]], set()
        enough = ask.n + len(ask.excluded)
        items = np.concatenate([*(own[ask.eligible[own]][:enough] for own in leading), self._selling[:enough]])
        return np.array(list(dict.fromkeys(items[~np.isin(items, ask.excluded)].tolist()))[: ask.n], np.int32)


def _companions(data: Dataset, scale: LikingScale) -> sp.csr_array:
    """For each item, the others with the highest cosine between the sets of people who took them."""
    indptr, picks = all_picks(data.histories, scale, DEPTH)
    taken = Rows(indptr, picks.item, np.ones(len(picks.item), np.float32)).where(picks.liking > 0)
    by_item = Rows.of(taken.matrix(data.n_items).T).normalised(2)
    by_user = Rows.of(by_item.matrix(data.n_users).T)
    return sp.csr_array(top_product(by_item, by_user, data.n_items, COMPANIONS, diagonal=False).matrix(data.n_items))
