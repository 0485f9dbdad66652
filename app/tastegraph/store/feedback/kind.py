"""What a kind of record declares, and what follows from that: its columns' fields, its upsert and its query."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnCollection, ColumnElement, Connection, Select, Table, func, select

from tastegraph.store import tables
from tastegraph.store.records import Record
from tastegraph.store.statements import DIALECT_INSERTS, Upsert
from tastegraph.store.tables import NO_ID, NO_KEY, NO_TIME
from tastegraph.store.transaction import Transaction

Fields = dict[str, Any]  # a record's, with its timestamp as it is stored
Columns = ColumnCollection[str, Any]

_KEYED = {
    "user_id": ("user_key", tables.users),
    "item_id": ("item_key", tables.items),
    "type": ("type_key", tables.event_types),
}


class Part(NamedTuple):
    """Where one field of a record is stored."""

    column: Column[Any]
    absent: Any  # what is stored for None
    names: Table | None = None  # if the column holds a key, the table with the ids


class Replacement(NamedTuple):
    """What a record changes in the stored one with its identity, and on what condition."""

    values: dict[str, ColumnElement[Any]]
    condition: ColumnElement[bool] | None = None


@dataclass(frozen=True, eq=False)
class RecordKind:
    """A record's identity is the table's primary key."""

    record: type[Record]
    table: Table
    replacement: Callable[[Columns, Columns], Replacement] | None = None  # of the new row and the old; else it stays
    totals: dict[str, float] = field(default_factory=dict)  # fields that add up in one request or file, to a limit
    screen: Callable[[Transaction, list[Fields]], list[Fields]] = lambda _, rows: rows  # refuses or drops posted rows
    is_trait: bool = False  # it describes its user and its item, and is not feedback between them

    @cached_property
    def parts(self) -> dict[str, Part]:
        """By field, in the record's order."""
        return {name: self._part(name) for name in self.record.model_fields}

    @cached_property
    def identity(self) -> list[str]:
        return [name for name, part in self.parts.items() if part.column.primary_key]

    @cached_property
    def query(self) -> Select[*tuple[Any, ...]]:
        """Every record, as `Fields`."""
        query = select().select_from(self.table)
        for name, (column, absent, names) in self.parts.items():
            value: ColumnElement[Any] = column if absent is None else func.nullif(column, absent, type_=column.type)
            if names is not None:
                is_optional = self.record.model_fields[name].default is None
                query, value = query.join(names, names.c["key"] == column, isouter=is_optional), names.c.id
            query = query.add_columns(value.label(name))
        return query

    def upsert(self, connection: Connection) -> Upsert:
        """The write rule, for a POST and an import alike."""
        return self._upserts[connection.dialect.name]

    @cached_property
    def _upserts(self) -> dict[str, Upsert]:
        return {dialect: self._settling_conflicts(insert(self.table)) for dialect, insert in DIALECT_INSERTS.items()}

    def _settling_conflicts(self, insert: Upsert) -> Upsert:
        if self.replacement is None:
            return insert.on_conflict_do_nothing()
        values, condition = self.replacement(insert.excluded, self.table.c)
        return insert.on_conflict_do_update(index_elements=self.table.primary_key, set_=values, where=condition)

    def _part(self, name: str) -> Part:
        if name in _KEYED:
            key, names = _KEYED[name]
            return Part(self.table.c[key], NO_KEY, names)
        column, absent = (self.table.c.time, NO_TIME) if name == "timestamp" else (self.table.c[name], NO_ID)
        return Part(column, absent if column.primary_key else None)
