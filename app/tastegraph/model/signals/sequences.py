"""What follows what: plain counts over all items, and a ridge regression among the busiest."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tastegraph.model.lists.history import FADED_OUT
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import LATEST, RECENT, First, Signal, Spread
from tastegraph.sparse.regression import dense_product, leading_directions, ridge_inverse, strongest_edges
from tastegraph.sparse.rows import Array, Rows, for_each_cell, row_of_each_cell, run_starts
from tastegraph.sparse.windows import Pairs, pair_sums, top_pair_sums

EDGES = 200
HIT_DAMPING, HIT_POWER = 10, 0.3
DIRECTIONS = 48


class Regression(NamedTuple):
    edges: Rows
    positions: Array  # of each item, along the broad directions in which picks follow one another


class Window(NamedTuple):
    """What a pair of picks counts for:  exp(-steps between them / fading), times the weight of its direction."""

    fading: float
    same_step: float  # beside what came afterwards
    backward: float


NEXT, NEAR = Window(1, 1.2, 0.1), Window(2, 0.7, 0.3)


def pair_edges(window: Window, corpus: Corpus) -> Rows:
    """edge(i, j) = sqrt(sum over users of window(steps from i to j) / (users(i) * users(j)^0.3))"""
    places, wanted = _timed(corpus, np.arange(corpus.n_items, dtype=np.int32))
    steps = np.arange(-FADED_OUT * window.fading, FADED_OUT * window.fading + 1)
    direction = np.select([steps > 0, steps < 0], [1, window.backward], window.same_step)
    weights = np.exp(-np.maximum(abs(steps), 1) / window.fading) * direction
    shares = _step_sizes(places) ** -0.5 * corpus.browsed.presence[wanted]
    pairs = Pairs.of(places, corpus.n_items, shares, shares * _damping(corpus)[places.indices], weights)
    follows = top_pair_sums(pairs, EDGES, corpus.run_blocks).scaled(1 / (corpus.popularity + 3))
    # The root lets several of the user's latest items that agree outweigh one strong edge.
    return follows._replace(data=np.sqrt(follows.data))


next_edges, near_edges = partial(pair_edges, NEXT), partial(pair_edges, NEAR)


def sequence_regression(corpus: Corpus) -> Regression:
    """Regress, over every moment of every history, the picks ahead on the fading picks behind.

    Both sides of the normal equations reduce to pair counts, weighted by the gap within each pair.
    """
    head, memory = corpus.head, RECENT.steps
    places, wanted = _timed(corpus, place_in_head(corpus))
    shares = for_each_cell(places.indptr, corpus.user_weights) * _step_sizes(places) ** -0.25
    # What was liked counts for more, above all as an answer.
    liking = corpus.browsed.liking[wanted].clip(0, 1)
    past, future = shares * (0.7 + 0.5 * liking), shares * (0.4 + 0.6 * liking)

    steps = np.arange(-4 * memory, 4 * memory + 1)
    gap = np.maximum(abs(steps), 1) / memory
    together = pair_sums(Pairs.of(places, len(head), past, past, np.exp(-abs(steps) / memory) - np.exp(-4)))
    later = pair_sums(Pairs.of(places, len(head), past, future, gap * np.exp(1 - gap) * (1 + np.sign(steps)) / 2))
    np.fill_diagonal(later, 0)
    edges = strongest_edges(dense_product(ridge_inverse(together, corpus.ridge), later), EDGES)

    damping = _damping(corpus)[head, None]
    directions, _ = leading_directions(
        lambda x: damping * (later @ (damping * x) + later.T @ (damping * x)), len(head), DIRECTIONS
    )
    positions = np.zeros((corpus.n_items, directions.shape[1]), np.float32)
    positions[head] = directions * damping**-0.5
    return Regression(edges.relabel(head, head, corpus.n_items), positions)


def place_in_head(corpus: Corpus) -> Array:
    """By item key; -1 outside it."""
    places = np.full(corpus.n_items, -1, np.int32)
    places[corpus.head] = np.arange(len(corpus.head))
    return places


def _timed(corpus: Corpus, column_of: Array) -> tuple[Rows, Array]:
    """The places of the picks that have a time and a column, and which picks those are."""
    picks = corpus.browsed
    wanted = (picks.visit >= 0) & (picks.presence > 0) & (column_of[picks.item] >= 0)
    return Rows(corpus.indptr, column_of[picks.item], picks.place).where(wanted), wanted


def _step_sizes(places: Rows) -> Array:
    """For each pick, how many share its step. A huge basket says little about any two of its items."""
    sizes = np.diff(run_starts(row_of_each_cell(places.indptr), places.data), append=len(places.data))
    return sizes.repeat(sizes).astype(np.float32)


def _damping(corpus: Corpus) -> Array:
    damping: Array = ((corpus.popularity + HIT_DAMPING) ** -HIT_POWER).astype(np.float32)
    return damping


COMES_NEXT = Signal(
    "comes_next",
    "It is often picked right after, or together with, the user's latest items.",
    "item",
    (
        Spread(LATEST._replace(steps=0.6), 1_000, First(0.4, in_visit=1.0, alike=0.5)),
        Spread(RECENT._replace(steps=3), 1_200, First(0.3)),
    ),
    next_edges,
    Corpus.has_times,
)
COMES_AFTER = Signal(
    "comes_after",
    "People went on to it after a run of picks like the user's recent ones.",
    "item",
    (Spread(RECENT, 2_400, First(0.6)),),
    lambda corpus: corpus.once(sequence_regression).edges,
    Corpus.has_times,
)
