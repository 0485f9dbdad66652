"""Text that only this store's servers can have made. The secret is `State.secret`, so every replica has it."""

from functools import lru_cache
from hashlib import blake2b
from typing import Any

import orjson
from itsdangerous import BadData, Signer, base64_decode, base64_encode
from itsdangerous.signer import SigningAlgorithm

DIGEST_BYTES = 16
HASHES = 2**63  # `keyed_hash` is below this


class _Blake2(SigningAlgorithm):
    """Keyed BLAKE2 is a MAC (RFC 7693) that costs less than HMAC, and each row of a page is signed."""

    def get_signature(self, key: bytes, value: bytes) -> bytes:
        return blake2b(value, key=key, digest_size=DIGEST_BYTES).digest()


@lru_cache(64)
def _signer(secret: str, purpose: str) -> Signer:
    return Signer(blake2b(f"{purpose}\n{secret}".encode()).digest(), key_derivation="none", algorithm=_Blake2())


def sign(secret: str, purpose: str, payload: Any) -> str:
    """URL-safe text. Anyone can read the payload, which is JSON, but nobody can change it or its purpose."""
    return _signer(secret, purpose).sign(base64_encode(orjson.dumps(payload))).decode()


def unsign(secret: str, purpose: str, text: str) -> Any:
    """The payload, or None if this store did not sign the text for this purpose."""
    try:
        return orjson.loads(base64_decode(_signer(secret, purpose).unsign(text))) if text.isascii() else None
    except BadData:
        return None


def keyed_hash(secret: str, text: str) -> int:
    """63 bits that stand for the text, and tell nothing of it to someone without the secret."""
    return int.from_bytes(blake2b(text.encode(), key=secret.encode(), digest_size=8).digest()) >> 1
