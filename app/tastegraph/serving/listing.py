"""What every list shares: deciding what may be in it, and capping it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile, Ranked
from tastegraph.model.data import NOBODY
from tastegraph.serving.cursor import decode_cursor
from tastegraph.serving.facets import Column
from tastegraph.serving.fallback import with_seen
from tastegraph.serving.live import Live
from tastegraph.serving.request import ListRequest
from tastegraph.serving.rules import parse_cap
from tastegraph.serving.visitor import visitor_profile
from tastegraph.sparse.rows import Array

Top = Callable[[int, Array], Ranked]  # the best n of the eligible items

SPARE = 4  # a capped list draws this many times the places that it has left

_NO_KEYS = np.zeros(0, np.int32)


class Selection(NamedTuple):
    """A request, as keys and arrays."""

    profile: Profile
    item: int  # the page's, or NOBODY
    eligible: Array
    excluded: Array
    bonus: Array | None
    caps: Sequence[tuple[Column, int]]
    served: Array


def select(live: Live, request: ListRequest) -> Selection:
    catalogue = live.catalogue
    if request.user_id is not None:
        profile = live.profile(live.users.key_of(request.user_id))
    else:
        profile = visitor_profile(live, request) if request.kind == "recommendations" else live.profile(NOBODY)
    item = catalogue.names.key_of(request.item_ids[0]) if request.item_ids else NOBODY

    excluded = served = decode_cursor(request.cursor) if request.cursor else _NO_KEYS
    if request.exclude or request.cursor:
        excluded = np.append(catalogue.excluded(request.exclude), served)
        excluded = excluded[(excluded >= 0) & (excluded < catalogue.size)]
    if request.kind != "recommendations":  # there the scorer leaves out what was seen, a basket included
        excluded = excluded if request.repeats else with_seen(excluded, profile.history)
        excluded = excluded if item == NOBODY else np.append(excluded, np.int32(item))
    caps = [(catalogue.column(name, "cap"), most) for name, most in map(parse_cap, request.cap)]
    eligible = catalogue.eligible(request.where, with_strays=request.kind == "rank")
    bonus = catalogue.bonus(request.boost)
    return Selection(profile, item, eligible, excluded, bonus, caps, served)


def draw(top: Top, n: int, selection: Selection) -> Ranked:
    """The best n that the caps allow."""
    if not selection.caps:
        return top(n, selection.eligible)
    eligible, pages = selection.eligible.copy(), []
    counts: list[Counter[int]] = [Counter() for _ in selection.caps]
    while True:
        asked = SPARE * n
        drawn = top(asked, eligible)
        taken = _within_caps(drawn.keys, n, selection.caps, counts)
        pages.append([column[taken] for column in drawn])
        n -= len(taken)
        if not n or len(drawn.keys) < asked:
            return Ranked(*map(np.concatenate, zip(*pages, strict=True)))
        # Shut out every item with a value that is used up, so that the next draw reaches past all of them.
        eligible[drawn.keys] = False
        for (column, most), count in zip(selection.caps, counts, strict=True):
            eligible[column.holders([code for code, used in count.items() if used >= most])] = False


def _within_caps(keys: Array, n: int, caps: Sequence[tuple[Column, int]], counts: list[Counter[int]]) -> list[int]:
    """The places of the first n keys that fit. They are added to `counts`."""
    taken: list[int] = []
    rules = [(column.codes_of(keys), most, count) for (column, most), count in zip(caps, counts, strict=True)]
    for place in range(len(keys)):
        if all(count[code] < most for codes, most, count in rules for code in codes[place]):
            for codes, _, count in rules:
                count.update(codes[place])
            taken.append(place)
            if len(taken) == n:
                break
    return taken
