"""Live counts of the people who took an item: for all time, and lately beside what that would lead one to expect.

    lift(item, share) = log((its count among the latest `share` of all votes + 0.3) / (share * its whole count + 0.3))

"Lately" is measured in votes, not days, so weights that were fitted in a busy month still hold in a quiet one.
"""

from bisect import bisect_left
from functools import partial

import numpy as np

from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import ByItem, First, ItemFacts, Signal
from tastegraph.model.trends import ALL_TIME, TWO_DAYS, Trends
from tastegraph.sparse.rows import Array

SHARES = 0.001, 0.008, 0.035, 0.14, 0.5  # in a steady year, about the half-lives of 6 hours to 120 days
FRACTION = 0.3  # of a person, added to each count
LOG_UNIT = 8.0  # brings a hit's logarithm to about 1
SURGE_DAMPING = 20.0  # people


def popularity(facts: ItemFacts) -> Array:
    logs: Array = np.log(1 + facts.counts[ALL_TIME] / FRACTION) / LOG_UNIT
    return logs


def lift(share: float, facts: ItemFacts) -> Array:
    """The count is mixed from the two half-lives whose shares of all votes lie on either side of `share`."""
    pace = facts.pace.tolist()
    longer = max(bisect_left(pace, share), 1)
    mix = (share - pace[longer - 1]) / (pace[longer] - pace[longer - 1]) if share > pace[0] else 0
    count = (1 - mix) * facts.counts[longer - 1] + mix * facts.counts[longer]
    logs: Array = np.log((count + FRACTION) / (max(share, pace[0]) * facts.counts[ALL_TIME] + FRACTION)) / LOG_UNIT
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


POPULARITY = Signal(
    "popularity",
    "Many people have taken it.",
    "popular",
    (ByItem(popularity, First(2.5, unknown_user=4.5, alike=-1.0)),),
    needs=Corpus.always,
    in_papers=True,
)
TRENDING = Signal(
    "trending",
    "More people than usual have taken it lately.",
    "trending",
    (
        *(ByItem(partial(lift, share), First(0.5, least=0.01)) for share in SHARES),
        ByItem(surge, First(12.0, least=12.0)),  # held rows with no craze in them cannot say that one would not matter
    ),
    counts_at_training,
    Corpus.always,
)
