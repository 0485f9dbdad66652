"""Answers that are scored for one user or visitor."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.model.answers import Profile, Ranked
from tastegraph.model.data import NOBODY
from tastegraph.serving.answers import EVIDENCE, Entry, ItemList, ItemLists, SimilarUsers, UserItems
from tastegraph.serving.fallback import with_seen
from tastegraph.serving.listing import Selection, draw, entries, page, select
from tastegraph.serving.live import Live
from tastegraph.serving.options import PersonalOptions, RankOptions
from tastegraph.serving.predictions import predicted_ratings
from tastegraph.serving.reasons import reasons_for
from tastegraph.serving.rules import parse_filter
from tastegraph.serving.visitor import Visitor, visitor_profile
from tastegraph.sparse.rows import Array

MOST_ENTRIES = 200_000  # in one batch of lists
MOST_EXPLAINED = 1_000  # entries with reasons in one answer
TURN_SECONDS = 0.002  # a batch lets other requests in this often


def for_user(live: Live, user_id: str, options: PersonalOptions) -> ItemList:
    return _list(live, live.profile(live.users.key_of(user_id)), options)


def for_visitor(live: Live, visitor: Visitor, options: PersonalOptions) -> ItemList:
    return _list(live, visitor_profile(live, visitor), options)


async def for_users(live: Live, user_ids: Sequence[str], options: PersonalOptions) -> ItemLists:
    _check_size(len(user_ids) * options.n, options, "Send fewer users, or a lower n.")
    if options.cursor and len(user_ids) > 1:
        raise InvalidInputError("cursor: a cursor belongs to one user's list. Ask for that user alone.")
    lists: list[UserItems] = []
    turn_ends = time.monotonic() + TURN_SECONDS
    for user_id in user_ids:
        found = for_user(live, user_id, options)
        lists.append({"user_id": user_id, "items": found["items"], "next_cursor": found["next_cursor"]})
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + TURN_SECONDS
    return {"lists": lists, "model_id": live.model_id}


def rank(live: Live, user_id: str, item_ids: Sequence[str], options: RankOptions) -> ItemList:
    """The caller's items, best first, each once. Ids that the store never had go last, in the order given."""
    _check_size(min(len(item_ids), options.n), options, "Send fewer items, or a lower n.")
    profile, selection = live.profile(live.users.key_of(user_id)), select(live.catalogue, options)
    item_ids = list(dict.fromkeys(item_ids))
    keys = live.catalogue.names.keys_of(item_ids)
    known = keys[keys != NOBODY]
    if not options.repeats:
        selection = selection._replace(excluded=with_seen(selection.excluded, profile.history))
    known = known[selection.eligible[known]]
    known = known if selection.excluded is None else known[~np.isin(known, selection.excluded)]
    _, scores, sources = live.scorer.score(profile, known, options.horizon)
    scores = scores if selection.bonus is None else scores + selection.bonus[known]
    order = np.argsort(-scores, kind="stable")

    def top(n: int, eligible: Array, _: Array | None) -> Ranked:
        places = order[eligible[known[order]]][:n]
        return Ranked(known[places], scores[places], sources[places])

    ranked = draw(top, options.n, selection)
    items = _described(live, profile, ranked, options, selection)
    unknown = _unknown(live, item_ids, keys, options, selection)[: options.n - len(items)]
    items += [{"item_id": item_ids[place], "title": None, "score": None, "source": "unknown"} for place in unknown]
    # With no key of its own, an unknown id goes in the cursor by its place in the request, made negative.
    return page(live, items, np.append(ranked.keys, ~np.array(unknown, np.int32)), options.n, selection)


def similar_users(live: Live, user_id: str, n: int) -> SimilarUsers:
    found = live.scorer.similar_users(live.profile(live.users.key_of(user_id)), n)
    return {
        "users": [
            {"user_id": name, "score": score, "source": EVIDENCE[source]}
            for key, score, source in zip(*(column.tolist() for column in found), strict=True)
            if (name := live.users.id_of(key)) is not None
        ],
        "model_id": live.model_id,
    }


def top_for(live: Live, profile: Profile, options: PersonalOptions, selection: Selection) -> Ranked:
    def top(n: int, eligible: Array, excluded: Array | None) -> Ranked:
        return live.scorer.top(
            profile, n, eligible, excluded, horizon=options.horizon, bonus=selection.bonus, repeats=options.repeats
        )

    return draw(top, options.n, selection)


def _list(live: Live, profile: Profile, options: PersonalOptions) -> ItemList:
    selection = select(live.catalogue, options)
    ranked = top_for(live, profile, options, selection)
    return page(live, _described(live, profile, ranked, options, selection), ranked.keys, options.n, selection)


def _described(
    live: Live, profile: Profile, ranked: Ranked, options: PersonalOptions, selection: Selection
) -> list[Entry]:
    items = entries(live.catalogue, ranked)
    if options.predict:
        for entry, rating in zip(items, predicted_ratings(live, profile, ranked.keys), strict=True):
            entry["predicted_rating"] = rating
    if options.explain:
        accounts = reasons_for(live, profile, ranked.keys, options.horizon, selection.bonus)
        for entry, reasons in zip(items, accounts, strict=True):
            entry["reasons"] = reasons
    return items


def _unknown(live: Live, item_ids: list[str], keys: Array, options: RankOptions, selection: Selection) -> list[int]:
    """The places of the unknown ids that may be listed. They have no attributes, so only "none of" lets them by."""
    if not all(parse_filter(text).negated for text in options.where):
        return []
    served = set() if selection.served is None else set(selection.served.tolist())
    excluded, deleted = set(options.exclude), live.catalogue.deleted_ids
    places = np.flatnonzero(keys == NOBODY).tolist()
    return [at for at in places if ~at not in served and item_ids[at] not in excluded and item_ids[at] not in deleted]


def _check_size(count: int, options: PersonalOptions, fix: str) -> None:
    most, what = (MOST_EXPLAINED, "items with reasons") if options.explain else (MOST_ENTRIES, "items")
    if count > most:
        raise InvalidInputError(f"n: this asks for {count:,} {what}, and one answer holds at most {most:,}. {fix}")
