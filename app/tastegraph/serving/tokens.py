"""Making tokens, and judging them from memory: one dies with its time, its key or its user."""

import time
from contextlib import suppress

from tastegraph.errors import TastegraphError, UnavailableError
from tastegraph.serving.service import Service
from tastegraph.store.erased import erasure_digest
from tastegraph.store.keys import key_digest
from tastegraph.store.merging import open_account
from tastegraph.store.tokens import GUEST_DAYS, Token, mark_of, read_token
from tastegraph.store.transaction import Transaction


class BadTokenError(TastegraphError):
    """Its text completes "This token ..."."""


def guest_token(service: Service, key: str, guest_id: str) -> str:
    return _token(service, key, guest_id, None, GUEST_DAYS * 86_400)


async def account_token(service: Service, key: str, user_id: str, minutes: float) -> str:
    """The user is created if new, and is an account from now on."""
    keys = []

    def write(transaction: Transaction) -> None:
        keys.append(open_account(transaction, user_id))

    await service.write(write)
    return _token(service, key, service.live.users.current_id(user_id), keys[-1], minutes * 60)


async def checked_token(service: Service, text: str, may_be_merged: bool = False) -> Token:
    """`may_be_merged` is for the retry of a merge. Otherwise a guest's token would open their account."""
    if (token := read_token(service.live.state.secret, text)) is None:
        raise BadTokenError("was not made by this service")
    if token.expires <= time.time():
        raise BadTokenError("has expired")
    if fault := _fault(service, token, may_be_merged):
        with suppress(UnavailableError):  # another process may have made its key or its user a moment ago
            await service.refresh()
        fault = _fault(service, token, may_be_merged)
    if fault:
        raise BadTokenError(fault)
    return token


def _token(service: Service, key: str, user_id: str, account: int | None, seconds: float) -> str:
    secret = service.live.state.secret
    return Token(user_id, account, mark_of(secret, key_digest(key)), round(time.time() + seconds, 3)).signed(secret)


def _fault(service: Service, token: Token, may_be_merged: bool) -> str | None:
    state, users = service.live.state, service.live.users
    if not any(mark_of(state.secret, digest) == token.issuer for digest in service.key_digests()):
        return "was made with a key that has been revoked"
    if token.user_id in users.merged:
        is_alive = may_be_merged
    elif token.account is None:
        is_alive = erasure_digest(state.store_id, token.user_id) not in service.lately_erased
    else:
        is_alive = users.key_of(token.user_id) == token.account
    return None if is_alive else "is for a user who has been erased, or merged into an account"
