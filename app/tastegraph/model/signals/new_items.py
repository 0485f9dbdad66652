"""Items that have no feedback yet. Their ALS vectors and popularity are guessed from their descriptions."""

import numpy as np

from tastegraph.model.lists.guess import Guess
from tastegraph.model.lists.layout import DESCRIBED
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.implicit_als import item_vectors
from tastegraph.model.signals.kinds import LIKED, ByItem, Dot, First, ItemFacts, Signal, Vectors
from tastegraph.model.signals.trending import popularity
from tastegraph.sparse.rows import Array

MOST_LEARNED_FROM = 100_000  # items
EVENING_POWER = 0.55


def guessed_vectors(corpus: Corpus) -> Vectors:
    vectors, keys = corpus.once(item_vectors), corpus.known[:MOST_LEARNED_FROM]
    # Hits have by far the longest vectors, and would otherwise decide what every term means.
    evened = vectors * (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9) ** -EVENING_POWER
    fans = np.bincount(corpus.picks.item, corpus.picks.liking.clip(0.1), corpus.n_items)
    targets = np.column_stack([evened, np.sqrt(fans / fans.max())])
    return Vectors(vectors, Guess.fit(corpus.terms, corpus.descriptions, keys, targets[keys]))


def is_new(facts: ItemFacts) -> Array:
    return facts.is_new


def guessed_appeal(facts: ItemFacts) -> Array:
    appeal: Array = facts.is_new * facts.guessed_appeal.clip(0, 1)
    return appeal


def early_takers(facts: ItemFacts) -> Array:
    """Other signals know nothing of such an item, so its live count must speak for them too."""
    takers: Array = facts.is_new * popularity(facts)
    return takers


LIKELY_AUDIENCE = Signal(
    "likely_audience",
    "People with the user's taste take items that are described like this one.",
    "item",
    (Dot(LIKED, 0, DESCRIBED, True, First(0.1, cold=8.0)),),
    guessed_vectors,
)
NEW_ITEM = Signal(
    "new_item",
    "It is new since the last training, so its description and its first takers speak for it.",
    "new",
    (ByItem(is_new, First(0, cold=-4.5)), ByItem(guessed_appeal, First(0, cold=4.0)), ByItem(early_takers, First(1.0))),
    needs=Corpus.always,
    in_papers=True,
)
