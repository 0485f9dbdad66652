"""Train each candidate on each fold, and score it on what was held out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.methods import Candidate, Entry, Fitted, check_ratings, fit
from tastegraph.evaluation.metrics import Items, Ratio, Score, audiences, list_metrics, rating_metrics, surprise
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.report import Result
from tastegraph.evaluation.splits import Fold, make_folds
from tastegraph.evaluation.stored import StoredData, has_ratings
from tastegraph.model.liking import is_liked
from tastegraph.progress import Progress, silent
from tastegraph.sparse.rows import Rows

MOST_LISTS = 10_000


def measure(
    stored: StoredData, entries: Sequence[Entry], splitting: Splitting, listing: Listing, progress: Progress = silent
) -> dict[Entry, Result]:
    """Every entry sees the same folds and users. Those with equal candidates are trained once."""
    ratios: dict[Candidate, dict[str, list[Ratio]]] = {entry.candidate: defaultdict(list) for entry in entries}
    rankings: dict[Candidate, str] = {}
    alike, scale, total = audiences(stored.data), stored.liking_scale(listing.liked_from), splitting.count
    most = listing.most_lists or MOST_LISTS
    for number, fold in enumerate(make_folds(stored, splitting)):
        liked = fold.test.where(is_liked(fold.test.cells, scale) & fold.eligible[fold.test.cells.item])
        users = np.sort(np.random.default_rng(splitting.seed).permutation(np.unique(liked.users))[:most])
        wanted, items = [liked.row(user).item for user in users], Items(fold.eligible, surprise(fold.train), alike)
        for candidate in ratios:
            check_ratings(candidate, fold.train)  # before any time is spent on the others
        for place, (candidate, own) in enumerate(ratios.items()):
            progress(f"Fold {number + 1} of {total}", (number + place / len(ratios)) / total)
            fitted = fit(candidate, fold.train, listing.new_item_share)
            metrics = _rate(fitted, fold)
            if listing.lengths and len(users):
                lists = fitted.top(users, fold.eligible, max(listing.lengths))
                for n in listing.lengths:
                    metrics |= list_metrics(lists, wanted, n, items)
                rankings[candidate] = fitted.ranking
            for name, ratio in metrics.items():
                own[name].append(ratio)
            del fitted  # one model in memory at a time
    if not any(ratios.values()):
        raise InvalidInputError(
            "Nothing that was held out can be scored: no rating to predict, and no liked item that a list may hold. "
            "Add feedback, or lower --liked-from."
        )
    results = {one: Result("", _scores(own), rankings.get(one), one.settings) for one, own in ratios.items()}
    return {entry: replace(results[entry.candidate], name=entry.name, at=entry.at) for entry in entries}


def describe_hits(stored: StoredData, listing: Listing) -> str:
    lowest = stored.liking_scale(listing.liked_from).liked_from
    rated = f"a rating of {lowest:.3g} or more, or else " if has_ratings(stored.data) else ""
    return f"A hit is a held-out item with {rated}events of positive weight."


def _rate(fitted: Fitted, fold: Fold) -> dict[str, Ratio]:
    is_rated = ~np.isnan(fold.test.cells.rating)
    if not fitted.predict or not is_rated.any():
        return {}
    rated = fold.test.where(is_rated)
    predicted = fitted.predict(rated.users, rated.cells.item, fold.times[is_rated])
    return rating_metrics(Rows(rated.indptr, rated.cells.item, rated.cells.rating), predicted)


def _scores(ratios: dict[str, list[Ratio]]) -> dict[str, Score]:
    """A metric may apply to no user at all, as diversity does to lists of one."""
    return {name: Score.of(folds) for name, folds in ratios.items() if any(fold.below.any() for fold in folds)}
