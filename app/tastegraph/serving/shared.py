"""Lists that are the same for everyone: similar, together, popular and trending."""

from functools import partial

import numpy as np

from tastegraph.event_types import kind_of
from tastegraph.model.answers import Source
from tastegraph.model.data import NOBODY
from tastegraph.serving.answers import ItemList
from tastegraph.serving.baskets import RATING
from tastegraph.serving.fallback import best, with_seen
from tastegraph.serving.listing import Selection, Top, draw, entries, page, select
from tastegraph.serving.live import Live
from tastegraph.serving.options import SharedOptions, TogetherOptions
from tastegraph.sparse.rows import Array


def similar(live: Live, item_id: str, options: SharedOptions) -> ItemList:
    """An unknown item gets the popular list, so that a page which is ahead of the catalogue still has a row."""
    key = live.catalogue.names.key_of(item_id)
    if key == NOBODY:
        return popular(live, options)
    selection = _select(live, options, key)
    return _list(live, partial(live.scorer.similar_items, key, bonus=selection.bonus), options, selection)


def together(live: Live, item_id: str, options: TogetherOptions) -> ItemList:
    """Only items that have shared a basket with this one, so the list may be short."""
    key, types = live.catalogue.names.key_of(item_id), live.event_types
    if options.type is None:
        kinds = (RATING, *(kind for name, kind in sorted(types.items()) if live.settings.event_weight(name) > 0))
    else:
        kinds = tuple(kind for name, kind in sorted(types.items()) if kind_of(name) == kind_of(options.type))
    size = live.catalogue.size
    scores = np.full(size, -np.inf, np.float32) if key == NOBODY else live.baskets.companions(key, kinds, size)
    return _by_score(live, scores, Source.HISTORY, options, key)


def popular(live: Live, options: SharedOptions) -> ItemList:
    return _by_score(live, live.tallies.popularity(), Source.POPULARITY, options)


def trending(live: Live, options: SharedOptions) -> ItemList:
    return _by_score(live, live.tallies.trend(), Source.POPULARITY, options)


def _by_score(live: Live, scores: Array, source: Source, options: SharedOptions, itself: int = NOBODY) -> ItemList:
    selection = _select(live, options, itself)
    return _list(live, partial(best, scores, source, bonus=selection.bonus), options, selection)


def _select(live: Live, options: SharedOptions, itself: int) -> Selection:
    selection = select(live.catalogue, options)
    excluded = selection.excluded
    if options.user_id is not None and not options.repeats:
        excluded = with_seen(excluded, live.profile(live.users.key_of(options.user_id)).history)
    if itself != NOBODY:
        own = np.array([itself], np.int32)
        excluded = own if excluded is None else np.append(excluded, own)
    return selection._replace(excluded=excluded)


def _list(live: Live, top: Top, options: SharedOptions, selection: Selection) -> ItemList:
    ranked = draw(top, options.n, selection)
    return page(live, entries(live.catalogue, ranked), ranked.keys, options.n, selection)
