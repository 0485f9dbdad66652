"""The rules of attribution: from one user's events to what they add to placements and tests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tastegraph.store.results.list_ids import LIFE, NO_PLACE, Served
from tastegraph.store.results.tables import MONEY_UNITS
from tastegraph.store.times import DAY, MICROSECONDS

WINDOW = 7 * DAY  # from a click to its purchase
COUNTED = IMPRESSION, CLICK, PURCHASE, REFUND = (
    "impression",
    "click",
    "purchase",
    "refund",
)  # their order in one instant
COUNTS = ("impressions", "clicks", "purchases", "revenue")
_REVENUE = COUNTS.index("revenue")

type Target = str | int  # a placement's name, or a test's id
type Lines = dict[tuple[Target, int, int], list[float]]  # by target, item key and place, the COUNTS
type Variants = Callable[[int, int, int], bool]  # whether two items share the attribute that has this mark


class Act(NamedTuple):
    """An event of a kind that is counted."""

    time: int
    kind: str
    item: int
    item_id: str
    basket: str
    value: float | None
    served: Served | None  # if it names a list that this store made for this user


class Exposure(NamedTuple):
    test_id: int
    met_at: int
    stopped_at: int | None

    def covers(self, time: int) -> bool:
        """Many senders cut their times to the second, which may put them just before the meeting."""
        has_met = time >= self.met_at or time == self.met_at - self.met_at % MICROSECONDS
        return has_met and (self.stopped_at is None or time <= self.stopped_at)


def credit(acts: Iterable[Act], exposures: Sequence[Exposure], are_variants: Variants) -> dict[int, Lines]:
    """By day. A purchase counts on its own day, and a refund takes it off that day."""
    days: dict[int, Lines] = defaultdict(dict)

    def add(act: Act, target: Target, place: int) -> None:
        counts = days[act.time // DAY].setdefault((target, act.item, place), [0] * len(COUNTS))
        counts[COUNTED.index(act.kind)] += 1
        if act.kind == PURCHASE:
            counts[_REVENUE] += float(round((act.value or 0) * MONEY_UNITS))

    clicks: list[tuple[Act, Served]] = []
    for act in _without_refunds(sorted(acts, key=_order)):
        if act.kind == PURCHASE:
            if source := _source(act, clicks, are_variants):
                add(act, *source)
        elif act.served and act.time <= act.served.time + LIFE:
            add(act, act.served.placement, act.served.place_of(act.item_id))
            if act.kind == CLICK:
                clicks.append((act, act.served))
        for exposure in exposures if act.kind != IMPRESSION else ():
            if exposure.covers(act.time):
                add(act, exposure.test_id, NO_PLACE)
    return days


def _order(act: Act) -> tuple[object, ...]:
    """Ties are broken by content, so the order in which rows are read cannot matter."""
    return (
        act.time,
        COUNTED.index(act.kind),
        act.item_id,
        act.basket,
        act.value or 0,
        (act.served and act.served.time) or 0,
    )


def _without_refunds(acts: list[Act]) -> list[Act]:
    """A refund undoes the latest purchase of its item before it, in its basket if it names one."""
    purchases: dict[int, list[int]] = defaultdict(list)
    undone = set()
    for number, act in enumerate(acts):
        if act.kind == PURCHASE:
            purchases[act.item].append(number)
        elif act.kind == REFUND:
            undone.add(number)
            for earlier in reversed(purchases[act.item]):
                if earlier not in undone and act.basket in ("", acts[earlier].basket):
                    undone.add(earlier)
                    break
    return [act for number, act in enumerate(acts) if number not in undone]


def _source(purchase: Act, clicks: list[tuple[Act, Served]], are_variants: Variants) -> tuple[str, int] | None:
    """The placement and place of the latest click on the item, or on a variant of it."""
    for click, served in reversed(clicks):
        if click.time < purchase.time - WINDOW:
            break
        if click.item == purchase.item or (
            served.group is not None and are_variants(click.item, purchase.item, served.group)
        ):
            return served.placement, served.place_of(click.item_id)
    return None
