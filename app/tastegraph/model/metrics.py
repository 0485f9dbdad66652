"""nDCG, and a model's held-out scores beside a yardstick's."""

from typing import NamedTuple, Self

import numpy as np

from tastegraph.sparse.rows import Array

# A version is clearly worse when it trails by this share, and by this many standard errors, on this many rows.
CLEAR_SHARE, CLEAR_ERRORS, ENOUGH_ROWS = 0.05, 3.0, 100


def ndcg(listed: Array, wanted: Array, n: int) -> float:
    """sum over the hits in the first n of 1 / log2(1 + place), over the most that this could be."""
    discounts = 1 / np.log2(np.arange(n) + 2)
    is_hit = (listed[:n, None] == wanted).any(axis=1)
    return float(discounts[: len(is_hit)] @ is_hit / discounts[: len(wanted)].sum())


class Comparison(NamedTuple):
    model: float
    baseline: float
    rows: int
    clearly_worse: bool

    @classmethod
    def of_gains(cls, model: Array, baseline: Array) -> Self:
        return cls(float(model.mean()), float(baseline.mean()), len(model), _is_clear(baseline - model, baseline))

    @classmethod
    def of_errors(cls, model: Array, baseline: Array) -> Self:
        """As RMSE."""
        ours, theirs = model.astype(float) ** 2, baseline.astype(float) ** 2
        return cls(
            float(ours.mean() ** 0.5), float(theirs.mean() ** 0.5), len(ours), _is_clear(ours - theirs, 2 * theirs)
        )


def _is_clear(shortfall: Array, scale: Array) -> bool:
    margin = max(CLEAR_ERRORS * shortfall.std() / np.sqrt(len(shortfall)), CLEAR_SHARE * scale.mean())
    return len(shortfall) >= ENOUGH_ROWS and bool(shortfall.mean() > margin)
