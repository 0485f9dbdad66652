"""From a request's key or token to the `Call` that its route is handed."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Security
from starlette.types import Scope

from tastegraph.errors import UnavailableError
from tastegraph.serving.tokens import BadTokenError, checked_token
from tastegraph.store.tokens import TOKEN_PREFIX, Token
from tastegraph.web.access import BEARER, Call
from tastegraph.web.api.limits import Limits
from tastegraph.web.problems import HttpError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BrowserCall(Call):
    """By a public key or a token. It reaches only the routes in `routes/browser.py`."""

    limits: Limits
    address: str
    token: Token | None


# Unlike scopes, neither of the two includes the other.
PublicKey = Annotated[BrowserCall, Security(BEARER, scopes=["public"])]
TokenHolder = Annotated[BrowserCall, Security(BEARER, scopes=["token"])]
AnyBrowser = Annotated[BrowserCall, Security(BEARER, scopes=["public", "token"])]


class Callers:
    def __init__(self, anyone: Call) -> None:
        settings = anyone.database.settings
        self._parts, self._service = (anyone.database, anyone.service, anyone.metrics), anyone.service
        self._limits, self._origins = Limits(settings.browser_limit_factor), settings.cors_origins
        self._knows_of_proxy = bool(settings.trusted_proxies)

    async def identify(self, scope: Scope, headers: dict[bytes, bytes]) -> Call:
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            raise _unauthorized("Send a key in the header `Authorization: Bearer KEY`.")
        text, service = secret.strip().decode(errors="replace"), self._service
        if (granted := service.scope_of(text)) is None:
            if text.startswith(TOKEN_PREFIX):
                return self._admit(scope, headers, text, await self._token(text))
            with suppress(UnavailableError):  # another process may have made the key a moment ago
                await service.refresh()
            if (granted := service.scope_of(text)) is None:
                raise _unauthorized("This key is unknown or revoked. Make one with `tastegraph keys create`.")
        return self._admit(scope, headers, text, None) if granted == "public" else Call(*self._parts, granted, text)

    async def _token(self, text: str) -> Token:
        try:
            return await checked_token(self._service, text)
        except BadTokenError as fault:
            raise _unauthorized(f"This token {fault}. Get another from /v1/tokens or /v1/visitors.") from None

    def _admit(self, scope: Scope, headers: dict[bytes, bytes], key: str, token: Token | None) -> BrowserCall:
        origin = headers.get(b"origin")
        if origin is not None and "*" not in self._origins and origin.decode("latin-1") not in self._origins:
            raise HttpError(403, "Pages of this origin may not call. Add it to TASTEGRAPH_CORS_ORIGINS.")
        if not self._knows_of_proxy and b"x-forwarded-for" in headers:
            self._knows_of_proxy = True
            logger.warning("Browsers behind a proxy share one rate limit. Name it in TASTEGRAPH_TRUSTED_PROXIES.")
        address = scope["client"][0] if scope.get("client") else ""
        self._limits.spend(address, token.user_id if token else None)
        kind = "token" if token else "public"
        return BrowserCall(*self._parts, kind, key, limits=self._limits, address=address, token=token)


def _unauthorized(detail: str) -> HttpError:
    return HttpError(401, detail, {"WWW-Authenticate": "Bearer"})
