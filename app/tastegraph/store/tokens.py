"""Tokens, with which a browser acts for one user. They are signed and not stored, so any replica can check one."""

import secrets
from functools import lru_cache
from typing import NamedTuple

from tastegraph.store.signing import keyed_hash, sign, unsign

TOKEN_PREFIX = "tgt_"
GUEST_PREFIX = "guest-"
GUEST_ID_BYTES = 16
GUEST_DAYS = 30  # the life of a guest's token, from its latest renewal
MOST_MINUTES = 24 * 60  # of an account's
MAX_TOKEN_LENGTH = 2_048


class Token(NamedTuple):
    user_id: str
    account: int | None  # the user's key, which a later user of the same id does not have; None for a guest
    issuer: int  # the mark of the key that made it
    expires: float  # in seconds since 1970

    def signed(self, secret: str) -> str:
        return TOKEN_PREFIX + sign(secret, "token", list(self))


def read_token(secret: str, text: str) -> Token | None:
    """None unless this store signed it. `serving.tokens` says whether it is still good."""
    payload = unsign(secret, "token", text.removeprefix(TOKEN_PREFIX)) if text.startswith(TOKEN_PREFIX) else None
    return Token(*payload) if payload else None


@lru_cache(1024)
def mark_of(secret: str, key_digest: str) -> int:
    """Anyone can read a token, and a plain digest would let them test guesses at the key."""
    return keyed_hash(secret, key_digest)


def new_guest_id() -> str:
    return GUEST_PREFIX + secrets.token_hex(GUEST_ID_BYTES)
