"""The whole training run: a trial on part of the rows fits the blends and scores the method; then all rows are used."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from tastegraph.errors import InvalidInputError
from tastegraph.model.background import in_background
from tastegraph.model.data import Dataset
from tastegraph.model.features import Features, build_features
from tastegraph.model.holdout import Holdout, hold_out
from tastegraph.model.lists.building import draft_lists
from tastegraph.model.lists.examples import coming_picks
from tastegraph.model.lists.fitting import fit_blend
from tastegraph.model.lists.fixed import fixed_blend
from tastegraph.model.lists.ranker import Ranker
from tastegraph.model.lists.signals import Blend, ListParts
from tastegraph.model.model import Model, pack
from tastegraph.model.neighbourhood import Neighbourhood, build_neighbourhood
from tastegraph.model.parameters import Method, parameters_for
from tastegraph.model.ratings.blend import RatingBlend
from tastegraph.model.ratings.fitting import TRIAL_EFFORT, build_ratings, fit_rating_blend
from tastegraph.model.ratings.predictor import RatingModel
from tastegraph.model.report import report_of
from tastegraph.model.validation import Comparison, compare_lists, objection_to
from tastegraph.progress import Progress, part_of, silent
from tastegraph.sparse.blocks import RunBlocks, run_on_threads

FEWEST_FOR_TRIAL = 200  # cells; with fewer, the fixed weights serve


class Trial(NamedTuple):
    """A model of the kept rows, still with the fixed blends."""

    holdout: Holdout
    features: Features
    neighbourhood: Neighbourhood
    lists: ListParts
    ratings: RatingModel | None


def train(
    data: Dataset,
    method: Method = "default",
    parameters: Mapping[str, Any] | None = None,
    *,
    progress: Progress = silent,
    run_blocks: RunBlocks = run_on_threads,
    scored: bool = True,
) -> Model:
    """The papers' methods need the trial only for their scores, so unless `scored` they go without."""
    chosen, learned, size = parameters_for(method, parameters), method == "default", len(data.histories.cells.item)
    if not size:
        raise InvalidInputError("There is nothing to train on: import or post some ratings or events first.")

    def build_trial(features: Features) -> Trial:
        holdout = hold_out(data, chosen.seed)
        with in_background(partial(build_ratings, holdout.kept, features, method, TRIAL_EFFORT)) as wait_for_ratings:
            neighbourhood, lists = build(holdout.kept, features, part_of(progress, 0, 0.35))
            return Trial(holdout, features, neighbourhood, lists, wait_for_ratings(part_of(progress, 0.35, 0.4)))

    def build(rows: Dataset, features: Features, progress: Progress) -> tuple[Neighbourhood, ListParts]:
        draft = draft_lists(rows, features, learned, part_of(progress, 0, 0.3))
        # The outlook's steps follow one another, so the network is built on the cores that it leaves idle.
        with in_background(draft.learn_outlook) as wait_for_outlook:
            neighbourhood = build_neighbourhood(rows, features, chosen, part_of(progress, 0.3, 0.9), run_blocks)
            return neighbourhood, draft.finish(neighbourhood, wait_for_outlook(part_of(progress, 0.9, 1)))

    # The kernels keep every core busy, and BLAS's own threads would only spin against them.
    with threadpool_limits(1, "blas"):
        features, tried = build_features(data), size >= FEWEST_FOR_TRIAL and (learned or scored)
        trial = build_trial(features.without_user_tags()) if tried else None
        # The ratings need nothing else, so they use the cores that the other steps leave idle.
        with in_background(partial(build_ratings, data, features, method, 1.0)) as wait_for_ratings:
            list_blend, rating_blend, scores = (
                _fit_blends(trial, learned, progress) if trial else (fixed_blend(learned), None, {})
            )
            del trial  # as large as the model that comes next
            neighbourhood, lists = build(data, features, part_of(progress, 0.5, 0.9))
            ratings = wait_for_ratings(part_of(progress, 0.9, 1))

    if ratings and rating_blend:
        ratings = replace(ratings, blend=rating_blend)
    model = Model(method, features.vocabulary, neighbourhood, lists, list_blend, ratings, {})
    return replace(model, report=report_of(model, data, chosen, scores), objection=objection_to(scores, pack(model)[1]))


def _fit_blends(
    trial: Trial, learned: bool, progress: Progress
) -> tuple[Blend, RatingBlend | None, dict[str, Comparison]]:
    progress("Fitting the blends", 0.4)
    holdout, features = trial.holdout, trial.features
    ranker = Ranker(trial.lists, fixed_blend(learned), features)
    if learned:
        ranker.blend = fit_blend(ranker, holdout, features)
    rating_blend, errors = fit_rating_blend(trial.ratings, trial.neighbourhood, holdout, features)
    scores = {"ndcg": compare_lists(ranker, list(coming_picks(holdout, features))), "rmse": errors}
    return ranker.blend, rating_blend, {metric: score for metric, score in scores.items() if score}
