"""Checking users and items, and adding up the rows of a file that describe the same one."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection

from tastegraph.errors import InvalidInputError
from tastegraph.files.attribute_cells import BOOLEANS
from tastegraph.files.attribute_columns import Column, read_attributes
from tastegraph.files.batch import Storing, Summary
from tastegraph.files.review import Faults, Review
from tastegraph.progress import Progress
from tastegraph.store.attributes import Owner, as_text, values_of
from tastegraph.store.entities import foresee_trait_limit, read_kinds, save_entities, set_kinds
from tastegraph.store.erased import erasure_times
from tastegraph.store.hiding import count_shown, follow_catalogue, shown_but_unlisted
from tastegraph.store.identity import TABLE_OF, find_keys
from tastegraph.store.records import MAX_TRAITS, Item, User, Value, check_tag, check_text
from tastegraph.store.statements import in_batches
from tastegraph.store.transaction import Transaction

FLAGS = BOOLEANS | {"1": True, "0": False, "yes": True, "no": False, "t": True, "f": False}
USUAL_DROP, FEW_ITEMS = 0.2, 5  # hiding more than this share of the shown items, and this many, needs confirming


def check_entities(owner: Owner, review: Review, connection: Connection) -> Storing:
    ids: list[str | None] = review.ids(f"{owner}_id").to_list()
    faults: Faults = {}
    fields = _read_fields(review, faults)
    review.refuse_each(faults)
    columns, kinds = read_attributes(review, owner, ids, read_kinds(connection)[owner])
    entities = _add_up(owner, ids, review.valid.to_list(), fields, columns)
    repeats = len(ids) - review.rejected - len(entities)
    hide_missing, listed = review.options.hide_missing, set(filter(None, ids))  # a rejected row's item is listed too
    if hide_missing and not entities:
        raise InvalidInputError("The file lists no items, so --hide-missing would hide them all. Check the file.")
    if hide_missing and not review.options.confirm_hiding:
        _refuse_large_drop(connection, listed)
    model = User if owner == "user" else Item
    records = {name: model.model_construct(**entities[name]) for name in sorted(entities)}

    def store(transaction: Transaction | None, summary: Summary, progress: Progress) -> None:
        current = transaction.connection if transaction else connection
        erased = erasure_times(current, records) if owner == "user" else {}
        summary.merged, summary.erased = repeats, len(erased)
        wanted = [name for name in records if name not in erased]
        if not transaction:
            foresee_trait_limit(current, owner, [records[name] for name in wanted])
            if hide_missing:
                summary.notes.append(f"It would hide {len(shown_but_unlisted(current, listed)):,} items.")
            return
        set_kinds(transaction, owner, kinds)
        summary.replaced = len(find_keys(current, TABLE_OF[owner], wanted))
        summary.stored, done = len(wanted) - summary.replaced, 0
        for batch in in_batches(wanted):
            progress(f"Storing {owner}s", done / len(wanted))
            save_entities(transaction, owner, [records[name] for name in batch])
            done += len(batch)
        if hide_missing:
            hidden, shown = follow_catalogue(current, listed)
            summary.notes.append(f"Hid {hidden:,} items that the file does not list; showed {shown:,} that are back.")

    return store


def _refuse_large_drop(connection: Connection, listed: set[str]) -> None:
    """A download that was cut off looks just like a smaller catalogue."""
    absent, shown = len(shown_but_unlisted(connection, listed)), count_shown(connection)
    if absent > max(USUAL_DROP * shown, FEW_ITEMS):
        raise InvalidInputError(
            f"--hide-missing would hide {absent:,} of the {shown:,} items now shown, so nothing was imported. "
            "Check that the file is whole. If it is, add --confirm-hiding."
        )


def _read_fields(review: Review, faults: Faults) -> list[dict[str, Any]]:
    """Each row's title, hidden flag and tags, where it gives them."""
    readers = {"title": _read_title, "hidden": _read_flag, "tags": _read_tags}
    places = {name: place for name, place in review.roles.fields.items() if name in readers}
    rows: list[dict[str, Any]] = []
    for row, cells in enumerate(review.table.cells(places)):
        rows.append({})
        for name, cell in cells.items():
            is_empty = cell in (None, "", *review.options.missing)
            try:
                if name != "hidden" or not is_empty:
                    rows[row][name] = None if is_empty else readers[name](cell)
            except ValueError as error:
                faults.setdefault(row, (name, str(error)))
    return rows


def _read_title(cell: Any) -> str:
    return check_text(as_text(cell) if isinstance(cell, float) else cell)


def _read_flag(cell: Any) -> bool:
    if (flag := FLAGS.get(str(cell).strip().lower())) is None:
        raise ValueError(f"{cell!r} is not true or false")
    return flag


def _read_tags(cell: Any) -> list[str]:
    tags = list(dict.fromkeys(map(check_tag, values_of(cell))))
    if len(tags) > MAX_TRAITS:
        raise ValueError(f"the limit is {MAX_TRAITS:,} tags")
    return tags


def _add_up(
    owner: Owner, ids: list[str | None], valid: list[bool], fields: list[dict[str, Any]], columns: dict[str, Column]
) -> dict[str, dict[str, Any]]:
    """An attribute gets the values of all the rows. Of titles, flags and lists of tags, the last one counts."""
    entities: dict[str, dict[str, Any]] = {}
    for name, is_valid, given in zip(ids, valid, fields, strict=True):
        if name and is_valid:
            entity = entities.setdefault(name, {f"{owner}_id": name, "attributes": {}})
            entity |= {field: value for field, value in given.items() if value is not None or field not in entity}
    for attribute, column in columns.items():
        values: dict[str, list[Value | None]] = defaultdict(list)
        for row, value in column.items():
            if (name := ids[row]) and valid[row]:
                values[name].append(value)
        for name, given_values in values.items():
            entities[name]["attributes"][attribute] = _joined(given_values)
    return entities


def _joined(values: list[Value | None]) -> Value | None:
    given = [value for value in values if value is not None]
    if all(value == given[0] for value in given):
        return given[0] if given else None
    return sorted({part for value in given for part in values_of(value)}, key=as_text)
