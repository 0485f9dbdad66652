"""A softmax model of the picks ahead, learned by cutting histories in two at random.

A history points along a heading: for each of a few memories, the fading sum of its items' `start` vectors. The chance
of an item is its popularity times exp(heading . its `end` vector). Every vector is a part of the item's own plus a
shared linear map of what is already known about it, which is what lets small data teach so many numbers.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.graph.sequences import Sequences
from tastegraph.progress import Progress
from tastegraph.sparse.kernels import inner_helper, kernel
from tastegraph.sparse.rows import Array, Rows

RANK = 32
# The steps for so many cells of feedback, in between by interpolation.
CELLS, STEPS = (0, 30_000, 300_000, 3_000_000, 30_000_000), (0, 300, 300, 900, 3_000)
CUTS = 256  # in a step
OWN_RATE, SHARED_RATE = 0.02, 0.005
RIDGE = 40.0
BUSY_USERS = 0.75  # a history is cut about as often as its length to this power
REACH = 0.12  # a pick ahead fades over this share of the history's length
DEPTH = 160  # of the cells that make a heading


class Outlook(NamedTuple):
    memories: Array  # float32; for each, the steps over which an item's pull fades by a factor of e
    start: Array  # float32, by item, memory and axis
    end: Array  # float32, by item and axis

    @classmethod
    def empty(cls) -> Outlook:
        return cls(np.zeros(0, np.float32), np.zeros((0, 0, 0), np.float32), np.zeros((0, 0), np.float32))


@inner_helper
def fade(weights: Array, places: Array, memory: float, pulls: Array) -> int:
    """Set the pulls of the latest cells, whose squares add up to 1, and return how many have one."""
    count, squares = int(min(len(weights), 4 * memory + 8, DEPTH)), np.float32(1e-6)
    for step in range(count):
        pulls[step] = weights[step] * np.exp((places[0] - places[step]) / memory)
        squares += pulls[step] ** 2
    for step in range(count):
        pulls[step] /= np.sqrt(squares)
    return count


def learn_outlook(
    sequences: Sequences, behind: Array, ahead: Array, head: Array, known: Array, memories: Array, progress: Progress
) -> Outlook:
    """`behind` and `ahead` weigh each cell as a cause and as an answer. `known` has a row for every item key.

    The sequences hold places in `head`. Other items have only the shared part of a vector.
    """
    rng, width, lengths = np.random.default_rng(0), sequences.width, np.diff(sequences.indptr)
    basis, shape = known[head], (len(memories) + 1, RANK)
    appeal = np.bincount(sequences.item, ahead, width) + 1
    odds, prior = (lengths > 1) * lengths**BUSY_USERS, np.log(appeal).astype(np.float32)
    steps = int(np.interp(len(behind), CELLS, STEPS)) if odds.any() else 0

    # The items' own rows come first, and then the shared map's.
    numbers, slopes, squares, mean = np.zeros((4, width + basis.shape[1], np.prod(shape)), np.float32)
    numbers[:width] = rng.normal(0, 0.02, numbers[:width].shape)
    rates = np.repeat(np.array([OWN_RATE, SHARED_RATE], np.float32), basis.shape)
    users = np.cumsum(odds).searchsorted(rng.random((steps, CUTS)) * odds.sum(), "right")
    for step in range(steps):
        progress("Learning the picks ahead", step / steps)
        dice = rng.random(CUTS + lengths.max())
        cuts = draw_cuts(sequences, behind, ahead, prior, memories, users[step], dice)
        slopes[:width] = loss_slopes((numbers[:width] + basis @ numbers[width:]).reshape(width, *shape), *cuts)
        slopes[width:] = basis.T @ slopes[:width]
        _descend(numbers, slopes, squares, mean, rates, RIDGE * CUTS / len(behind), step + 1, steps)

    vectors = known @ mean[width:]
    vectors[head] += mean[:width]
    start, end = np.split(vectors.reshape(len(known), *shape), [-1], axis=1)
    # A softmax does not see a shift, so let zero mean "as likely as for anyone".
    return Outlook(memories, start.copy(), end[:, 0] - np.average(end[head, 0], 0, appeal).astype(np.float32))


def loss_slopes(vectors: Array, pulls: Rows, offsets: Array, wanted: Array) -> Array:
    """The gradient of the cross-entropy. Each item's last vector is its `end`; the others are its `start`."""
    flat, end = vectors.reshape(-1, vectors.shape[2]), vectors[:, -1]
    causes = pulls.matrix(len(flat))
    headings = causes @ flat
    errors = headings @ end.T
    errors += offsets
    errors -= errors.max(axis=1, keepdims=True)
    np.exp(errors, out=errors)
    errors *= (wanted.sum(axis=1) / errors.sum(axis=1))[:, None]
    errors -= wanted
    slopes: Array = (causes.T @ (errors @ end)).reshape(vectors.shape)
    slopes[:, -1] = errors.T @ headings
    return slopes.reshape(len(vectors), -1)


@kernel
def draw_cuts(
    sequences: Sequences, behind: Array, ahead: Array, prior: Array, memories: Array, users: Array, dice: Array
) -> tuple[Rows, Array, Array]:
    """For each user, the pulls of what lies behind a cut; the prior, with those items barred; and what lies ahead."""
    indptr, items, places, width = sequences
    offsets, wanted = np.empty((len(users), width), np.float32), np.zeros((len(users), width), np.float32)
    room = len(users) * len(memories) * DEPTH
    ends, columns, pulls = np.zeros(len(users) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    cells, weights, used = np.empty(len(dice), np.int64), np.empty(len(dice), np.float32), 0
    for row in range(len(users)):
        first, length = indptr[users[row]], indptr[users[row] + 1] - indptr[users[row]]
        cut, moment = 1 + int(dice[row] * (length - 1)), 0
        # Cells of one moment are shuffled, so that they fall on either side of the cut.
        for step in range(length):
            moment = moment if places[first + step] == places[first + moment] else step
            other = moment + int(dice[row + 1 + step] * (step + 1 - moment))
            cells[step] = cells[other]
            cells[other] = first + step

        for item in range(width):
            offsets[row, item] = prior[item]
        for step in range(cut, length):
            offsets[row, items[cells[step]]], weights[step] = -np.inf, behind[cells[step]]
        for memory in range(len(memories)):
            count = fade(weights[cut:length], places[first + cut :], memories[memory], pulls[used:])
            for step in range(count):
                columns[used + step] = items[cells[cut + step]] * (len(memories) + 1) + memory
            used += count
        ends[row + 1] = used

        reach, total = max(3, REACH * (length - cut)), 1e-6
        for step in range(cut):
            weights[step] = ahead[cells[step]] * np.exp((places[first + step] - places[first + cut - 1]) / reach)
            total += weights[step]
        # A cut with many answers counts for more than one with few, but not in proportion.
        for step in range(cut):
            wanted[row, items[cells[step]]] = weights[step] / np.sqrt(5 * max(total, 1))
    return Rows(ends, columns[:used], pulls[:used]), offsets, wanted


@kernel
def _descend(
    numbers: Array, slopes: Array, squares: Array, mean: Array, rates: Array, ridge: float, step: int, steps: int
) -> None:
    """A step of RMSProp. `mean` follows about the latest fifth of the steps."""
    unbiased, recency = np.float32(1 / (1 - 0.99**step)), np.float32(min(max(1 / step, 5 / steps), 1))
    for row in range(len(numbers)):
        rate = rates[row]
        for column in range(numbers.shape[1]):
            slope = slopes[row, column] + np.float32(ridge) * numbers[row, column]
            squares[row, column] += np.float32(0.01) * (slope * slope - squares[row, column])
            numbers[row, column] -= rate * slope / (np.sqrt(squares[row, column] * unbiased) + np.float32(1e-3))
            mean[row, column] += recency * (numbers[row, column] - mean[row, column])
