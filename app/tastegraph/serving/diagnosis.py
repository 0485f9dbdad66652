"""Why an item is not in a user's list."""

import numpy as np

from tastegraph.model.answers import Ranked
from tastegraph.model.data import NOBODY
from tastegraph.serving.answers import Diagnosis, Verdict
from tastegraph.serving.checks import check_request
from tastegraph.serving.fallback import with_seen
from tastegraph.serving.listing import Selection, bind, select, taken_before
from tastegraph.serving.live import Live
from tastegraph.serving.options import MAX_LIST
from tastegraph.serving.rankers import purpose_of, ranked, scored
from tastegraph.serving.reasons import reasons_for
from tastegraph.serving.request import ListRequest


def why_not(live: Live, request: ListRequest, item_id: str) -> Diagnosis:
    check_request(live, request)
    return diagnose(live, request, select(live, request), item_id)


def diagnose(live: Live, request: ListRequest, selection: Selection, item_id: str) -> Diagnosis:
    """Only a personal list has a score and reasons for any item."""
    listed = ranked(live, request, selection)
    key = live.catalogue.names.key_of(item_id)
    score, reasons, position = None, [], None
    if key != NOBODY and request.kind == "recommendations":
        keys = np.array([key], np.int32)
        score = float(scored(live, request, selection, keys).scores[0])
        reasons = reasons_for(live, selection, keys, purpose_of(request))[0]

    if found := obstacle(live, request, selection, item_id):
        verdict, detail = found
    elif key in listed.keys:
        position = listed.keys.tolist().index(key) + 1
        verdict, detail = "listed", f"It is in the list, at place {position}."
    else:
        verdict, detail, position = _passed_over(live, request, selection, key, score, listed)
        detail += " It has sunk, since it was shown to the user and ignored." * (key in selection.sunk)
    return {
        "user_id": request.user_id or "",
        "item_id": item_id,
        "verdict": verdict,
        "detail": detail,
        "position": position,
        "score": score,
        "cutoff": float(listed.scores[-1]) if len(listed.scores) else None,
        "reasons": reasons,
        "model_id": live.model_id,
    }


def obstacle(live: Live, request: ListRequest, selection: Selection, item_id: str) -> tuple[Verdict, str] | None:
    catalogue = live.catalogue
    key = catalogue.names.key_of(item_id)
    if key == NOBODY:
        return "unknown", "It was deleted." if item_id in catalogue.deleted_ids else "The store has no such item."
    if not catalogue.visible[key]:
        return "hidden", "It is hidden from every list, or only feedback names it and the catalogue does not."
    if not request.repeats and key in with_seen(None, selection.profile.history):
        history = selection.profile.history
        (time,) = history.time[history.item == key]
        day = "" if np.isnan(time) else f", last on {np.datetime64(int(time), 's').astype('M8[D]')}"
        return "seen", f"The user has already seen it{day}. Allow repeats to list it again."
    if item_id in request.exclude:
        return "excluded", "The request excludes it."
    if key in selection.served:
        return "served", "It was on an earlier page."
    if key in selection.context:
        return "excluded", "It is the page's own item, or in the basket."
    if key in selection.excluded:
        return "excluded", "It is a variant of an item that the user has seen, or that is on the page."
    if request.repeats == "only" and key not in taken_before(selection.profile.history, live.totals.liking):
        return "filtered", "The list holds only items that the user has taken and kept."
    for text in request.where:
        bound = bind(live, text, request, selection.profile.key, selection.context)
        if bound and not catalogue.passing(bound)[key]:
            return "filtered", f"It does not pass the filter {text}."
    return None


def _passed_over(
    live: Live, request: ListRequest, selection: Selection, key: int, score: float | None, found: Ranked
) -> tuple[Verdict, str, int | None]:
    """For an eligible item, with its place in the longest list that has no caps."""
    listed, cutoff = found.keys.tolist(), found.scores.min(initial=np.inf)
    order = ranked(live, request.but(n=MAX_LIST), selection._replace(caps=())).keys.tolist()
    position = order.index(key) + 1 if key in order else None
    ahead = set(order[:position])
    if selection.variants and set(selection.variants.of(np.array([key])).tolist()).intersection(listed):
        return "capped", "A better variant of it is listed.", position
    if position is None and len(order) < MAX_LIST:
        return "filtered", f"It has no feedback of the sort that a {request.kind} list counts.", None
    if selection.caps and (len(listed) < request.n or (position and not ahead.issuperset(listed))):
        return "capped", "Better items have used up a cap on one of its values.", position
    if score is not None and score > cutoff:
        detail = "It scores above the list's last item, but was not among the few hundred that were drawn for scoring."
        return "not_drawn", detail, position
    if position is None:
        return "outranked", f"It is not among the user's best {MAX_LIST:,} items.", None
    return "outranked", f"It comes at place {position}, and the list holds {request.n}.", position
