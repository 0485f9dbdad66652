"""A version's scores on held-out rows beside the yardsticks', and the reasons to keep it from serving."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from tastegraph.model.lists.candidates import Limits
from tastegraph.model.lists.examples import Question
from tastegraph.model.lists.history import likings
from tastegraph.model.lists.ranker import NO_BONUS, NO_KEYS, Ranker
from tastegraph.model.lists.signals import SOON
from tastegraph.sparse.rows import Array

LIST_LENGTH = 10
MOST_LISTS = 2_000
RELEVANT = 0.5  # the liking from which a held-out item counts as a hit
# A version is clearly worse when it trails by this share, and by this many standard errors, on this many rows.
CLEAR_SHARE = 0.05
CLEAR_ERRORS = 3.0
ENOUGH_ROWS = 100
YARDSTICKS = {"ndcg": "popularity", "rmse": "the bias baseline"}


class Comparison(NamedTuple):
    """The model's and the yardstick's loss or gain on each row."""

    model: float
    baseline: float
    rows: int
    clearly_worse: bool

    @classmethod
    def of_gains(cls, model: Array, baseline: Array) -> Self:
        return cls(
            float(model.mean()), float(baseline.mean()), len(model), _clearly_positive(baseline - model, baseline)
        )

    @classmethod
    def of_errors(cls, model: Array, baseline: Array) -> Self:
        ours, theirs = model.astype(float) ** 2, baseline.astype(float) ** 2
        return cls(
            float(ours.mean() ** 0.5),
            float(theirs.mean() ** 0.5),
            len(ours),
            _clearly_positive(ours - theirs, 2 * theirs),
        )


def compare_lists(ranker: Ranker, questions: Sequence[Question]) -> Comparison | None:
    """nDCG@10 over the whole catalogue."""
    limits = Limits(~ranker.catalogue.items.is_new, NO_KEYS, NO_BONUS, False)
    discounts = 1 / np.log2(np.arange(LIST_LENGTH) + 2)
    gains = []
    for profile, answer in questions[:: len(questions) // MOST_LISTS + 1]:
        if wanted := set(answer.item[likings(answer, ranker.parts.scale) >= RELEVANT].tolist()):
            own = set(profile.history.item[profile.history.seen].tolist())
            popular = [
                item for item in ranker.parts.by_popularity[: len(own) + LIST_LENGTH].tolist() if item not in own
            ]
            lists = ranker.top(profile, SOON, limits, LIST_LENGTH)[0].tolist(), popular
            hits = [
                sum(gain for gain, item in zip(discounts, items, strict=False) if item in wanted) for items in lists
            ]
            gains.append(hits / discounts[: len(wanted)].sum())
    return Comparison.of_gains(*np.array(gains).T) if gains else None


def objection_to(comparisons: Mapping[str, Comparison], arrays: Mapping[str, Array]) -> str | None:
    for name, array in arrays.items():
        # A filled cell that only events support has no rating.
        if (
            array.dtype.kind == "f"
            and not (np.isfinite(array) | (np.isnan(array) & name.endswith("filled.data"))).all()
        ):
            return f"Its {name} holds values that are not finite."
    for metric, score in comparisons.items():
        if score.clearly_worse:
            return (
                f"Its {metric} on {score.rows:,} held-out rows is {score.model:.4f}, "
                f"clearly worse than the {score.baseline:.4f} of {YARDSTICKS[metric]}."
            )
    return None


def _clearly_positive(shortfall: Array, scale: Array) -> bool:
    margin = max(CLEAR_ERRORS * shortfall.std() / np.sqrt(len(shortfall)), CLEAR_SHARE * scale.mean())
    return len(shortfall) >= ENOUGH_ROWS and bool(shortfall.mean() > margin)
