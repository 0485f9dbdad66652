"""The training rows, in the forms that signals learn from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tastegraph.model.data import Dataset
from tastegraph.model.features import Features
from tastegraph.model.liking import LikingScale
from tastegraph.model.lists.history import Picks, all_picks
from tastegraph.model.parameters import Parameters
from tastegraph.model.terms import Descriptions, Terms
from tastegraph.progress import Progress
from tastegraph.sparse.blocks import RunBlocks
from tastegraph.sparse.rows import Array, Rows, largest

# The dense solves work among the busiest items. They cost the cube of that number, so it grows with the feedback.
MOST_HEAD, HEAD_PER_ROOT_CELL = 4_096, 14
DEPTH = 1_000  # of a history; a crawler's would otherwise cost its square
FEWEST_TIMED = 0.1  # a few live posts beside an import with no times do not make the data ordered


@dataclass
class Corpus:
    data: Dataset
    features: Features
    parameters: Parameters
    progress: Progress
    run_blocks: RunBlocks
    _built: dict[Callable[..., Any], Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.n_items, self.scale = self.data.n_items, LikingScale.of(self.data.histories.cells)
        self.indptr, self.picks = all_picks(self.data.histories, self.scale, DEPTH)
        self.popularity = np.bincount(self.data.histories.cells.item, minlength=self.n_items)
        self.known = largest(self.popularity, self.n_items)
        self.head = self.known[: min(MOST_HEAD, int(HEAD_PER_ROOT_CELL * len(self.picks.item) ** 0.5))]
        self.descriptions = Descriptions.of(self.features.vocabulary, self.data.item_traits, self.data.words)
        self.terms = Terms.of(self.descriptions)

    def once[Built](self, build: Callable[[Corpus], Built]) -> Built:
        """What several signals need is built for the first that asks."""
        if build not in self._built:
            self._built[build] = build(self)
        built: Built = self._built[build]
        return built

    def by_user(self, values: Array) -> Rows:
        """A row for each user, of the picks whose value is positive."""
        return Rows(self.indptr, self.picks.item, values.astype(np.float32)).where(values > 0)

    @cached_property
    def browsed(self) -> Picks:
        """The picks, with no rating taken as a dislike: a low one too shows what is looked at after what."""
        if not self.scale.is_of_ratings:
            return self.picks
        return all_picks(self.data.histories, self.scale._replace(low_below=-np.inf), DEPTH)[1]

    @cached_property
    def user_weights(self) -> Array:
        """For a regression. Long histories would otherwise drown the short ones."""
        lengths = np.diff(self.indptr)
        weights: Array = (lengths / np.average(lengths, weights=lengths) + 1e-9) ** -0.2
        return weights

    @cached_property
    def ridge(self) -> float:
        """For a regression of items on items. It grows with the length of a history."""
        return float(np.clip(4 * len(self.picks.item) / np.count_nonzero(np.diff(self.indptr)), 100, 600))

    def has_feedback(self) -> bool:
        return bool((self.picks.liking > 0).any())

    def has_times(self) -> bool:
        return self.has_feedback() and bool((self.picks.visit >= 0).mean() >= FEWEST_TIMED)

    def always(self) -> bool:
        return True
