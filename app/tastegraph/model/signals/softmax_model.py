"""A softmax model of the picks ahead, learned by cutting histories in two at random.

    P(item | history) ~ popularity(item) * exp(end(item) . sum over memories and picks of pull * start(pick, memory))

Every vector is a part of the item's own plus a shared linear map of what is already known about it, which is what lets
small data teach so many numbers, and gives vectors to the items outside the head.
"""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from tastegraph.model.lists.history import UNTIMED, Memory, Picks, set_pulls
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.implicit_als import item_vectors
from tastegraph.model.signals.kinds import Dot, First, Signal, Vectors
from tastegraph.model.signals.sequences import place_in_head, sequence_regression
from tastegraph.sparse.kernels import kernel
from tastegraph.sparse.rows import Array, Rows
from tastegraph.sparse.short_vectors import RANK

MEMORIES = [
    Memory(steps, cells, liking=0.5, presence=0.5, dislike=0) for steps, cells in ((2, 48), (10, 96), (60, 160))
]
# The steps for so many cells of feedback, in between by interpolation.
CELLS, STEPS = (0, 30_000, 300_000, 3_000_000, 30_000_000), (0, 300, 300, 900, 3_000)
CUTS = 256  # in a step
OWN_RATE, SHARED_RATE = 0.02, 0.005
RIDGE = 40.0
BUSY_USERS = 0.75  # a history is cut about as often as its length to this power
REACH = 0.12  # a pick ahead fades over this share of the history's steps
UNLIKED = 0.2  # what a pick that was not liked still counts for, as an answer
LOG_ODDS = 4.0  # what the model gives an item that suits very well
LONGEST, MOST_SIZE = 400, 4


def softmax_vectors(corpus: Corpus) -> Vectors:
    """Each item's `start` for each memory, and then its `end`."""
    rng, head, known = np.random.default_rng(0), corpus.head, _known_vectors(corpus)
    column = place_in_head(corpus)[corpus.picks.item]
    wanted = (column >= 0) & (corpus.picks.presence > 0)
    indptr = corpus.by_user(wanted).indptr
    picks = Picks._make(part[wanted] for part in corpus.picks._replace(item=column))
    lengths, width, basis, shape = np.diff(indptr), len(head), known[head], (len(MEMORIES) + 1, RANK)
    ahead = np.maximum(picks.liking, UNLIKED * picks.presence)
    appeal, odds = np.bincount(picks.item, ahead, width) + 1, (lengths > 1) * lengths**BUSY_USERS
    steps = int(np.interp(len(ahead), CELLS, STEPS)) if odds.any() else 0
    shared = indptr, picks, ahead, np.log(appeal).astype(np.float32), np.array(MEMORIES, np.float32)

    # The items' own rows come first, and then the shared map's.
    numbers, gradient, squares, mean = np.zeros((4, width + basis.shape[1], np.prod(shape)), np.float32)
    numbers[:width] = rng.normal(0, 0.02, numbers[:width].shape)
    rates = np.repeat(np.array([OWN_RATE, SHARED_RATE], np.float32), basis.shape)
    for step, users in enumerate(np.cumsum(odds).searchsorted(rng.random((steps, CUTS)) * odds.sum(), "right")):
        corpus.progress("Learning the picks ahead", step / steps)
        cuts = draw_cuts(*shared, users, rng.random(CUTS + lengths.max()))
        gradient[:width] = loss_gradient((numbers[:width] + basis @ numbers[width:]).reshape(width, *shape), *cuts)
        gradient[width:] = basis.T @ gradient[:width]
        _rmsprop(numbers, gradient, squares, mean, rates, RIDGE * CUTS / len(ahead), step + 1, steps)

    vectors = known @ mean[width:]
    vectors[head] += mean[:width]
    # A softmax does not see a shift, so let zero mean "as likely as for anyone".
    vectors[:, -RANK:] = (vectors[:, -RANK:] - np.average(vectors[head, -RANK:], 0, appeal)) / LOG_ODDS
    return Vectors(vectors)


def _known_vectors(corpus: Corpus) -> Array:
    """ALS vectors, the main axes of the attributes, and places in sequences, each scaled to about 1."""
    parts = [corpus.once(item_vectors)]
    attributes = corpus.terms.matrix(corpus.terms.weigh(corpus.descriptions.attributes))
    if attributes.nnz:
        parts.append(attributes @ randomized_svd(attributes[corpus.head], RANK, n_iter=2, random_state=0)[2].T)
    if corpus.has_times():
        parts.append(corpus.once(sequence_regression).positions)
    for place, vectors in enumerate(parts):
        sizes = np.linalg.norm(vectors, axis=1)
        usual = np.sqrt(np.mean(np.sort(sizes[corpus.head])[-LONGEST:] ** 2)) + 1e-9
        parts[place] = vectors / np.maximum(usual, sizes / MOST_SIZE)[:, None]  # or the map would blow a long one up
    return np.hstack(parts, dtype=np.float32)


def loss_gradient(vectors: Array, pulls: Rows, offsets: Array, wanted: Array) -> Array:
    """Of the cross-entropy. `vectors` is by item, then memory or end, then axis."""
    flat, end = vectors.reshape(-1, vectors.shape[2]), vectors[:, -1]
    causes = pulls.matrix(len(flat))
    headings = causes @ flat
    errors = headings @ end.T
    errors += offsets
    errors -= errors.max(axis=1, keepdims=True)
    np.exp(errors, out=errors)
    errors *= (wanted.sum(axis=1) / errors.sum(axis=1))[:, None]
    errors -= wanted
    gradient: Array = (causes.T @ (errors @ end)).reshape(vectors.shape)
    gradient[:, -1] = errors.T @ headings
    return gradient.reshape(len(vectors), -1)


@kernel
def draw_cuts(
    indptr: Array, picks: Picks, ahead: Array, prior: Array, memories: Array, users: Array, dice: Array
) -> tuple[Rows, Array, Array]:
    """For each user, the pulls of what lies behind a cut; the prior, with those items barred; and what lies ahead."""
    offsets, wanted = np.empty((len(users), len(prior)), np.float32), np.zeros((len(users), len(prior)), np.float32)
    room = len(users) * int(memories[:, 1].sum())
    ends, columns, pulls = np.zeros(len(users) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    used = 0
    for row, user in enumerate(users):
        first, length = indptr[user], indptr[user + 1] - indptr[user]
        place, visit = picks.place[first : first + length], picks.visit[first : first + length]
        # The picks of one step are shuffled, so that they fall on either side of the cut.
        cells, cut, step_start = np.empty(length, np.int64), 1 + int(dice[row] * (length - 1)), 0
        for pick in range(length):
            step_start = step_start if place[pick] == place[step_start] else pick
            other = step_start + int(dice[row + 1 + pick] * (pick + 1 - step_start))
            cells[pick] = cells[other]
            cells[other] = first + pick
        own = Picks(picks.item[cells], picks.liking[cells], picks.presence[cells], place, visit)

        for item in range(len(prior)):
            offsets[row, item] = prior[item]
        for item in own.item[cut:]:
            offsets[row, item] = -np.inf
        for memory in range(len(memories)):
            count = set_pulls(pulls[used:], own, cut, place[cut] - UNTIMED * (visit[cut] < 0), memories[memory])
            for pick in range(count):
                columns[used + pick] = own.item[cut + pick] * (len(memories) + 1) + memory
            used += count
        ends[row + 1] = used

        reach, total = max(3, REACH * (place[-1] - place[cut])), 1e-6
        for pick in range(cut):
            wanted[row, own.item[pick]] = ahead[cells[pick]] * np.exp((place[pick] - place[cut - 1]) / reach)
            total += wanted[row, own.item[pick]]
        # A cut with many answers counts for more than one with few, but not in proportion.
        for item in own.item[:cut]:
            wanted[row, item] /= np.sqrt(5 * max(total, 1))
    return Rows(ends, columns[:used], pulls[:used]), offsets, wanted


@kernel
def _rmsprop(
    numbers: Array, gradient: Array, squares: Array, mean: Array, rates: Array, ridge: float, step: int, steps: int
) -> None:
    """One step. `mean` follows about the latest fifth of the steps."""
    unbiased, recency = np.float32(1 / (1 - 0.99**step)), np.float32(min(max(1 / step, 5 / steps), 1))
    for row in range(len(numbers)):
        rate = rates[row]
        for column in range(numbers.shape[1]):
            change = gradient[row, column] + np.float32(ridge) * numbers[row, column]
            squares[row, column] += np.float32(0.01) * (change * change - squares[row, column])
            numbers[row, column] -= rate * change / (np.sqrt(squares[row, column] * unbiased) + np.float32(1e-3))
            mean[row, column] += recency * (numbers[row, column] - mean[row, column])


SOFTMAX_MODEL = Signal(
    "outlook",
    "The user's history, read in order, is heading toward it.",
    "item",
    tuple(Dot(memory, start, len(MEMORIES), False, First(1.5)) for start, memory in enumerate(MEMORIES)),
    softmax_vectors,
)
