"""What a model version says of itself: its scores, its weights, its size, and any reason to keep it from serving."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tastegraph.model.data import Dataset
from tastegraph.model.format import pack
from tastegraph.model.lists.layout import COMING, FRESH, situation_of
from tastegraph.model.metrics import Comparison
from tastegraph.model.model import Model
from tastegraph.model.parameters import Parameters

YARDSTICKS = {"ndcg": "popularity", "rmse": "the bias baseline"}


def report_of(model: Model, data: Dataset, parameters: Parameters, scores: Mapping[str, Comparison]) -> dict[str, Any]:
    lengths = np.diff(data.histories.indptr)
    usual = situation_of(COMING, int(np.median(lengths[lengths > 0])) if lengths.any() else 0, 0)
    weights = model.lists.plan(model.list_weights, model.vocabulary.is_of_users).weights[usual, FRESH]
    # What each signal adds to a score at its full strength, for a usual history at the start of a visit.
    strengths = {name: float(weights[model.lists.columns_of(name)].sum()) for name in model.lists.signals}
    return {
        "parameters": parameters.model_dump(),
        "validation": {
            metric: {"model": score.model, "baseline": score.baseline, "rows": score.rows}
            for metric, score in scores.items()
        },
        "signal_weights": {name: strength for name, strength in strengths.items() if strength},
        "rating_weights": model.ratings.blend.rating_weights if model.ratings else {},
        "attribute_weights": model.neighbourhood.attribute_weights,
        "counts": {
            "users": int(np.count_nonzero(lengths)),
            "items": len(model.lists.known),
            "feedback": int(lengths.sum()),
            "features": len(model.vocabulary),
            "filled_cells": len(model.neighbourhood.support),
        },
    }


def objection_to(model: Model, scores: Mapping[str, Comparison]) -> str | None:
    for name, array in pack(model)[1].items():
        may_be_nan = name.endswith("filled.data")  # a filled cell that only events support has no rating
        if array.dtype.kind == "f" and not (np.isfinite(array) | (np.isnan(array) & may_be_nan)).all():
            return f"Its {name} holds values that are not finite."
    for metric, score in scores.items():
        if score.clearly_worse:
            return (
                f"Its {metric} on {score.rows:,} held-out rows is {score.model:.4f}, "
                f"clearly worse than the {score.baseline:.4f} of {YARDSTICKS[metric]}."
            )
    return None
