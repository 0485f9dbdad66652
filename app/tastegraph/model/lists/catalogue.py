"""What the lists know of each item, including those that arrived or changed after training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tastegraph.model.features import Features
from tastegraph.model.lists.content import EXTRA_COLUMNS, item_content
from tastegraph.model.lists.new_items import expected
from tastegraph.model.lists.signals import ListParts
from tastegraph.sparse.rows import Array, Rows, grown


class Items(NamedTuple):
    """By item key, with room to spare."""

    is_new: Array  # bool; it had no feedback at training, so its vector and standing come from its features
    vectors: Array
    standing: Array
    content_axes: Array  # float32; its features along the axes of `Affinity`
    content_start: Array  # int64; its cells in `feature` and `amount`
    content_stop: Array
    feature: Array
    amount: Array
    of_users: Array  # bool, by feature: a user's attribute


class ItemTables:
    def __init__(self, parts: ListParts, features: Features) -> None:
        self._parts, self._n_features, self._cells = parts, len(features.vocabulary), 0
        is_new, span = np.ones(len(parts.vectors), bool), np.zeros(len(parts.vectors), np.int64)
        is_new[parts.by_popularity] = False
        cells = Rows.empty(0)
        self.items = Items(
            is_new,
            parts.vectors.copy(),
            parts.standing.copy(),
            np.zeros((len(span), len(parts.affinity.overlap)), np.float32),
            span,
            span.copy(),
            cells.indices,
            cells.data,
            features.vocabulary.is_of_users,
        )
        keys = np.arange(features.items.height)
        self.describe(keys, features.items, features.titles_of(keys))

    def __len__(self) -> int:
        return len(self.items.is_new)

    def cover(self, size: int) -> None:
        """Make room for every key below `size`."""
        if size > len(self):
            size, old = size + size // 8, self.items
            by_key = ("vectors", "standing", "content_axes", "content_start", "content_stop")
            longer = {name: grown(getattr(old, name), size) for name in by_key}
            self.items = old._replace(is_new=grown(old.is_new, size, True), **longer)

    def describe(self, keys: Array, features: Rows, titles: Sequence[str | None]) -> None:
        """Set the features and titles of the items `keys`."""
        self.cover(keys.max(initial=0) + 1)
        content, items = item_content(features, self._n_features), self.items
        first, self._cells = self._cells, self._cells + len(content.data)
        if self._cells > len(items.feature):
            size = self._cells + self._cells // 8
            self.items = items = items._replace(feature=grown(items.feature, size), amount=grown(items.amount, size))
        items.feature[first : self._cells], items.amount[first : self._cells] = content.indices, content.data
        items.content_start[keys], items.content_stop[keys] = first + content.indptr[:-1], first + content.indptr[1:]

        matrix = content.matrix(self._n_features + EXTRA_COLUMNS)
        items.content_axes[keys] = matrix @ self._parts.affinity.axes
        new = np.flatnonzero(items.is_new[keys])
        guess = expected(self._parts.effects, matrix[new], [titles[place] for place in new.tolist()])
        items.vectors[keys[new]], items.standing[keys[new], 0] = guess[:, :-1], guess[:, -1].clip(0, 1)
