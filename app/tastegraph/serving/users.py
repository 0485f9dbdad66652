"""Users' ids as they are now, with the old ids that were merged into accounts."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from tastegraph.model.data import NOBODY
from tastegraph.serving.catalogue import Names
from tastegraph.sparse.rows import Array


class Users(Names):
    """`keys` holds each user once. Looking up an old id gives the account."""

    def __init__(self, ids: Iterable[str | None], aliases: Mapping[int, Sequence[str]]) -> None:
        super().__init__(ids)
        self.merged: dict[str, int] = {}  # an old id, and its account's key
        self._aliases: dict[int, Sequence[str]] = {}
        for key, names in aliases.items():
            self.set_aliases(key, names)

    def key_of(self, name: str) -> int:
        return self.keys.get(name) or self.merged.get(name, NOBODY)

    def keys_of(self, names: Collection[str]) -> Array:
        return np.array(list(map(self.key_of, names)), np.int32)

    def current_id(self, name: str) -> str:
        """The account's id for one that was merged into it, and otherwise the id itself."""
        return self.id_of(self.key_of(name)) or name

    def set_aliases(self, key: int, names: Sequence[str]) -> None:
        for name in self._aliases.pop(key, ()):
            if self.merged.get(name) == key:
                del self.merged[name]
        if names:
            self._aliases[key] = names
            self.merged.update(dict.fromkeys(names, key))
