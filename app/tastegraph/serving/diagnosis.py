"""Why an item is not in a user's list."""

import numpy as np

from tastegraph.model.answers import Ranked
from tastegraph.model.data import NOBODY
from tastegraph.serving.answers import Diagnosis, Verdict
from tastegraph.serving.checks import check_request
from tastegraph.serving.fallback import with_seen
from tastegraph.serving.listing import Selection, bind, select
from tastegraph.serving.live import Live
from tastegraph.serving.options import MAX_LIST
from tastegraph.serving.rankers import purpose_of, ranked, scored
from tastegraph.serving.reasons import reasons_for
from tastegraph.serving.request import ListRequest


def why_not(live: Live, request: ListRequest, item_id: str) -> Diagnosis:
    check_request(live, request)
    selection = select(live, request)
    listed = ranked(live, request, selection)
    key = live.catalogue.names.key_of(item_id)
    score, reasons, position = None, [], None
    if key != NOBODY:
        keys = np.array([key], np.int32)
        score = float(scored(live, request, selection, keys).scores[0])
        reasons = reasons_for(live, selection, keys, purpose_of(request))[0]

    if obstacle := _obstacle(live, request, selection, item_id):
        verdict, detail = obstacle
    elif key in listed.keys:
        position = listed.keys.tolist().index(key) + 1
        verdict, detail = "listed", f"It is in the list, at place {position}."
    else:
        verdict, detail, position = _passed_over(live, request, selection, key, score or 0.0, listed)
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


def _obstacle(live: Live, request: ListRequest, selection: Selection, item_id: str) -> tuple[Verdict, str] | None:
    catalogue = live.catalogue
    key = catalogue.names.key_of(item_id)
    if key == NOBODY:
        return "unknown", "It was deleted." if item_id in catalogue.deleted_ids else "The store has no such item."
    if not catalogue.visible[key]:
        return "hidden", "It is hidden from every list, or only feedback names it and the catalogue does not."
    if not request.repeats and key in with_seen(None, selection.profile.history):
        return "seen", "The user has already seen it. Ask for repeats to allow it."
    if item_id in request.exclude:
        return "excluded", "The request excludes it."
    if key in selection.served:
        return "served", "It was on an earlier page."
    for text in request.where:
        bound = bind(live, text, request, selection.profile.key, selection.context)
        if bound and not catalogue.passing(bound)[key]:
            return "filtered", f"It does not pass the filter {text}."
    return None


def _passed_over(
    live: Live, request: ListRequest, selection: Selection, key: int, score: float, found: Ranked
) -> tuple[Verdict, str, int | None]:
    """For an eligible item, with its place in the longest list that has no caps."""
    listed, cutoff = found.keys.tolist(), found.scores.min(initial=np.inf)
    order = ranked(live, request.but(n=MAX_LIST), selection._replace(caps=())).keys.tolist()
    position = order.index(key) + 1 if key in order else None
    ahead = set(order[:position])
    if selection.caps and (len(listed) < request.n or (position and not ahead.issuperset(listed))):
        return "capped", "Better items have used up a cap on one of its values.", position
    if score > cutoff:
        detail = "It scores above the list's last item, but was not among the few hundred that were drawn for scoring."
        return "not_drawn", detail, position
    if position is None:
        return "outranked", f"It is not among the user's best {MAX_LIST:,} items.", None
    return "outranked", f"It comes at place {position}, and the list holds {request.n}.", position
