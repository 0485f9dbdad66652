"""Held-out rows as questions that the ranker can be asked: given this history, which items came afterwards?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.data import NOBODY, Histories, History
from tastegraph.model.features import Features
from tastegraph.model.holdout import Holdout
from tastegraph.sparse.rows import Array

FIRST_CELLS = (1, 2, 3, 5, 8, 13)  # how much a newcomer may have told us
MOST_NEXT_QUESTIONS = 6_000
MOST_NEW_ITEM_QUESTIONS = 1_000


class Question(NamedTuple):
    profile: Profile
    answer: History


def coming_picks(holdout: Holdout, features: Features) -> Iterator[Question]:
    for user in _users(holdout.latest):
        yield Question(_profile(user, holdout.kept.histories.row(user), features), holdout.latest.row(user))


def newcomers(holdout: Holdout, features: Features, rng: np.random.Generator) -> Iterator[Question]:
    """Each hidden user with no history, and again with their first few cells."""
    for user in _users(holdout.of_hidden_users):
        whole = holdout.of_hidden_users.row(user)
        order = _oldest_first(whole, rng)
        for known in (0, *rng.choice(FIRST_CELLS, 2, replace=False)):
            if known < len(order):
                profile = _profile(user, whole.take(np.sort(order[:known])), features)._replace(key=NOBODY)
                yield Question(profile, whole.take(order[known:]))


def next_picks(holdout: Holdout, features: Features, rng: np.random.Generator) -> Iterator[Question]:
    """The latest held-out cells one at a time, each with all that came before it."""
    users = _users(holdout.latest)
    for user in users:
        kept, held = holdout.kept.histories.row(user), holdout.latest.row(user)
        order = _oldest_first(held, rng)
        for known in range(len(order))[::-1][: MOST_NEXT_QUESTIONS // len(users)]:
            history = History(*map(np.append, kept, held.take(order[:known]), strict=False))
            yield Question(_profile(user, history.take(history.item.argsort()), features), held.take(order[[known]]))


def new_items(holdout: Holdout, features: Features, rng: np.random.Generator) -> Iterator[Question]:
    for user in rng.permutation(_users(holdout.of_hidden_items))[:MOST_NEW_ITEM_QUESTIONS].tolist():
        yield Question(_profile(user, holdout.kept.histories.row(user), features), holdout.of_hidden_items.row(user))


def _users(histories: Histories) -> list[int]:
    users: list[int] = np.flatnonzero(np.diff(histories.indptr)).tolist()
    return users


def _oldest_first(history: History, rng: np.random.Generator) -> Array:
    return np.lexsort((rng.random(len(history.item)), np.nan_to_num(history.time, nan=-np.inf)))


def _profile(user: int, history: History, features: Features) -> Profile:
    return Profile(user, history, *features.users.row(user))
