"""Uvicorn's HTTP parser, with a bound on a request's head, no upgrades, problem documents, and joined writes."""

import asyncio
from typing import Any, cast

import httptools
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

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("")
        head_is_whole = self.cycle is not None and self.cycle.scope is self.scope
        self._head_bytes = 0 if head_is_whole else self._head_bytes + len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response("")

    def _parse(self, data: bytes | memoryview) -> None:
        """httptools skips the body of a request that offers an upgrade, so that request is parsed again without it."""
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                method, version = self.parser.get_method(), self.parser.get_http_version().encode()
                if method == b"CONNECT":
                    raise httptools.HttpParserError from None
                headers = b"".join(b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
                data = b"%s %s HTTP/%s\r\n%s\r\n%s" % (method, self.url, version, headers, data[upgrade.args[0] :])
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own

    def _should_upgrade(self) -> bool:
        """Uvicorn then starts no answer to a request that offers one, which leaves it to `_parse`."""
        return True

    def send_400_response(self, msg: str) -> None:
        headers = b"".join(b"%s: %s\r\n" % header for header in _UNREADABLE.raw_headers)
        self.transport.write(b"HTTP/1.1 400 Bad Request\r\n%sconnection: close\r\n\r\n%s" % (headers, _UNREADABLE.body))
        self.transport.close()
