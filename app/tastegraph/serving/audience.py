"""The users to write to about an item.

Candidates are those whose likes lie nearest to it. Each is then scored by the item's chance against their own best ten:

    score(user) = log(odds of the item / sum of the odds of it and those ten) + log(1 + their items) / 2

The last term favours active users, who are likelier to take anything.
"""

from itertools import islice
from typing import TypedDict

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from tastegraph.errors import NotFoundError
from tastegraph.model.answers import Profile
from tastegraph.model.data import NOBODY, Histories, History
from tastegraph.model.liking import likings
from tastegraph.model.lists.layout import ALIKE, Ask
from tastegraph.serving.answers import EVIDENCE, SimilarUser
from tastegraph.serving.checks import check_condition
from tastegraph.serving.facets import any_passes
from tastegraph.serving.live import Live
from tastegraph.serving.options import Rule, Rules
from tastegraph.serving.rankers import trial_lifts
from tastegraph.serving.rules import parse_filter
from tastegraph.serving.turns import Steps, in_turns
from tastegraph.sparse.rows import Array, row_of_each_cell

NEIGHBOURS = 200  # items like this one, through whose fans candidates are found
RIVALS = 10
FEWEST_SCORED, SCORED_A_PLACE = 1_000, 3
USERS_A_STEP = 2_048


class AudienceOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    n: int = Field(100, ge=1, description="How many users.")
    when: Rules = Field((), description="Filters on the users' attributes, such as `newsletter:true`.")
    repeats: bool = Field(False, description="Allow users who have already taken the item.")
    group: Rule | None = Field(None, description="Items that share this attribute count as the same one.")


class Audience(TypedDict):
    users: list[SimilarUser]
    model_id: int | None


def audience_of(live: Live, item_id: str, options: AudienceOptions) -> Audience:
    steps = _audience(live, item_id, options)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return {"users": end.value, "model_id": live.model_id}


async def audience_in_turns(live: Live, item_id: str, options: AudienceOptions) -> Audience:
    return {"users": await in_turns(_audience(live, item_id, options)), "model_id": live.model_id}


def _audience(live: Live, item_id: str, options: AudienceOptions) -> Steps[list[SimilarUser]]:
    if (item := live.catalogue.names.key_of(item_id)) == NOBODY:
        raise NotFoundError(f"There is no item {item_id!r}. Describe it first; it needs no feedback.")
    for text in options.when:
        check_condition(live, text)
    same = np.array([item], np.int32)
    if options.group is not None:
        live.catalogue.check_attribute(options.group, "group")
        same = np.append(same, live.catalogue.variants(options.group).of(same))
    nearness = yield from _nearness(live, item)
    scored = []
    for user in np.argsort(-nearness, kind="stable").tolist():
        if live.users.id_of(user) is not None and _passes(live, user, options):
            profile = live.profile(user)
            if _may_hear(live, profile.history, same, options.repeats):
                scored.append((user, *_chance(live, profile, same[:1])))
        if len(scored) >= max(FEWEST_SCORED, SCORED_A_PLACE * options.n):
            break
        yield
    scored.sort(key=lambda row: -row[1])
    users: list[SimilarUser] = [
        {"user_id": name, "score": score, "source": EVIDENCE[source]}
        for user, score, source in scored
        if (name := live.users.id_of(user)) is not None  # someone may have been erased meanwhile
    ]
    return list(islice(users, options.n))


def _nearness(live: Live, item: int) -> Steps[Array]:
    """By user key: their liking for the item and its neighbours, damped by the length of their history."""
    stored, size = live.snapshot.data.histories, live.catalogue.size
    near = live.scorer.top(live.scorer.fan_of(item), Ask(NEIGHBOURS, live.catalogue.visible, purpose=ALIKE)).keys
    weights = np.zeros(size + 1)  # the last is for items that are added meanwhile
    weights[near], weights[item] = 1 / np.sqrt(np.arange(len(near)) + 2), 1

    def summed(histories: Histories) -> Array:
        cells, lengths = histories.cells, np.diff(histories.indptr)
        amounts = weights.take(cells.item, mode="clip") * likings(cells, live.totals.liking)
        sums: Array = np.bincount(row_of_each_cell(histories.indptr), amounts, len(lengths)) / np.sqrt(lengths + 1)
        return sums

    nearness = np.zeros(max(len(live.users.ids), len(stored.indptr)))
    for start in range(0, len(stored.indptr) - 1, USERS_A_STEP):
        bounds = stored.indptr[start : start + USERS_A_STEP + 1]
        block = Histories(bounds - bounds[0], stored.cells.take(slice(bounds[0], bounds[-1])))
        nearness[start : start + len(bounds) - 1] = summed(block)
        yield
    for user, history in live.changed_histories():
        if user < len(nearness):
            nearness[user] = summed(Histories(np.array([0, len(history.item)]), history)).item()
        yield
    return nearness


def _passes(live: Live, user: int, options: AudienceOptions) -> bool:
    rules = map(parse_filter, options.when)
    return all(any_passes(live.user_facets.cells(user, rule.attribute, {}), rule) for rule in rules)


def _may_hear(live: Live, history: History, same: Array, repeats: bool) -> bool:
    """Nobody who disliked or returned it."""
    own = history.take(np.isin(history.item, same))
    return not len(own.item) or ((repeats or not own.seen.any()) and likings(own, live.totals.liking).min() >= 0)


def _chance(live: Live, profile: Profile, item: Array) -> tuple[float, int]:
    _, scores, sources = live.scorer.score(profile, item)
    score = (scores - trial_lifts(live, profile, item)).item()  # a new item's turn in someone's list is luck
    rivals = live.scorer.top(profile, Ask(RIVALS, live.catalogue.visible, item)).scores
    activity = np.log1p(len(profile.history.item)) / 2
    return float(score - np.logaddexp.reduce(rivals, initial=score) + activity), sources.item()
