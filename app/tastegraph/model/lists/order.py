"""The list signals that read histories in order: what comes after what, and where each is heading."""

from collections.abc import Sequence

import numpy as np

from tastegraph.graph.outlook import Outlook, learn_outlook
from tastegraph.graph.sequences import Sequences, half_steps, pair_sums, top_pair_sums
from tastegraph.model.lists.history import Weighed, evening_out, interest
from tastegraph.model.lists.sources import MEMORY
from tastegraph.progress import Progress
from tastegraph.sparse.regression import dense_product, leading_directions, ridge_inverse, strongest_edges
from tastegraph.sparse.rows import Array, Rows, for_each_cell, row_totals

EDGES = 200
DIRECTIONS = 48
MEMORIES = [2.0, 10.0, 60.0]
NO_FADING = 1e6
LONGEST, MOST_SIZE = 400, 4
UNLIKED = 0.2  # what a pick that was not liked still counts for, as an answer


def next_edges(indptr: Array, weighed: Weighed, popularity: Array) -> Rows:
    """Counts of what came within a few steps, mostly afterwards, held back at hits."""
    steps, timed = half_steps(6), weighed.timed.astype(np.float32)
    window = np.exp(-abs(steps) / 2) * np.select([steps > 0, steps < 0], [1, 0.1], 0.4)
    rarity = timed * ((popularity + 10) ** -0.3).astype(np.float32)[weighed.item]
    sequences = Sequences(indptr, weighed.item, weighed.place, len(popularity))
    follows = top_pair_sums(sequences, timed, rarity, window, EDGES).scaled(1 / (popularity + 3))
    # The root lets several of the user's latest items that agree outweigh one strong edge.
    return follows._replace(data=np.sqrt(follows.data))


def future_from_past(
    indptr: Array, weighed: Weighed, head: Array, popularity: Array, ridge: float
) -> tuple[Rows, Array]:
    """Regress, over every moment of every history, the picks ahead on the fading picks behind.

    Both sides of the normal equations reduce to pair counts, weighted by the gap within each pair. Also gives each
    item's position along the broad directions in which picks follow one another.
    """
    n_items = len(popularity)
    sequences, keep = _within_head(indptr, weighed, weighed.timed, head, n_items)
    by_user = for_each_cell(sequences.indptr, evening_out(np.diff(indptr)))
    # What was liked counts for more, above all as an answer.
    liking = weighed.liking[keep].clip(0, 1)
    past, future = by_user * (0.7 + 0.5 * liking), by_user * (0.4 + 0.6 * liking)

    steps = half_steps(int(4 * MEMORY))
    gap = np.maximum(abs(steps), 1) / MEMORY
    together = pair_sums(sequences, past, past, np.maximum(np.exp(-abs(steps) / MEMORY) - np.exp(-4), 0))
    later = pair_sums(sequences, past, future, gap * np.exp(1 - gap) * (1 + np.sign(steps)) / 2)
    np.fill_diagonal(later, 0)
    edges = strongest_edges(dense_product(ridge_inverse(together, ridge), later), EDGES)

    damping = ((popularity[head, None] + 10) ** -0.3).astype(np.float32)
    directions = leading_directions(
        lambda x: damping * (later @ (damping * x) + later.T @ (damping * x)), len(head), DIRECTIONS
    )[0]
    positions = np.zeros((n_items, directions.shape[1]), np.float32)
    positions[head] = directions * damping**-0.5
    return edges.relabel(head, head, n_items), positions


def outlook_of(indptr: Array, weighed: Weighed, head: Array, known: Sequence[Array], progress: Progress) -> Outlook:
    """Each of `known` has a vector for every item."""
    # A user's cells with no time are all one moment, before the others.
    timed_cells = for_each_cell(indptr, row_totals(indptr, weighed.timed))
    moments = weighed._replace(place=np.minimum(weighed.place, timed_cells))
    sequences, keep = _within_head(indptr, moments, weighed.presence > 0, head, len(known[0]))
    liking, presence = weighed.liking[keep], weighed.presence[keep]
    behind, ahead = interest(liking, presence), np.maximum(liking, UNLIKED * presence)
    memories = np.array(MEMORIES if weighed.timed.any() else [NO_FADING], np.float32)
    basis = np.hstack([_to_scale(vectors, head) for vectors in known])
    return learn_outlook(sequences, behind, ahead, head, basis, memories, progress)


def _to_scale(vectors: Array, head: Array) -> Array:
    """The head's longest come to about 1, and none is left far above that: the shared map would blow it up."""
    sizes = np.linalg.norm(vectors, axis=1)
    usual = np.sqrt(np.mean(np.sort(sizes[head])[-LONGEST:] ** 2)) + 1e-9
    scaled: Array = vectors / np.maximum(usual, sizes / MOST_SIZE)[:, None]
    return scaled


def _within_head(indptr: Array, weighed: Weighed, wanted: Array, head: Array, n_items: int) -> tuple[Sequences, Array]:
    """The wanted cells that are on the head's items, and which cells those are."""
    in_head = np.full(n_items, -1, np.int32)
    in_head[head] = np.arange(len(head))
    keep = wanted & (in_head[weighed.item] >= 0)
    kept = Rows(indptr, weighed.item, weighed.place).where(keep)
    return Sequences(kept.indptr, in_head[kept.indices], kept.data, len(head)), keep
