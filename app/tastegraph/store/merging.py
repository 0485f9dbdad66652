"""Merging a guest into an account, whose id the guest's then stands for."""

from sqlalchemy import Connection, delete, exists, insert, select, update

from tastegraph.errors import ConflictError, InvalidInputError
from tastegraph.store.erasure import keep_imports_out
from tastegraph.store.feedback import KINDS
from tastegraph.store.feedback.kind import RecordKind
from tastegraph.store.identity import alone, find_keys, resolve_keys
from tastegraph.store.limits import check_trait_limit
from tastegraph.store.posting import touch
from tastegraph.store.results.people import merge_results
from tastegraph.store.spare_keys import set_aside
from tastegraph.store.statements import upsert
from tastegraph.store.sweeping import not_deleted
from tastegraph.store.tables import accounts, aliases, users
from tastegraph.store.transaction import Transaction


def open_account(transaction: Transaction, user_id: str) -> int:
    """Returns the key of the user, who is created if new. An account is never taken for a guest."""
    connection, key = transaction.connection, resolve_keys(transaction, users, [user_id])[user_id]
    connection.execute(upsert(connection, accounts).on_conflict_do_nothing(), {"user_key": key})
    return key


def merge_user(transaction: Transaction, user_id: str, guest_id: str, force: bool = False) -> None:
    """Where both have a value, the account's stays. Doing it again changes nothing."""
    if guest_id == user_id:
        raise InvalidInputError("from: this is the account's own id. Give the id that the user had as a guest.")
    connection = transaction.connection
    keep_imports_out(connection, "A user", "merged")
    account = open_account(transaction, user_id)
    guest = find_keys(connection, users, [guest_id]).get(guest_id)
    if guest == account:
        return
    old_id = guest_id
    if guest is None:  # their first event may still be on its way
        connection.execute(insert(aliases).values(id=guest_id, user_key=account))
    elif _is_account(connection, guest) and not force:
        raise ConflictError(
            "from: this is an account, or was merged into another one. To join two accounts, give an id and set force."
        )
    else:
        old_id = _absorb(transaction, account, guest)
    merge_results(transaction, account, old_id, guest)
    transaction.touch([alone("user", account)])


def _is_account(connection: Connection, key: int) -> bool:
    return connection.scalar(select(accounts).where(accounts.c.user_key == key)) is not None


def _absorb(transaction: Transaction, account: int, guest: int) -> str:
    """Returns the guest's own id."""
    connection, key = transaction.connection, users.c["key"]
    for kind in KINDS.values():
        _move(kind, transaction, account, guest)
    old = connection.execute(delete(users).where(key == guest).returning(users.c.id, users.c.attributes)).one()
    own = connection.execute(select(users.c.attributes).where(key == account)).scalar_one()
    connection.execute(update(users).where(key == account).values(attributes=old.attributes | own))
    check_trait_limit(transaction, "user", [account])

    # Every old id points straight at the account, so a chain of merges is resolved in one step.
    connection.execute(update(aliases).where(aliases.c.user_key == guest).values(user_key=account))
    connection.execute(insert(aliases).values(id=old.id, user_key=account))
    connection.execute(delete(accounts).where(accounts.c.user_key == guest))
    set_aside(connection, [guest])
    transaction.touch([alone("user", guest)])
    return str(old.id)


def _move(kind: RecordKind, transaction: Transaction, account: int, guest: int) -> None:
    connection, table, own = transaction.connection, kind.table, kind.table.alias()
    theirs = table.c.user_key == guest
    items = connection.scalars(select(table.c.item_key).where(theirs).distinct()).all()
    same = (own.c[part.name] == part for part in table.primary_key if part is not table.c.user_key)
    is_held = exists().where(own.c.user_key == account, *same)
    # The sweep of a deleted item may already have passed the account.
    connection.execute(update(table).where(theirs, ~is_held, *not_deleted(connection, table)).values(user_key=account))
    connection.execute(delete(table).where(theirs))
    touch(kind, transaction, ((user, item) for user in (account, guest) for item in items))
