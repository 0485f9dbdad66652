"""What a signal is made of: a table learned at training, and readings that turn it into numbers for a candidate."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from tastegraph.model.data import History
from tastegraph.model.lists.guess import Guess
from tastegraph.model.lists.history import Memory
from tastegraph.model.signals.corpus import Corpus
from tastegraph.sparse.rows import Array, Rows

TAKEN = Memory(inf, 320, liking=0.3, presence=0.7, dislike=0.5)
LIKED = Memory(inf, 200, liking=1, presence=0, dislike=1)
RECENT = Memory(6, 64, liking=0.4, presence=0.6, dislike=0.5)
LATEST = Memory(1.2, 48, liking=0.2, presence=0.8, dislike=0.5)
THIS_VISIT = Memory(6, 48, liking=0.4, presence=0.6, dislike=1, one_visit=True)


class First(NamedTuple):
    """A reading's weights before any fit: what it adds to a score at a value of 1. None means "as usual"."""

    usual: float = 0.0
    unknown_user: float | None = None
    in_visit: float | None = None
    alike: float = 0.0  # for similar items, where nothing is fitted
    seen: float | None = None  # for a repeat
    cold: float | None = None  # for an item known by its description alone
    # The least that a fit may leave it. One that reads the history is held to this only early in a visit, where a list
    # must follow what was just picked.
    least: float = 0.0


class Spread(NamedTuple):
    """Sparse rows, summed from a memory of the history, or from the user, their attributes or their tags."""

    start: Memory | int
    edges: int  # the most that one list follows
    first: First


class Dot(NamedTuple):
    """The sum of the history's vectors, times the candidate's. `start` and `end` count vectors in a table's row."""

    memory: Memory
    start: int
    end: int  # or DESCRIBED
    is_cosine: bool
    first: First


class Match(NamedTuple):
    """The cosine between the history's terms and the candidate's: a dot product of sparse vectors."""

    memory: Memory
    channel: int
    first: First


class ItemFacts(NamedTuple):
    """What is known of some items now."""

    counts: Array  # by half-life and item: `Trends.counts`, in typical votes
    pace: Array  # by half-life: `Trends.pace`
    is_new: Array  # it had no feedback at training
    guessed_appeal: Array
    learned: Array  # from the signal's table, if that is a number by item


class ByItem(NamedTuple):
    """A number for each item, the same for every user."""

    value: Callable[[ItemFacts], Array]
    first: First


class Habit(NamedTuple):
    """A number for each item that this user has seen: a row of what `values` makes of their history and the present."""

    values: Callable[[History, float], Array]
    row: int
    first: First


class Vectors(NamedTuple):
    learned: Array  # by item key
    guess: Guess | None = None  # makes the DESCRIBED vectors


type Reading = Spread | Dot | Match | ByItem | Habit
type Table = Rows | Vectors | Array
KINDS = Spread, Dot, Match, ByItem, Habit


@dataclass(frozen=True)
class Signal:
    name: str  # as `reasons` shows it
    sentence: str  # for people: what a high value says
    cause: str  # what a shopper may be told: a `kind` of `because`
    readings: tuple[Reading, ...]
    build: Callable[[Corpus], Table] | None = None
    needs: Callable[[Corpus], bool] = Corpus.has_feedback
    in_papers: bool = False  # whether the papers' own methods rank with it too
