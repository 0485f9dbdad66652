"""What a user is due to take again, from their own habits and from how often others come back to the item."""

import numpy as np

from tastegraph.model.data import History
from tastegraph.model.feedback import FADED_UNIT, HOUR, PAUSE, TAKES, TAKES_HALF_LIFE
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import ByItem, First, Habit, Signal
from tastegraph.sparse.rows import Array

RATE_DAMPING = 10  # people, at the rate of all items
# In the order in which `habits` gives them.
FIRST_WEIGHTS = {"seen": 0, "takes": 0.5, "faded": 1, "share": 1, "visits since": 0.5, "due": 1.5, "lapsed": -0.5}


def habits(history: History, now: float) -> Array:
    takes, faded, hours_between, hours_since = history.habit.T.astype(np.float32)
    taken_at = np.nan_to_num(history.time - hours_since * HOUR)
    times = np.sort(np.nan_to_num(history.time))
    visits = times[np.append(True, np.diff(times) > PAUSE)]
    # Between visits, what matters is the next one: it is expected a usual pause after the last, at the soonest.
    usual_pause = (visits[-1] - visits[0]) / max(len(visits) - 1, 1)
    elapsed = max(now, times[-1] + usual_pause / 2) - taken_at
    cycles = elapsed / np.where(hours_between > 0, hours_between * HOUR, np.inf)
    visits_since = len(visits) - visits.searchsorted(taken_at, "right")
    rows = [
        np.ones_like(takes),
        np.log(np.maximum(takes, 1)),
        np.log1p(faded / FADED_UNIT * np.exp2(-elapsed / TAKES_HALF_LIFE)),
        takes / (max(len(visits), takes.max()) + 1),
        (takes > 0) * 0.7**visits_since,
        np.minimum(cycles, 1),
        np.log(np.maximum(cycles, 1)).clip(max=3) / 3,
    ]
    return np.array(rows, np.float32)


def repeat_rates(corpus: Corpus) -> Array:
    """The share of each item's takers who took it again."""
    cells = corpus.data.histories.cells
    takers, loyal = (np.bincount(cells.item, cells.habit[:, TAKES] > fewer, corpus.n_items) for fewer in (0, 1))
    rates: Array = (loyal + RATE_DAMPING * loyal.sum() / max(takers.sum(), 1)) / (takers + RATE_DAMPING)
    return rates.astype(np.float32)


AGAIN = Signal(
    "again",
    "The user has taken it before, and by their habits it is due again.",
    "again",
    (
        ByItem(lambda facts: facts.learned, First(seen=1.0)),
        *(Habit(habits, row, First(seen=weight)) for row, weight in enumerate(FIRST_WEIGHTS.values())),
    ),
    repeat_rates,
)
