"""What stands in for the scorer until there is a model: popularity for lists, and damped means for ratings."""

from collections.abc import Mapping

import numpy as np

from tastegraph.model.answers import Accounts, Predictions, Profile, Ranked, Source
from tastegraph.model.data import NOBODY, Histories, History, Trait
from tastegraph.model.lists.layout import COMING, NO_REPEATS, ONLY_REPEATS, Ask
from tastegraph.model.trends import Trends
from tastegraph.serving.charts import Chart
from tastegraph.serving.totals import Totals
from tastegraph.settings import Scale
from tastegraph.sparse.rows import Array

DAMPING = 5.0  # ratings' worth of the overall mean

_NO_KEYS, _NO_SCORES = np.zeros(0, np.int32), np.zeros(0, np.float32)


def with_seen(excluded: Array | None, history: History) -> Array:
    seen = history.item[history.seen]
    return seen if excluded is None else np.append(excluded, seen)


class Fallback:
    """Answers the same calls as `model.scorer.Scorer`."""

    def __init__(self, histories: Histories, totals: Totals, trends: Trends, scale: Scale) -> None:
        self._histories, self._totals, self._trends, self._scale = histories, totals, trends, scale

    def profile(self, key: int, history: History | None = None, traits: Mapping[Trait, float] | None = None) -> Profile:
        return Profile(key, self._histories.row(key) if history is None else history, _NO_KEYS, _NO_SCORES)

    def top(self, profile: Profile, ask: Ask) -> Ranked:
        if ask.repeats == NO_REPEATS:
            ask = ask._replace(excluded=with_seen(ask.excluded, profile.history))
        elif ask.repeats == ONLY_REPEATS:
            ask = ask._replace(
                eligible=ask.eligible & np.isin(np.arange(len(ask.eligible)), with_seen(None, profile.history))
            )
        return Chart.of(self._trends.popularity()).best(Source.POPULARITY, ask)

    def fan_of(self, item: int) -> Profile:
        return self.profile(NOBODY, History.of([item]))

    def similar_users(self, profile: Profile, n: int) -> Ranked:
        return Ranked(_NO_KEYS, _NO_SCORES, np.zeros(0, np.int8))

    def score(self, profile: Profile, items: Array, purpose: int = COMING) -> Ranked:
        return Ranked(items, self._trends.popularity()[items], np.full(len(items), Source.POPULARITY, np.int8))

    def explain(self, profile: Profile, items: Array, purpose: int = COMING) -> Accounts:
        accounts = Accounts.blank(("popularity",), len(items), 0)
        accounts.shares[:, 0] = self.score(profile, items).scores
        return accounts

    def predict(self, users: Array, items: Array, times: Array, changed: Mapping[int, Profile]) -> Predictions:
        """The item's mean, plus how far above the items' means this user rates."""
        totals = self._totals
        mean = totals.rating_sum.sum() / totals.ratings if totals.ratings else sum(self._scale) / 2
        means = (totals.rating_sum + DAMPING * mean) / (totals.rating_count + DAMPING)
        distinct, place = np.unique(users, return_inverse=True)
        leaning, counts = np.zeros((2, len(distinct)))
        for row, key in enumerate(distinct.tolist()):
            history = (changed.get(key) or self.profile(key)).history
            residuals = (history.rating - means[history.item])[~np.isnan(history.rating)]
            leaning[row], counts[row] = residuals.sum() / (len(residuals) + DAMPING), len(residuals)
        ratings = np.where(items == NOBODY, mean, means[items]) + leaning[place]
        ratings = ratings.clip(totals.lowest, totals.highest) if totals.ratings else ratings.clip(*self._scale)
        sources = np.where(counts[place] > 0, Source.HISTORY, Source.POPULARITY)
        none = np.zeros(len(users), np.int32)
        return Predictions(ratings, np.full(len(users), np.nan), np.zeros(len(users)), none, none, sources)
