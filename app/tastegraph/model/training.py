"""The whole training run: a trial on part of the rows fits the blends and scores the method; then all rows are used."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from tastegraph.errors import InvalidInputError
from tastegraph.graph.blocks import RunBlocks, run_on_threads
from tastegraph.model.background import in_background
from tastegraph.model.data import Dataset
from tastegraph.model.features import Features, build_features
from tastegraph.model.holdout import hold_out
from tastegraph.model.lists.building import build_lists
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

FEWEST_FOR_TRIAL = 200  # cells; with fewer, the fixed weights serve


class Parts(NamedTuple):
    """All that depends on the training rows."""

    neighbourhood: Neighbourhood
    lists: ListParts
    ratings: RatingModel | None


class Blends(NamedTuple):
    lists: Blend
    ratings: RatingBlend | None = None  # None: the fixed one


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

    def build(rows: Dataset, features: Features, blends: Blends, effort: float, progress: Progress) -> Parts:
        # The ratings need neither of the others, so they use the cores that those leave idle.
        with in_background(partial(build_ratings, rows, features, method, blends.ratings, effort)) as wait_for_ratings:
            neighbourhood = build_neighbourhood(rows, features, chosen, part_of(progress, 0, 0.4), run_blocks)
            lists = build_lists(rows, features, neighbourhood, learned, part_of(progress, 0.4, 0.8))
            return Parts(neighbourhood, lists, wait_for_ratings(part_of(progress, 0.8, 1)))

    def run_trial(features: Features, fixed: Blends) -> tuple[Blends, dict[str, Comparison]]:
        holdout = hold_out(data, chosen.seed)
        trial = build(holdout.kept, features, fixed, TRIAL_EFFORT, part_of(progress, 0, 0.4))
        progress("Fitting the blends", 0.4)
        ranker = Ranker(trial.lists, fixed.lists, features)
        if learned:
            ranker.blend = fit_blend(ranker, holdout, features)
        rating_blend, errors = fit_rating_blend(trial.ratings, trial.neighbourhood, holdout, features)
        scores = {"ndcg": compare_lists(ranker, list(coming_picks(holdout, features))), "rmse": errors}
        return Blends(ranker.blend, rating_blend), {metric: score for metric, score in scores.items() if score}

    # The kernels keep every core busy, and BLAS's own threads would only spin against them.
    with threadpool_limits(1, "blas"):
        features, blends = build_features(data), Blends(fixed_blend(learned))
        tried = size >= FEWEST_FOR_TRIAL and (learned or scored)
        blends, scores = run_trial(features.without_user_tags(), blends) if tried else (blends, {})
        final = build(data, features, blends, 1.0, part_of(progress, 0.5, 1))

    model = Model(method, features.vocabulary, final.neighbourhood, final.lists, blends.lists, final.ratings, {})
    return replace(model, report=report_of(model, data, chosen, scores), objection=objection_to(scores, pack(model)[1]))
