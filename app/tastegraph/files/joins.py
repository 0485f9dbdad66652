"""Whether a file names items as the store does. Orders by SKU never meet a catalogue by product id."""

from collections import defaultdict
from collections.abc import Collection

import polars as pl
from sqlalchemy import Connection, Text, cast, or_, select

from tastegraph.files.review import Review
from tastegraph.store.attributes import as_text, values_of
from tastegraph.store.tables import items

MOST = 0.5

_IS_DESCRIBED = or_(items.c.title.is_not(None), cast(items.c.attributes, Text) != "{}")


def note_on_feedback(review: Review, connection: Connection, imported: Collection[str]) -> str | None:
    """`imported` has the ids that an earlier file of this import described."""
    catalogue = pl.Series([*connection.scalars(select(items.c.id).where(_IS_DESCRIBED)), *imported], dtype=pl.String)
    ids = review.text("item_id").drop_nulls()
    if catalogue.is_empty() or ids.is_empty():
        return None
    matched = int(ids.is_in(catalogue.implode()).sum())
    note = f"{matched:,} of {len(ids):,} rows ({matched / len(ids):.0%}) name an item of the catalogue."
    if matched >= MOST * len(ids):
        return note
    fix = _better_column(review, catalogue) or _better_attribute(ids, connection)
    return f"{note} {fix or 'Check that both files use the same ids.'}"


def note_on_catalogue(review: Review, connection: Connection) -> str | None:
    known = pl.Series(connection.scalars(select(items.c.id)).all(), dtype=pl.String)
    ids = review.text("item_id").drop_nulls()
    if known.is_empty() or ids.is_empty() or (share := _overlap(ids, known)) >= MOST:
        return None
    fix = _better_column(review, known)
    if fix is None and share > 0:
        return None
    note = f"{known.is_in(ids.implode()).sum():,} of the {len(known):,} items that the store knew are in this file."
    return f"{note} {fix or 'Unless these are all new, check that both use the same ids.'}"


def _overlap(one: pl.Series, other: pl.Series) -> float:
    """The share of the smaller set of values that the other has too."""
    one, other = one.drop_nulls().unique(), other.drop_nulls().unique()
    return int(one.is_in(other.implode()).sum()) / max(1, min(len(one), len(other)))


def _better_column(review: Review, known: pl.Series) -> str | None:
    """Among columns with no role, since a count or a rating may look like ids by chance."""
    table = review.table.origin or review.table
    taken = {review.table.label(place) for place in review.roles.fields.values()}
    shares = {name: _overlap(table.text(place), known) for place, name in enumerate(table.header) if name not in taken}
    best = max(shares, key=shares.__getitem__, default="")
    return f"The column {best!r} matches: pass --columns 'item_id={best}'." if shares.get(best, 0) >= MOST else None


def _better_attribute(ids: pl.Series, connection: Connection) -> str | None:
    values: dict[str, list[str]] = defaultdict(list)
    for attributes in connection.scalars(select(items.c.attributes)):
        for name, value in attributes.items():
            values[name] += map(as_text, values_of(value))
    shares = {name: ids.is_in(texts).sum() / len(ids) for name, texts in values.items()}
    best = max(shares, key=shares.__getitem__, default="")
    if shares.get(best, 0) < MOST:
        return None
    return f"The items' attribute {best!r} matches: import the catalogue with --columns 'item_id={best}'."
