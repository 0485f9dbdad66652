"""How each kind of list is ranked. Every call that a list makes for scores is here."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from tastegraph.event_types import kind_of
from tastegraph.model.answers import Ranked, Source
from tastegraph.model.data import NOBODY, joined
from tastegraph.model.lists.layout import (
    ALIKE,
    COMING,
    NO_BONUS,
    NO_REPEATS,
    ONLY_REPEATS,
    VERY_NEXT,
    WITH_REPEATS,
    Ask,
)
from tastegraph.model.replay import RATING
from tastegraph.serving.fallback import best
from tastegraph.serving.listing import Selection, Top, draw, taken_before
from tastegraph.serving.live import Live
from tastegraph.serving.request import ListKind, ListRequest
from tastegraph.sparse.rows import Array

BASKET_ITEMS_READ = 5  # for `together`: the last ones, as each is a pass over its baskets


def ranked(live: Live, request: ListRequest, selection: Selection, n: int | None = None) -> Ranked:
    if request.repeats == "only":
        taken = np.zeros_like(selection.eligible)
        taken[taken_before(selection.profile.history, live.totals.liking)] = True
        selection = selection._replace(eligible=selection.eligible & taken)
    return draw(RANKERS[request.kind](live, request, selection), n or request.n, selection)


def scored(live: Live, request: ListRequest, selection: Selection, keys: Array) -> Ranked:
    """These items' personal scores, with boosts, in the order given."""
    found = live.scorer.score(selection.profile, keys, purpose_of(request))
    return found if selection.bonus is None else found._replace(scores=found.scores + selection.bonus[keys])


def purpose_of(request: ListRequest) -> int:
    return ALIKE if request.kind == "similar" else VERY_NEXT if request.horizon == "next" else COMING


def _recommendations(live: Live, request: ListRequest, selection: Selection) -> Top:
    repeats = {False: NO_REPEATS, True: WITH_REPEATS, "only": ONLY_REPEATS}[request.repeats]
    return _asking(partial(live.scorer.top, selection.profile), selection, purpose_of(request), repeats)


def _rank(live: Live, request: ListRequest, selection: Selection) -> Top:
    """The caller's items, each once. Ties stay in the order given."""
    keys = live.catalogue.names.keys_of(dict.fromkeys(request.candidates))
    keys = keys[(keys != NOBODY) & ~np.isin(keys, selection.excluded)]
    keys = keys[selection.eligible[keys]]
    _, scores, sources = scored(live, request, selection, keys)
    order = np.argsort(-scores, kind="stable")

    def top(n: int, eligible: Array) -> Ranked:
        places = order[eligible[keys[order]]][:n]
        return Ranked(keys[places], scores[places], sources[places])

    return top


def _similar(live: Live, request: ListRequest, selection: Selection) -> Top:
    """An unknown item gets the popular list, so that a page which is ahead of the catalogue still has a row."""
    if not len(selection.context):
        return _popular(live, request, selection)
    fans = [live.scorer.fan_of(key) for key in sorted(set(selection.context.tolist()))]
    fan = fans[0]._replace(history=joined([each.history for each in fans])) if len(fans) > 1 else fans[0]
    return _asking(partial(live.scorer.top, fan), selection, ALIKE)


def _together(live: Live, request: ListRequest, selection: Selection) -> Top:
    """Only items that have shared a basket with this one, so the list may be short."""
    size, kinds = live.catalogue.size, _kinds(live, request)
    each = [live.baskets.companions(key, kinds, size) for key in selection.context[-BASKET_ITEMS_READ:].tolist()]
    scores = reduce(np.maximum, each) if each else np.full(size, -np.inf, np.float32)
    return _by_score(scores, Source.HISTORY, selection)


def _kinds(live: Live, request: ListRequest) -> tuple[int, ...]:
    """The kinds of feedback to count."""
    types = sorted(live.event_types.items())
    if request.type is None:
        return (RATING, *(kind for name, kind in types if live.settings.event_weight(name) > 0))
    return tuple(kind for name, kind in types if kind_of(name) == kind_of(request.type))


def _popular(live: Live, request: ListRequest, selection: Selection) -> Top:
    return _by_score(live.trends.popularity(), Source.POPULARITY, selection)


def _trending(live: Live, request: ListRequest, selection: Selection) -> Top:
    return _by_score(live.trends.trend(), Source.POPULARITY, selection)


def _by_score(scores: Array, source: Source, selection: Selection) -> Top:
    return _asking(partial(best, scores, source), selection)


def _asking(
    answer: Callable[[Ask], Ranked], selection: Selection, purpose: int = COMING, repeats: int = NO_REPEATS
) -> Top:
    bonus = NO_BONUS if selection.bonus is None else selection.bonus
    return lambda n, eligible: answer(Ask(n, eligible, selection.excluded, bonus, purpose, repeats))


RANKERS: dict[ListKind, Callable[[Live, ListRequest, Selection], Top]] = {
    "recommendations": _recommendations,
    "rank": _rank,
    "similar": _similar,
    "together": _together,
    "popular": _popular,
    "trending": _trending,
}
