"""The one scoring path: a model joined to the data as it is now."""

from collections.abc import Mapping

import numpy as np

from tastegraph.errors import ConflictError
from tastegraph.model.answers import Accounts, Horizon, Predictions, Profile, Ranked, Source
from tastegraph.model.data import NOBODY, Dataset, History, Trait, Traits
from tastegraph.model.features import Features
from tastegraph.model.lists.candidates import Limits
from tastegraph.model.lists.exposure import Exposure
from tastegraph.model.lists.ranker import NO_BONUS, NO_KEYS, Ranker
from tastegraph.model.lists.reasons import explain
from tastegraph.model.lists.signals import ALIKE, SOON, VERY_NEXT
from tastegraph.model.lists.warming import warm_list_kernels
from tastegraph.model.model import Model
from tastegraph.model.ratings.predictor import RatingPredictor
from tastegraph.model.ratings.warming import warm_rating_kernels
from tastegraph.sparse.rows import Array

PURPOSES = {"soon": SOON, "next": VERY_NEXT}
Description = tuple[Mapping[Trait, float], str | None]  # an item's traits and title


def warm_kernels() -> None:
    """Load or compile every kernel that serving calls."""
    warm_list_kernels()
    warm_rating_kernels()


class Scorer:
    """For one thread at a time. The data may be newer or older than the model."""

    def __init__(self, model: Model, data: Dataset, new_item_share: float = 0.0) -> None:
        self.model, self.data, self._new_item_share = model, data, new_item_share
        self._features = features = Features.of(model.vocabulary, data)
        self._ranker = Ranker(model.lists, model.list_blend, features)
        self._erased = np.zeros(model.neighbourhood.user_neighbours.height, bool)
        self._ratings = None
        if model.ratings:
            self._ratings = RatingPredictor(model.ratings, model.neighbourhood, data.histories, features, self._erased)
        self._descriptions: dict[int, Description] = {}  # of items, where they differ from the data's
        self._changed_items: dict[int, Description] = {}
        self._offered: Array | None = np.ones(data.n_items, bool)

    def warm(self) -> None:
        visitor = self.profile(NOBODY)
        self.explain(visitor, self.top(visitor, 1, np.ones(self.data.n_items, bool)).keys)
        self.similar_users(visitor, 1)
        if self._ratings:
            self.predict(np.full(1, NOBODY), np.full(1, NOBODY), np.zeros(1), {NOBODY: visitor})

    def profile(self, key: int, history: History | None = None, traits: Mapping[Trait, float] | None = None) -> Profile:
        """A user as the data has them, but for the history or traits given."""
        features = self._features.users.row(key) if traits is None else self.model.vocabulary.encode_one("user", traits)
        return Profile(int(key), self.data.histories.row(key) if history is None else history, *features)

    def update_item(self, key: int, traits: Mapping[Trait, float], title: str | None = None) -> None:
        stored = self.data.item_traits.row(key), self._features.title_of(key)
        # Most updates touch only what filters read, such as the stock.
        if (traits, title) != self._descriptions.get(key, stored):
            self._descriptions[key] = self._changed_items[key] = traits, title

    def offer(self, visible: Array) -> None:
        """Say which items exist and are not hidden. The new ones among them get their share of list places."""
        self._offered = visible

    def erase_user(self, key: int) -> None:
        self._erased[key : key + 1] = True

    def top(
        self,
        profile: Profile,
        n: int,
        eligible: Array,
        excluded: Array | None = None,
        *,
        horizon: Horizon = "soon",
        bonus: Array | None = None,
        repeats: bool = False,
    ) -> Ranked:
        """The best `n` eligible items, with `bonus` added to their scores. Seen items need `repeats`."""
        return self._ready().top(profile, PURPOSES[horizon], _limits(eligible, excluded, bonus, repeats), n)

    def score(self, profile: Profile, items: Array, horizon: Horizon = "soon") -> Ranked:
        """The scores that `top` would give these items, in the caller's order."""
        return Ranked(*self._ready().given(profile, PURPOSES[horizon], items)[:3])

    def explain(self, profile: Profile, items: Array, horizon: Horizon = "soon") -> Accounts:
        return explain(self._ready(), profile, PURPOSES[horizon], items)

    def predict(
        self, users: Array, items: Array, times: Array, changed: Mapping[int, Profile] | None = None
    ) -> Predictions:
        """Keys may be NOBODY, and times NaN. `changed` overrides the data for its users."""
        if self._ratings is None:
            raise ConflictError("This model was trained on no ratings, so it predicts none. Add some and retrain.")
        self._ready()
        return self._ratings.predict(users, items, times, changed or {})

    def similar_items(
        self, item: int, n: int, eligible: Array, excluded: Array | None = None, *, bonus: Array | None = None
    ) -> Ranked:
        """The list for a visitor who liked this item alone, without the pull of popularity."""
        ranker = self._ready()
        fan = self.profile(NOBODY, History.of([item], strength=self.model.lists.scale.typical_strength))
        similar = ranker.top(fan, ALIKE, _limits(eligible, excluded, bonus, False), n)
        if ranker.catalogue.items.is_new[item]:
            return similar._replace(sources=np.maximum(similar.sources, np.int8(Source.ATTRIBUTES)))
        return similar

    def similar_users(self, profile: Profile, n: int) -> Ranked:
        neighbourhood = self.model.neighbourhood
        users, similarities = neighbourhood.user_neighbours.row(profile.key)
        source = Source.HISTORY if len(users) and len(profile.history.item) else Source.ATTRIBUTES
        if not len(users):
            users, similarities = neighbourhood.walk_from_features(
                "user", profile.features, profile.feature_weights, "user"
            )
        shown = np.flatnonzero(~self._erased[users] & (users != profile.key))[:n]
        return Ranked(users[shown], similarities[shown], np.full(len(shown), source, np.int8))

    def _ready(self) -> Ranker:
        """The ranker, once the changes to items have reached it. They wait so that many cost as little as one."""
        ranker = self._ranker
        if self._changed_items:
            keys = np.array(list(self._changed_items))
            traits, titles = zip(*self._changed_items.values(), strict=True)
            features = self.model.vocabulary.encode("item", Traits.of(enumerate(traits), len(keys)))
            ranker.catalogue.describe(keys, features, titles)
            if self._ratings:
                self._ratings.update_items(keys, features)
            self._changed_items = {}
        if self._offered is not None:
            ranker.catalogue.cover(len(self._offered))
            new_items = np.flatnonzero(self._offered & ranker.catalogue.items.is_new[: len(self._offered)])
            ranker.exposure, self._offered = Exposure(new_items.astype(np.int32), float(self._new_item_share)), None
        return ranker


def _limits(eligible: Array, excluded: Array | None, bonus: Array | None, repeats: bool) -> Limits:
    return Limits(eligible, NO_KEYS if excluded is None else excluded, NO_BONUS if bonus is None else bonus, repeats)
