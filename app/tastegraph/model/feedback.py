"""How ratings and events become the cells of a history. Snapshots, live writes, visitors and replays all use this."""

import numpy as np

from tastegraph.model.data import DAY, Events, History, Meanings, Ratings, joined, take
from tastegraph.sparse.kernels import inner_helper, kernel
from tastegraph.sparse.rows import Array, run_starts

HOUR = 3_600.0
PAUSE = 1_800.0  # seconds; a longer one ends a visit
# The columns of `History.habit`. A take is a visit on which the user bought, played or liked the item.
TAKES, FADED_TAKES, HOURS_BETWEEN, HOURS_SINCE = range(4)  # the last is from the latest take to the cell's time
TAKES_HALF_LIFE = 45 * DAY
FADED_UNIT = 100  # FADED_TAKES is in hundredths
LARGEST = 2**16 - 1


def pair_codes(rows: Ratings | Events) -> Array:
    """One integer for each row, which sorts by user and then by item."""
    codes: Array = rows.user.astype(np.int64) << 32 | rows.item
    return codes


def combine(ratings: Ratings, events: Events, meanings: Meanings | None) -> tuple[Array, History]:
    """One cell for each user and item, in that order, with the user key of each. A pair has at most one rating."""
    rated = pair_codes(ratings)
    if (rated[1:] < rated[:-1]).any():
        order = np.argsort(rated)
        ratings, rated = take(ratings, order), rated[order]
    if meanings is None or not len(events.user):
        return ratings.user, History.of(ratings.item, ratings.rating, time=ratings.time)

    acted = pair_codes(events)
    telling = np.flatnonzero(says_something(meanings)[events.type])
    order = telling[np.lexsort((np.fmax(events.time[telling], -np.inf), acted[telling]))]
    pairs = np.sort(np.concatenate([rated, acted[order]]), kind="stable")
    pairs = pairs[run_starts(pairs)]
    cells = History.of(pairs & 0xFFFFFFFF, seen=False)
    _add_events(cells, pairs.searchsorted(acted[order]), take(events, order), meanings)
    at = pairs.searchsorted(rated)
    cells.rating[at], cells.time[at], cells.seen[at] = ratings.rating, np.fmax(ratings.time, cells.time[at]), True
    return (pairs >> 32).astype(np.int32), cells


def says_something(meanings: Meanings) -> Array:
    """By type. One that does not, such as an impression, leaves no mark on a history."""
    telling: Array = (meanings.weight != 0) | meanings.marks_seen
    return telling


@kernel
def _add_events(cells: History, cell_of: Array, events: Events, meanings: Meanings) -> None:
    """Each cell's events are side by side, oldest first."""
    counts, start = np.zeros(len(meanings.weight)), 0
    for stop in range(1, len(cell_of) + 1):
        cell = cell_of[start]
        if stop < len(cell_of) and cell_of[stop] == cell:
            continue
        for row in range(start, stop):
            event_type = events.type[row]
            before, weight = counts[meanings.kind[event_type]], meanings.weight[event_type]
            counts[meanings.kind[event_type]] += events.count[row]
            cells.strength[cell] += weight * np.log1p(events.count[row] / (1 + before))
            cells.seen[cell] |= meanings.marks_seen[event_type]
        for row in range(start, stop):
            counts[meanings.kind[events.type[row]]] = 0
        cells.time[cell], cells.basket[cell] = events.time[stop - 1], events.basket[stop - 1] & LARGEST
        _note_habit(cells.habit[cell], events.type[start:stop], events.time[start:stop], meanings)
        start = stop


@inner_helper
def _note_habit(habit: Array, types: Array, times: Array, meanings: Meanings) -> None:
    takes, faded, first, last = 0, 0.0, np.nan, np.nan
    for row in range(len(types)):
        is_take = meanings.marks_seen[types[row]] and meanings.weight[types[row]] > 0
        if is_take and not times[row] - last <= PAUSE:
            takes += 1
            if np.isnan(last):
                faded, first = 1.0, times[row]
            else:
                faded = 1 + faded * 0.5 ** ((times[row] - last) / TAKES_HALF_LIFE)
            last = times[row]
    habit[TAKES], habit[FADED_TAKES] = min(takes, LARGEST), min(faded * FADED_UNIT, LARGEST)
    if not np.isnan(last):
        habit[HOURS_BETWEEN] = min(np.ceil((last - first) / max(takes - 1, 1) / HOUR), LARGEST)
        habit[HOURS_SINCE] = min((times[-1] - last) / HOUR, LARGEST)


def patch(history: History, items: Array, cells: History) -> History:
    """Drop the cells of `items`, and put in `cells`, which are what is left of them."""
    if len(items) == 1:  # as after nearly every write; slices are several times as fast as masks and a sort
        start, stop = history.item.searchsorted(items[0]), history.item.searchsorted(items[0], "right")
        return History._make(
            [np.concatenate((old[:start], new, old[stop:])) for old, new in zip(history, cells, strict=True)]
        )
    whole = joined([history.take(~np.isin(history.item, items)), cells])
    return whole.take(np.argsort(whole.item, kind="stable"))
