"""The four experiments of Fan et al. 2017 (section 4.3). As there, the first three share one 80/20 split."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tastegraph.evaluation.measuring import measure
from tastegraph.evaluation.methods import Candidate, Entry, Sweep, entries_for
from tastegraph.evaluation.metrics import Score
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.report import CHANGE, Report, Result, Section
from tastegraph.evaluation.splits import describe_split, make_folds
from tastegraph.evaluation.stored import StoredData, attribute_names
from tastegraph.model.splits import with_cells
from tastegraph.model.train import train
from tastegraph.progress import Progress, part_of, silent

FOLDS = 5
NO_LISTS = Listing(lengths=())
MEASURES = ("rit-ua", "pearson", "adjusted-cosine", "pip", "nhsm", "ubcf")
ALPHAS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1.0)
NEIGHBOURS = (10, 20, 30, 40, 50, 70, 100)
SIZES = (0.2, 0.4, 0.6, 0.8)
ABLATIONS: dict[str, dict[str, Any]] = {
    "no attributes": {"alpha": 1},
    "equal weights": {"forest": False},
    "no time factor": {"forgetting": 0},
}
NO_ATTRIBUTES = "This data has no user attributes, so {} not run."


def rerun(stored: StoredData, repeats: int = 1, seed: int = 0, progress: Progress = silent) -> Report:
    once, crossed = (
        Splitting("random", repeats=repeats, seed=seed),
        Splitting("k-fold", FOLDS, repeats=repeats, seed=seed),
    )
    described, seeded = bool(attribute_names(stored.data.user_traits)), {"seed": seed}
    alphas = entries_for(["rit-ua"], seeded, Sweep("alpha", {f"{a:g}": a for a in ALPHAS})) if described else []
    curves = entries_for(MEASURES, seeded, Sweep("top_k", {str(k): k for k in NEIGHBOURS}))
    rivals = entries_for([*MEASURES, "bias"], seeded) + [
        Entry(f"rit-ua, {name}", Candidate.of("rit-ua", seeded | change))
        for name, change in ABLATIONS.items()
        if described or "forgetting" in change
    ]
    results = measure(stored, [*alphas, *curves, *rivals], once, NO_LISTS, _stage(progress, "Alpha and K", 0, 0.4))
    paired = [results[entry].against(results[rivals[0]], ["rmse"]) for entry in rivals]
    of_once, of_crossed = [describe_split(once)], [describe_split(crossed)]
    skipped = [] if described else [NO_ATTRIBUTES.format("this was")]
    sections = [
        Section("Attribute importances", _importances(stored, crossed) if described else [], skipped or of_crossed),
        Section("RMSE against alpha", [results[e] for e in alphas], skipped or of_once, "alpha", ["rmse"]),
        Section("RMSE against K", [results[e] for e in curves], of_once, "K", ["rmse"]),
        Section(
            "At K = 50: change from RIT-UA",
            paired,
            of_once + ([] if described else [NO_ATTRIBUTES.format("their ablations were")]),
            shown=["rmse", "rmse" + CHANGE],
        ),
        Section("RMSE against data size", _sizes(stored, crossed, progress), of_crossed, "data", ["rmse"]),
    ]
    notes = [f"Data: {stored.describe()}.", "ubcf is Pearson with shrinkage. The paper does not compare with it."]
    return Report("RIT-UA (Fan et al. 2017)", notes, sections)


def _stage(progress: Progress, name: str, start: float, end: float) -> Progress:
    return part_of(lambda stage, done: progress(f"{name}: {stage.lower()}", done), start, end)


def _importances(stored: StoredData, splitting: Splitting) -> list[Result]:
    seeded = {"seed": splitting.seed}
    models = (train(fold.train, "rit-ua", seeded, scored=False) for fold in make_folds(stored, splitting))
    folds = [model.neighbourhood.attribute_weights["user"] for model in models]
    weights = {name: np.array([fold[name] for fold in folds]) for name in folds[0]}
    return [Result(name, {"weight": Score(float(own.mean()), own)}) for name, own in weights.items()]


def _sizes(stored: StoredData, splitting: Splitting, progress: Progress) -> Sequence[Result]:
    """Each size is a random part of the next."""
    draws = np.random.default_rng([splitting.seed, 1]).random(len(stored.data.histories.cells.item))
    entries, results = entries_for([*MEASURES, "bias"], {"seed": splitting.seed}), []
    for number, size in enumerate(SIZES):
        part, label = stored.part(with_cells(stored.data, draws < size)), f"{size:.0%}"
        stage = _stage(
            part_of(progress, 0.4, 1), f"{label} of the data", number / len(SIZES), (number + 1) / len(SIZES)
        )
        results += [replace(result, at=label) for result in measure(part, entries, splitting, NO_LISTS, stage).values()]
    return results
