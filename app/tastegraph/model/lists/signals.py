"""The signals that a list's score is made of, and the arrays that they are read from."""

from typing import NamedTuple

from tastegraph.graph.outlook import Outlook
from tastegraph.model.lists.history import LikingScale
from tastegraph.sparse.rows import Array, Rows

SIGNALS = (
    # Edges from the user's items.
    "taken_together",
    "shared_audience",
    "similar_items",
    "comes_after",
    "comes_next",
    # Edges from the user, their attributes and their tags.
    "similar_users",
    "user_attributes",
    "user_tags",
    # Measured on each candidate.
    "taste",
    "outlook",
    "item_attributes",
    "popularity",
    "lateness",
)
TAKEN, AUDIENCE, SIMILAR, AFTER, NEXT, FILLED, PEERS, TAGS = range(8)
TASTE, OUTLOOK, AFFINITY, POPULARITY, LATENESS = range(8, 13)
N_SIGNALS = len(SIGNALS)
N_SPREAD = TASTE  # the signals that spread along edges

# What a blend is for: the coming picks, the very next one, or items like a given one.
SOON, VERY_NEXT, ALIKE = range(3)
# A blend has weights for these history lengths, and interpolates between them.
KNOTS = (0.0, 1.0, 6.0, 30.0, 200.0)


class Affinity(NamedTuple):
    """The inverse that turns the summed features of a user's items into a ridge fit of their liking for each:

    diag(rarity) - axes @ diag(overlap) @ axes.T
    """

    rarity: Array  # float32, by feature
    axes: Array  # float32, by feature and axis
    overlap: Array  # float32, by axis


class Effects(NamedTuple):
    """What a description says of an item's taste vector and, in the last column, of its popularity."""

    paired: Array  # int32 features
    words: Array  # int32 checksums, in order
    table: Array  # float32; a row for each column of the content, then each pair, then each word


class ListParts(NamedTuple):
    """What the lists learn from the training rows."""

    # Every spreading signal's rows, one signal after another, strongest edge first. An edge leads to a place
    # in `head` or, counting on from there, to an item key.
    edges: Rows
    first_row: Array  # int64; where each signal's rows begin
    head: Array  # int32; the busiest items, which are candidates for everyone
    by_popularity: Array  # int32; the items that had feedback
    affinity: Affinity
    effects: Effects
    outlook: Outlook
    vectors: Array  # float32; each item's taste vector
    standing: Array  # float32; each item's popularity and lateness
    vector_size: float  # of a typical busy item
    scale: LikingScale

    @property
    def knows_order(self) -> bool:
        """Whether the training rows had times."""
        return bool(self.first_row[NEXT + 1] > self.first_row[NEXT])


class Blend(NamedTuple):
    """A signal x adds  a * x + b * sign(x) * sqrt(|x|)  to the score; the last axis holds a and b."""

    weights: Array  # float32, by purpose, knot and signal
    new_item_weights: Array  # float32, by signal
    draw_weights: Array  # float32, by purpose and spreading signal: the plain sum that picks the candidates
    budgets: Array  # int32, by purpose and signal that spreads from the user's items: how many edges to follow
