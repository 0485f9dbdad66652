"""Fit the list weights to the examples: for items that are new to the user, then for repeats, then for cold items."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from tastegraph.model.lists import layout as at
from tastegraph.model.lists.examples import Example
from tastegraph.model.lists.logit import ABSENT, Choices, fit_logit
from tastegraph.model.lists.ranker import terms_of
from tastegraph.model.lists.tables import ListTables, first_weights
from tastegraph.model.signals.kinds import ByItem, Dot, Habit, Match, Reading, Spread
from tastegraph.model.signals.new_items import NEW_ITEM
from tastegraph.sparse.rows import Array

GROUPS = (  # situations that are fitted together first, and then each alone
    [at.UNKNOWN_USER],
    [at.START_SHORT, at.START_MEDIUM, at.START_LONG],
    [at.FIRST_STEPS, at.JUST_RETURNED, at.ONE_STEP, at.VISIT_MEDIUM, at.VISIT_LONG],
    [at.NEXT_MEDIUM, at.NEXT_LONG],
)
BY_TRAITS = at.FROM_ATTRIBUTES, at.FROM_TAGS
MOST_POOLED, LEVEL_SAMPLE = 3_000, 100  # examples
CANDIDATES, LEADERS, COLD_LEADERS = 200, 100, 40
PULL_TO_FIRST, PULL_TO_GROUP = 0.5, 2.0  # in questions
QUESTIONS_AN_ITEM = 0.5
TOLD_SHARE = 0.75  # of the first weight on an unknown user's attributes or tags, which a fit must leave
FEWEST_REPEATS = 30  # questions; with fewer, a repeat is weighed like any other item
NEGLIGIBLE = 0.12  # a reading of the history that adds less than this at full strength is not worth working out
# The cold item that suits a user best comes at this place of a usual list, or this far down a small catalogue.
COLD_PLACE, COLD_SHARE = 30, 0.2
UNMEASURED_COLD_BEST = 2.0  # its score under the first weights


class Freedom(NamedTuple):
    """By column: whether a fit may move its weights, and the least slope that it may leave."""

    is_free: Array
    floor: Array
    has_root: Array  # a logarithm's root would reward the items that nobody has taken

    @classmethod
    def of(cls, readings: list[Reading], is_free: list[bool]) -> Self:
        """More of what the history says is never worse, so that a dislike cannot count for an item."""
        floor = [0 if isinstance(own, Spread | Dot | Match) else own.first.least or -np.inf for own in readings]
        return cls(np.array(is_free), np.array(floor), np.array([not isinstance(own, ByItem) for own in readings]))


def fit_weights(tables: ListTables, examples: list[Example], cold: list[Example], n_hidden: int) -> dict[str, Array]:
    """By signal. The `cold` examples are about `n_hidden` items."""
    readings, weights = [reading for _, reading in tables.columns], first_weights(tables.columns)
    described = Freedom.of(readings, [own.first.cold is not None for own in readings])
    cold_weights, cold_best = _fit_cold(cold, weights[at.START_LONG, at.COLD], described, n_hidden)
    # The other weights on a history are fitted against counts that a cold item lacks, so they do not carry over.
    of_history = described.is_free | [isinstance(own, Spread) and own.start not in BY_TRAITS for own in readings]
    cold_place = min(COLD_PLACE, 1 + int(COLD_SHARE * len(tables.known)))
    for group in GROUPS:
        own = [example for example in examples if example.situation in group]
        weights[group] += (_fit_fresh(own, group, weights, readings) - weights[group, at.FRESH])[:, None]
        weights[group, at.SEEN] += _repeat_offsets(own, weights, readings)
        sample = _choices(_thinned(own, LEVEL_SAMPLE), at.FRESH, only_hits=False)
        for situation in group:
            weights[situation, at.COLD, of_history] = cold_weights[of_history]
            # A softmax cannot see the level of its scores, so cold items are placed among the others afterwards.
            level = _score_at(sample, weights[situation, at.FRESH], cold_place) if own else UNMEASURED_COLD_BEST
            weights[situation, at.COLD, tables.columns_of(NEW_ITEM.name)[:1], 0] += level - cold_best
    return {signal.name: weights[:, :, tables.columns_of(signal.name)] for signal, _ in tables.columns}


def _fit_fresh(examples: list[Example], group: list[int], first: Array, readings: list[Reading]) -> Array:
    """By situation of the group."""
    for_repeats = [isinstance(own, Habit) or (own.first.seen is not None and not own.first.usual) for own in readings]
    usual = Freedom.of(readings, [not only for only in for_repeats])
    if group == [at.UNKNOWN_USER]:
        # What a newcomer has told us must count, however few of them there were to learn from.
        told = [isinstance(own, Spread) and (own.first.unknown_user or 0) * TOLD_SHARE for own in readings]
        usual = usual._replace(floor=usual.floor + told)
    early = usual._replace(
        floor=np.array([own.first.least or floor for own, floor in zip(readings, usual.floor, strict=True)])
    )
    pooled = _fit(_choices(_thinned(examples, MOST_POOLED), at.FRESH), first[group[-1], at.FRESH], usual, PULL_TO_FIRST)
    fitted = []
    for situation in group:
        choices = _choices([example for example in examples if example.situation == situation], at.FRESH)
        freedom = early if situation in (at.FIRST_STEPS, at.JUST_RETURNED) else usual
        fitted.append(_fit(choices.leaders(pooled.ravel(), LEADERS), pooled, freedom, PULL_TO_GROUP))
    weights = np.array(fitted)
    weights[(weights.sum(axis=2) < NEGLIGIBLE) & (usual.floor == 0) & bool(examples)] = 0
    return weights


def _repeat_offsets(examples: list[Example], weights: Array, readings: list[Reading]) -> Array:
    """What a repeat's weights differ by. The fresh candidates stand together, as one more choice."""
    none = np.zeros(weights.shape[2:])
    if sum(example.gains[example.standings == at.SEEN].any() for example in examples) < FEWEST_REPEATS:
        return none
    examples = _thinned([example for example in examples if (example.standings == at.SEEN).any()], MOST_POOLED)
    seen, fresh = (_choices(examples, standing, only_hits=False) for standing in (at.SEEN, at.FRESH))
    own = weights[[example.situation for example in examples]].reshape(len(examples), len(at.STANDINGS), -1, 1)
    rest = logsumexp(fresh.base + (fresh.terms @ own[:, at.FRESH])[..., 0], axis=1, keepdims=True)
    choices = Choices(
        np.pad(seen.terms, ((0, 0), (0, 1), (0, 0))),
        np.hstack([seen.base + (seen.terms @ own[:, at.SEEN])[..., 0], rest]),
        np.hstack([seen.wanted, fresh.wanted.sum(axis=1, keepdims=True)]),
    )
    freedom = Freedom.of(readings, [True] * len(none))._replace(floor=np.full(len(none), -np.inf))
    return _fit(choices, none, freedom, PULL_TO_FIRST)


def _fit_cold(examples: list[Example], prior: Array, freedom: Freedom, n_hidden: int) -> tuple[Array, float]:
    """Also what the best cold item scores for a usual user."""
    choices, prior = _choices(examples, at.COLD), prior * freedom.is_free[:, None]
    if not len(choices.wanted):
        return prior, UNMEASURED_COLD_BEST
    # Every question is about the same few items, so it is their number that says how much there is to learn from.
    pull = PULL_TO_FIRST / min(1, QUESTIONS_AN_ITEM * n_hidden / len(choices.wanted))
    broad = _fit(choices, prior, freedom, pull)
    fitted = _fit(choices.leaders(broad.ravel(), COLD_LEADERS), broad, freedom, pull)
    return fitted, _score_at(choices, fitted, 1)


def _fit(choices: Choices, prior: Array, freedom: Freedom, pull: float) -> Array:
    """The search is over each reading's slope at 1 and its root's weight. With both above zero, more is never worse."""
    floor = freedom.floor
    if not choices.wanted.any():
        return np.where(prior.sum(axis=1, keepdims=True) < floor[:, None], floor[:, None] / 2, prior)
    is_free = freedom.is_free & choices.terms.any(axis=(0, 1))[::2]
    free = np.column_stack([is_free, is_free & freedom.has_root]).ravel()
    terms, roots = np.compress(free, choices.terms, axis=2), np.flatnonzero(np.flatnonzero(free) % 2)
    terms[..., roots] -= terms[..., roots - 1] / 2
    searched = (prior @ [[1, 0], [0.5, 1]]).ravel()
    base = choices.scores(np.where(is_free.repeat(2), 0, prior.ravel()))
    least = np.column_stack([floor, np.minimum(floor, 0)]).ravel()[free]
    searched[free] = fit_logit(Choices(terms, base, choices.wanted), searched[free], least, pull)
    fitted: Array = searched.reshape(-1, 2) @ [[1, 0], [-0.5, 1]]
    return fitted


def _score_at(choices: Choices, weights: Array, place: int) -> float:
    """The median score at this place of a list, or at the last if there are fewer."""
    scores = -np.sort(-choices.scores(weights.ravel()), axis=1)[:, :place]
    return float(np.median(np.where(scores > ABSENT / 2, scores, scores[:, :1].clip(0)).min(axis=1)))


def _choices(examples: list[Example], standing: int, only_hits: bool = True) -> Choices:
    """Of the candidates that have this standing."""
    chosen = [(example, np.flatnonzero(example.standings == standing)[:CANDIDATES]) for example in examples]
    chosen = [(example, places) for example, places in chosen if example.gains[places].any() or not only_hits]
    shape = len(chosen), max([1, *(len(places) for _, places in chosen)])
    values = np.zeros((*shape, examples[0].values.shape[1] if examples else 0), np.float32)
    base, wanted = np.full(shape, ABSENT, np.float32), np.zeros(shape, np.float32)
    for row, (example, places) in enumerate(chosen):
        values[row, : len(places)], base[row, : len(places)] = example.values[places], 0
        wanted[row, : len(places)] = example.gains[places]
    return Choices(terms_of(values).reshape(*shape, 2 * values.shape[2]), base, wanted)


def _thinned(examples: list[Example], most: int) -> list[Example]:
    return examples[:: len(examples) // most + 1]
