"""Predicts ratings from a model and the data as it is now."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tastegraph.graph.feedback import Means
from tastegraph.graph.prediction import Estimates, predict_runs
from tastegraph.model.answers import Predictions, Profile, Source
from tastegraph.model.data import Histories
from tastegraph.model.features import Features
from tastegraph.model.neighbourhood import Neighbourhood
from tastegraph.model.ratings.blend import RatingBlend, Signals
from tastegraph.model.ratings.factors import Factors, LiveItems
from tastegraph.model.ratings.scale import RatingUnits
from tastegraph.model.ratings.signals import FACTOR_SIGNALS, factor_signals
from tastegraph.sparse.blocks import stack
from tastegraph.sparse.rows import Array, Rows


@dataclass(frozen=True)
class RatingModel:
    scale: RatingUnits
    baseline: Means
    known_items: Array  # bool: which had feedback
    factors: Factors | None  # the papers' methods have none, and their one signal is the neighbours' estimate
    blend: RatingBlend


class Evidence(NamedTuple):
    """What is known of each pair."""

    factor_signals: Array  # a column for each of FACTOR_SIGNALS
    variance: Array  # of the factors' estimate
    hybrid: Array  # the positive-K estimate; NaN without neighbours
    baseline: Array
    user_neighbours: Array
    item_neighbours: Array
    sources: Array

    def signals(self, scale: RatingUnits) -> Signals:
        signals = dict(zip(FACTOR_SIGNALS, self.factor_signals.T, strict=True))
        neighbours = np.where(np.isnan(self.hybrid), self.baseline, self.hybrid).astype(np.float64)
        return signals | {
            "neighbours": scale.standardise(neighbours),
            "constant": np.ones_like(neighbours),
        }

    def doubts(self, standardised_rating: Array) -> Signals:
        return {
            "log_variance": np.log(self.variance),
            "few_neighbours": (1.0 + self.user_neighbours + self.item_neighbours) ** -0.5,
            "rating": standardised_rating,
            "rating_squared": np.square(standardised_rating),
            "constant": np.ones_like(standardised_rating),
        }


class _Users(NamedTuple):
    """Tables that have a row for each of some users."""

    histories: Histories
    features: Rows
    neighbours: Rows

    @property
    def ratings(self) -> Rows:
        return Rows(self.histories.indptr, self.histories.cells.item, self.histories.cells.rating)


class RatingPredictor:
    """For one thread at a time. `histories` and `features` are the snapshot's, which may differ from the model's."""

    def __init__(
        self, model: RatingModel, neighbourhood: Neighbourhood, histories: Histories, features: Features, erased: Array
    ) -> None:
        """`erased` marks the users who may not serve as neighbours. The caller may go on marking it."""
        self._model, self._neighbourhood, self._item_features = model, neighbourhood, features.items
        self._stored = _Users(histories, features.users, neighbourhood.user_neighbours)
        self._items = LiveItems(model.factors, features.items) if model.factors else None
        self._changed_items: dict[int, tuple[Array, Array]] = {}
        self._graph = neighbourhood.predictor(histories, erased, max(features.items.height, len(model.baseline.items)))

    def update_items(self, keys: Array, features: Rows) -> None:
        """New or changed items, with a row of `features` for each."""
        self._changed_items |= {key: features.row(place) for place, key in enumerate(keys.tolist())}
        if self._items:
            self._items.update(keys, features)

    def predict(self, users: Array, items: Array, times: Array, changed: Mapping[int, Profile]) -> Predictions:
        """`changed` overrides the snapshot for its users."""
        scale, blend = self._model.scale, self._model.blend
        evidence = self.evidence(users, items, times, changed)
        rating = scale.restore(blend.rating(evidence.signals(scale)))
        confidence = blend.confidence(evidence.doubts(scale.standardise(rating)))
        counts = evidence.user_neighbours, evidence.item_neighbours
        return Predictions(rating, scale.clip(evidence.hybrid), confidence, *counts, evidence.sources)

    def evidence(self, users: Array, items: Array, times: Array, changed: Mapping[int, Profile]) -> Evidence:
        """The snapshot's users go through the kernels all at once, and changed or new users one at a time."""
        users, items, times = np.asarray(users, np.int32), np.asarray(items, np.int32), np.asarray(times, np.float64)
        order = np.argsort(users, kind="stable")
        keys = users[order]
        apart = _has_cells(self._stored.features, keys) & ~_has_cells(self._stored.neighbours, keys)
        apart |= np.fromiter((key in changed for key in keys.tolist()), bool)
        groups = [(self._stored, keys[~apart], order[~apart])] if not apart.all() or not len(keys) else []
        alone, firsts = np.unique(keys[apart], return_index=True)
        for key, pairs in zip(alone.tolist(), np.split(order[apart], firsts)[1:], strict=True):
            profile = changed.get(key) or Profile(key, self._stored.histories.row(key), *self._stored.features.row(key))
            groups.append((self._only(profile), np.zeros(len(pairs), np.int32), pairs))
        parts = [self._gather(tables, rows, items[pairs], times[pairs]) for tables, rows, pairs in groups]
        places = np.argsort(np.concatenate([pairs for _, _, pairs in groups]))
        return Evidence(*(np.concatenate(columns)[places] for columns in zip(*parts, strict=True)))

    def _only(self, profile: Profile) -> _Users:
        """A user whom the network knows by no feedback enters it through their traits."""
        key, history, features, counts = profile
        neighbours = self._stored.neighbours.row(key)
        if not (len(history.item) and len(neighbours[0])):
            neighbours = self._neighbourhood.walk_from_features("user", features, counts, to="user")
        histories = Histories(np.array([0, len(history.item)]), history)
        return _Users(histories, _one_row(features, counts), _one_row(*neighbours))

    def _gather(self, users: _Users, rows: Array, items: Array, times: Array) -> Evidence:
        model, live = self._model, self._items
        estimates = self._estimates(users, rows, items)
        if model.factors and live:
            tables = model.scale, model.factors.user_prior, live.table, live.traits, users.histories, users.features
            signals, variance = factor_signals(*tables, rows, items, times)
            traits_count = np.ones(len(rows), bool)
        else:
            signals, variance = np.zeros((len(rows), len(FACTOR_SIGNALS))), np.ones(len(rows))
            traits_count = ~np.isnan(estimates.hybrid)
        baseline = estimates.expected
        if self._neighbourhood.means.user_damping != model.baseline.user_damping:
            biases = self._graph._replace(means=model.baseline)
            baseline = predict_runs(biases, Rows.empty(0), users.ratings, rows, items, np.full_like(items, -1)).expected
        sources = np.maximum(
            _source(_has_cells(users.ratings, rows), traits_count & _has_cells(users.features, rows)),
            _source(
                _at(model.known_items, items) | (estimates.user_neighbours > 0), traits_count & self._described(items)
            ),
        )
        counts = estimates.user_neighbours, estimates.item_neighbours
        return Evidence(signals, variance, estimates.hybrid, baseline, *counts, sources)

    def _estimates(self, users: _Users, rows: Array, items: Array) -> Estimates:
        """An item that the network does not know enters it through its traits."""
        estimates = predict_runs(self._graph, users.neighbours, users.ratings, rows, items, items)
        new = self._described(items) & ~_has_cells(self._graph.item_neighbours, items)
        if new.any():
            keys, walk_of_pair = np.unique(items[new], return_inverse=True)
            graph = self._graph._replace(item_neighbours=stack([self._walk_from(key) for key in keys.tolist()]))
            pairs = rows[new], items[new], walk_of_pair.astype(np.int32)
            for column, values in zip(
                estimates, predict_runs(graph, users.neighbours, users.ratings, *pairs), strict=True
            ):
                column[new] = values
        return estimates

    def _walk_from(self, item: int) -> Rows:
        features = self._changed_items.get(item) or self._item_features.row(item)
        return _one_row(*self._neighbourhood.walk_from_features("item", *features, to="item"))

    def _described(self, items: Array) -> Array:
        described = _has_cells(self._item_features, items)
        for place, item in enumerate(items.tolist() if self._changed_items else ()):
            if item in self._changed_items:
                described[place] = len(self._changed_items[item][0]) > 0
        return described


def _one_row(indices: Array, data: Array) -> Rows:
    return Rows(np.array([0, len(indices)]), indices, data.astype(np.float32, copy=False))


def _has_cells(rows: Rows, keys: Array) -> Array:
    has_cells: Array = rows.indptr.take(keys + 1, mode="clip") > rows.indptr.take(keys, mode="clip")
    return has_cells


def _at(flags: Array, keys: Array) -> Array:
    inside: Array = (keys >= 0) & (keys < len(flags)) & flags.take(keys, mode="clip")
    return inside


def _source(has_feedback: Array, has_traits: Array) -> Array:
    """A pair's source is the weaker of its user's and its item's."""
    return np.where(has_feedback, Source.HISTORY, np.where(has_traits, Source.ATTRIBUTES, Source.POPULARITY)).astype(
        "i1"
    )
