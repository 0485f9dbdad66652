"""The blends that serve before any fitting, and that the fitted ones are drawn toward.

Those that are fitted start near what fitting gave on validation rows of five public data sets. Each pair weighs a
signal and its root; a signal that a blend does not name stays out of it.
"""

from collections.abc import Mapping

import numpy as np

from tastegraph.model.lists import signals as s
from tastegraph.sparse.rows import Array

Weights = Mapping[int, tuple[float, float]]

NO_HISTORY: Weights = {s.PEERS: (0.0, 3.0), s.TAGS: (1.5, 2.5), s.POPULARITY: (0.0, 0.5)}
LONG_HISTORY: Weights = {
    s.TAKEN: (-0.2, 0.9),
    s.AUDIENCE: (0.0, 0.7),
    s.SIMILAR: (0.0, 0.2),
    s.AFTER: (0.0, 0.8),
    s.NEXT: (0.4, 0.2),
    s.FILLED: (0.0, 0.1),
    s.PEERS: (0.3, 0.4),
    s.TAGS: (0.05, 0.1),
    s.TASTE: (-0.2, 1.0),
    s.OUTLOOK: (1.7, -0.1),
    s.AFFINITY: (0.4, 0.5),
    s.POPULARITY: (-0.4, 0.4),
    s.LATENESS: (0.7, 0.0),
}
SHORT_HISTORY: Weights = {
    **LONG_HISTORY,
    s.TAKEN: (0.1, 0.2),
    s.AUDIENCE: (0.2, 0.4),
    s.AFTER: (0.0, 0.2),
    s.NEXT: (0.3, 0.0),
    s.PEERS: (0.2, 1.2),
    s.TAGS: (0.5, 0.8),
    s.TASTE: (0.0, 0.2),
    s.AFFINITY: (0.3, 0.2),
    s.POPULARITY: (0.0, 1.0),
}
VERY_NEXT: Weights = {
    **LONG_HISTORY,
    s.TAKEN: (-0.7, 2.1),
    s.AUDIENCE: (0.1, 0.2),
    s.AFTER: (-0.7, 2.2),
    s.NEXT: (1.4, 0.7),
    s.TASTE: (-0.2, -0.3),
    s.POPULARITY: (-0.3, -0.7),
    s.LATENESS: (0.2, -0.2),
}
ALIKE: Weights = {
    s.TAKEN: (0.3, 0.3),
    s.AUDIENCE: (0.5, 1.0),
    s.SIMILAR: (1.0, 0.5),
    s.TAGS: (0.5, 0.5),
    s.TASTE: (0.5, 0.5),
    s.AFFINITY: (1.5, 0.5),
    s.POPULARITY: (-1.0, 0.0),
}
NEW_ITEM: Weights = {s.TASTE: (3.5, 6.0), s.AFFINITY: (1.0, 2.0), s.POPULARITY: (0.5, 1.0), s.SIMILAR: (0.1, 0.3)}
# The papers' methods rank by the walk's evidence alone.
WALK: Weights = {
    s.SIMILAR: (0.5, 1.0),
    s.FILLED: (0.5, 1.0),
    s.PEERS: (0.1, 0.2),
    s.TAGS: (0.5, 0.8),
    s.POPULARITY: (0.0, 1.0),
}

# A step toward lists that differ more between users, at the least cost in accuracy.
WIDER: Weights = {s.AUDIENCE: (0.2, 0.0), s.OUTLOOK: (0.15, 0.0), s.POPULARITY: (0.0, -0.2)}

# Picks the candidates. It need only be roughly right, so it is never fitted.
DRAW = {
    s.TAKEN: 1.0,
    s.AUDIENCE: 0.6,
    s.SIMILAR: 0.2,
    s.AFTER: 1.2,
    s.NEXT: 0.4,
    s.FILLED: 0.1,
    s.PEERS: 0.4,
    s.TAGS: 0.5,
}
# The edges that a request may follow from the user's items.
BUDGETS = {s.TAKEN: 6_400, s.AUDIENCE: 3_600, s.SIMILAR: 600, s.AFTER: 2_400, s.NEXT: 800}


def fixed_blend(learned: bool) -> s.Blend:
    short, long, very_next = (SHORT_HISTORY, LONG_HISTORY, VERY_NEXT) if learned else (WALK, WALK, WALK)
    by_purpose = ([NO_HISTORY, short, short, long, long], [NO_HISTORY, *[very_next] * 4], [ALIKE] * 5)
    draw = np.array([[DRAW.get(signal, 0) for signal in range(s.N_SPREAD)]] * len(by_purpose), np.float32)
    draw[s.VERY_NEXT, s.NEXT] = 1.5
    budgets = np.array([[BUDGETS[signal] for signal in range(s.FILLED)]] * len(by_purpose), np.int32)
    budgets[s.VERY_NEXT, s.NEXT] *= 2
    weights = np.array([[as_table(knot) for knot in knots] for knots in by_purpose])
    return s.Blend(weights, as_table(NEW_ITEM), draw, budgets)


def as_table(weights: Weights) -> Array:
    return np.array([weights.get(signal, (0, 0)) for signal in range(s.N_SIGNALS)], np.float32)
