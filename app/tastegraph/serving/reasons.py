"""The scorer's account of a score, in ids and words."""

from operator import itemgetter

import numpy as np

from tastegraph.model.data import TAG
from tastegraph.model.features import Feature
from tastegraph.model.scorer import Scorer
from tastegraph.serving.answers import Cause, Signal
from tastegraph.serving.listing import Selection
from tastegraph.serving.live import Live
from tastegraph.sparse.rows import Array

NEGLIGIBLE = 1e-6


def reasons_for(live: Live, selection: Selection, items: Array, purpose: int) -> list[list[Signal]]:
    """For each item, its signals, largest first."""
    scorer = live.scorer
    names, *columns = accounts = scorer.explain(selection.profile, items, purpose)
    ids, titles = live.catalogue.names.ids, live.catalogue.titles
    reasons: list[list[Signal]] = [[] for _ in items]
    shown = np.nonzero(abs(accounts.shares) > NEGLIGIBLE)
    rows = zip(*(column.tolist() for column in (*shown, *(column[shown] for column in columns))), strict=True)
    for place, signal, share, count, causes, portions in rows:
        named = zip(causes[:count], portions, strict=False)
        because: list[Cause]
        if count and isinstance(scorer, Scorer) and (feature_of := scorer.feature_namers.get(names[signal])):
            because = [_feature_cause(feature_of(key), portion) for key, portion in named]
        else:
            because = [{"share": portion, "item_id": ids[key] or "", "title": titles[key]} for key, portion in named]
        if count > len(causes):
            because.append({"share": portions[-1], "others": count - len(causes)})
        reasons[place].append({"signal": names[signal], "share": share, "because": because})

    for key, signals in zip(items.tolist(), reasons, strict=True):
        sunk = selection.sunk.get(key, 0.0)
        boost = 0.0 if selection.bonus is None else float(selection.bonus[key]) - sunk
        for name, share in ("boost", boost), ("rotation", sunk):
            if abs(share) > NEGLIGIBLE:
                signals.append({"signal": name, "share": share, "because": []})
        signals.sort(key=itemgetter("share"), reverse=True)
    return reasons


def _feature_cause(feature: Feature, share: float) -> Cause:
    if feature.attribute == TAG:
        return {"share": share, "tag": feature.value}
    return {"share": share, "attribute": feature.attribute, "value": feature.value}
