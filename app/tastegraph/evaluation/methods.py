"""Every method behind one interface: `fit` takes training data, and gives ways to predict ratings and to draw lists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.baselines import NearestNeighbours
from tastegraph.evaluation.stored import has_ratings
from tastegraph.graph.feedback import baseline_means
from tastegraph.model.data import Dataset
from tastegraph.model.lists.layout import Ask
from tastegraph.model.parameters import PRESETS, Method, Parameters, parameters_for
from tastegraph.model.scorer import Scorer
from tastegraph.model.train import train
from tastegraph.sparse.rows import Array, Rows

Ranking = Literal["served", "predicted rating", "neighbours' support", "popularity"]
PairScores = Callable[[Array, Array], Array]

PAIRS_AT_ONCE = 1_000_000

# The first paper's baselines share its method's shrinkage, so that the comparison is of what the paper adds.
_TOP_K = {"threshold": 0, "top_k": 50}
_MEASURE_ALONE = _TOP_K | {"theta": 1, "shrinkage": 0}
BASELINES: dict[str, dict[str, Any]] = {
    "ubcf": _TOP_K | {"theta": 1},
    "ibcf": _TOP_K | {"theta": 0},
    "hcf": _TOP_K,
    "tncf": _TOP_K | {"alpha": 0.9},
    "mscf": {"alpha": 0.9},
    **{name: _MEASURE_ALONE | {"user_measure": name} for name in ("pearson", "adjusted-cosine", "pip", "nhsm")},
}
BASELINE_PARAMETERS = (
    "centre", "user_measure", "item_measure", "shrinkage", "forgetting", "alpha", "threshold", "theta", "squared",
    "damping", "top_k",
)  # fmt: skip
METHODS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(sorted(PRESETS), tuple(Parameters.model_fields)),
    **dict.fromkeys(BASELINES, BASELINE_PARAMETERS),
    "popularity": (),
    "bias": (),
}
NEED_RATINGS = ("pip", "nhsm", "bias")


@dataclass(frozen=True)
class Candidate:
    """A method with its parameters. Equal candidates give equal results."""

    method: str
    parameters: Parameters
    by_rating: bool = False  # rank as the papers do, even if the method is served with another ranking
    without: tuple[str, ...] = ()  # signals

    @classmethod
    def of(cls, method: str, overrides: Mapping[str, Any] | None = None, by_rating: bool = False) -> Self:
        """Overrides that the method has no use for are passed over."""
        if method not in METHODS:
            raise InvalidInputError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
        own = {name: value for name, value in (overrides or {}).items() if name in METHODS[method]}
        preset: Method = method if method in PRESETS else "spgraph"
        return cls(method, parameters_for(preset, BASELINES.get(method, {}) | own), by_rating)

    @property
    def settings(self) -> dict[str, Any]:
        return self.parameters.model_dump(include=set(METHODS[self.method]))


class Sweep(NamedTuple):
    parameter: str
    values: Mapping[str, Any]  # by label


class Entry(NamedTuple):
    """A row of a table that is yet to be measured."""

    name: str
    candidate: Candidate
    at: str = ""  # its label in a sweep

    @property
    def label(self) -> str:
        return f"{self.name} at {self.at}" if self.at else self.name


def entries_for(
    methods: Sequence[str], overrides: Mapping[str, Any], sweep: Sweep | None = None, by_rating: bool = False
) -> list[Entry]:
    """A parameter applies to those of the methods that have it, and at least one must."""
    entries = []
    for method in dict.fromkeys(methods):
        changes: dict[str, dict[str, Any]] = {"": {}}
        if sweep and sweep.parameter in METHODS.get(method, ()):
            changes = {label: {sweep.parameter: value} for label, value in sweep.values.items()}
        entries += [Entry(method, Candidate.of(method, {**overrides, **changes[at]}, by_rating), at) for at in changes]
    known = list(dict.fromkeys(name for method in methods for name in METHODS[method]))
    for name in [*overrides, *([sweep.parameter] if sweep else [])]:
        if name not in known:
            raise InvalidInputError(
                f"No method among {', '.join(methods)} has a parameter {name!r}. "
                f"They have: {', '.join(known) or 'none'}."
            )
    return entries


class Fitted(NamedTuple):
    ranking: Ranking
    # (users, eligible, n) -> each user's best eligible items that they have not seen, best first
    top: Callable[[Array, Array, int], list[Array]]
    # (users, items, times) -> ratings within the range seen; None if the method or the data has no ratings
    predict: Callable[[Array, Array, Array], Array] | None = None


def fit(candidate: Candidate, data: Dataset, new_item_share: float = 0.0) -> Fitted:
    check_ratings(candidate, data)
    if candidate.method == "popularity":
        cells = data.histories.cells
        counts = np.bincount(cells.item[~np.isnan(cells.rating) | (cells.strength > 0)], minlength=data.n_items)
        return Fitted("popularity", partial(_best, lambda _, items: counts[items], data))
    if candidate.method == "bias":
        return _ranked_by_rating(_biases(data), data)
    if candidate.method in BASELINES:
        return _baseline(NearestNeighbours(data, candidate.parameters), data)
    return _served(candidate, data, new_item_share)


def check_ratings(candidate: Candidate, data: Dataset) -> None:
    if has_ratings(data):
        return
    if candidate.method in NEED_RATINGS:
        raise InvalidInputError(f"{candidate.method} needs ratings to train on, and there are none. Leave it out.")
    if candidate.by_rating:
        raise InvalidInputError("--by-rating needs ratings to train on, and there are none. Leave it out.")


def scorer_of(candidate: Candidate, data: Dataset, new_item_share: float = 0.0) -> Scorer:
    model = train(data, cast(Method, candidate.method), candidate.settings, scored=False, without=candidate.without)
    return Scorer(model, data, new_item_share)


def _served(candidate: Candidate, data: Dataset, new_item_share: float) -> Fitted:
    scorer = scorer_of(candidate, data, new_item_share)

    def predict(users: Array, items: Array, times: Array) -> Array:
        return scorer.predict(users, items, times).rating

    def top(users: Array, eligible: Array, n: int) -> list[Array]:
        scorer.visible = eligible
        return [scorer.top(scorer.profile(user), Ask(n, eligible)).keys for user in users.tolist()]

    if candidate.by_rating:
        ranked = _ranked_by_rating(lambda users, items: predict(users, items, np.full(len(users), np.nan)), data)
        return ranked._replace(predict=predict)
    return Fitted("served", top, predict if has_ratings(data) else None)


def _baseline(neighbours: NearestNeighbours, data: Dataset) -> Fitted:
    if not has_ratings(data):
        return Fitted("neighbours' support", partial(_best, neighbours.support, data))
    biases = _biases(data)

    def rate(users: Array, items: Array) -> Array:
        estimates = neighbours.estimate(users, items)
        # The papers' own methods fall back in the same way.
        return np.where(np.isnan(estimates), biases(users, items), estimates)

    return _ranked_by_rating(rate, data)


def _biases(data: Dataset) -> PairScores:
    indptr, cells = data.histories
    means = baseline_means(Rows(indptr, cells.item, cells.rating), data.n_items)
    return lambda users, items: means.users[users] + means.items[items]


def _ranked_by_rating(rate: PairScores, data: Dataset) -> Fitted:
    ratings = data.histories.cells.rating
    lowest, highest = np.nanmin(ratings), np.nanmax(ratings)

    def within_scale(users: Array, items: Array) -> Array:
        return rate(users, items).clip(lowest, highest)

    return Fitted(
        "predicted rating", partial(_best, within_scale, data), lambda users, items, _: within_scale(users, items)
    )


def _best(score: PairScores, data: Dataset, users: Array, eligible: Array, n: int) -> list[Array]:
    """Score every eligible item. Ties fall in a shuffled order, since low keys tend to be popular items."""
    items = np.random.default_rng(0).permutation(np.flatnonzero(eligible)).astype(np.int32)
    lists, step = [], max(PAIRS_AT_ONCE // max(len(items), 1), 1)
    for start in range(0, len(users), step):
        some = users[start : start + step]
        scores = score(np.repeat(some, len(items)), np.tile(items, len(some))).reshape(len(some), len(items))
        for user, row in zip(some.tolist(), scores, strict=True):
            history = data.histories.row(user)
            seen = history.item[history.seen]
            best = items[_highest(row, n + len(seen))]
            lists.append(best[~np.isin(best, seen)][:n])
    return lists


def _highest(scores: Array, count: int) -> Array:
    """The places of at least the `count` highest, best first, without sorting the rest."""
    floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    places = np.flatnonzero(scores >= floor)
    return places[np.argsort(-scores[places], kind="stable")]
