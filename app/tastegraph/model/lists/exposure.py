"""New items in ordinary lists. With no evidence to compete on, the best of a few is lifted into the first ten."""

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.lists.blend import CANDIDATES, Scored
from tastegraph.model.lists.layout import NO_BONUS, NO_KEYS, NO_REPEATS, Ask
from tastegraph.model.lists.ranker import Ranker
from tastegraph.sparse.rows import Array

FIRST_PLACES = 10  # the part of a list in which new items get their share
TRIED = 16
GOLDEN = 0.6180339887498949  # its multiples spread evenly between 0 and 1
NO_LIFTS = NO_KEYS, NO_BONUS


def is_usual(ask: Ask, visible: Array) -> bool:
    """Whether this list begins with the user's plain first ten."""
    is_narrowed = ask.eligible is not visible or len(ask.excluded) or len(ask.bonus) or ask.repeats != NO_REPEATS
    return not is_narrowed and FIRST_PLACES <= ask.n <= CANDIDATES // 2


def lifts(
    ranker: Ranker, profile: Profile, purpose: int, visible: Array, share: float, usual: Scored | None = None
) -> tuple[Array, Array]:
    """The new items that this user is due, and what to add to their scores. No filter changes either.

    `usual` is their list with no filter, if the caller has it.
    """
    own = profile.history.item
    # A number from 0 to 1 that stays with a user, or with a visitor's history, for one model version.
    luck = ((profile.key if profile.key >= 0 else int(own.sum())) + len(ranker.plan.edges.data)) * GOLDEN % 1
    # A first list is no place to experiment, and with no history nothing says which new item would suit.
    if not (due := int(FIRST_PLACES * share + luck) if len(own) else 0):
        return NO_LIFTS
    is_cold = ranker.catalogue.items.is_cold[: len(visible)]
    if not len(waiting := np.flatnonzero(is_cold & visible)):
        return NO_LIFTS
    usual = usual if usual is not None else ranker.top(profile, Ask(FIRST_PLACES, visible, purpose=purpose))
    usual_keys, usual_scores = usual.keys[:FIRST_PLACES], usual.scores[:FIRST_PLACES]
    if (due := due - int(is_cold[usual_keys].sum())) <= 0 or len(usual_keys) < FIRST_PLACES:
        return NO_LIFTS
    # Each user is tried with a different run of the new items, so that all of them get their turn.
    run = waiting.take(int(luck * 1009 % 1 * len(waiting)) + np.arange(TRIED), mode="wrap")
    tried = sorted(set(run.tolist()) - {*own.tolist(), *usual_keys.tolist()})
    keys, scores, *_ = ranker.given(profile, purpose, np.array(tried, np.int32))
    best = np.argsort(-scores, kind="stable")[:due]
    return keys[best], usual_scores[-max(len(best), 1)] + np.arange(len(best), 0, -1, dtype="f4") / 1000 - scores[best]
