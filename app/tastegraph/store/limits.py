"""The limit on how much may describe one user or item."""

from collections.abc import Iterable

from sqlalchemy import func, select

from tastegraph.errors import InvalidInputError
from tastegraph.store.attributes import Owner, values_of
from tastegraph.store.feedback import TAGS
from tastegraph.store.identity import TABLE_OF, key_columns
from tastegraph.store.records import MAX_TRAITS, Value
from tastegraph.store.statements import rows_by_key
from tastegraph.store.transaction import Transaction


def check_trait_limit(transaction: Transaction, owner: Owner, keys: Iterable[int]) -> None:
    """Call after writing attributes or tags; the error rolls them back."""
    connection, table, keys = transaction.connection, TABLE_OF[owner], set(keys)
    own, _ = key_columns(TAGS.table, owner)
    distinct_tags = select(own, func.count(TAGS.table.c.tag.distinct())).group_by(own)
    counts = {row[0]: row[1] for row in rows_by_key(connection, distinct_tags, own, keys)}
    for key, name, attributes, *_ in rows_by_key(connection, select(table), table.c["key"], keys):
        check_trait_count(owner, name, attributes.values(), counts.get(key, 0))


def check_trait_count(owner: Owner, name: str, attributes: Iterable[Value], tags: int) -> None:
    if (count := tags + sum(len(values_of(value)) for value in attributes)) > MAX_TRAITS:
        raise InvalidInputError(
            f"The {owner} {name!r} would have {count:,} attribute values and tags; the limit is {MAX_TRAITS:,}. "
            "Remove some."
        )
