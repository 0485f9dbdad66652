"""Live counts of the people who took an item. Each enters as a logarithm, so their differences say "rising"."""

from functools import partial

import numpy as np

from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import ByItem, First, ItemFacts, Signal
from tastegraph.model.trends import ALL_TIME, TWO_DAYS, Trends
from tastegraph.sparse.rows import Array

FRACTION = 0.3  # of a person, added to each count
LOG_UNIT = 8.0  # brings a hit's logarithm to about 1
SURGE_DAMPING = 20.0  # people


def log_count(half_life: int, facts: ItemFacts) -> Array:
    logs: Array = np.log(1 + facts.counts[half_life] / FRACTION) / LOG_UNIT
    return logs


def counts_at_training(corpus: Corpus) -> Array:
    trends = Trends(corpus.data.histories, corpus.n_items, corpus.scale)
    counts: Array = (trends.counts[ALL_TIME] / trends.typical_vote).astype(np.float32)
    return counts


def surge(facts: ItemFacts) -> Array:
    """The share of an item's people who came in the last days, and whom no other signal has learned from yet.

    Its fourth power nears 1 only when a crowd has just found the item.
    """
    newcomers = np.minimum(facts.counts[TWO_DAYS], facts.counts[ALL_TIME] - facts.learned).clip(0)
    share: Array = newcomers / (facts.counts[ALL_TIME] + SURGE_DAMPING)
    return share**4


popularity = partial(log_count, ALL_TIME)

POPULARITY = Signal(
    "popularity",
    "Many people have taken it.",
    "popular",
    (ByItem(popularity, First(1.5, unknown_user=3.0, alike=-1.0)),),
    needs=Corpus.always,
    in_papers=True,
)
TRENDING = Signal(
    "trending",
    "Many people have taken it lately.",
    "trending",
    (
        *(ByItem(partial(log_count, half_life), First(0.3)) for half_life in range(ALL_TIME)),
        ByItem(surge, First(12.0, least=12.0)),  # held rows with no craze in them cannot say that one would not matter
    ),
    counts_at_training,
    Corpus.always,
)
