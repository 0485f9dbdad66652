"""What each signal earns: the blend is fitted again without it, on the same trial and for the same final model."""

from dataclasses import replace

import numpy as np
from ours import Snapshot, store_of
from threadpoolctl import threadpool_limits

from tastegraph.model.features import build_features
from tastegraph.model.holdout import hold_out
from tastegraph.model.lists.building import draft_lists
from tastegraph.model.lists.fitting import fit_blend
from tastegraph.model.lists.fixed import fixed_blend
from tastegraph.model.lists.ranker import Ranker
from tastegraph.model.lists.signals import SIGNALS
from tastegraph.model.model import Model
from tastegraph.model.neighbourhood import build_neighbourhood
from tastegraph.model.parameters import parameters_for
from tastegraph.model.ratings.blend import RATING_BELIEFS
from tastegraph.model.ratings.fitting import TRIAL_EFFORT, build_ratings, fit_rating_blend
from tastegraph.progress import silent

NEED_TIMES = {"comes_after", "comes_next", "lateness", "same_minute", "same_hour"}


@threadpool_limits.wrap(limits=1)
def ablate(task):
    with store_of(task.train) as database:
        snapshot = Snapshot(database)
    features, parameters = build_features(snapshot.data), parameters_for("default", None)
    holdout, of_trial = hold_out(snapshot.data, parameters.seed), features.without_user_tags()

    def unblended(data, features, effort):
        neighbourhood = build_neighbourhood(data, features, parameters)
        draft = draft_lists(data, features, True, silent)
        lists = draft.finish(neighbourhood, draft.learn_outlook(silent))
        ratings = build_ratings(data, features, "default", effort=effort) if task.asks_ratings else None
        return Model("default", features.vocabulary, neighbourhood, lists, fixed_blend(True), ratings, {})

    trial, final = unblended(holdout.kept, of_trial, TRIAL_EFFORT), unblended(snapshot.data, features, 1.0)

    def gains(without):
        start, dropped = fixed_blend(True), np.isin(SIGNALS, without)
        start.weights[:, :, dropped] = start.new_item_weights[dropped] = 0  # fitting leaves a zero alone
        blend = fit_blend(Ranker(trial.lists, start, features), holdout, of_trial)
        return task.gains(snapshot.lists(replace(final, list_blend=blend, ratings=None), task))

    def squared_errors(without):
        blend, _ = fit_rating_blend(trial.ratings, trial.neighbourhood, holdout, of_trial, without)
        model = replace(final, ratings=replace(final.ratings, blend=blend))
        return task.squared_errors(snapshot.predictions(model, task).rating)

    def present(signals):
        return [signal for signal in sorted(signals) if task.train.is_timed or signal not in NEED_TIMES]

    scores = {"ndcg": _changes(gains, present(SIGNALS), power=1)}
    if task.asks_ratings:
        scores["rmse"] = _changes(squared_errors, present(RATING_BELIEFS.keys() - {"constant"}), power=0.5)
    return scores


def _changes(marks_without, signals, power):
    """The metric is the mean mark to this power. Each relative change comes with its paired standard error."""
    full, changes = marks_without([]), {}
    for signal in signals:
        shift = (marks_without([signal]) - full) / full.mean()
        changes[signal] = (1 + shift.mean()) ** power - 1, power * shift.std() / np.sqrt(len(shift))
    return {"value": full.mean() ** power, "without": changes}
