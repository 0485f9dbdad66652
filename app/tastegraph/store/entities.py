"""Users and items, with their attributes and tags."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from sqlalchemy import Connection, bindparam, delete, func, select, update

from tastegraph.errors import InvalidInputError
from tastegraph.model.data import TAG, Trait
from tastegraph.store import tables
from tastegraph.store.attributes import Kind, Kinds, Owner, as_number, graph_values, infer_kind, is_prose, values_of
from tastegraph.store.database import Database
from tastegraph.store.feedback import TAGS
from tastegraph.store.hiding import forget_missing
from tastegraph.store.identity import TABLE_OF, alone, find_keys, key_columns, resolve_keys
from tastegraph.store.limits import check_trait_count, check_trait_limit
from tastegraph.store.records import Item, Scalar, User, Value
from tastegraph.store.statements import execute_rows, in_batches, rows_by_key, upsert
from tastegraph.store.tables import NO_KEY
from tastegraph.store.transaction import Transaction, bulk_writing

# These are columns of their own in a file, so an attribute of the same name could not be exported.
RESERVED_NAMES = {"user": {"user_id"}, "item": {"item_id", "title", "hidden"}}
_BLANK: dict[Owner, dict[str, Any]] = {
    "user": {"attributes": {}},
    "item": {"attributes": {}, "title": None, "hidden": False, "described": True},
}


@dataclass(frozen=True, slots=True)
class Entity:
    """A user or an item."""

    key: int
    id: str
    attributes: dict[str, Value]
    title: str | None = None
    hidden: bool = False
    described: bool = False  # an item that was written as one, and not only named by feedback
    tags: dict[str, int] = field(default_factory=dict)  # how often each was given to it, or by it
    own_tags: list[str] = field(default_factory=list)  # those that name no other user or item

    @property
    def text(self) -> str:
        """What the model reads words from: the title, on the first line, and any prose among the attributes."""
        prose = (value for name, value in sorted(self.attributes.items()) if is_prose(name, value))
        return "\n".join([self.title or "", *map(str, prose)])

    def is_shown(self, deleted_ids: Container[str]) -> bool:
        """A deleted item that late feedback brings back stays out of lists until it is described again."""
        return not self.hidden and (self.described or self.id not in deleted_ids)


def traits_of(attributes: Mapping[str, Value | None], tags: Mapping[str, int], kinds: Kinds) -> dict[Trait, float]:
    """What the model sees of a user, an item or a visitor."""
    described = {(name, part): 1.0 for name, value in attributes.items() for part in graph_values(name, value, kinds)}
    return described | {(TAG, tag): float(count) for tag, count in tags.items()}


def read_entities(connection: Connection, owner: Owner, keys: Sequence[int] | None = None) -> dict[int, Entity]:
    """Those of `keys` that exist, or all."""
    table = TABLE_OF[owner]
    entities = {row[0]: Entity(*row) for row in rows_by_key(connection, select(table), table.c["key"], keys)}
    own, other = key_columns(TAGS.table, owner)
    tags = select(own, TAGS.table.c.tag, func.count(), func.min(other)).where(own != NO_KEY)
    tags = tags.group_by(own, TAGS.table.c.tag).order_by(own, TAGS.table.c.tag)
    for key, tag, count, lowest_other in rows_by_key(connection, tags, own, keys):
        entities[key].tags[tag] = count
        if lowest_other == NO_KEY:
            entities[key].own_tags.append(tag)
    return entities


def read_kinds(connection: Connection) -> dict[Owner, dict[str, Kind]]:
    kinds: dict[Owner, dict[str, Kind]] = {"user": {}, "item": {}}
    for owner, name, kind in connection.execute(select(tables.attribute_kinds)):
        kinds[owner][name] = kind
    return kinds


def set_kinds(transaction: Transaction, owner: Owner, kinds: Kinds) -> None:
    if wrong := set(kinds.values()) - set(get_args(Kind)):
        raise InvalidInputError(f"{min(wrong)!r} is not a kind of attribute. Use one of {', '.join(get_args(Kind))}.")
    insert = upsert(transaction.connection, tables.attribute_kinds)
    insert = insert.on_conflict_do_update(index_elements=["owner", "name"], set_={"kind": insert.excluded.kind})
    execute_rows(transaction.connection, insert, [(owner, name, kind) for name, kind in kinds.items()])


def change_kinds(database: Database, owner: Owner, kinds: Kinds) -> int:
    """Stored values stay as they are; the graph passes over those that are not of the new kind."""
    with bulk_writing(database) as transaction:
        set_kinds(transaction, owner, kinds)
    return transaction.state.revision


def id_of(record: User | Item) -> str:
    return record.user_id if isinstance(record, User) else record.item_id


def save_entities(
    transaction: Transaction, owner: Owner, records: Sequence[User | Item], replace: bool = False, typed: bool = False
) -> None:
    """Set the fields and attributes that each record names. With `replace`, clear the rest."""
    connection, table = transaction.connection, TABLE_OF[owner]
    kinds = _learn_kinds(transaction, owner, records, typed)
    keys = resolve_keys(transaction, table, map(id_of, records))
    query = select(table.c["key"], *(table.c[name] for name in _BLANK[owner])).with_for_update()
    rows = rows_by_key(connection, query, table.c["key"], keys.values())
    stored = {key: dict(zip(_BLANK[owner], values, strict=True)) for key, *values in rows}

    wanted, tags = dict(stored), {}
    for record in records:
        key = keys[id_of(record)]
        wanted[key] = _merge(_BLANK[owner] if replace else wanted[key], record, kinds)
        if replace or "tags" in record.model_fields_set:
            tags[key] = record.tags or []

    # Compared as text, since True == 1.
    changed = [key for key, fields in wanted.items() if repr(fields) != repr(stored[key])]
    if changed:
        statement = update(table).where(table.c["key"] == bindparam("target"))
        connection.execute(statement, [{"target": key, **wanted[key]} for key in changed])
    if owner == "item":
        forget_missing(connection, (keys[id_of(r)] for r in records if replace or "hidden" in r.model_fields_set))
    _replace_own_tags(connection, owner, tags)
    check_trait_limit(transaction, owner, [*changed, *tags])
    transaction.touch(alone(owner, key) for key in [*changed, *tags])


def foresee_trait_limit(
    connection: Connection, owner: Owner, records: Sequence[User | Item], adds_tags: bool = False
) -> None:
    """Refuse what storing the records would, but write nothing. With `adds_tags`, their tags replace none."""
    keys = find_keys(connection, TABLE_OF[owner], map(id_of, records))
    stored = {entity.id: entity for entity in read_entities(connection, owner, list(keys.values())).values()}
    for record in records:
        old = stored.get(id_of(record)) or Entity(NO_KEY, id_of(record), {})
        replaced = set(old.own_tags) if "tags" in record.model_fields_set and not adds_tags else set()
        tags = {tag for tag, count in old.tags.items() if count > 1 or tag not in replaced}.union(record.tags or ())
        attributes = (old.attributes | record.attributes).values()
        check_trait_count(owner, old.id, [value for value in attributes if value is not None], len(tags))


def _learn_kinds(transaction: Transaction, owner: Owner, records: Sequence[User | Item], typed: bool) -> Kinds:
    known = read_kinds(transaction.connection)[owner]
    samples: dict[str, list[Scalar]] = defaultdict(list)
    for record in records:
        for name, value in record.attributes.items():
            if name not in known and value is not None:
                samples[name] += values_of(value)
    if reserved := RESERVED_NAMES[owner] & samples.keys():
        raise InvalidInputError(f"attributes: {min(reserved)!r} is a field of its own. Move it out, or rename it.")
    learned = {name: infer_kind(name, values, typed) for name, values in samples.items()}
    set_kinds(transaction, owner, learned)
    return known | learned


def _merge(fields: dict[str, Any], record: User | Item, kinds: Kinds) -> dict[str, Any]:
    attributes = dict(fields["attributes"])
    for name, value in record.attributes.items():
        if value is None:
            attributes.pop(name, None)
        else:
            attributes[name] = _as_numbers(record, name, value) if kinds[name] == "number" else value
    named = {name: getattr(record, name) for name in record.model_fields_set & fields.keys()}
    return fields | named | {"attributes": attributes} | ({"described": True} if isinstance(record, Item) else {})


def _as_numbers(record: User | Item, name: str, value: Value) -> Value:
    numbers: list[Scalar] = []
    for part in values_of(value):
        if (number := as_number(part)) is None:
            raise InvalidInputError(
                f"{id_of(record)!r}, attribute {name!r}: {part!r} is not a number. "
                "Correct it, or change the attribute's kind to category."
            )
        numbers.append(number)
    return numbers if isinstance(value, list) else numbers[0]


def _replace_own_tags(connection: Connection, owner: Owner, tags: Mapping[int, Sequence[str]]) -> None:
    own, other = key_columns(TAGS.table, owner)
    for batch in in_batches(tags):
        connection.execute(delete(TAGS.table).where(own.in_(batch), other == NO_KEY))
    rows = [(*alone(owner, key), tag) for key, given in tags.items() for tag in given]
    execute_rows(connection, TAGS.upsert(connection), rows)
