"""Uvicorn's HTTP parser, with a bound on a request's head, problem documents, and one write for each answer."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tastegraph.web.problems import HttpError, problem_response

MAX_HEAD_BYTES = 2**20  # httptools would hold a header of any length in memory, before any key is checked

_UNREADABLE = problem_response(
    HttpError(400, "This is not valid HTTP, or its URL is over 64 KB or its headers over 1 MB. Shorten or correct it.")
)


class JoinedWrites:
    """Uvicorn writes an answer's head and body apart. Sent together, they cost one system call and one packet."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._soon = transport, asyncio.get_running_loop().call_soon
        self._waiting: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._waiting:
            self._soon(self._flush)
        self._waiting.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._waiting and not self.is_closing():
            self._transport.write(b"".join(self._waiting))
        self._waiting.clear()


class BoundedProtocol(HttpToolsProtocol):
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, JoinedWrites(transport)))

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        head_is_whole = self.cycle is not None and self.cycle.scope is self.scope
        self._head_bytes = 0 if head_is_whole else self._head_bytes + len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response("")

    def send_400_response(self, msg: str) -> None:
        headers = b"".join(b"%s: %s\r\n" % header for header in _UNREADABLE.raw_headers)
        self.transport.write(b"HTTP/1.1 400 Bad Request\r\n%sconnection: close\r\n\r\n%s" % (headers, _UNREADABLE.body))
        self.transport.close()
