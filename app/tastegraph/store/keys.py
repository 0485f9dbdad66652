"""API keys. Only their hashes are stored; a key is long and random, so a fast hash is enough."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from tastegraph.errors import InvalidInputError, NotFoundError
from tastegraph.store.database import Database
from tastegraph.store.records import MAX_ID_LENGTH, is_id
from tastegraph.store.statements import is_serial
from tastegraph.store.tables import api_keys
from tastegraph.store.times import from_stored, now
from tastegraph.store.transaction import Transaction, writing

Scope = Literal["public", "read", "write", "admin"]  # each includes those before it
KEY_PREFIX = "tg_"  # lets a secret scanner recognise one
KEY_BYTES = 32


@dataclass(frozen=True)
class ApiKey:
    id: int
    name: str
    scope: Scope
    created_at: datetime


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def key_scopes(connection: Connection) -> dict[str, Scope]:
    """By digest."""
    return dict(connection.execute(select(api_keys.c.digest, api_keys.c.scope)).all())


def list_keys(connection: Connection) -> list[ApiKey]:
    rows = connection.execute(select(api_keys).order_by(api_keys.c.id))
    return [ApiKey(row.id, row.name, row.scope, from_stored(row.created_at)) for row in rows]


def create_key(database: Database, name: str, scope: Scope) -> tuple[ApiKey, str]:
    """The record, and the key itself, which cannot be had again."""
    if not is_id(name):
        raise InvalidInputError(f"name: give 1 to {MAX_ID_LENGTH} characters, with no control characters.")
    with writing(database) as transaction:
        return _create(transaction, name, scope)


def first_key(database: Database) -> str | None:
    """Make an admin key if there is no way in yet. Of several servers that start together, one does."""
    with database.read() as connection:
        if database.settings.admin_key or key_scopes(connection):
            return None
    with writing(database) as transaction:
        return None if key_scopes(transaction.connection) else _create(transaction, "first start", "admin")[1]


def revoke_key(database: Database, key_id: int) -> None:
    with writing(database) as transaction:
        statement = delete(api_keys).where(api_keys.c.id == key_id)
        if not (is_serial(key_id) and transaction.connection.execute(statement).rowcount):
            raise NotFoundError(f"There is no key {key_id}. List the keys to see their ids.")
        transaction.update_state(keys_revision=transaction.state.revision)


def _create(transaction: Transaction, name: str, scope: Scope) -> tuple[ApiKey, str]:
    secret, created = KEY_PREFIX + secrets.token_urlsafe(KEY_BYTES), now()
    statement = insert(api_keys).values(digest=key_digest(secret), name=name, scope=scope, created_at=created)
    key_id = transaction.connection.execute(statement.returning(api_keys.c.id)).scalar_one()
    transaction.update_state(keys_revision=transaction.state.revision)
    return ApiKey(key_id, name, scope, from_stored(created)), secret
