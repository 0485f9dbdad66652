"""Checking ratings, events and tags, and merging the rows of a file that stand for one thing."""

from collections.abc import Callable
from typing import cast

import polars as pl
from sqlalchemy import Connection

from tastegraph.errors import InvalidInputError
from tastegraph.event_types import KINDS, folded, kind_of
from tastegraph.files.batch import Storing, Summary
from tastegraph.files.review import Review
from tastegraph.progress import Progress
from tastegraph.settings import UNLISTED_EVENT_WEIGHT, Settings
from tastegraph.store import bulk_import
from tastegraph.store.attributes import Owner
from tastegraph.store.feedback.ratings import adopt_scale
from tastegraph.store.records import (
    DEFAULT_EVENT_TYPE,
    ID_RULE,
    MAX_COUNT,
    MAX_ID_LENGTH,
    MAX_LIST_ID_LENGTH,
    MAX_RATING,
    MAX_VALUE,
    Item,
    User,
    is_id,
)
from tastegraph.store.state import off_scale, read_state
from tastegraph.store.times import IN_THE_FUTURE, latest_allowed
from tastegraph.store.transaction import Transaction

EVENT = ["user_id", "item_id", "type", "timestamp"]
TYPES_SHOWN = 10
MONEY_DECIMALS = 6  # so that 3 times 19.99 is 59.97

Frames = Callable[[pl.DataFrame], pl.DataFrame]
Insert = Callable[[Transaction, pl.DataFrame, Progress], int]


def check_ratings(review: Review, connection: Connection, settings: Settings) -> Storing:
    users, items, values = review.ids("user_id"), review.ids("item_id"), review.numbers("rating")
    review.refuse(values.is_null(), "rating", "is empty; give a rating, or remove the row")
    review.refuse(values.abs() > MAX_RATING, "rating", f"is beyond the limit, {MAX_RATING:,.0f}")
    ratings = pl.DataFrame([users, items, values, _past_times(review)])
    if review.valid.any():
        trial = Transaction(connection, read_state(connection))
        scale = adopt_scale(trial, *_extent(values.filter(review.valid)))
        review.refuse(~values.is_between(*scale), "rating", off_scale(0, scale).removeprefix("0 "))
        if trial.new_state:
            review.notes.append(f"The rating scale is now {scale}. TASTEGRAPH_RATING_SCALE sets another.")
    return _storing(
        ratings.filter(review.valid), _latest_of_each_pair, _insert_ratings, connection, "the latest counts"
    )


def _latest_of_each_pair(ratings: pl.DataFrame) -> pl.DataFrame:
    """Among equal times, or with none, the last row."""
    pair = pl.col("user_id").to_physical().cast(pl.Int64) * 2**32 + pl.col("item_id").to_physical()
    if ratings.select(pair.n_unique()).item() == ratings.height:
        return ratings
    return ratings.sort("timestamp", maintain_order=True).filter(pair.is_last_distinct())


def _insert_ratings(transaction: Transaction, ratings: pl.DataFrame, progress: Progress) -> int:
    low, high = _extent(ratings["rating"])
    scale = adopt_scale(transaction, low, high)
    if low < scale.low or high > scale.high:  # another import has set the scale since the check
        raise InvalidInputError(off_scale(low if low < scale.low else high, scale))
    return bulk_import.insert_ratings(transaction, ratings, progress)


def _extent(values: pl.Series) -> tuple[float, float]:
    return cast(float, values.min()), cast(float, values.max())


def check_events(review: Review, connection: Connection, settings: Settings) -> Storing:
    counts = review.numbers("count").fill_null(1.0)
    events = pl.DataFrame(
        [
            review.ids("user_id"),
            review.ids("item_id"),
            _types(review),
            counts,
            _past_times(review),
            review.ids("event_id", required=False).cast(pl.String),
            review.ids("basket_id", required=False).cast(pl.String),
            _values(review, counts),
            _list_ids(review),
        ]
    )
    _refuse_undated_lines(events, review)
    is_countable = events["count"].is_between(0, MAX_COUNT, closed="right")
    review.refuse(~is_countable, "count", f"must be above 0 and at most {MAX_COUNT:g}; correct it, or remove the row")
    if events["event_id"].null_count() < events.height:
        events = _check_event_ids(events, review, connection)
    events = events.filter(review.valid)
    types = events["type"].unique().sort()
    if unlisted := [
        name for name in types if kind_of(name) not in KINDS and folded(name) not in settings.event_weights
    ]:
        names = ", ".join(unlisted[:TYPES_SHOWN]) + (", ..." if len(unlisted) > TYPES_SHOWN else "")
        advice = f"so each weighs {UNLISTED_EVENT_WEIGHT:g}. TASTEGRAPH_EVENT_WEIGHTS sets them"
        review.notes.append(f"No weight is set for these event types, {advice}: {names}.")
    return _storing(events, bulk_import.merge_events, bulk_import.insert_events, connection, "their counts were added")


def _types(review: Review) -> pl.Series:
    types, stated = review.ids("type", required=False).cast(pl.String), review.options.event_type
    if stated is None:
        return types.fill_null(DEFAULT_EVENT_TYPE)
    if not is_id(stated):
        raise InvalidInputError(f"--type: {ID_RULE}.")
    if len(types) and not (types.fill_null(stated) == stated).any():
        raise InvalidInputError(
            f"--type would have no effect: the column {review.label('type')!r} gives every row a type, such as "
            f"{types[0]!r}. Drop --type, or pass --ignore '{review.label('type')}' too."
        )
    return types.fill_null(stated)


def _values(review: Review, counts: pl.Series) -> pl.Series:
    """The money for the whole line: as it is given, else from the price of one."""
    given, prices, discounts = (
        review.numbers(name, is_money=True) for name in ("value", "unit_price", "line_discount")
    )
    values = given.fill_null((prices * counts - discounts.fill_null(0)).round(MONEY_DECIMALS))
    review.refuse(values.abs() > MAX_VALUE, "value", f"is beyond the limit, {MAX_VALUE:g}")
    return values


def _list_ids(review: Review) -> pl.Series:
    list_ids = review.text("list_id")
    is_unfit = (list_ids.str.len_chars() > MAX_LIST_ID_LENGTH) | list_ids.str.contains("\0", literal=True)
    review.refuse(is_unfit, "list_id", f"cannot be used: it has at most {MAX_LIST_ID_LENGTH} characters, and no NUL")
    return list_ids


def _refuse_undated_lines(events: pl.DataFrame, review: Review) -> None:
    """Many shops give an order's date on its first line alone."""
    times, baskets = events["timestamp"], events["basket_id"]
    if times.has_nulls() and len(dated := baskets.filter(times.is_not_null()).drop_nulls()):
        fix = f"--fill-down '{review.label('basket_id')}={review.label('timestamp')}'"
        cause = f"is empty, though its basket has a time; fill it in, or pass {fix}"
        review.refuse(times.is_null() & baskets.is_in(dated.implode()), "timestamp", cause)


def _check_event_ids(events: pl.DataFrame, review: Review, connection: Connection) -> pl.DataFrame:
    """An id stands for one event: the stored one, else the first in the file. A row with no time takes that one's."""
    named = events.select("event_id", *EVENT).cast({"user_id": pl.String, "item_id": pl.String})
    named = bulk_import.under_accounts(connection, named)
    first = named.filter(review.valid).drop_nulls("event_id").unique("event_id", keep="first")
    stored = bulk_import.stored_events(connection, first["event_id"].to_list())
    meant = pl.concat([stored.select(first.columns), first]).unique("event_id", keep="first")
    meant = named.select("event_id").join(meant, "event_id", "left", maintain_order="left")
    events = events.with_columns(pl.col("timestamp").fill_null(meant["timestamp"]))
    named = named.with_columns(events["timestamp"])
    differs = named.select(pl.any_horizontal(pl.col(name).ne_missing(meant[name]) for name in EVENT)).to_series()
    review.refuse(differs & named["event_id"].is_not_null(), "event_id", "belongs to another event; give each its own")
    return events


def check_tags(review: Review, connection: Connection, settings: Settings) -> Storing:
    users, items, tags = (
        review.ids("user_id", required=False),
        review.ids("item_id", required=False),
        review.text("tag"),
    )
    review.refuse(tags.is_null(), "tag", "is empty; give a tag, or remove the row")
    is_unfit = (tags.str.len_chars() > MAX_ID_LENGTH) | tags.str.contains("\0", literal=True)
    review.refuse(is_unfit, "tag", f"cannot be used: a tag has at most {MAX_ID_LENGTH} characters, and no NUL")
    review.refuse(users.is_null() & items.is_null(), "tag", "needs a user_id, an item_id or both")
    rows = pl.DataFrame([users, items, tags]).filter(review.valid)
    if review.options.dry_run:
        _foresee_tag_limit(bulk_import.without_erased(connection, rows), connection)
    return _storing(rows, pl.DataFrame.unique, bulk_import.insert_tags, connection, "each counts once")


def _foresee_tag_limit(rows: pl.DataFrame, connection: Connection) -> None:
    from tastegraph.store.entities import foresee_trait_limit  # it loads SciPy, which a real import need not wait for

    models: dict[Owner, type[User | Item]] = {"user": User, "item": Item}
    for owner, model in models.items():
        tagged = rows.drop_nulls(f"{owner}_id").group_by(f"{owner}_id").agg(tags=pl.col("tag").unique())
        records = [model.model_construct(**row, attributes={}) for row in tagged.iter_rows(named=True)]
        foresee_trait_limit(connection, owner, records, adds_tags=True)


def _storing(rows: pl.DataFrame, merge: Frames, insert: Insert, connection: Connection, merge_rule: str) -> Storing:
    """The slow work is done here, before any lock is taken."""
    kept = bulk_import.under_accounts(connection, bulk_import.without_erased(connection, rows))
    erased, merged = rows.height - kept.height, merge(kept)
    repeats = kept.height - merged.height

    def store(transaction: Transaction | None, summary: Summary, progress: Progress) -> None:
        # A user may have been erased since.
        final = bulk_import.without_erased(transaction.connection, merged) if transaction else merged
        summary.merged, summary.erased = repeats, erased + merged.height - final.height
        if repeats:
            summary.notes.append(f"Where rows of the file stand for the same thing, {merge_rule}.")
        if transaction and final.height:
            summary.stored = insert(transaction, final, progress)
            summary.replaced = final.height - summary.stored

    return store


def _past_times(review: Review) -> pl.Series:
    times = review.times("timestamp")
    review.refuse(times > latest_allowed(), "timestamp", IN_THE_FUTURE)
    return times
