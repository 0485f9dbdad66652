"""The one scoring path: a model joined to the data as it is now."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from tastegraph.errors import ConflictError
from tastegraph.model.answers import Accounts, Predictions, Profile, Ranked, Source
from tastegraph.model.data import NOBODY, Dataset, History, Trait, Traits
from tastegraph.model.features import Feature, Features
from tastegraph.model.lists.blend import Scored
from tastegraph.model.lists.exposure import NO_LIFTS, is_usual, lifts
from tastegraph.model.lists.layout import ALIKE, COMING, FROM_ATTRIBUTES, FROM_TAGS, ONLY_REPEATS, Ask
from tastegraph.model.lists.ranker import Ranker
from tastegraph.model.model import Model
from tastegraph.model.ratings.predictor import RatingPredictor
from tastegraph.model.signals.kinds import Match, Spread
from tastegraph.model.signals.new_items import NEW_ITEM
from tastegraph.model.signals.trending import POPULARITY
from tastegraph.model.terms import ATTRIBUTES, Descriptions, code_of
from tastegraph.model.text import word_counts
from tastegraph.model.trends import Trends
from tastegraph.sparse.rows import Array

type Description = tuple[Mapping[Trait, float], str]  # an item's traits and text


def ranker_of(model: Model, data: Dataset) -> Ranker:
    descriptions = Descriptions.of(model.vocabulary, data.item_traits, data.words)
    trends = Trends(data.histories, data.n_items, model.lists.scale)
    return Ranker(model.lists, model.list_weights, model.vocabulary.is_of_users, descriptions, trends)


class Scorer:
    """For one thread at a time. The data may be newer or older than the model. The caller keeps `trends` up to date."""

    def __init__(self, model: Model, data: Dataset, new_item_share: float = 0.0) -> None:
        self.model, self.data, self._new_item_share = model, data, new_item_share
        self._features = features = Features.of(model.vocabulary, data)
        self._ranker = ranker_of(model, data)
        self.trends = self._ranker.trends
        self._erased = np.zeros(model.neighbourhood.user_neighbours.height, bool)
        self._ratings = None
        if model.ratings:
            self._ratings = RatingPredictor(model.ratings, model.neighbourhood, data.histories, features, self._erased)
        self._feature_of_code: dict[int, Feature] = {}
        self._learn_codes(data.item_traits)
        self._descriptions: dict[int, Description] = {}  # of the items that were written since the data
        self._changed_items: dict[int, Description] = {}
        self.visible = np.ones(data.n_items, bool)  # the new items among these get their share of list places

    def warm(self) -> None:
        visitor = self.profile(NOBODY)
        self.explain(visitor, self.top(visitor, Ask(1, self.visible)).keys)
        self.similar_users(visitor, 1)
        if self._ratings:
            self.predict(np.full(1, NOBODY), np.full(1, NOBODY), np.zeros(1), {NOBODY: visitor})

    def profile(self, key: int, history: History | None = None, traits: Mapping[Trait, float] | None = None) -> Profile:
        """A user as the data has them, but for the history or traits given."""
        features = self._features.users.row(key) if traits is None else self.model.vocabulary.encode_one("user", traits)
        return Profile(int(key), self.data.histories.row(key) if history is None else history, *features)

    def update_item(self, key: int, traits: Mapping[Trait, float], text: str = "") -> None:
        # Most updates touch only what filters read, such as the stock.
        if (traits, text) != self._descriptions.get(key):
            self._descriptions[key] = self._changed_items[key] = traits, text

    def erase_user(self, key: int) -> None:
        self._erased[key : key + 1] = True

    def top(self, profile: Profile, ask: Ask) -> Ranked:
        ranker = self._ready()
        scored = ranker.top(profile, ask)
        found = Ranked(*scored[:3])
        if ask.repeats == ONLY_REPEATS:
            return found
        keys, amounts = self._lifts(profile, ask.purpose, scored if is_usual(ask, self.visible) else None)
        if not len(keys):
            return found
        lifted = ranker.given(profile, ask.purpose, keys)
        scores = lifted.scores + amounts + (ask.bonus[keys] if len(ask.bonus) else 0)
        whole = Ranked(*map(np.concatenate, zip((keys, scores, lifted.sources), found, strict=True)))
        is_excluded, is_twice = (
            (own[:, None] == other).any(axis=1) for own, other in ((keys, ask.excluded), (found.keys, keys))
        )
        allowed = np.concatenate([ask.eligible[keys] & ~is_excluded, ~is_twice])
        order = np.argsort(-whole.scores, kind="stable")
        order = order[allowed[order]][: ask.n]
        return Ranked(*(column[order] for column in whole))

    def score(self, profile: Profile, items: Array, purpose: int = COMING) -> Ranked:
        """The scores that `top` would give these items, in the caller's order."""
        lift = self.lift_of(profile, purpose, items)
        keys, scores, sources = self._ready().given(profile, purpose, items)[:3]
        return Ranked(keys, scores + lift, sources)

    def explain(self, profile: Profile, items: Array, purpose: int = COMING) -> Accounts:
        lift = self.lift_of(profile, purpose, items)
        accounts = self._ready().explain(profile, purpose, items)
        if lift.any():
            accounts.shares[:, accounts.signals.index(NEW_ITEM.name)] += lift
        # A regression's constant says how popular an item is, whoever the user may be.
        for name, reading in self.model.lists.of_kind(Spread):
            if reading.start == FROM_ATTRIBUTES and POPULARITY.name in accounts.signals:
                own, popularity = accounts.signals.index(name), accounts.signals.index(POPULARITY.name)
                named = accounts.portions[:, own].sum(axis=1)
                accounts.shares[:, popularity] += accounts.shares[:, own] - named
                accounts.shares[:, own] = named
        return accounts

    @cached_property
    def feature_namers(self) -> dict[str, Callable[[int], Feature]]:
        """By signal, what a cause in `explain` stands for. The causes of the other signals are items."""
        lists, features = self.model.lists, self.model.vocabulary.features
        return {name: self._feature_of_term for name, own in lists.of_kind(Match) if own.channel == ATTRIBUTES} | {
            name: features.__getitem__
            for name, own in lists.of_kind(Spread)
            if own.start in (FROM_ATTRIBUTES, FROM_TAGS)
        }

    def fan_of(self, item: int) -> Profile:
        """A visitor who liked this item alone. With the purpose ALIKE, their list is the item's similar ones."""
        return self.profile(NOBODY, History.of([item], strength=self.model.lists.scale.typical_strength, time=0.0))

    def predict(
        self, users: Array, items: Array, times: Array, changed: Mapping[int, Profile] | None = None
    ) -> Predictions:
        """Keys may be NOBODY, and times NaN. `changed` overrides the data for its users."""
        if self._ratings is None:
            raise ConflictError("This model was trained on no ratings, so it predicts none. Add some and retrain.")
        self._ready()
        return self._ratings.predict(users, items, times, changed or {})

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

    def _lifts(self, profile: Profile, purpose: int, usual: Scored | None = None) -> tuple[Array, Array]:
        if purpose == ALIKE:
            return NO_LIFTS
        return lifts(self._ready(), profile, purpose, self.visible, self._new_item_share, usual)

    def lift_of(self, profile: Profile, purpose: int, items: Array) -> Array:
        """What is added to each item's score, so that new ones get their share of places."""
        keys, amounts = self._lifts(profile, purpose)
        lift: Array = (items[:, None] == keys) @ amounts
        return lift

    def _feature_of_term(self, term: int) -> Feature:
        return self._feature_of_code[self._ranker.catalogue.codes[term]]

    def _learn_codes(self, traits: Traits) -> None:
        features = (self.model.vocabulary.feature_of("item", trait) for trait in traits.table)
        self._feature_of_code |= {code_of(feature): feature for feature in features}

    def _ready(self) -> Ranker:
        """The ranker, once the changes to items have reached it. They wait so that many cost as little as one."""
        if self._changed_items:
            keys, vocabulary = np.array(list(self._changed_items)), self.model.vocabulary
            each, texts = zip(*self._changed_items.values(), strict=True)
            traits = Traits.of(enumerate(each), len(keys))
            self._learn_codes(traits)
            self._ranker.catalogue.describe(keys, Descriptions.of(vocabulary, traits, word_counts(texts)))
            if self._ratings:
                self._ratings.update_items(keys, vocabulary.encode("item", traits))
            self._changed_items = {}
        return self._ranker
