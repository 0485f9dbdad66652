"""A user has one rating of an item, on the store's scale."""

from sqlalchemy import BigInteger, Column, Double, bindparam, or_, select

from tastegraph.errors import InvalidInputError
from tastegraph.settings import Scale
from tastegraph.store.feedback.kind import Columns, Fields, RecordKind, Replacement
from tastegraph.store.records import Rating
from tastegraph.store.state import covering_scale, off_scale
from tastegraph.store.tables import feedback_table, required
from tastegraph.store.times import latest_allowed
from tastegraph.store.transaction import Transaction

ratings = feedback_table("ratings", required("rating", Double), Column("time", BigInteger))


def _later_wins(new: Columns, old: Columns) -> Replacement:
    """Where the times are equal, or either is missing or in the future, the later write does."""
    future = bindparam("future", callable_=latest_allowed, type_=BigInteger)
    wins = or_(new.time.is_(None), old.time.is_(None), new.time >= old.time, old.time > future)
    return Replacement({"rating": new.rating, "time": new.time}, wins)


def _on_scale(transaction: Transaction, rows: list[Fields]) -> list[Fields]:
    scale = transaction.state.scale
    for place, row in enumerate(rows):
        if not scale.low <= row["rating"] <= scale.high:
            raise InvalidInputError(f"row {place}, rating: {off_scale(row['rating'], scale)}.")
    return rows


def adopt_scale(transaction: Transaction, low: float, high: float) -> Scale:
    """The scale that imported ratings must keep to. The first import decides it, from its own range."""
    state = transaction.state
    if state.scale_low is not None:
        return state.scale
    if transaction.connection.scalar(select(ratings.c.user_key).limit(1)) is not None:
        low, high = min(low, state.scale.low), max(high, state.scale.high)
    scale = covering_scale(low, high)
    transaction.update_state(scale_low=scale.low, scale_high=scale.high)
    return scale


RATINGS = RecordKind(Rating, ratings, _later_wins, screen=_on_scale)
