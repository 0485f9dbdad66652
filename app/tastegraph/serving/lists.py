"""Answering a request for any kind of list: select what may be in it, rank that, and describe the entries."""

from collections.abc import Sequence

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.model.answers import Ranked
from tastegraph.serving.answers import EVIDENCE, Entry, ItemList, ItemLists, SimilarUsers, UserItems
from tastegraph.serving.causes import PINNED, causes_of
from tastegraph.serving.checks import check_request
from tastegraph.serving.cursor import encode_cursor
from tastegraph.serving.listing import Selection, select
from tastegraph.serving.live import Live
from tastegraph.serving.predictions import predicted_ratings
from tastegraph.serving.rankers import candidate_keys, purpose_of, ranked, scored
from tastegraph.serving.reasons import reasons_for
from tastegraph.serving.request import ListRequest
from tastegraph.serving.rules import parse_filter
from tastegraph.serving.turns import Steps, at_once, in_turns, slices

MOST_ENTRIES = 200_000  # in one batch of lists
MOST_EXPLAINED = 1_000  # entries with reasons in one answer
SCORED_A_TURN, LISTED_A_TURN, EXPLAINED_A_TURN = 1_000, 500, 10


def answer(live: Live, request: ListRequest) -> ItemList:
    return at_once(answering(live, request))


def answering(live: Live, request: ListRequest) -> Steps[ItemList]:
    _check_size(min(len(request.candidates), request.n), request, "Send fewer items, or a lower n.")
    check_request(live, request)
    selection = select(live, request)
    if len(request.candidates) > SCORED_A_TURN:
        selection = selection._replace(scored=(yield from _scoring(live, request, selection)))
    found = ranked(live, request, selection)
    keys, size = found.keys, EXPLAINED_A_TURN if request.explain or request.because else LISTED_A_TURN
    items = entries(live, request, selection, found) if len(keys) <= size else []
    for part in slices(len(keys), size) if len(keys) > size else ():
        yield
        some = entries(live, request, selection, Ranked(*(column[part] for column in found)))
        items += [entry for entry in some if entry["item_id"]]  # one that was deleted meanwhile has none
    if request.candidates:
        unknown = dict(_unknown(live, request, selection)[: request.n - len(keys)])
        items += [{"item_id": name, "title": None, "score": None, "source": "unknown"} for name in unknown]
        keys = np.append(keys, np.array(list(unknown.values()), np.int32))
    # A short page is the last, unless a cap held items back: the next page may take those.
    has_more = len(keys) == request.n or (items and selection.caps)
    cursor = encode_cursor(np.concatenate([selection.served, keys])) if has_more else None
    return {"items": items, "model_id": live.model_id, "next_cursor": cursor}


def _scoring(live: Live, request: ListRequest, selection: Selection) -> Steps[Ranked]:
    keys, parts = candidate_keys(live, request, selection), []
    for part in slices(len(keys), SCORED_A_TURN):
        yield
        parts.append(scored(live, request, selection, keys[part]))
    return Ranked(*map(np.concatenate, zip(*parts, strict=True)))


async def answer_each(live: Live, request: ListRequest, user_ids: Sequence[str]) -> ItemLists:
    _check_size(len(user_ids) * request.n, request, "Send fewer users, or a lower n.")
    if request.cursor and len(user_ids) > 1:
        raise InvalidInputError("cursor: a cursor belongs to one user's list. Ask for that user alone.")
    return {"lists": await in_turns(_answering_each(live, request, user_ids)), "model_id": live.model_id}


def _answering_each(live: Live, request: ListRequest, user_ids: Sequence[str]) -> Steps[list[UserItems]]:
    lists: list[UserItems] = []
    for user_id in user_ids:
        found = yield from answering(live, request.but(user_id=user_id))
        lists.append({"user_id": user_id, "items": found["items"], "next_cursor": found["next_cursor"]})
        yield
    return lists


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


def entries(
    live: Live, request: ListRequest, selection: Selection, found: Ranked, are_pins: bool = False
) -> list[Entry]:
    """The one place where an option adds to the entries, whatever the kind of list."""
    ids, titles = live.catalogue.names.ids, live.catalogue.titles
    items: list[Entry] = [
        {"item_id": ids[key] or "", "title": titles[key], "score": score, "source": EVIDENCE[source]}
        for key, score, source in zip(found.keys.tolist(), found.scores.tolist(), found.sources.tolist(), strict=True)
    ]
    for entry in items if are_pins else ():
        entry["score"], entry["source"] = None, "pinned"
    if request.fields:
        for entry, key in zip(items, found.keys.tolist(), strict=True):
            entry["attributes"] = live.details.named(key, request.fields)
    if request.because and items:
        causes = [PINNED] * len(items) if are_pins else causes_of(live, request, selection, found.keys)
        for entry, cause in zip(items, causes, strict=True):
            entry["because"] = cause
    if request.predict:
        for entry, rating in zip(items, predicted_ratings(live, selection.profile, found.keys), strict=True):
            entry["predicted_rating"] = rating
    if request.explain:
        accounts = reasons_for(live, selection, found.keys, purpose_of(request))
        for entry, reasons in zip(items, accounts, strict=True):
            entry["reasons"] = reasons
    return items


def _unknown(live: Live, request: ListRequest, selection: Selection) -> list[tuple[str, int]]:
    """The candidates that the store never had, which go last. With no attributes, only "none of" lets them by.

    Having no key, each goes in the cursor by its place in the request, made negative.
    """
    if request.repeats == "only" or not all(parse_filter(text).negated for text in request.where):
        return []
    known, deleted = live.catalogue.names.keys, live.catalogue.deleted_ids
    excluded, served = set(request.exclude), set(selection.served.tolist())
    return [
        (name, ~place)
        for place, name in enumerate(dict.fromkeys(request.candidates))
        if name not in known and name not in deleted and name not in excluded and ~place not in served
    ]


def _check_size(count: int, request: ListRequest, fix: str) -> None:
    most, what = (
        (MOST_EXPLAINED, "items with reasons") if request.explain or request.because else (MOST_ENTRIES, "items")
    )
    if count > most:
        raise InvalidInputError(f"n: this asks for {count:,} {what}, and one answer holds at most {most:,}. {fix}")
