"""Traits become the network's tag and property nodes: numbers are binned, and one-off values are left out."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from tastegraph.model.data import TAG, Dataset, Trait, Traits
from tastegraph.sparse.rows import Array, Rows

Side = Literal["user", "item"]

MOST_BINS = 16
MOST_FEATURES = 50_000
# An attribute with more one-off values than this is an address or free text, and those values link nothing.
MOST_ONE_OFFS = 100


class Feature(NamedTuple):
    """A node. Users and items share their tags, so a tag's side is always "item"."""

    side: Side
    attribute: str  # TAG for a tag
    value: str


@dataclass(frozen=True)
class Vocabulary:
    features: list[Feature]
    bin_edges: dict[Side, dict[str, list[float]]]

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def is_tag(self) -> Array:
        return np.array([feature.attribute == TAG for feature in self.features], bool)

    @cached_property
    def is_of_users(self) -> Array:
        return np.array([feature.side == "user" for feature in self.features], bool)

    def feature_of(self, side: Side, trait: Trait) -> Feature:
        attribute, value = trait
        if attribute == TAG:
            return Feature("item", TAG, str(value).casefold())
        if isinstance(value, str):
            return Feature(side, attribute, value)
        edges = self.bin_edges[side].get(attribute, [])
        return Feature(side, attribute, _bin_label(edges, bisect_right(edges, value)))

    def nodes_of(self, side: Side, trait: Trait) -> list[int]:
        """A user's tag also matches the item attributes of the same text, so "Horror" finds the genre."""
        feature = self.feature_of(side, trait)
        if side == "user" and feature.attribute == TAG:
            return self._item_nodes_by_text.get(feature.value, [])
        return [self._nodes[feature]] if feature in self._nodes else []

    def encode_one(self, side: Side, traits: Mapping[Trait, float]) -> tuple[Array, Array]:
        """One user's or item's nodes in order, and how often each was given."""
        counts: dict[int, float] = defaultdict(float)
        for trait, count in traits.items():
            for node in self.nodes_of(side, trait):
                counts[node] += count
        nodes = sorted(counts)
        return np.array(nodes, np.int32), np.array([counts[node] for node in nodes], np.float32)

    def encode(self, side: Side, traits: Traits) -> Rows:
        """`encode_one` for every user or item."""
        links = [(code, node) for code, trait in enumerate(traits.table) for node in self.nodes_of(side, trait)]
        cells = np.array(links, np.int32).reshape(-1, 2).T
        trait_to_node = sp.csr_array((np.ones(len(links), np.float32), cells), shape=(len(traits.table), len(self)))
        encoded = Rows(traits.indptr, traits.code, traits.count).matrix(len(traits.table)) @ trait_to_node
        return Rows.of(encoded.sorted_indices())

    @cached_property
    def _nodes(self) -> dict[Feature, int]:
        return {feature: node for node, feature in enumerate(self.features)}

    @cached_property
    def _item_nodes_by_text(self) -> dict[str, list[int]]:
        nodes = defaultdict(list)
        for node, feature in enumerate(self.features):
            if feature.side == "item":
                nodes[feature.value.casefold()].append(node)
        return dict(nodes)


@dataclass(frozen=True)
class Features:
    """Each user's and item's nodes, with how often each was given."""

    vocabulary: Vocabulary
    users: Rows
    items: Rows

    @classmethod
    def of(cls, vocabulary: Vocabulary, data: Dataset) -> Self:
        users, items = vocabulary.encode("user", data.user_traits), vocabulary.encode("item", data.item_traits)
        return cls(vocabulary, users, items)

    def without_user_tags(self) -> Features:
        """For a trial: the tags that users gave to held-out items would betray those items."""
        return replace(self, users=self.users.where(self.vocabulary.is_of_users[self.users.indices]))


def build_features(data: Dataset) -> Features:
    holders: dict[Side, Counter[Trait]] = {"user": _holders(data.user_traits), "item": _holders(data.item_traits)}
    binning = Vocabulary([], {side: _bin_edges(counts) for side, counts in holders.items()})
    held: Counter[Feature] = Counter()
    of_items = set()
    for side, counts in holders.items():
        for trait, count in counts.items():
            feature = binning.feature_of(side, trait)
            held[feature] += count
            if side == "item":
                of_items.add(feature)

    one_offs = Counter(feature[:2] for feature, count in held.items() if count == 1)
    # A value that one user alone holds could identify them, so it never enters a model.
    kept = [f for f, count in held.items() if count > 1 or (f in of_items and one_offs[f[:2]] <= MOST_ONE_OFFS)]
    kept.sort(key=lambda feature: (-held[feature], feature))
    vocabulary = Vocabulary(sorted(kept[:MOST_FEATURES]), binning.bin_edges)
    return Features.of(vocabulary, data)


def _holders(traits: Traits) -> Counter[Trait]:
    counts = np.bincount(traits.code, minlength=len(traits.table)).tolist()
    return Counter({trait: count for trait, count in zip(traits.table, counts, strict=True) if count})


def _bin_edges(holders: Counter[Trait]) -> dict[str, list[float]]:
    """Where each numeric attribute's bins begin, after the first. Bins hold about equal numbers."""
    numbers = defaultdict(list)
    for (attribute, value), count in holders.items():
        if not isinstance(value, str):
            numbers[attribute].append((value, count))
    edges = {}
    for attribute, counted in numbers.items():
        values, counts = np.array(sorted(counted)).T
        bins = int(np.clip(np.sqrt(counts.sum()) / 3, 3, MOST_BINS))
        if len(values) > bins:
            bin_of_value = (np.cumsum(counts) - counts / 2) * bins // counts.sum()
            values = values[[0, *(n + 1 for n, (a, b) in enumerate(pairwise(bin_of_value)) if a != b)]]
        edges[attribute] = values[1:].tolist()
    return edges


def _bin_label(edges: list[float], place: int) -> str:
    if not edges:
        return "any"
    if place == 0:
        return f"under {edges[0]:.15g}"
    if place == len(edges):
        return f"{edges[-1]:.15g} or more"
    return f"{edges[place - 1]:.15g} to under {edges[place]:.15g}"
