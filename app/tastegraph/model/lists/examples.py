"""The held-out questions as examples to learn from: their candidates, and which ones the user went on to take."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.features import Features
from tastegraph.model.feedback import PAUSE, TAKES
from tastegraph.model.liking import is_liked, likings
from tastegraph.model.lists import layout as at
from tastegraph.model.lists.blend import EVERY, Scored
from tastegraph.model.lists.ranker import Ranker
from tastegraph.model.metrics import Comparison, ndcg
from tastegraph.model.replay import MID_VISIT, NEXT_PICK, chance
from tastegraph.model.splits import Holdout
from tastegraph.sparse.rows import Array

MOST_QUESTIONS = 3_000  # of each kind
MOST_SCORED = 1_000
MOST_HIDDEN_ITEMS = 1_000
MOST_CANDIDATES = 400
LIST_LENGTH = 10


class Example(NamedTuple):
    """A question's candidates, best first, and what each would have gained."""

    situation: int
    values: Array  # by candidate and column
    standings: Array
    gains: Array


def visit_examples(ranker: Ranker, holdout: Holdout, features: Features) -> Iterator[Example]:
    """`ranker` knows only the kept rows. Its trends are moved on through the held ones."""
    log, scale, eligible = holdout.log, ranker.tables.scale, np.ones(holdout.log.data.n_items, bool)
    repeats = at.WITH_REPEATS if (holdout.kept.histories.cells.habit[:, TAKES] > 1).any() else at.NO_REPEATS
    replayed = holdout.questions(ranker.trends, MOST_QUESTIONS)
    if len(holdout.hidden_users):
        replayed = (asked for asked in replayed if asked[1] > log.first_row[log.rows.user[asked[1]]])
    for kind, row, stop in chain(holdout.newcomers(), replayed):
        profile, answer = _profile(holdout, features, row), log.cells(slice(row, stop))[1]
        purpose = at.VERY_NEXT if kind == NEXT_PICK else at.COMING
        gains = likings(answer, scale).clip(0, 1) if purpose == at.COMING else (answer.strength >= 0) * 1.0
        if kind == MID_VISIT:
            gains /= 1 + np.unique(answer.time, return_inverse=True)[1]
        # A second look at a viewed item is no repeat, and what is in the basket is not wanted again.
        history = profile.history
        excluded = history.item[~history.seen | (history.time >= log.rows.time[row] - PAUSE)]
        scored = ranker.top(profile, at.Ask(EVERY, eligible, excluded, purpose=purpose, repeats=repeats))
        yield from _example(scored, answer.item, gains)


def cold_examples(ranker: Ranker, holdout: Holdout, features: Features) -> Iterator[Example]:
    """Which of the hidden items did each user take?"""
    log = holdout.of_hidden_items
    hidden, users = np.unique(log.rows.item), np.unique(log.rows.user)
    hidden = hidden[np.argsort(chance(hidden, holdout.seed))[:MOST_HIDDEN_ITEMS]]
    for user in users[np.argsort(chance(users, holdout.seed))[:MOST_SCORED]].tolist():
        profile = Profile(user, holdout.kept.histories.row(user), *features.users.row(user))
        answer = log.cells(slice(*log.first_row[user : user + 2]))[1]
        if len(profile.history.item):
            scored = ranker.given(profile, at.COMING, hidden)
            yield from _example(scored, answer.item, likings(answer, ranker.tables.scale).clip(0, 1))


def compare_lists(ranker: Ranker, holdout: Holdout, features: Features) -> Comparison | None:
    """nDCG@10 over the whole catalogue, beside popularity's, for what each user goes on to like that is new to them."""
    gains, eligible = [], np.ones(holdout.log.data.n_items, bool)
    for kind, row, stop in holdout.questions(ranker.trends, MOST_SCORED):
        if kind == NEXT_PICK:
            continue
        profile, answer = _profile(holdout, features, row), holdout.log.cells(slice(row, stop))[1]
        own = profile.history.item
        if len(wanted := np.setdiff1d(answer.item[is_liked(answer, ranker.tables.scale)], own, assume_unique=True)):
            popular = np.setdiff1d(ranker.tables.known[: len(own) + LIST_LENGTH], own, assume_unique=True)
            ours = ranker.top(profile, at.Ask(LIST_LENGTH, eligible, own)).keys
            gains.append([ndcg(listed, wanted, LIST_LENGTH) for listed in (ours, popular)])
    return Comparison.of_gains(*np.array(gains).T) if gains else None


def _example(scored: Scored, items: Array, gains: Array) -> Iterator[Example]:
    """None if no candidate was wanted. A question with many answers counts for more, but not in proportion."""
    places = items.searchsorted(scored.keys).clip(max=len(items) - 1)
    found = np.where(items[places] == scored.keys, gains[places], 0)
    if total := found.sum():
        order = np.argsort(-scored.scores)[:MOST_CANDIDATES]
        values = scored.values.T[order].astype(np.float16)
        yield Example(scored.situation, values, scored.standings[order], found[order] / np.sqrt(total))


def _profile(holdout: Holdout, features: Features, row: int) -> Profile:
    user = int(holdout.log.rows.user[row])
    return Profile(user, holdout.log.history_before(row), *features.users.row(user))
