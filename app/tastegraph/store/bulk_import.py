"""Writing feedback by the million. Frames come in with ids, and have at most one row for each identity."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import polars as pl
from sqlalchemy import Connection, Table, bindparam, column, delete, or_, select, text

from tastegraph.errors import ConflictError
from tastegraph.event_types import kind_of
from tastegraph.progress import Progress
from tastegraph.store.bulk_export import SCHEMAS, frame_of
from tastegraph.store.database import on_postgres
from tastegraph.store.erased import erased_marks, erasure_times, were_erased
from tastegraph.store.feedback import EVENTS, RATINGS, TAGS
from tastegraph.store.feedback.events import events_by_id
from tastegraph.store.feedback.kind import Part, RecordKind
from tastegraph.store.identity import account_ids, read_event_types, resolve_keys
from tastegraph.store.posting import account_for
from tastegraph.store.results.credit import IMPRESSION, WINDOW
from tastegraph.store.results.queue import enqueue, has_results, is_counted
from tastegraph.store.statements import MAX_PARAMETERS, Upsert, in_batches, rows_by_key, upsert
from tastegraph.store.tables import NO_ID, NO_KEY
from tastegraph.store.times import DAY
from tastegraph.store.transaction import Transaction

CHUNK_ROWS = 250_000
ROWS_A_STATEMENT = 500  # SQLite takes rows several times faster in one statement than one by one
ROWS_A_MESSAGE = 10_000  # PostgreSQL works on one while the next is made
STAGING_TABLE = "tastegraph_staged"


def insert_records(kind: RecordKind, transaction: Transaction, records: pl.DataFrame, progress: Progress) -> int:
    """Returns how many were new."""
    connection = transaction.connection
    rows = pl.DataFrame(
        {part.column.name: _cells(transaction, part, records[name]) for name, part in kind.parts.items()}
    )
    rows, replaced = _match_across_baskets(connection, rows) if kind is EVENTS else (rows, 0)
    try:
        added = _insert(connection, kind.table, rows, kind.upsert(connection) if kind.replacement else None, progress)
    except connection.dialect.loaded_dbapi.IntegrityError:
        raise ConflictError("Another writer took one of these event ids meanwhile. Import the file again.") from None
    telling = rows.height - (_count_impressions(connection, rows) if kind is EVENTS else 0)
    account_for(kind, transaction, rows["user_key"], rows["item_key"], min(added - replaced, telling))
    if kind is EVENTS and has_results(transaction.state):
        enqueue(connection, transaction.state, _counted_users(transaction, rows))
    return added - replaced


insert_ratings, insert_events, insert_tags = (partial(insert_records, kind) for kind in (RATINGS, EVENTS, TAGS))


def _count_impressions(connection: Connection, events: pl.DataFrame) -> int:
    """They are no reason to train again."""
    types = [key for name, key in read_event_types(connection).items() if kind_of(name) == IMPRESSION]
    return int(events["type_key"].is_in(types).sum())


def _counted_users(transaction: Transaction, events: pl.DataFrame) -> Iterator[tuple[int, int]]:
    types = [key for name, key in read_event_types(transaction.connection).items() if is_counted(name)]
    is_recent = pl.col("time") >= transaction.state.results_floor * DAY - WINDOW
    return (
        events.filter(pl.col("type_key").is_in(types), is_recent).group_by("user_key").agg(pl.min("time")).iter_rows()
    )


def merge_events(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with one identity add up. Where they have an id, the basket is no part of it."""
    basket = pl.when(pl.col("event_id").is_null()).then("basket_id").alias("identifying_basket")
    totals = (
        pl.when(pl.col(name).count() > 0).then(pl.col(name).sum().clip(-most, most))
        for name, most in EVENTS.totals.items()
    )
    identity = (name for name in EVENTS.identity if name != "basket_id")
    return rows.group_by(*identity, basket).agg(*totals, pl.col("basket_id", "list_id").max())


def _match_across_baskets(connection: Connection, rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """One file may be imported with its column of baskets and without, and must not count twice.

    So a row takes the place of a stored event that differs only in lacking a basket, and is itself dropped in the
    opposite case. An event with an id takes the file's basket. Returns the rows to store, and how many were deleted.
    """
    stored, identity = EVENTS.table.c, EVENTS.table.primary_key
    names, has_basket = identity.columns.keys(), pl.col("basket_id") != NO_ID
    in_basket, loose = (rows.filter(side)["type_key"].unique().to_list() for side in (has_basket, ~has_basket))
    query = select(*identity).where(
        stored.time.between(rows["time"].min(), rows["time"].max()),
        or_(
            stored.type_key.in_(in_basket) & ((stored.basket_id == NO_ID) | (stored.event_id != NO_ID)),
            stored.type_key.in_(loose) & (stored.basket_id != NO_ID),
        ),
    )
    found = list(rows_by_key(connection, query, stored.user_key, rows["user_key"].unique()))
    if not found:
        return rows, 0
    alike = [name for name in names if name != "basket_id"]
    others = frame_of(found, rows.select(names).schema).join(rows, names, "anti").join(rows, alike, "semi")
    gives_way = ~has_basket | (pl.col("event_id") != NO_ID)
    if replaced := others.filter(gives_way).to_dicts():
        connection.execute(delete(EVENTS.table).where(*(part == bindparam(part.name) for part in identity)), replaced)
    known = others.filter(~gives_way).with_columns(basket_id=pl.lit(NO_ID))
    return rows.join(known, names, "anti"), len(replaced)


def without_erased(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """What an erased user did after the erasure is new, and is kept. A row with no time may be old, and is not."""
    if "event_id" in rows and (gone := erased_marks(connection, rows["event_id"].drop_nulls())):
        rows = rows.filter(~pl.col("event_id").is_in(gone).fill_null(False))
    if erased := erasure_times(connection, rows["user_id"].drop_nulls().unique()):
        is_theirs = rows["user_id"].cast(pl.String).is_in(list(erased)).fill_null(False)
        theirs = rows.filter(is_theirs)
        times = theirs["timestamp"] if "timestamp" in rows else [None] * theirs.height
        is_old = were_erased(connection, erased, list(zip(theirs["user_id"], times, strict=True)))
        rows = pl.concat([rows.filter(~is_theirs), theirs.filter(~pl.Series(is_old, dtype=pl.Boolean))])
    return rows


def under_accounts(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """With the account's id in place of each id that was merged into one."""
    accounts = account_ids(connection, rows["user_id"].drop_nulls().unique())
    return rows.with_columns(pl.col("user_id").cast(pl.String).replace(accounts)) if accounts else rows


def stored_events(connection: Connection, event_ids: Collection[str]) -> pl.DataFrame:
    """What these ids stand for already."""
    stored = frame_of(events_by_id(connection, event_ids), SCHEMAS["events"])
    return stored.with_columns(pl.col("timestamp").to_physical())


def _cells(transaction: Transaction, part: Part, values: pl.Series) -> pl.Series:
    if part.names is None:
        return values if part.absent is None else values.fill_null(part.absent)
    distinct = values.drop_nulls().unique()
    names = distinct.to_list()
    keys = resolve_keys(transaction, part.names, names)
    ordered = pl.Series([keys[name] for name in names], dtype=pl.Int32)
    return values.to_physical().replace_strict(distinct.to_physical(), ordered, default=NO_KEY, return_dtype=pl.Int32)


def _insert(connection: Connection, target: Table, rows: pl.DataFrame, merge: Upsert | None, progress: Progress) -> int:
    """Add the rows that are new; `merge` settles the others. In key order, each page of the index is written once."""
    order = pl.col("user_key").cast(pl.Int64) * 2**31 + pl.col("item_key")
    rows = rows.select(target.columns.keys()).sort(order)
    insert_chunk = _copy_to_postgres if on_postgres(connection) else _insert_into_sqlite
    added = 0
    for start in range(0, rows.height, CHUNK_ROWS):
        progress(f"Storing {target.name}", start / rows.height)
        added += insert_chunk(connection, target, rows.slice(start, CHUNK_ROWS), merge)
    return added


def _insert_into_sqlite(connection: Connection, target: Table, rows: pl.DataFrame, merge: Upsert | None) -> int:
    rows = rows.drop(cells.name for cells in rows if cells.null_count() == rows.height)  # a NULL is slow to bind
    width = rows.width
    cells: list[Any] = [None] * (rows.height * width)
    for place, values in enumerate(rows):
        cells[place::width] = values.to_list()
    *full, last = in_batches(cells, min(ROWS_A_STATEMENT, MAX_PARAMETERS // width) * width)
    cursor = connection.connection.cursor()

    def run(statement: Upsert, batches: list[list[Any]]) -> int:
        if not batches:
            return 0
        marks = ",".join([f"({','.join('?' * width)})"] * (len(batches[0]) // width))
        cursor.executemany(_sql(connection, statement, rows.columns, f"VALUES {marks}"), batches)
        return cursor.rowcount

    added = run(_only_new(connection, target), full) + run(_only_new(connection, target), [last])
    if merge is not None and added < rows.height:
        run(merge, full)
        run(merge, [last])
    return added


def _copy_to_postgres(connection: Connection, target: Table, rows: pl.DataFrame, merge: Upsert | None) -> int:
    """COPY is far faster than INSERT but cannot settle conflicts, so rows that meet one go by way of another table."""
    cursor: Any = connection.connection.cursor()

    def copy_into(name: str) -> None:
        with cursor.copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            for part in rows.iter_slices(ROWS_A_MESSAGE):  # all text is quoted, since a bare empty cell is NULL
                copy.write(part.write_csv(include_header=False, quote_style="non_numeric"))

    try:
        with connection.begin_nested():
            copy_into(target.name)
        return rows.height
    except connection.dialect.loaded_dbapi.IntegrityError:
        pass
    cursor.execute(f"CREATE TEMPORARY TABLE {STAGING_TABLE} (LIKE {target.name})")
    copy_into(STAGING_TABLE)
    staged = f"SELECT * FROM {STAGING_TABLE}"
    added: int = cursor.execute(_sql(connection, _only_new(connection, target), rows.columns, staged)).rowcount
    if merge is not None:  # an update that changes nothing would still lock the row and leave a dead copy of it
        same = " AND ".join(
            f"kept.{c.name} {'=' if c.primary_key else 'IS NOT DISTINCT FROM'} {STAGING_TABLE}.{c.name}"
            for c in target.c
        )
        differing = f"{staged} WHERE NOT EXISTS (SELECT FROM {target.name} AS kept WHERE {same})"
        cursor.execute(_sql(connection, merge, rows.columns, differing))
    cursor.execute(f"DROP TABLE {STAGING_TABLE}")
    return added


def _only_new(connection: Connection, target: Table) -> Upsert:
    return upsert(connection, target).on_conflict_do_nothing(index_elements=target.primary_key)


def _sql(connection: Connection, statement: Upsert, names: list[str], source: str) -> str:
    statement = statement.from_select(names, text(source).columns(*map(column, names)))
    return str(statement.compile(connection, compile_kwargs={"literal_binds": True}))
