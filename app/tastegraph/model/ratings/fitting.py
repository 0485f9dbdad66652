"""Builds the rating model, and fits its blend on rows that it has not seen."""

from collections.abc import Collection

import numpy as np

from tastegraph.graph.feedback import baseline_means
from tastegraph.model.data import Dataset, Histories
from tastegraph.model.features import Features
from tastegraph.model.metrics import Comparison
from tastegraph.model.neighbourhood import Neighbourhood
from tastegraph.model.parameters import Method
from tastegraph.model.ratings.blend import (
    DOUBT_BELIEFS,
    RATING_BELIEFS,
    RatingBlend,
    fit_doubt_weights,
    fit_rating_weights,
)
from tastegraph.model.ratings.learning import learn_factors
from tastegraph.model.ratings.predictor import RatingModel, RatingPredictor
from tastegraph.model.ratings.scale import RatingUnits
from tastegraph.progress import Progress, silent
from tastegraph.sparse.rows import Rows

TRIAL_EFFORT = 0.5  # a blend fitted beside a shorter run serves the full one as well
MOST_HELD_ROWS = 100_000


def build_ratings(
    data: Dataset, features: Features, method: Method, effort: float = 1.0, progress: Progress = silent
) -> RatingModel | None:
    """None when there are only events. It comes with the fixed blend."""
    indptr, cells = data.histories
    if np.isnan(cells.rating).all():
        return None
    return RatingModel(
        RatingUnits.of(cells.rating),
        baseline_means(Rows(indptr, cells.item, cells.rating), data.n_items),
        np.bincount(cells.item, minlength=data.n_items) > 0,
        learn_factors(data, features, effort, progress) if method == "default" else None,
        _fixed_blend(method),
    )


def fit_rating_blend(
    trial: RatingModel | None,
    neighbourhood: Neighbourhood,
    features: Features,
    kept: Histories,
    held: Histories,
    without: Collection[str] = (),
) -> tuple[RatingBlend | None, Comparison | None]:
    """The blend, and the held-out RMSE of the model and of the bias baseline; neither when no rating was held out.

    `trial` and `neighbourhood` have not seen the `held` rows, which are predicted from the `kept` ones. The signals
    named in `without` get no weight.
    """
    rated = np.flatnonzero(~np.isnan(held.cells.rating))
    if trial is None or not len(rated):
        return None, None
    rated = rated[:: -(-len(rated) // MOST_HELD_ROWS)]
    cells, scale = held.cells.take(rated), trial.scale
    evidence = RatingPredictor(trial, neighbourhood, kept, features, erased=np.zeros(0, bool)).evidence(
        held.users[rated], cells.item, cells.time, {}
    )
    signals = evidence.signals(scale)
    if trial.factors:
        weights, standardised = fit_rating_weights(signals, scale.standardise(cells.rating), without)
    else:
        weights, standardised = trial.blend.rating_weights, trial.blend.rating(signals)
    predicted = scale.restore(standardised)
    errors = predicted - cells.rating
    doubt_weights = fit_doubt_weights(evidence.doubts(scale.standardise(predicted)), errors / scale.deviation)
    return RatingBlend(weights, doubt_weights), Comparison.of_errors(
        errors, scale.clip(evidence.baseline) - cells.rating
    )


def _fixed_blend(method: Method) -> RatingBlend:
    rating, doubt = ({name: b.weight for name, b in beliefs.items()} for beliefs in (RATING_BELIEFS, DOUBT_BELIEFS))
    return RatingBlend(rating if method == "default" else {"neighbours": 1.0}, doubt)
