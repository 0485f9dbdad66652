"""The one cause of a score that a shopper may be told."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from tastegraph.event_types import kind_of
from tastegraph.model.answers import Accounts, Profile
from tastegraph.model.data import TAG
from tastegraph.model.features import Feature
from tastegraph.model.liking import likings
from tastegraph.model.scorer import Scorer
from tastegraph.model.signals.network import SIMILAR_USERS
from tastegraph.model.signals.table import SIGNALS
from tastegraph.model.signals.user_traits import USER_ATTRIBUTES
from tastegraph.model.trends import ALL_TIME, WEEK
from tastegraph.serving.answers import Because
from tastegraph.serving.facets import TAG_NAME, loose_codes
from tastegraph.serving.listing import Selection, taken_before
from tastegraph.serving.live import Live
from tastegraph.serving.rankers import companions, fan_of, purpose_of, trial_lifts
from tastegraph.serving.request import ListRequest
from tastegraph.sparse.rows import Array

PINNED: Because = {"kind": "pinned", "text": "Featured"}
POPULAR: Because = {"kind": "popular", "text": "Popular"}
WITH_PEERS: Because = {"kind": "popular", "text": "Popular with people like you"}
TRENDING: Because = {"kind": "trending", "text": "Trending now"}
NEW: Because = {"kind": "new", "text": "New"}
AGAIN: Because = {"kind": "again", "text": "Have it again"}
LOOKED_AT: Because = {"kind": "again", "text": "You looked at this"}

AGAINST = ("dislike", "refund")  # an item with such an event is never credited, whatever else the user did
OF_PEERS = (SIMILAR_USERS.name, USER_ATTRIBUTES.name)  # a shopper is not told "because you are 45"
TYPICAL_PICKS = 24
FEWEST_VOTES = 0.01  # under this, nobody has taken the item
RISING = 2.0  # an item is trending if its share of the week's takers is this many times its share of all


def causes_of(live: Live, request: ListRequest, selection: Selection, keys: Array) -> list[Because]:
    """For each listed item, what did most to raise it above the items that people typically take."""
    crowd = _Crowd(live, request)
    if request.kind == "together":
        others, _, beside = companions(live, request, selection)
        listed = np.isin(others, keys) & live.catalogue.visible[beside]  # a hidden item is never named
        closest = dict(zip(others[listed].tolist(), beside[listed].tolist(), strict=True))
        return [_item(live, closest[key], "Goes with") if key in closest else POPULAR for key in keys.tolist()]
    is_similar = request.kind == "similar" and len(selection.context) > 0
    if request.kind not in ("recommendations", "rank") and not is_similar:
        return list(map(crowd.cause, keys.tolist()))
    profile = fan_of(live, selection.context) if is_similar else selection.profile
    taken = set(taken_before(selection.profile.history, live.totals.liking).tolist()) if request.repeats else set()
    if not isinstance(scorer := live.scorer, Scorer):
        return [AGAIN if key in taken else crowd.cause(key) for key in keys.tolist()]
    typical = np.setdiff1d(_typical_picks(live), profile.history.item)
    scored = np.append(keys, np.setdiff1d(typical, keys))
    accounts, own = scorer.explain(profile, scored, purpose_of(request)), _Own(live, request, profile, scorer)
    if len(typical):  # a share has no natural zero: even a rare item's popularity outweighs all that is personal
        accounts.shares[:] -= accounts.shares[np.isin(scored, typical)].mean(axis=0)
    lifts = trial_lifts(live, profile, keys, purpose_of(request))
    return [
        AGAIN if key in taken and not is_similar else NEW if lift > 0 else own.cause(accounts, place, key, crowd)
        for place, (key, lift) in enumerate(zip(keys.tolist(), lifts.tolist(), strict=True))
    ]


def _typical_picks(live: Live) -> Array:
    """Evenly spaced through everyone's feedback, so an item's chance follows its popularity."""
    taken = live.snapshot.data.histories.cells.item
    picks: Array = taken[:: len(taken) // TYPICAL_PICKS + 1]
    return picks


class _Crowd:
    """The causes that are the same for everyone."""

    def __init__(self, live: Live, request: ListRequest) -> None:
        self._counts, self._totals, self._request = live.trends.counts, live.trends.totals, request

    def cause(self, key: int) -> Because:
        request, week, ever = self._request, self._counts[WEEK, key], self._counts[ALL_TIME, key]
        if request.kind in ("popular", "trending") and (request.type or request.days):
            return TRENDING if request.kind == "trending" else POPULAR
        if ever < FEWEST_VOTES:
            return NEW
        if request.kind == "popular" or week < FEWEST_VOTES:
            return POPULAR
        weekly = self._totals[WEEK] / self._totals[ALL_TIME]
        return TRENDING if request.kind == "trending" or week >= max(RISING * weekly * ever, 2) else POPULAR


class _Own:
    """The causes that lie in one user's history and tags."""

    def __init__(self, live: Live, request: ListRequest, profile: Profile, scorer: Scorer) -> None:
        self._live, self._request, self._profile, self._namers = live, request, profile, scorer.feature_namers
        self._liked = profile.history.item[likings(profile.history, live.totals.liking) > 0]
        self._liked_keys = set(self._liked.tolist())
        self._verdicts: dict[int | Feature, bool] = {}

    def cause(self, accounts: Accounts, place: int, key: int, crowd: _Crowd) -> Because:
        """First the sort of cause whose signals add most to the score, then the strongest of that sort."""
        sorts: dict[str, float] = defaultdict(float)
        named: dict[int | Feature, float] = defaultdict(float)
        columns = accounts.signals, *(column[place].tolist() for column in accounts[1:])
        for name, share, count, causes, portions in zip(*columns, strict=True):
            namer, kind = self._namers.get(name), SIGNALS[name].cause
            own = [namer(cause) if namer else cause for cause in causes[:count]]
            if name in OF_PEERS:
                sorts["peers"] += share
            elif kind in ("item", "attribute"):
                sorts["own"] += share
                for cause, portion in zip(own, portions, strict=False):
                    named[cause] += portion
            else:
                sorts["new" if kind == "new" else "crowd"] += share
        for sort in sorted((sort for sort in sorts if sorts[sort] > 0), key=lambda sort: -sorts[sort]):
            if sort != "own":
                found = NEW if sort == "new" else crowd.cause(key)
                return WITH_PEERS if sort == "peers" and found is not NEW else found
            for cause in sorted((cause for cause in named if named[cause] > 0), key=lambda cause: -named[cause]):
                if self._is_fit(cause):
                    return LOOKED_AT if cause == key else self._worded(cause)
        return crowd.cause(key)

    def _is_fit(self, cause: int | Feature) -> bool:
        if cause not in self._verdicts:
            self._verdicts[cause] = self._is_shared(cause) if isinstance(cause, Feature) else self._is_liked(cause)
        return self._verdicts[cause]

    def _is_liked(self, key: int) -> bool:
        live, user = self._live, self._profile.key
        if key not in self._liked_keys or not live.catalogue.visible[key]:
            return False
        if self._request.kind == "similar":
            return True
        name = live.catalogue.names.ids[key]
        stored = live.baskets.kinds_of(key, user) if user >= 0 and self._against else set()
        unsent = (event.item_id == name and kind_of(event.type) in AGAINST for event in self._request.events)
        return stored.isdisjoint(self._against) and not any(unsent)

    @cached_property
    def _against(self) -> set[int]:
        return {key for name, key in self._live.event_types.items() if kind_of(name) in AGAINST}

    def _is_shared(self, feature: Feature) -> bool:
        """Whether the user follows this value, or liked an item that has it. A range of numbers is no value."""
        name, nameable = feature.attribute or TAG_NAME, self._request.nameable
        if nameable is not None and name not in nameable:
            return False
        column = self._live.catalogue.column(name)
        if (column.loose_codes[column.cells_of(self._liked)] == loose_codes([feature.value])).any():
            return True
        tags = [value for attribute, value in self._live.traits(self._profile.key) if attribute == TAG]
        return feature.value.casefold() in {str(tag).casefold() for tag in (*tags, *self._request.tags)}

    def _worded(self, cause: int | Feature) -> Because:
        if isinstance(cause, Feature):
            name = cause.attribute or TAG_NAME
            return {"kind": "attribute", "text": f"More in {cause.value}", "attribute": name, "value": cause.value}
        if self._request.kind == "similar":
            return _item(self._live, cause, "Similar to")
        if self._live.catalogue.names.ids[cause] in self._request.item_ids:
            return _item(self._live, cause, "Goes with")
        history = self._profile.history
        at = history.item.searchsorted(cause)
        verb = "liked" if not np.isnan(history.rating[at]) else "chose" if history.seen[at] else "looked at"
        return _item(self._live, cause, f"Because you {verb}")


def _item(live: Live, key: int, words: str) -> Because:
    name, title = live.catalogue.names.ids[key] or "", live.catalogue.titles[key]
    return {"kind": "item", "text": f"{words} {title or name}", "item_id": name, "title": title}
