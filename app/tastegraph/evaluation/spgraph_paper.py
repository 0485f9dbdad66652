"""The experiments of Yin et al. 2016 (section 5), and ablations of the parts that its claims rest on."""

from typing import Any

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.measuring import measure
from tastegraph.evaluation.methods import Candidate, Entry, Sweep, entries_for
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.report import CHANGE, Report, Result, Section
from tastegraph.evaluation.splits import describe_split
from tastegraph.evaluation.stored import StoredData, attribute_names
from tastegraph.progress import Progress, silent

FEWEST_RATINGS = 50
FOLDS = 10
LISTING = Listing(lengths=(20, 30), liked_from=-np.inf)  # (28) counts every rated item, liked or not
METHODS = ("ubcf", "ibcf", "hcf", "tncf", "mscf", "spgraph", "bias", "popularity")
RESTARTS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
ABLATIONS: dict[str, dict[str, Any]] = {
    "in full": {},
    "no propagation": {"steps": 1},
    "no tags": {"tag_weight": 0},
    "no attributes": {"attribute_weight": 0},
    "no fill": {"filled_cells": 0},
    "reversed order": {"order": "reversed"},
    "random order": {"order": "random"},
    "top-K": {"threshold": 0, "top_k": 50},
}
TABLE_METRICS = ("mae", "rmse", "recall@20", "recall@30", "diversity@20", "diversity@30")
MAIN_METRICS = ("mae", "rmse", "recall@20", "diversity@20")


def rerun(whole: StoredData, repeats: int = 1, seed: int = 0, progress: Progress = silent) -> Report:
    stored, splitting = whole.busiest(FEWEST_RATINGS), Splitting("k-fold", FOLDS, repeats=repeats, seed=seed)
    if len(stored.data.histories.cells.item) < FOLDS:
        raise InvalidInputError(
            f"The paper keeps only users and items with {FEWEST_RATINGS} ratings, and too few here have. "
            "Give a whole MovieLens edition."
        )
    absent = _absent_inputs(stored)
    methods = entries_for(METHODS, {"seed": seed}, by_rating=True)
    restarts = entries_for(["spgraph"], {"seed": seed}, Sweep("restart", {str(a): a for a in RESTARTS}), by_rating=True)
    ablations = [
        Entry(name, Candidate.of("spgraph", {"seed": seed, **change}, by_rating=True))
        for name, change in ABLATIONS.items()
        if name not in absent
    ]
    results = measure(stored, [*methods, *restarts, *ablations], splitting, LISTING, progress)
    table = {entry.name: results[entry] for entry in methods}
    full, *ablated = (results[entry] for entry in ablations)
    sections = [
        Section("The six methods, and two yardsticks", list(table.values()), shown=TABLE_METRICS),
        _changes("Change from MSCF", table["mscf"], [table["spgraph"]], [_gains(table["spgraph"], table["mscf"])]),
        Section("Restart factor", [results[entry] for entry in restarts], axis="restart", shown=MAIN_METRICS),
        _changes("Ablations: change from the full method", full, ablated, list(absent.values())),
    ]
    notes = [
        f"Data, without the users and items that have under {FEWEST_RATINGS} ratings: {stored.describe()}.",
        describe_split(splitting),
        "Every held-out item is a hit, whatever its rating.",
    ]
    return Report("Similarity propagation and SPGraph (Yin et al. 2016)", notes, sections)


def _absent_inputs(stored: StoredData) -> dict[str, str]:
    inputs = {
        "tags": len(stored.tags.text),
        "attributes": attribute_names(stored.data.user_traits) + attribute_names(stored.data.item_traits),
    }
    return {
        f"no {name}": f"This data has no {name}, so their ablation was not run."
        for name, present in inputs.items()
        if not present
    }


def _changes(title: str, reference: Result, results: list[Result], notes: list[str]) -> Section:
    paired = [result.against(reference, MAIN_METRICS) for result in results]
    return Section(title, paired, notes, shown=[metric + CHANGE for metric in MAIN_METRICS])


def _gains(ours: Result, theirs: Result) -> str:
    shares = (
        f"{metric} {ours.scores[metric].value / theirs.scores[metric].value - 1:+.1%}"
        for metric in TABLE_METRICS
        if metric in theirs.scores and theirs.scores[metric].value
    )
    return f"As shares: {', '.join(shares)}. The paper reports mae -19.3%, rmse -1.9%, recall +7.2%, diversity +11.5%."
