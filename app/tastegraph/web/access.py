"""Who may call a route, and what the route is handed.

A route names the scope it needs by the type of its `call` argument.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Concatenate, TypedDict

from fastapi import Depends, Security
from fastapi.security import HTTPBearer
from sqlalchemy import Connection

from tastegraph.errors import UnavailableError
from tastegraph.serving.service import Service
from tastegraph.store.database import Database
from tastegraph.store.writes import Write
from tastegraph.web.metrics import Metrics
from tastegraph.web.problems import HttpError

RANKS = {None: 0, "read": 1, "write": 2, "admin": 3}  # a scope includes those below it

_BEARER = HTTPBearer(scheme_name="Key", description="A key with read, write or admin scope.")


class Written(TypedDict):
    """The write is on disk. Pass `after=<revision>` to a read on any replica to be sure of seeing it."""

    revision: int


@dataclass(frozen=True)
class Call:
    database: Database
    service: Service
    metrics: Metrics
    scope: str | None = None  # of the caller's key

    def require(self, scope: str | None, subject: str = "This route") -> None:
        if RANKS[self.scope] < RANKS[scope]:
            raise HttpError(403, f"{subject} needs a key with {scope} scope, and this key has {self.scope} scope.")

    async def read[**P, T](
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """SQL runs on a thread, so that lists never wait for it."""

        def run() -> T:
            with self.database.read() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.to_thread(run)

    async def write(self, write: Write) -> Written:
        return {"revision": await self.service.write(write)}

    async def administer[**P, T](
        self, change: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A change that makes its own transaction. It shows in this process's next answer."""
        result = await asyncio.to_thread(change, self.database, *args, **kwargs)
        await self.service.refresh()
        return result


Anyone = Annotated[Call, Depends(lambda: None)]
Reader = Annotated[Call, Security(_BEARER, scopes=["read"])]
Writer = Annotated[Call, Security(_BEARER, scopes=["write"])]
Admin = Annotated[Call, Security(_BEARER, scopes=["admin"])]


async def scope_of(authorization: bytes | None, service: Service) -> str:
    """The scope of the key in an Authorization header."""
    scheme, _, key = (authorization or b"").partition(b" ")
    if scheme.lower() != b"bearer":
        raise _unauthorized("Send a key in the header `Authorization: Bearer KEY`.")
    text = key.strip().decode(errors="replace")
    if (scope := service.scope_of(text)) is None:
        with suppress(UnavailableError):  # another process may have made the key a moment ago
            await service.refresh()
        scope = service.scope_of(text)
    if scope is None:
        raise _unauthorized("This key is unknown or revoked. Make one with `tastegraph keys create`.")
    return scope


def _unauthorized(detail: str) -> HttpError:
    return HttpError(401, detail, {"WWW-Authenticate": "Bearer"})
