"""Users' attributes and tags, hashed as items' are, for `$user` and a rule's `when`."""

from collections.abc import Mapping

from tastegraph.serving.facets import EMPTY, Column, columns_of
from tastegraph.store.entities import Entity
from tastegraph.store.records import Value


class UserFacets:
    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = columns
        self._changed: dict[int, Entity | None] = {}

    def update(self, users: Mapping[int, Entity | None]) -> None:
        self._changed |= users

    def stored(self, name: str) -> Column:
        """Everyone's cells, as of the snapshot."""
        return self._columns.get(name, EMPTY)

    def cells(self, key: int, name: str, given: Mapping[str, Value | None]) -> Column:
        """One user's. An attribute that the request gives stands in for the stored one."""
        if name in given:
            return _cells(name, given[name], {})
        if key in self._changed:
            user = self._changed[key]
            return _cells(name, user.attributes.get(name), user.tags) if user else EMPTY
        column = self.stored(name)
        return column.take(slice(*column.items.searchsorted((key, key + 1)).tolist()))


def _cells(name: str, value: Value | None, tags: dict[str, int]) -> Column:
    return columns_of([Entity(0, "", {} if value is None else {name: value}, tags=tags)]).get(name, EMPTY)
