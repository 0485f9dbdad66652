"""A placement's row for any user and date, with what each rule did to it. Nothing is counted."""

from typing import NamedTuple

from tastegraph.model.data import NOBODY
from tastegraph.serving.answers import Diagnosis, Entry
from tastegraph.serving.diagnosis import diagnose, obstacle
from tastegraph.serving.listing import bind
from tastegraph.serving.live import Live
from tastegraph.serving.page import Filled, PageRequest, fill_rows
from tastegraph.serving.placements import PlacementRule, Spot
from tastegraph.serving.rules import parse_boost


class Preview(NamedTuple):
    items: list[tuple[Entry, list[str]]]  # each with what put it there
    rules: list[str]  # what became of each


def preview(live: Live, spot: Spot, page: PageRequest, now: float) -> Preview:
    (row,) = fill_rows(live, [spot], page, now)
    items = [(entry, _how_placed(live, row, key)) for entry, key in zip(row.items, row.keys, strict=True)]
    return Preview(items, [_fate(live, row, number, rule) for number, rule in enumerate(spot.placement.rules)])


def why_not_placed(live: Live, spot: Spot, page: PageRequest, item_id: str, now: float) -> Diagnosis:
    """In an A/B test, it is about the user's own arm."""
    if spot.split and page.user_id is not None:
        spot = spot.split.arms[spot.split.arm_of(live.state.secret, live.users.current_id(page.user_id))]
    (row,) = fill_rows(live, [spot], page, now)
    plan, key = row.plan, live.catalogue.names.key_of(item_id)
    found = diagnose(live, plan.request.but(n=max(plan.request.n - len(plan.pins), 1)), row.selection, item_id)
    if key in row.keys:
        place = row.keys.index(key) + 1
        detail = f"It is in the row, at place {place}. {'. '.join(_how_placed(live, row, key))}."
        return found | {"verdict": "listed", "position": place, "detail": detail}
    if spot.placement.list == "none":
        return found | {"verdict": "excluded", "position": None, "detail": "The placement's list is `none`."}
    if found["verdict"] == "listed":
        found |= {"verdict": "outranked", "position": None, "detail": "Pins take every place."}
    for number, rule in enumerate(spot.placement.rules):
        if rule.pin == item_id and number not in plan.rules:
            found["detail"] += f" Rule {number + 1} pins it. {_fate(live, row, number, rule)}"
        elif rule.where and number in plan.rules and key != NOBODY and _matches(live, row, rule.where, key) is False:
            found["detail"] += f" Rule {number + 1} keeps it out."
    return found


def _how_placed(live: Live, row: Filled, key: int) -> list[str]:
    placement, rules, name = row.plan.spot.placement, row.plan.rules, live.catalogue.names.ids[key]
    if key in row.plan.pins:
        return [next(f"Pinned by rule {number + 1}" for number, rule in rules.items() if rule.pin == name)]
    notes = [f"From the fill: {placement.fill}" if key in row.fillers else f"From the list: {placement.list}"]
    boosts = [("The options boost", text) for text in placement.options.boost]
    boosts += [(f"Rule {number + 1} boosts", rule.boost) for number, rule in rules.items() if rule.boost]
    notes += [f"{who} it: {text}" for who, text in boosts if _matches(live, row, parse_boost(text)[0], key)]
    return notes + ["Lowered, since it was shown and ignored"] * (key in row.selection.sunk)


def _matches(live: Live, row: Filled, text: str, key: int) -> bool | None:
    """None if the filter is left out."""
    bound = bind(live, text, row.plan.request, row.selection.profile.key, row.selection.context)
    return bound and bool(live.catalogue.passing(bound)[key])


def _fate(live: Live, row: Filled, number: int, rule: PlacementRule) -> str:
    plan = row.plan
    if number not in plan.rules:
        is_due = rule.period[0] <= plan.now <= rule.period[1]
        return f"Off: the user does not pass {rule.when}." if is_due else "Off: this is outside its dates."
    if rule.pin is None:
        return "Applies."
    if (key := live.catalogue.names.key_of(rule.pin)) in row.keys and key in plan.pins:
        return f"Pinned at place {row.keys.index(key) + 1}."
    cause = obstacle(live, plan.request, plan.selection, rule.pin)
    return f"Passed over. {cause[1] if cause else 'Its place is taken, or a variant of it is pinned.'}"
