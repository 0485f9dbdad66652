"""What every list shares: deciding what may be in it, and capping it."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile, Ranked
from tastegraph.model.data import NOBODY, History, joined
from tastegraph.model.liking import LikingScale, likings
from tastegraph.serving.cursor import decode_cursor
from tastegraph.serving.facets import ValueCodes, Variants
from tastegraph.serving.fallback import with_seen
from tastegraph.serving.impressions import sinking
from tastegraph.serving.live import Live
from tastegraph.serving.request import ListRequest
from tastegraph.serving.rules import ITEM, USER, Bound, parse_boost, parse_cap, parse_filter, references_in
from tastegraph.serving.visitor import profile_of, unsent_impressions
from tastegraph.sparse.rows import Array

Top = Callable[[int, Array], Ranked]  # the best n of the eligible items

SPARE = 4  # a capped list draws this many times the places that it has left

_NO_KEYS = np.zeros(0, np.int32)


class Selection(NamedTuple):
    """A request, as keys and arrays."""

    profile: Profile
    context: Array  # the page's item or basket, less what the store does not know
    eligible: Array
    excluded: Array
    bonus: Array | None  # boosts, and what is `sunk`
    caps: Sequence[tuple[ValueCodes, int]]
    served: Array
    variants: Variants | None
    sunk: Mapping[int, float]  # by key, what being ignored takes from the score
    placed: Sequence[int] = ()  # already in the row, so they count toward its caps
    scored: Ranked | None = None  # the request's candidates, if they were scored ahead, in turns

    def without(self, keys: Sequence[int], placed: Sequence[int] = ()) -> Selection:
        """Leaves out these items and their variants too."""
        if not keys:
            return self
        more = _with_variants(np.array(keys, np.int32), self.variants)
        return self._replace(excluded=np.concatenate([self.excluded, more]), placed=placed)

    def allows(self, key: int, request: ListRequest, scale: LikingScale) -> bool:
        history = self.profile.history
        if request.repeats == "only" and key not in taken_before(history, scale):
            return False
        at = history.item.searchsorted(key)
        is_seen = not request.repeats and at < len(history.item) and history.item[at] == key and history.seen[at]
        return bool(self.eligible[key]) and not is_seen and not (len(self.excluded) and key in self.excluded)


def select(live: Live, request: ListRequest, profile: Profile | None = None, now: float | None = None) -> Selection:
    """A page gives the `profile`, which all its rows share."""
    catalogue, is_rank = live.catalogue, request.kind == "rank"
    if profile is None:
        profile = profile_of(live, request.user_id, request, with_basket=is_rank or request.kind == "recommendations")
    context = catalogue.names.keys_of(request.item_ids) if request.item_ids else _NO_KEYS
    context = context[context != NOBODY] if request.item_ids else context
    served = decode_cursor(request.cursor) if request.cursor else _NO_KEYS
    variants = None if request.group is None else catalogue.variants(request.group)

    excluded = _NO_KEYS if is_rank and request.repeats else context
    if request.cursor:
        excluded = np.append(excluded, served[(served >= 0) & (served < catalogue.size)])
    if not request.repeats and (variants or request.kind != "recommendations"):  # else the scorer leaves them out
        excluded = with_seen(excluded, profile.history)
    excluded = _with_variants(excluded, variants)
    if request.exclude:
        named = catalogue.excluded(request.exclude)
        excluded = np.append(excluded, named[named != NOBODY])

    caps = [(catalogue.codes(name), most) for name, most in map(parse_cap, request.cap)]
    caps += [] if request.group is None else [(catalogue.codes(request.group), 1)]
    where = [bound for text in request.where if (bound := bind(live, text, request, profile.key, context))]
    boosts = [
        (bound, amount)
        for text, amount in map(parse_boost, request.boost)
        if (bound := bind(live, text, request, profile.key, context))
    ]
    eligible = catalogue.eligible(tuple(where), with_strays=is_rank)
    bonus, sunk = catalogue.bonus(tuple(boosts)), _sunk(live, request, profile, variants, now or time.time())
    if sunk:
        bonus = np.zeros(catalogue.size, np.float32) if bonus is None else bonus.copy()
        bonus[list(sunk)] += list(sunk.values())
    return Selection(profile, context, eligible, excluded, bonus, caps, served, variants, sunk)


def _sunk(
    live: Live, request: ListRequest, profile: Profile, variants: Variants | None, now: float
) -> dict[int, float]:
    """Variants sink together, or an ignored shirt would come back in another size."""
    shown = live.impressions.of(profile.key)
    if request.events:
        shown = joined([shown, unsent_impressions(live, request)])
    if not len(shown.item):
        return {}
    sunk = {key: amount for key, amount in sinking(shown, profile.history, now).items() if key < live.catalogue.size}
    if variants:
        for key, amount in sorted(sunk.items(), key=lambda pair: -pair[1]):  # the deepest has the last word
            sunk |= dict.fromkeys(variants.of(np.array([key])).tolist(), amount)
    return sunk


def bind(live: Live, text: str, request: ListRequest, user: int, context: Array) -> Bound | None:
    """None if the filter refers to a value that the item or user lacks: such a filter is left out."""
    if not (references := references_in(text)):
        return Bound(text)
    name, codes = parse_filter(text).attribute, []
    if ITEM in references:
        column = live.catalogue.column(name)
        codes += column.loose_codes[column.cells_of(context)].tolist()
    if USER in references:
        codes += live.user_facets.cells(user, name, request.attributes).loose_codes.tolist()
    return Bound(text, tuple(sorted(set(codes)))) if any(codes) else None


def taken_before(history: History, scale: LikingScale) -> Array:
    """The items that the user bought, played or rated, less those that they returned or disliked."""
    return history.item[
        history.seen & (likings(history, scale) >= 0) & ~(np.isnan(history.rating) & (history.strength <= 0))
    ]


def _with_variants(keys: Array, variants: Variants | None) -> Array:
    return np.append(keys, variants.of(keys)) if variants and len(keys) else keys


def draw(top: Top, n: int, selection: Selection) -> Ranked:
    """The best n that the caps allow."""
    if not selection.caps:
        return top(n, selection.eligible)
    eligible, pages = selection.eligible, []
    caps = [_Tally(codes, most, {}, set()) for codes, most in selection.caps]
    for key in selection.placed:
        _count(key, caps)
    while True:
        asked = SPARE * n
        drawn = top(asked, eligible)
        taken = np.array(_within_caps(drawn.keys.tolist(), n, caps), np.intp)
        pages.append(Ranked(drawn.keys[taken], drawn.scores[taken], drawn.sources[taken]))
        n -= len(taken)
        if not n or len(drawn.keys) < asked:
            return pages[0] if len(pages) == 1 else Ranked(*map(np.concatenate, zip(*pages, strict=True)))
        # Shut out every item with a value that is used up, so that the next draw reaches past all of them.
        eligible = eligible.copy()
        eligible[drawn.keys] = False
        for cap in caps:
            eligible[cap.codes.column.holders(list(cap.full))] = False


class _Tally(NamedTuple):
    codes: ValueCodes
    most: int
    used: dict[int, int]  # by code
    full: set[int]  # the codes that are used up


def _within_caps(keys: list[int], n: int, caps: list[_Tally]) -> list[int]:
    """The places of the first n keys that fit. They are counted."""
    taken: list[int] = []
    for place, key in enumerate(keys):
        for codes, _, _, full in caps:
            if full and not full.isdisjoint(codes[key]):
                break
        else:
            _count(key, caps)
            taken.append(place)
            if len(taken) == n:
                break
    return taken


def _count(key: int, caps: list[_Tally]) -> None:
    for codes, most, used, full in caps:
        for code in codes[key]:
            used[code] = count = used.get(code, 0) + 1
            if count >= most:
                full.add(code)
