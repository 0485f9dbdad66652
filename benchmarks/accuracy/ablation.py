"""What each signal earns: the model is trained again without it."""

import numpy as np
from ours import Snapshot, store_of

from tastegraph.model.ratings.blend import RATING_BELIEFS
from tastegraph.model.signals.table import SIGNALS
from tastegraph.model.train import train


def ablate(task):
    with store_of(task.train) as database:
        snapshot = Snapshot(database)

    def gains(without):
        return task.gains(snapshot.lists(train(snapshot.data, scored=False, without=without), task))

    def squared_errors(without):
        model = train(snapshot.data, scored=False, without=without)
        return task.squared_errors(snapshot.predictions(model, task).rating)

    scores = {"ndcg": _changes(gains, sorted(SIGNALS), power=1)}
    if task.asks_ratings:
        scores["rmse"] = _changes(squared_errors, sorted(RATING_BELIEFS.keys() - {"constant"}), power=0.5)
    return scores


def _changes(marks_without, signals, power):
    """The metric is the mean mark to this power. Each relative change comes with its paired standard error."""
    full, changes = marks_without([]), {}
    for signal in signals:
        shift = (marks_without([signal]) - full) / full.mean()
        changes[signal] = (1 + shift.mean()) ** power - 1, power * shift.std() / np.sqrt(len(shift))
    return {"value": full.mean() ** power, "without": changes}
