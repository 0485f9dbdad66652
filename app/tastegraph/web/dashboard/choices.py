"""What the playground offers a visitor to say of themselves, drawn from the store's own data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor

import numpy as np
from sqlalchemy import Connection

from tastegraph.model.data import TAG
from tastegraph.serving.totals import Totals
from tastegraph.store.attributes import Kinds
from tastegraph.store.browsing import list_entities
from tastegraph.store.entities import Entity, read_entities, read_kinds, traits_of

USERS_READ = 500
FEWEST_USERS = 2  # a value that one user alone holds is in no model, and must not outlast their erasure here
MOST_ATTRIBUTES = 8
MOST_VALUES = 50  # in an attribute's menu
INTEREST_GROUPS = 3
INTERESTS_A_GROUP = 12
RATING_STEPS = 5


@dataclass(frozen=True)
class Choices:
    attributes: dict[str, list[str]]  # users' attributes with their usual values; a number has none
    interests: dict[str, list[str]]  # items' attributes and tags, which a visitor's tag of the same text matches


def read_choices(connection: Connection, popular: Sequence[int]) -> Choices:
    kinds = read_kinds(connection)
    of_users = _usual_values(list_entities(connection, "user", limit=USERS_READ).rows, kinds["user"], FEWEST_USERS)
    of_items = _usual_values(read_entities(connection, "item", popular).values(), kinds["item"])
    names = [name for name, kind in sorted(kinds["user"].items()) if kind == "number" or name in of_users]
    attributes = {name: sorted(of_users.get(name, [])[:MOST_VALUES]) for name in names[:MOST_ATTRIBUTES]}

    interests: dict[str, list[str]] = {}
    for name in sorted(list(of_items)[:INTEREST_GROUPS], key=lambda name: (name == TAG, -len(of_items[name]))):
        offered = {text.casefold() for texts in interests.values() for text in texts}
        if fresh := [text for text in of_items[name] if text.casefold() not in offered]:
            interests[name or "tags"] = sorted(fresh[:INTERESTS_A_GROUP], key=str.casefold)
    return Choices(attributes, interests)


def _usual_values(entities: Iterable[Entity], kinds: Kinds, fewest: int = 1) -> dict[str, list[str]]:
    """Each category's values, and the tags, commonest first."""
    counts = Counter(trait for entity in entities for trait in traits_of(entity.attributes, entity.tags, kinds))
    values = defaultdict(list)
    for (name, value), count in counts.most_common():
        if isinstance(value, str) and count >= fewest:
            values[name].append(value)
    return values


def rating_steps(totals: Totals) -> list[float]:
    """A few ratings across those that users give, whole if possible. None in a store with events alone."""
    if not totals.ratings:
        return []
    low, high = ceil(totals.lowest), floor(totals.highest)
    if low >= high:
        return sorted({round(totals.lowest, 4), round(totals.highest, 4)})
    return sorted(set(np.linspace(low, high, RATING_STEPS).round().tolist()))
