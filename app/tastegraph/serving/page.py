"""All the rows of a page: each placement's rules, pins and fill, with no item twice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from pydantic import Field

from tastegraph.errors import InvalidInputError
from tastegraph.model.answers import Profile, Ranked
from tastegraph.model.data import NOBODY
from tastegraph.serving.answers import Entry
from tastegraph.serving.checks import check_options
from tastegraph.serving.facets import any_passes
from tastegraph.serving.listing import Selection, select
from tastegraph.serving.lists import entries
from tastegraph.serving.live import Live
from tastegraph.serving.options import Rules
from tastegraph.serving.placements import PlacementRule, Spot
from tastegraph.serving.rankers import ranked
from tastegraph.serving.request import ListRequest, request_for
from tastegraph.serving.rules import parse_filter
from tastegraph.serving.visitor import Visitor, profile_of
from tastegraph.store.records import MAX_BATCH, Id
from tastegraph.store.results.list_ids import make_list_id
from tastegraph.store.results.showings import Showings
from tastegraph.store.signing import keyed_hash
from tastegraph.store.times import DAY, MICROSECONDS

MAX_ROWS = 20


class PageRequest(Visitor):
    """`item_ids` is the page's item or basket. `where` and `exclude` apply to every row."""

    placements: list[Id] = Field(min_length=1, max_length=MAX_ROWS)
    user_id: Id | None = None
    where: Rules = ()
    exclude: tuple[Id, ...] = Field((), max_length=MAX_BATCH)


class Row(TypedDict):
    """Send `list_id` with the events that the row leads to. `arm` is null outside an A/B test."""

    placement: str
    list_id: str
    arm: str | None
    items: list[Entry]


class Page(TypedDict):
    rows: list[Row]
    model_id: int | None


class Plan(NamedTuple):
    """A placement, for one user at one moment."""

    spot: Spot
    rules: dict[int, PlacementRule]  # those that apply, by their place among the placement's
    request: ListRequest
    selection: Selection
    pins: dict[int, int]  # by item key, the place from 0
    now: float


class Filled(NamedTuple):
    plan: Plan
    items: list[Entry]
    keys: list[int]
    fillers: list[int]  # the keys that came from `fill`
    selection: Selection  # without the page's other items


def answer_page(live: Live, spots: Mapping[str, Spot], request: PageRequest, showings: Showings, moment: int) -> Page:
    """Each row as the user's arm has it, noted in `showings`. A page that names no user is outside any test."""
    secret = live.state.secret
    user_id = None if request.user_id is None else live.users.current_id(request.user_id)
    shown, met = [spots[name] for name in request.placements], []
    for number, spot in enumerate(shown):
        if spot.split and user_id is not None:
            arm = spot.split.arm_of(secret, user_id)
            shown[number] = spot.split.arms[arm]
            met.append((spot.split.test_id, user_id, moment, arm))
    filled = fill_rows(live, shown, request, moment / MICROSECONDS)
    person = None if user_id is None else keyed_hash(secret, user_id)
    rows: list[Row] = []
    for spot, row in zip(shown, filled, strict=True):
        group, item_ids = spot.placement.options.group, [entry["item_id"] for entry in row.items]
        list_id = make_list_id(secret, spot.name, spot.version, spot.arm, moment, person, group, item_ids)
        rows.append({"placement": spot.name, "list_id": list_id, "arm": spot.arm, "items": row.items})
        showings.lists[spot.name, moment // DAY] += 1
    for meeting in met:
        showings.meet(*meeting)
    return {"rows": rows, "model_id": live.model_id}


def fill_rows(live: Live, spots: Sequence[Spot], page: PageRequest, now: float) -> list[Filled]:
    """Pins are settled first, so that a row keeps its pin even if a row above would have listed the item."""
    if len(set(page.placements)) < len(page.placements):
        raise InvalidInputError("placements: a name comes twice. Make a placement for each row.")
    context = {name: value for name, value in vars(page).items() if name not in ("placements", "where", "exclude")}
    if page.where:
        check_options(live, ListRequest.model_construct(where=page.where, attributes=page.attributes))
    profile = profile_of(live, page.user_id, page)
    plans: list[Plan] = []
    taken: list[int] = []
    for spot in spots:
        plans.append(_plan(live, spot, page, context, profile, now, taken))
        taken += plans[-1].pins
    rows = []
    for plan in plans:
        rows.append(_fill(live, plan, taken))
        taken += rows[-1].keys
    return rows


def _plan(
    live: Live,
    spot: Spot,
    page: PageRequest,
    context: dict[str, object],
    profile: Profile,
    now: float,
    taken: list[int],
) -> Plan:
    placement, options = spot.placement, spot.placement.options
    rules = {number: rule for number, rule in enumerate(placement.rules) if _applies(live, rule, page, profile, now)}
    added = {"where": options.where + page.where, "boost": options.boost, "cap": options.cap}
    for action, text in (rule.action for rule in rules.values() if rule.pin is None):
        added[action] += (text,)
    kind = "popular" if placement.list == "none" else placement.list
    nameable = options.fields if placement.public else None
    request = request_for(kind, options, **context, **added, exclude=options.exclude + page.exclude, nameable=nameable)
    selection = select(live, request, profile, now)
    pins = {} if placement.list == "none" else _pins(live, list(rules.values()), request, selection, taken)
    return Plan(spot, rules, request, selection, pins, now)


def _applies(live: Live, rule: PlacementRule, page: PageRequest, profile: Profile, now: float) -> bool:
    if not rule.period[0] <= now <= rule.period[1]:
        return False
    if rule.when is None:
        return True
    condition = parse_filter(rule.when)
    return any_passes(live.user_facets.cells(profile.key, condition.attribute, page.attributes), condition)


def _pins(
    live: Live, rules: list[PlacementRule], request: ListRequest, selection: Selection, taken: list[int]
) -> dict[int, int]:
    """A pin obeys all that the list does, but for caps. Of two at one place, the second takes the next free one."""
    pins: dict[int, int] = {}
    for rule in sorted((rule for rule in rules if rule.pin is not None), key=lambda rule: rule.place is None):
        key, place = live.catalogue.names.key_of(rule.pin or ""), (rule.place or 1) - 1
        while place in pins.values():
            place += 1
        rest = selection.without([*taken, *pins])
        if key != NOBODY and place < request.n and rest.allows(key, request, live.totals.liking):
            pins[key] = place
    return pins


def _fill(live: Live, plan: Plan, taken: list[int]) -> Filled:
    placement, request, pins = plan.spot.placement, plan.request, plan.pins
    selection = plan.selection.without(taken, placed=list(pins))
    if placement.list == "none":
        return Filled(plan, [], [], [], selection)
    items, keys = _draw(live, request, selection, request.n - len(pins))
    fillers: list[int] = []
    if placement.fill and (room := request.n - len(pins) - len(keys)):
        filling = request.but(kind=placement.fill, repeats=request.repeats is True)
        if placement.list in ("together", "popular", "trending"):  # the type and period were the list's own
            filling = filling.but(type=None, days=None)
        rest = select(live, filling, selection.profile, plan.now).without(taken + keys, placed=[*pins, *keys])
        more, fillers = _draw(live, filling, rest, room)
        items, keys = items + more, keys + fillers
    if pins:
        order = sorted(pins, key=pins.__getitem__)
        pinned = Ranked(np.array(order, np.int32), np.zeros(len(order)), np.zeros(len(order), np.int8))
        for key, entry in zip(order, entries(live, request, selection, pinned, are_pins=True), strict=True):
            items.insert(pins[key], entry)
            keys.insert(pins[key], key)
    return Filled(plan, items, keys, fillers, selection)


def _draw(live: Live, request: ListRequest, selection: Selection, n: int) -> tuple[list[Entry], list[int]]:
    if not n:
        return [], []
    found = ranked(live, request, selection, n)
    return entries(live, request, selection, found), found.keys.tolist()
