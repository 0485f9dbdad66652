"""What every list shares: deciding what may be in it, capping it, and writing it out."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Ranked
from tastegraph.serving.answers import EVIDENCE, Entry, ItemList
from tastegraph.serving.catalogue import Catalogue
from tastegraph.serving.cursor import decode_cursor, encode_cursor
from tastegraph.serving.facets import Column
from tastegraph.serving.live import Live
from tastegraph.serving.options import ListOptions
from tastegraph.serving.rules import parse_cap
from tastegraph.sparse.rows import Array

# The best n of the eligible items, less the excluded keys.
Top = Callable[[int, Array, Array | None], Ranked]

SPARE = 4  # a capped list draws this many times the places that it has left


class Selection(NamedTuple):
    """A list's options, as keys and arrays."""

    eligible: Array
    excluded: Array | None
    bonus: Array | None
    caps: Sequence[tuple[Column, int]]
    served: Array | None


def select(catalogue: Catalogue, options: ListOptions) -> Selection:
    served = decode_cursor(options.cursor) if options.cursor else None
    excluded = None
    if options.exclude or served is not None:
        excluded = catalogue.names.keys_of(options.exclude)
        excluded = excluded if served is None else np.append(excluded, served)
        excluded = excluded[(excluded >= 0) & (excluded < catalogue.size)]
    caps = [(catalogue.column(name, "cap"), most) for name, most in map(parse_cap, options.cap)] if options.cap else ()
    return Selection(catalogue.eligible(options.where), excluded, catalogue.bonus(options.boost), caps, served)


def draw(top: Top, n: int, selection: Selection) -> Ranked:
    """The best n that the caps allow."""
    if not selection.caps:
        return top(n, selection.eligible, selection.excluded)
    eligible, pages = selection.eligible.copy(), []
    counts: list[Counter[int]] = [Counter() for _ in selection.caps]
    while True:
        asked = SPARE * n
        drawn = top(asked, eligible, selection.excluded)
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


def entries(catalogue: Catalogue, ranked: Ranked) -> list[Entry]:
    ids, titles = catalogue.names.ids, catalogue.titles
    return [
        {"item_id": ids[key] or "", "title": titles[key], "score": score, "source": EVIDENCE[source]}
        for key, score, source in zip(
            ranked.keys.tolist(), ranked.scores.tolist(), ranked.sources.tolist(), strict=True
        )
    ]


def page(live: Live, items: list[Entry], keys: Array, n: int, selection: Selection) -> ItemList:
    """A short page is the last, unless a cap held items back: the next page may take those."""
    cursor = None
    if len(items) == n or (items and selection.caps):
        cursor = encode_cursor(keys if selection.served is None else np.append(selection.served, keys))
    return {"items": items, "model_id": live.model_id, "next_cursor": cursor}
