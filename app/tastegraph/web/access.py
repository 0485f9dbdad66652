"""Who may call a route, and what the route is handed.

A route names the scope it needs by the type of its `call` argument.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Concatenate, TypedDict

from fastapi import Depends, Security
from fastapi.security import HTTPBearer
from sqlalchemy import Connection

from tastegraph.serving.service import Service
from tastegraph.store.database import Database
from tastegraph.store.writes import Write
from tastegraph.web.metrics import Metrics
from tastegraph.web.problems import HttpError

RANKS = {None: 0, "token": 0, "public": 1, "read": 2, "write": 3, "admin": 4}  # a scope includes those below it

BEARER = HTTPBearer(scheme_name="Key", description="A key with public, read, write or admin scope, or a token.")


class Written(TypedDict):
    """The write is on disk. Pass `after=<revision>` to a read on any replica to be sure of seeing it."""

    revision: int


@dataclass(frozen=True)
class Call:
    database: Database
    service: Service
    metrics: Metrics
    scope: str | None = None  # of the caller's key
    key: str = field(default="", repr=False)

    def with_scope(self, scope: str) -> Call:
        return Call(self.database, self.service, self.metrics, scope)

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
AnyKey = Annotated[Call, Security(BEARER, scopes=["public"])]
Reader = Annotated[Call, Security(BEARER, scopes=["read"])]
Writer = Annotated[Call, Security(BEARER, scopes=["write"])]
Admin = Annotated[Call, Security(BEARER, scopes=["admin"])]
