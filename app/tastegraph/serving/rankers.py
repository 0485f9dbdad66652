"""How each kind of list is ranked. Every call that a list makes for scores is here."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tastegraph.event_types import kind_of
from tastegraph.model.answers import Profile, Ranked, Source
from tastegraph.model.data import DAY, NOBODY, joined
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
from tastegraph.model.scorer import Scorer
from tastegraph.model.trends import LIFT_DAMPING
from tastegraph.serving.baskets import NO_COMPANIONS
from tastegraph.serving.charts import Chart, best_among
from tastegraph.serving.listing import Selection, Top, draw, taken_before
from tastegraph.serving.live import Live
from tastegraph.serving.request import ListKind, ListRequest
from tastegraph.sparse.rows import Array, run_starts

BASKET_ITEMS_READ = 5  # for `together`: the last ones, as each is a pass over its baskets
CHARTS_KEPT = 16
TRENDING_DAYS = 2  # for a type with no period
TIE_BREAK = 1e-5  # times the all-time popularity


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


def trial_lifts(live: Live, profile: Profile, keys: Array, purpose: int = COMING) -> Array:
    """What these items' scores hold only because new items are tried out on some users."""
    return live.scorer.lift_of(profile, purpose, keys) if isinstance(live.scorer, Scorer) else np.zeros(len(keys))


def purpose_of(request: ListRequest) -> int:
    return ALIKE if request.kind == "similar" else VERY_NEXT if request.horizon == "next" else COMING


def _recommendations(live: Live, request: ListRequest, selection: Selection) -> Top:
    repeats = {False: NO_REPEATS, True: WITH_REPEATS, "only": ONLY_REPEATS}[request.repeats]
    return _asking(partial(live.scorer.top, selection.profile), selection, purpose_of(request), repeats)


def candidate_keys(live: Live, request: ListRequest, selection: Selection) -> Array:
    """Those of the caller's items that may be listed, each once."""
    keys = live.catalogue.names.keys_of(dict.fromkeys(request.candidates))
    keys = keys[(keys != NOBODY) & ~np.isin(keys, selection.excluded)]
    return np.asarray(keys[selection.eligible[keys]])


def _rank(live: Live, request: ListRequest, selection: Selection) -> Top:
    """Ties stay in the order given."""
    keys, scores, sources = selection.scored or scored(
        live, request, selection, candidate_keys(live, request, selection)
    )
    order = np.argsort(-scores, kind="stable")

    def top(n: int, eligible: Array) -> Ranked:
        places = order[eligible[keys[order]]][:n]
        return Ranked(keys[places], scores[places], sources[places])

    return top


def _similar(live: Live, request: ListRequest, selection: Selection) -> Top:
    """An unknown item gets the popular list, so that a page which is ahead of the catalogue still has a row."""
    if not len(selection.context):
        return _shared(live, request, selection)
    return _asking(partial(live.scorer.top, fan_of(live, selection.context)), selection, ALIKE)


def fan_of(live: Live, keys: Array) -> Profile:
    """A visitor who liked just these items."""
    fans = [live.scorer.fan_of(key) for key in sorted(set(keys.tolist()))]
    return fans[0]._replace(history=joined([each.history for each in fans])) if len(fans) > 1 else fans[0]


def _together(live: Live, request: ListRequest, selection: Selection) -> Top:
    """Only items that have shared a basket with this one, so the list may be short."""
    keys, scores, _ = companions(live, request, selection)
    return _asking(partial(best_among, keys, scores, Source.HISTORY), selection)


def companions(live: Live, request: ListRequest, selection: Selection) -> tuple[Array, Array, Array]:
    """The keys of the context items' companions, each one's best score, and the context item that gives it."""
    size, kinds = live.catalogue.size, _kinds(live, request)
    context = selection.context[-BASKET_ITEMS_READ:]
    each = [live.baskets.companions(key, kinds, size) for key in context.tolist()]
    beside = context.repeat([len(found.keys) for found in each]) if each else context
    if len(each) < 2:
        keys, scores = each[0] if each else NO_COMPANIONS
        return keys, scores, beside
    keys, scores = map(np.concatenate, zip(*each, strict=True))
    order = np.lexsort((-scores, keys))
    best = order[run_starts(keys[order])]
    return keys[best], scores[best], beside[best]


def _kinds(live: Live, request: ListRequest) -> tuple[int, ...]:
    """The kinds of feedback to count."""
    types = sorted(live.event_types.items())
    if request.type is None:
        return (RATING, *(kind for name, kind in types if live.settings.event_weight(name) > 0))
    return tuple(kind for name, kind in types if kind_of(name) == kind_of(request.type))


def _shared(live: Live, request: ListRequest, selection: Selection) -> Top:
    """Popular or trending. Their scores are the same for everyone, and so are kept until the next write."""
    name = request.kind == "trending", request.type, request.days
    if (chart := live.charts.get(name)) is None:
        if len(live.charts) >= CHARTS_KEPT:
            live.charts.clear()
        chart = live.charts[name] = Chart.of((_trend if name[0] else _popularity)(live, request))
    return _asking(partial(chart.best, Source.POPULARITY), selection)


def _popularity(live: Live, request: ListRequest) -> Array:
    if request.type is None and request.days is None:
        return live.trends.popularity()
    return _by_count(live, _people(live, request, request.days))


def _trend(live: Live, request: ListRequest) -> Array:
    """For a type or period, the formula of `Trends.trend` on whole counts of people."""
    if request.type is None and request.days is None:
        return live.trends.trend()
    recent, total = _people(live, request, request.days or TRENDING_DAYS), _people(live, request, None)
    expected = total * (recent.sum() / max(total.sum(), 1))
    return _by_count(live, recent * (recent + LIFT_DAMPING) / (expected + LIFT_DAMPING))


def _people(live: Live, request: ListRequest, days: int | None) -> Array:
    since = -np.inf if days is None else live.trends.present - days * DAY
    return live.baskets.people(_kinds(live, request), since, live.catalogue.size)


def _by_count(live: Live, counts: Array) -> Array:
    """An item that nobody took is no best-seller, so the list may be short."""
    with np.errstate(divide="ignore"):
        scores: Array = np.log(counts) + TIE_BREAK * live.trends.popularity()[: len(counts)]
    return scores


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
    "popular": _shared,
    "trending": _shared,
}
