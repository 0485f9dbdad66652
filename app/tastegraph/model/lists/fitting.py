"""Fit the list weights to the held-out questions, and score the result."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tastegraph.model.answers import Profile
from tastegraph.model.features import Features
from tastegraph.model.feedback import TAKES
from tastegraph.model.liking import is_liked, likings
from tastegraph.model.lists import layout as at
from tastegraph.model.lists.blend import EVERY, Scored
from tastegraph.model.lists.logit import ABSENT, Choices, fit_logit
from tastegraph.model.lists.ranker import Ranker, terms_of
from tastegraph.model.metrics import Comparison, ndcg
from tastegraph.model.replay import MID_VISIT, NEXT_PICK, chance
from tastegraph.model.signals.kinds import Dot, Habit, Match, Spread
from tastegraph.model.splits import Holdout
from tastegraph.sparse.rows import Array

MOST_QUESTIONS = 3_000  # of each kind
MOST_SCORED = 1_000
MOST_POOLED = 1_200
CANDIDATES, LEADERS = 200, 100
MOST_HIDDEN_ITEMS, COLD_LEADERS = 1_000, 40
QUESTIONS_AN_ITEM = 0.5
PULL_TO_FIRST, PULL_TO_GROUP = 0.5, 2.0  # in questions
FEWEST_REPEATS = 30  # questions; with fewer, a repeat is weighed like any other item
LIST_LENGTH = 10
GROUPS = (
    [at.UNKNOWN_USER],
    [at.START_SHORT, at.START_MEDIUM, at.START_LONG],
    [at.FIRST_STEPS, at.JUST_RETURNED, at.VISIT_MEDIUM, at.VISIT_LONG],
    [at.NEXT_MEDIUM, at.NEXT_LONG],
)


class Example(NamedTuple):
    """A question's candidates, best first, and what each would have gained."""

    situation: int
    values: Array  # by candidate and column
    standings: Array
    gains: Array


def fit_weights(ranker: Ranker, holdout: Holdout, features: Features) -> dict[str, Array]:
    """By signal. `ranker` knows only the kept rows, and holds the weights to start from."""
    cold = list(_cold_examples(ranker, holdout, features))
    examples = list(_examples(ranker, holdout, features))
    weights = fit_examples(ranker, examples, cold, len(np.unique(holdout.of_hidden_items.rows.item)))
    return {name: weights[:, :, ranker.tables.columns_of(name)] for name in ranker.signals}


def fit_examples(ranker: Ranker, examples: list[Example], cold: list[Example], n_hidden: int) -> Array:
    readings = [reading for _, reading in ranker.tables.columns]
    first, weights = ranker.plan.weights, ranker.plan.weights.copy()
    # More of what the history says is never worse, so that a dislike cannot count for an item.
    floor = np.array([0 if isinstance(own, Spread | Dot | Match) else -np.inf for own in readings])
    early_floor = floor + [own.first.least for own in readings]
    is_fresh = np.array(
        [not isinstance(own, Habit) and (own.first.seen is None or own.first.usual != 0) for own in readings]
    )

    for group in GROUPS:
        own = [example for example in examples if example.situation in group]
        pooled = _fit(_choices(_thinned(own), at.FRESH), first[group[-1], at.FRESH], is_fresh, floor, PULL_TO_FIRST)
        for situation in group:
            choices = _choices([example for example in own if example.situation == situation], at.FRESH)
            least = early_floor if situation in (at.FIRST_STEPS, at.JUST_RETURNED) else floor
            fitted = _fit(choices.leaders(pooled.ravel(), LEADERS), pooled, is_fresh, least, PULL_TO_GROUP)
            weights[situation] += fitted - first[situation, at.FRESH]

        weights[group, at.SEEN] += _repeat_offsets(own, weights, floor)

    described = np.array([own.first.cold is not None for own in readings])
    weights[: at.LIKE_AN_ITEM, at.COLD, described] = _fit_cold(
        cold, first[at.START_LONG, at.COLD], described, floor, n_hidden
    )[described]
    return weights


def _fit(choices: Choices, prior: Array, is_free: Array, floor: Array, pull: float) -> Array:
    """The search is over each reading's slope at 1 and its root's weight. With both above zero, more is never worse."""
    if not choices.wanted.any():
        return np.where(prior.sum(axis=1, keepdims=True) < floor[:, None], floor[:, None] / 2, prior)
    free = (is_free & choices.terms.any(axis=(0, 1))[::2]).repeat(2)
    terms = choices.terms[..., free]
    terms[..., 1::2] -= terms[..., ::2] / 2
    start = (prior @ [[1, 0], [0.5, 1]]).ravel()[free]
    base = choices.scores(np.where(free, 0, prior.ravel()))
    least = np.column_stack([floor, np.minimum(floor, 0)]).ravel()[free]
    fitted = prior.copy()
    fitted[free[::2]] = fit_logit(
        Choices(np.ascontiguousarray(terms), base, choices.wanted), start, least, pull
    ).reshape(-1, 2) @ [[1, 0], [-0.5, 1]]
    return fitted


def _repeat_offsets(examples: list[Example], weights: Array, floor: Array) -> Array:
    """What a repeat's weights differ by. The fresh candidates stand together, as one more choice."""
    if sum(example.gains[example.standings == at.SEEN].any() for example in examples) < FEWEST_REPEATS:
        return np.zeros(weights.shape[2:])
    examples = _thinned([example for example in examples if (example.standings == at.SEEN).any()])
    seen, fresh = (_choices(examples, standing, only_hits=False) for standing in (at.SEEN, at.FRESH))
    own = weights[[example.situation for example in examples]].reshape(len(examples), len(at.STANDINGS), -1, 1)
    rest = logsumexp(fresh.base + (fresh.terms @ own[:, at.FRESH])[..., 0], axis=1, keepdims=True)
    choices = Choices(
        np.pad(seen.terms, ((0, 0), (0, 1), (0, 0))),
        np.hstack([seen.base + (seen.terms @ own[:, at.SEEN])[..., 0], rest]),
        np.hstack([seen.wanted, fresh.wanted.sum(axis=1, keepdims=True)]),
    )
    return _fit(choices, np.zeros_like(weights[0, 0]), np.ones(len(floor), bool), floor - np.inf, PULL_TO_FIRST)


def _fit_cold(examples: list[Example], prior: Array, is_free: Array, floor: Array, n_hidden: int) -> Array:
    choices = _choices(examples, at.COLD)
    if not len(choices.wanted):
        return prior
    # Every question is about the same few items, so it is their number that says how much there is to learn from.
    pull = PULL_TO_FIRST / min(1, QUESTIONS_AN_ITEM * n_hidden / len(choices.wanted))
    broad = _fit(choices, prior, is_free, floor, pull)
    fitted = _fit(choices.leaders(broad.ravel(), COLD_LEADERS), broad, is_free, floor, pull)
    # A softmax among new items cannot see their constant, which is set so that the best of them stays where it was.
    is_constant = (choices.terms[:, 0, ::2] == 1).all(axis=0)
    before, after = (
        choices.scores((weights * is_free[:, None]).ravel()).max(axis=1).mean() for weights in (prior, fitted)
    )
    fitted[is_constant.argmax(), 0] += is_constant.any() * (min(before, COLD_BEST) - after)
    return fitted


COLD_BEST = 2.0


def _choices(examples: list[Example], standing: int, only_hits: bool = True) -> Choices:
    """Of the candidates that have this standing."""
    chosen = [(example, np.flatnonzero(example.standings == standing)[:CANDIDATES]) for example in examples]
    chosen = [(example, places) for example, places in chosen if example.gains[places].any() or not only_hits]
    shape = len(chosen), max((len(places) for _, places in chosen), default=1)
    values = np.zeros((*shape, examples[0].values.shape[1] if examples else 0), np.float32)
    base, wanted = np.full(shape, ABSENT, np.float32), np.zeros(shape, np.float32)
    for row, (example, places) in enumerate(chosen):
        values[row, : len(places)], base[row, : len(places)] = example.values[places], 0
        wanted[row, : len(places)] = example.gains[places]
    return Choices(terms_of(values).reshape(*shape, 2 * values.shape[2]), base, wanted)


def _thinned(examples: list[Example]) -> list[Example]:
    return examples[:: len(examples) // MOST_POOLED + 1]


def _examples(ranker: Ranker, holdout: Holdout, features: Features) -> Iterator[Example]:
    log, scale, eligible = holdout.log, ranker.tables.scale, np.ones(holdout.log.data.n_items, bool)
    repeats = at.WITH_REPEATS if (holdout.kept.histories.cells.habit[:, TAKES] > 1).any() else at.NO_REPEATS
    for kind, row, stop in chain(holdout.newcomers(), holdout.questions(ranker.trends, MOST_QUESTIONS)):
        profile, answer = _profile(holdout, features, row), log.cells(slice(row, stop))[1]
        purpose = at.VERY_NEXT if kind == NEXT_PICK else at.COMING
        gains = likings(answer, scale).clip(0, 1) if purpose == at.COMING else (answer.strength >= 0) * 1.0
        if kind == MID_VISIT:
            gains /= 1 + np.unique(answer.time, return_inverse=True)[1]
        # A second look at a viewed item is no repeat, and what is in the basket is not wanted again.
        history = profile.history
        excluded = history.item[~history.seen | (history.time >= log.rows.time[row] - 1800)]
        scored = ranker.top(profile, at.Ask(EVERY, eligible, excluded, purpose=purpose, repeats=repeats))
        yield from _example(scored, answer.item, gains)


def _cold_examples(ranker: Ranker, holdout: Holdout, features: Features) -> Iterator[Example]:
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


def _example(scored: Scored, items: Array, gains: Array) -> Iterable[Example]:
    """None if no candidate was wanted. A question with many answers counts for more, but not in proportion."""
    places = items.searchsorted(scored.keys).clip(max=len(items) - 1)
    found = np.where(items[places] == scored.keys, gains[places], 0)
    if total := found.sum():
        order = np.argsort(-scored.scores)[: 2 * CANDIDATES]
        values = scored.values.T[order].astype(np.float16)
        yield Example(scored.situation, values, scored.standings[order], found[order] / np.sqrt(total))


def _profile(holdout: Holdout, features: Features, row: int) -> Profile:
    user = int(holdout.log.rows.user[row])
    return Profile(user, holdout.log.history_before(row), *features.users.row(user))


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
