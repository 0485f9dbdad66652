"""Load or compile every kernel that serving calls, before there is a model, by asking about almost nothing."""

import numpy as np

from tastegraph.graph.feedback import Means
from tastegraph.graph.prediction import Rule, new_predictor, predict_runs
from tastegraph.model.answers import Profile
from tastegraph.model.data import NOBODY, Events, Histories, Meanings, Ratings
from tastegraph.model.feedback import combine
from tastegraph.model.liking import LikingScale
from tastegraph.model.lists.layout import COMING, NO_KEYS
from tastegraph.model.lists.ranker import NO_MASK, Ranker
from tastegraph.model.lists.tables import ListTables
from tastegraph.model.ratings.factors import Items, Projection, UserPrior
from tastegraph.model.ratings.scale import RatingUnits
from tastegraph.model.ratings.signals import factor_signals
from tastegraph.model.signals.trending import POPULARITY
from tastegraph.model.terms import Descriptions, Terms
from tastegraph.model.text import word_counts
from tastegraph.model.trends import Trends
from tastegraph.sparse.rows import Rows


def warm_kernels() -> None:
    keys, vector, matrix, rows = NO_KEYS, np.zeros(0, np.float32), np.zeros((0, 0), np.float32), Rows.empty(0)
    meanings = Meanings(np.ones(1), np.ones(1, bool), np.zeros(1, np.int32))
    users, history = combine(Ratings.of(), Events.of(*[[0]] * len(Events._fields)), meanings)
    histories, scale = Histories.of(users, history, 1), LikingScale.of(history)

    descriptions = Descriptions(Rows.empty(1), word_counts(["word"]))
    tables = ListTables([POPULARITY.name], scale, keys, Terms.of(descriptions), rows, {}, matrix, {}, {}, None)
    ranker = Ranker(tables, {}, NO_MASK, descriptions, Trends(histories, 1, scale))
    ranker.explain(Profile(NOBODY, history, keys, vector), COMING, history.item)

    rule, means = Rule(0.0, 0.0, False, 0.0, 0), Means(0.0, 0.0, vector, vector)
    predict_runs(new_predictor(rule, means, rows, rows, rows, NO_MASK, 0), rows, rows, keys, keys, keys)
    prior = UserPrior(matrix, 0, 0, Projection(matrix, vector), vector, vector, vector, 0.0, vector)
    items = Items(matrix, matrix, vector, vector, vector, matrix)
    factor_signals(RatingUnits(0.0, 0.0, 0.0, 0.0), prior, items, matrix, histories, rows, keys, keys, np.zeros(0))
