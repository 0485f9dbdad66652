"""The few things that did most for a score, out of the many that its reasons name."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tastegraph.serving.answers import Cause, Signal


class Named(NamedTuple):
    """An item, or an attribute or tag, which has no `item_id`."""

    label: str
    item_id: str | None = None


def strongest_causes(signals: Iterable[Signal], most: int) -> dict[Named, float]:
    """Each with its share over all the signals, largest first. Those that lower the score are left out."""
    shares: dict[Named, float] = defaultdict(float)
    for signal in signals:
        for cause in signal["because"]:
            if named := _name(cause):
                shares[named] += cause["share"]
    strongest = sorted(shares, key=lambda named: -shares[named])[:most]
    return {named: shares[named] for named in strongest if shares[named] > 0}


def _name(cause: Cause) -> Named | None:
    if "item_id" in cause:
        return Named(cause["title"] or cause["item_id"], cause["item_id"])
    if "attribute" in cause:
        return Named(f"{cause['attribute']}: {cause['value']}")
    return Named(f"tag: {cause['tag']}") if "tag" in cause else None
