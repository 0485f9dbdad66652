"""Train each candidate on each fold, and score it on what was held out."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.corpus import Corpus, has_ratings
from tastegraph.evaluation.methods import Candidate, Fitted, Ranking, check_ratings, fit
from tastegraph.evaluation.metrics import Items, Ratio, Score, audiences, list_metrics, rating_metrics, surprise
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.splits import Fold, count_folds, make_folds
from tastegraph.model.liking import LikingScale
from tastegraph.progress import Progress, silent
from tastegraph.sparse.rows import Array, Rows


class Outcome(NamedTuple):
    scores: dict[str, Score]
    ranking: Ranking | None  # None where no lists were drawn


class Wishes(NamedTuple):
    """The users who get a list, and the held-out items that each of them liked."""

    users: Array
    liked: list[Array]


def measure(
    corpus: Corpus, candidates: Iterable[Candidate], splitting: Splitting, listing: Listing, progress: Progress = silent
) -> dict[Candidate, Outcome]:
    """Every candidate sees the same folds and users."""
    ratios: dict[Candidate, dict[str, list[Ratio]]] = {candidate: defaultdict(list) for candidate in candidates}
    rankings: dict[Candidate, Ranking] = {}
    alike, lowest_liked, total = audiences(corpus.data), liked_from(corpus, listing), count_folds(splitting)
    for number, fold in enumerate(make_folds(corpus, splitting)):
        wishes = _wishes(fold, lowest_liked, listing.most_users, splitting.seed)
        items = Items(fold.eligible, surprise(fold.train), alike)
        for candidate in ratios:
            check_ratings(candidate, fold.train)  # before any time is spent on the others
        for place, (candidate, own) in enumerate(ratios.items()):
            progress(f"Fold {number + 1} of {total}", (number + place / len(ratios)) / total)
            fitted = fit(candidate, fold.train, listing.new_item_share)
            metrics = _rate(fitted, fold)
            if listing.lengths and len(wishes.users):
                lists = fitted.top(wishes.users, fold.eligible, max(listing.lengths))
                for n in listing.lengths:
                    metrics |= list_metrics(lists, wishes.liked, n, items)
                rankings[candidate] = fitted.ranking
            for name, ratio in metrics.items():
                own[name].append(ratio)
            del fitted  # one model in memory at a time
    if not any(ratios.values()):
        raise InvalidInputError(
            "Nothing that was held out can be scored: no rating to predict, and no liked item that a list may hold. "
            "Add feedback, or lower --liked-from."
        )
    return {candidate: Outcome(_scores(own), rankings.get(candidate)) for candidate, own in ratios.items()}


def liked_from(corpus: Corpus, listing: Listing) -> float:
    """The lowest held-out rating that counts as a hit."""
    cells = corpus.data.histories.cells
    if listing.liked_from is not None or not has_ratings(corpus.data):
        return listing.liked_from or 0.0
    return max(LikingScale.of(cells).liked_from, float(np.nanmin(cells.rating)))


def _wishes(fold: Fold, lowest_liked: float, most_users: int, seed: int) -> Wishes:
    cells = fold.test.cells
    is_liked = np.where(np.isnan(cells.rating), cells.strength > 0, cells.rating >= np.float32(lowest_liked))
    liked = fold.test.where(is_liked & fold.eligible[cells.item])
    users = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(np.diff(liked.indptr)))[:most_users])
    return Wishes(users.astype(np.int32), [liked.row(user).item for user in users.tolist()])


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
