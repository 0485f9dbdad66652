"""What a model version says of itself: its scores, its weights and its size."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tastegraph.model.data import Dataset
from tastegraph.model.lists import signals as s
from tastegraph.model.model import Model
from tastegraph.model.parameters import Parameters
from tastegraph.model.validation import Comparison


def report_of(model: Model, data: Dataset, parameters: Parameters, scores: Mapping[str, Comparison]) -> dict[str, Any]:
    lengths = np.diff(data.histories.indptr)
    return {
        "parameters": parameters.model_dump(),
        "validation": {
            metric: {"model": score.model, "baseline": score.baseline, "rows": score.rows}
            for metric, score in scores.items()
        },
        "signal_weights": _signal_weights(model.lists, model.list_blend, float(np.median(lengths[lengths > 0]))),
        "rating_weights": model.ratings.blend.rating_weights if model.ratings else {},
        "attribute_weights": model.neighbourhood.attribute_weights,
        "counts": {
            "users": int(np.count_nonzero(lengths)),
            "items": len(model.lists.by_popularity),
            "feedback": int(lengths.sum()),
            "features": len(model.vocabulary),
            "filled_cells": len(model.neighbourhood.support),
        },
    }


def _signal_weights(parts: s.ListParts, blend: s.Blend, usual_length: float) -> dict[str, float]:
    """What each signal that the data supports adds to a score at its full strength."""
    knot = np.abs(np.log1p(s.KNOTS) - np.log1p(usual_length)).argmin()
    weights = blend.weights[s.SOON, knot].sum(axis=1)
    weights[: s.N_SPREAD] *= np.diff(parts.edges.indptr[parts.first_row]) > 0
    weights[s.LATENESS] *= parts.knows_order
    return {signal: weight for signal, weight in zip(s.SIGNALS, weights.tolist(), strict=True) if weight}
