"""Loads the prediction kernels before there is a model, by asking about no pairs with empty arrays of each type."""

import numpy as np

from tastegraph.graph.feedback import Means
from tastegraph.graph.prediction import Rule, new_predictor, predict_runs
from tastegraph.model.data import Histories, History
from tastegraph.model.ratings.scale import RatingUnits
from tastegraph.model.ratings.signals import factor_signals
from tastegraph.model.ratings.tastes import Items, Projection, UserPrior
from tastegraph.sparse.rows import Rows


def warm_rating_kernels() -> None:
    keys, vector, matrix = np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
    rows = Rows.empty(0)
    rule, means = Rule(0.0, 0.0, False, 0.0, 0), Means(0.0, 0.0, vector, vector)
    predict_runs(new_predictor(rule, means, rows, rows, rows, np.zeros(0, bool), 0), rows, rows, keys, keys, keys)

    prior = UserPrior(matrix, 0, 0, Projection(matrix, vector), vector, vector, vector, 0.0, vector)
    items, histories = Items(matrix, matrix, vector, vector, vector, matrix), Histories(rows.indptr, History.of())
    factor_signals(RatingUnits(0.0, 0.0, 0.0, 0.0), prior, items, matrix, histories, rows, keys, keys, np.zeros(0))
