"""A small piece of the graph around one user, as nodes in columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tastegraph.serving.answers import Because, Entry
from tastegraph.serving.lists import similar_users
from tastegraph.serving.live import Live
from tastegraph.web.dashboard.rendering import label, link

NODES_A_COLUMN = 6
CAUSES, SELF, NEIGHBOURS, LISTED = range(4)


class Node(NamedTuple):
    column: int
    row: float  # from the middle of its column
    kind: str
    label: str
    link: str | None


class Edge(NamedTuple):
    left: Node
    right: Node
    strength: float  # from 0 to 1, beside the others between the same columns


@dataclass(frozen=True)
class Picture:
    nodes: list[Node]
    edges: list[Edge]


class Neighbour(NamedTuple):
    user_id: str
    similarity: float
    has_listed: list[bool]  # for each of the first items of the user's list


def neighbours_of(live: Live, user_id: str, listed: Sequence[Entry]) -> list[Neighbour]:
    keys = live.catalogue.names.keys_of([entry["item_id"] for entry in listed[:NODES_A_COLUMN]])
    neighbours = []
    for user in similar_users(live, user_id, NODES_A_COLUMN)["users"]:
        history = live.profile(live.users.key_of(user["user_id"])).history
        neighbours.append(Neighbour(user["user_id"], user["score"], np.isin(keys, history.item).tolist()))
    return neighbours


def picture_of(user_id: str, listed: Sequence[Entry], neighbours: Sequence[Neighbour]) -> Picture | None:
    """What drives the user's list, the users most like them, and which of the listed items those have feedback on."""
    if not neighbours and all(entry["source"] == "popularity" for entry in listed):
        return None
    causes = dict(Counter(_cause(entry["because"]) for entry in listed).most_common(NODES_A_COLUMN))
    own = _column(CAUSES, list(causes))
    (user,) = _column(SELF, [("self", user_id, None)])
    others = _column(NEIGHBOURS, [("user", each.user_id, link("/user", id=each.user_id)) for each in neighbours])
    shown = listed[:NODES_A_COLUMN] if neighbours else []
    items = _column(LISTED, [_item(entry["title"], entry["item_id"]) for entry in shown])

    edges = [Edge(node, user, share / max(causes.values())) for node, share in zip(own, causes.values(), strict=True)]
    for node, neighbour in zip(others, neighbours, strict=True):
        edges.append(Edge(user, node, neighbour.similarity / (neighbours[0].similarity or 1)))
        edges += [Edge(node, item, 0) for item, has in zip(items, neighbour.has_listed, strict=True) if has]
    return Picture([*own, user, *others, *items], edges)


def _cause(cause: Because) -> tuple[str, str, str | None]:
    if cause["kind"] == "item":
        return _item(cause["title"], cause["item_id"])
    return "feature", f"{cause['attribute']}: {cause['value']}" if cause["kind"] == "attribute" else cause["text"], None


def _item(title: str | None, item_id: str) -> tuple[str, str, str]:
    return "item", label(title, item_id), link("/item", id=item_id)


def _column(column: int, nodes: Sequence[tuple[str, str, str | None]]) -> list[Node]:
    return [Node(column, row - (len(nodes) - 1) / 2, *node) for row, node in enumerate(nodes)]
