"""Writes as values, so that those of many requests can share one commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from tastegraph.errors import TastegraphError, UnavailableError
from tastegraph.store import erasure, merging, posting
from tastegraph.store.attributes import Owner
from tastegraph.store.database import BusyError, Database
from tastegraph.store.entities import id_of, save_entities
from tastegraph.store.feedback import EVENTS, RATINGS, TAGS
from tastegraph.store.feedback.events import BROWSER_EVENTS
from tastegraph.store.feedback.kind import Fields, RecordKind
from tastegraph.store.identity import require_key
from tastegraph.store.records import Item, Record, Tag, User
from tastegraph.store.transaction import Transaction, writing

Write = Callable[[Transaction], None]


@dataclass(frozen=True)
class _Rows:
    """A write that can be joined to its neighbours of the same kind, and saved with the same few statements."""

    kind: RecordKind
    rows: list[Fields]

    def __call__(self, transaction: Transaction) -> None:
        posting.save(self.kind, transaction, self.rows)


def add(kind: RecordKind, records: Sequence[Record]) -> Write:
    return _Rows(kind, posting.receive(kind, records))


add_ratings, add_events, add_tags = (partial(add, kind) for kind in (RATINGS, EVENTS, TAGS))
add_browser_events = partial(add, BROWSER_EVENTS)


def put_entities(
    owner: Owner, records: Sequence[User | Item], replace: bool = False, must_exist: bool = False
) -> Write:
    def write(transaction: Transaction) -> None:
        for record in records if must_exist else ():
            require_key(transaction.connection, owner, id_of(record))
        save_entities(transaction, owner, records, replace, typed=True)

    return write


def erase_user(user_id: str) -> Write:
    return partial(erasure.erase_user, user_id=user_id)


def merge_user(user_id: str, guest_id: str, force: bool = False) -> Write:
    return partial(merging.merge_user, user_id=user_id, guest_id=guest_id, force=force)


def delete_item(item_id: str) -> Write:
    return partial(erasure.delete_item, item_id=item_id)


def withdraw_rating(user_id: str, item_id: str) -> Write:
    return partial(posting.withdraw, RATINGS, match={"user_id": user_id, "item_id": item_id})


def withdraw_events(user_id: str, **match: str | datetime | None) -> Write:
    """All of the user's events that have the fields given."""
    given = {name: value for name, value in match.items() if value is not None}
    return partial(posting.withdraw, EVENTS, match={"user_id": user_id} | given)


def withdraw_tag(record: Tag) -> Write:
    return partial(posting.withdraw, TAGS, match=dict(record))


def apply_writes(database: Database, writes: Sequence[Write]) -> list[int | TastegraphError]:
    """Commit writes together, in order. Each gets the revision, or the error that kept it alone out of the store."""
    try:
        with writing(database) as transaction:
            if len(writes) == 1:
                writes[0](transaction)
                errors: list[TastegraphError | None] = [None]
            elif _attempt(database, transaction, _joined(writes)):
                errors = [_attempt(database, transaction, [write]) for write in writes]
            else:
                errors = [None] * len(writes)
    except TastegraphError as error:
        return [error] * len(writes)
    return [error or transaction.state.revision for error in errors]


def _joined(writes: Sequence[Write]) -> list[Write]:
    joined: list[Write] = []
    for write in writes:
        last = joined[-1] if joined else None
        if isinstance(write, _Rows) and isinstance(last, _Rows) and write.kind is last.kind:
            joined[-1] = _Rows(write.kind, [*last.rows, *write.rows])
        else:
            joined.append(write)
    return joined


def _attempt(database: Database, transaction: Transaction, writes: Sequence[Write]) -> TastegraphError | None:
    """Apply writes under a savepoint. If they are refused, leave the transaction as it was."""
    before = replace(transaction, touched=set(transaction.touched))
    transaction.connection.exec_driver_sql("SAVEPOINT attempt")
    try:
        with database.explaining():
            for write in writes:
                write(transaction)
    except TastegraphError as error:
        if isinstance(error, UnavailableError) and not isinstance(error, BusyError):
            raise  # a full disk or a lost connection ends the whole transaction, savepoint and all
        transaction.connection.exec_driver_sql("ROLLBACK TO SAVEPOINT attempt")
        vars(transaction).update(vars(before))
        return error
    return None
