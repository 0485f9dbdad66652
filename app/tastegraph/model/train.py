"""The training run. A trial on part of the rows fits the blends and scores them, while all rows give the model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from tastegraph.errors import InvalidInputError
from tastegraph.model.background import in_background
from tastegraph.model.data import Dataset
from tastegraph.model.features import Features, build_features
from tastegraph.model.lists.examples import cold_examples, compare_lists, visit_examples
from tastegraph.model.lists.fitting import fit_weights
from tastegraph.model.lists.tables import ListTables
from tastegraph.model.metrics import Comparison
from tastegraph.model.model import Model
from tastegraph.model.parameters import Method, Parameters, parameters_for
from tastegraph.model.ratings.blend import RatingBlend
from tastegraph.model.ratings.fitting import TRIAL_EFFORT, build_ratings, fit_rating_blend
from tastegraph.model.report import objection_to, report_of
from tastegraph.model.scorer import ranker_of
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.network import neighbourhood
from tastegraph.model.signals.table import SIGNALS
from tastegraph.model.splits import Holdout
from tastegraph.progress import Progress, part_of, silent
from tastegraph.sparse.blocks import RunBlocks, run_on_threads
from tastegraph.sparse.rows import Array

FEWEST_FOR_TRIAL = 200  # cells; with fewer, the first weights serve


class Recipe(NamedTuple):
    method: Method
    parameters: Parameters
    without: Collection[str]  # signals, of lists or of ratings
    run_blocks: RunBlocks


class Findings(NamedTuple):
    list_weights: dict[str, Array]
    rating_blend: RatingBlend | None
    scores: dict[str, Comparison]


def train(
    data: Dataset,
    method: Method = "default",
    parameters: Mapping[str, Any] | None = None,
    *,
    progress: Progress = silent,
    run_blocks: RunBlocks = run_on_threads,
    scored: bool = True,
    without: Collection[str] = (),
) -> Model:
    """The papers' methods need the trial only for their scores, so unless `scored` they go without."""
    recipe = Recipe(method, parameters_for(method, parameters), without, run_blocks)
    if not (len(data.histories.cells.item) or len(data.item_traits.code) or len(data.words.data)):
        raise InvalidInputError("There is nothing to train on: import or post some ratings, events or items first.")
    features = build_features(data)
    # The kernels keep every core busy, and BLAS's own threads would only spin against them.
    with threadpool_limits(1, "blas"), in_background(partial(run_trial, data, features, recipe, scored)) as trial:
        model = build_model(data, features, recipe, 1.0, part_of(progress, 0, 0.8))
        found = trial(part_of(progress, 0.8, 1))
    ratings = (
        replace(model.ratings, blend=found.rating_blend) if model.ratings and found.rating_blend else model.ratings
    )
    model = replace(model, ratings=ratings, list_weights=found.list_weights)
    report = report_of(model, data, recipe.parameters, found.scores)
    return replace(model, report=report, objection=objection_to(model, found.scores))


def build_model(data: Dataset, features: Features, recipe: Recipe, effort: float, progress: Progress) -> Model:
    """Every table, with the first weights."""
    signals = [
        signal
        for name, signal in SIGNALS.items()
        if (recipe.method == "default" or signal.in_papers) and name not in recipe.without
    ]
    with in_background(partial(build_ratings, data, features, recipe.method, effort)) as ratings:
        corpus = Corpus(data, features, recipe.parameters, silent, recipe.run_blocks)
        lists = ListTables.build(corpus, signals, part_of(progress, 0, 0.9))
        return Model(
            recipe.method, features.vocabulary, corpus.once(neighbourhood), lists, ratings(part_of(progress, 0.9, 1))
        )


def run_trial(data: Dataset, features: Features, recipe: Recipe, scored: bool, progress: Progress) -> Findings:
    is_fitted = recipe.method == "default"
    if len(data.histories.cells.item) < FEWEST_FOR_TRIAL or not (is_fitted or scored):
        return Findings({}, None, {})
    holdout, features = Holdout.of(data, recipe.parameters.seed), features.without_user_tags()
    model = build_model(holdout.kept, features, recipe, TRIAL_EFFORT, part_of(progress, 0, 0.7))
    progress("Fitting the blends", 0.7)
    if is_fitted:
        ranker = ranker_of(model, holdout.kept)
        cold, visits = (list(examples(ranker, holdout, features)) for examples in (cold_examples, visit_examples))
        model = replace(model, list_weights=fit_weights(model.lists, visits, cold, holdout.n_hidden_items))
    progress("Scoring the trial", 0.9)
    rows = holdout.ratings_to_predict()
    rating_blend, errors = fit_rating_blend(model.ratings, model.neighbourhood, features, *rows, recipe.without)
    scores = {
        "ndcg": compare_lists(ranker_of(model, holdout.kept), holdout, features) if scored else None,
        "rmse": errors,
    }
    return Findings(model.list_weights, rating_blend, {metric: score for metric, score in scores.items() if score})
