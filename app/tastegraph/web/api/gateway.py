"""The ASGI layer that answers every API route: key, validation, the route's function, JSON, metrics.

It does the work of FastAPI's middleware, routing and dependency solving, which together cost more than scoring a list.
Other paths, such as the docs and the dashboard, pass through to an ordinary FastAPI application.
"""

import asyncio
import itertools
import logging
import re
import secrets
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import orjson
from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tastegraph.errors import TastegraphError
from tastegraph.web.access import Call
from tastegraph.web.api.callers import BrowserCall, Callers
from tastegraph.web.api.endpoint import Endpoint
from tastegraph.web.metrics import OTHER_ROUTE
from tastegraph.web.problems import HttpError, problem_response

MAX_BODY_BYTES = 16 * 2**20
MAX_BROWSER_BYTES = 2**16  # of a body; also the most that a browser delivers from a closing page
MAX_MARKS = 2_000_000  # commas and opening brackets; 16 MB of `0,` or `{},` would take most of a gigabyte to parse
THREADED_BODY_BYTES = 2**19  # a larger body is validated on a thread, so that other requests get their turns

_JSON = (b"content-type", b"application/json")
_PARAMETER = re.compile(r"{\w+}")
_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")

logger = logging.getLogger(__name__)


class Gateway:
    def __init__(
        self, endpoints: Sequence[Endpoint], for_browsers: Sequence[Endpoint], call: Call, pages: ASGIApp
    ) -> None:
        paths: dict[str, dict[str, Endpoint]] = {}
        for endpoint in endpoints:
            names = ("GET", "HEAD") if endpoint.method == "GET" else (endpoint.method,)  # the server drops the body
            paths.setdefault(_PARAMETER.sub("[^/]*", endpoint.path), {}).update(dict.fromkeys(names, endpoint))
        self._paths = re.compile("|".join(f"({path})" for path in paths).encode())
        self._methods = [{}, *paths.values()]  # by the number of the group that matches
        self._for_browsers = {(each.route, scope): each for each in for_browsers for scope in each.scopes}
        self._anyone, self._callers = call, Callers(call)
        self._service, self._metrics = call.service, call.metrics
        self._logs_requests = call.database.settings.log_requests
        self._prefix = call.database.settings.path_prefix
        self._pages = pages
        self._request_numbers = itertools.count(secrets.randbits(64))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._pages(scope, receive, send)
        started = perf_counter()
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % next(self._request_numbers)
        if self._prefix:
            scope = _under(self._prefix, scope)
        path = scope["raw_path"][len(self._prefix) :]
        methods = self._methods[match.lastindex or 0] if (match := self._paths.fullmatch(path)) else {}
        # A query that is too long for a URL may be posted as a form.
        is_posted_query = scope["method"] == "POST" and headers.get(b"x-http-method-override") == b"GET"
        if (endpoint := methods.get("GET" if is_posted_query else scope["method"])) is None:
            app = _wrong_method(methods) if methods else self._pages
            return await self._pass_on(app, scope, receive, send, request_id, started)

        try:
            answer = await self._answer(endpoint, path, scope, is_posted_query, headers, receive)
            body = answer.body if isinstance(answer, Response) else orjson.dumps(answer, option=orjson.OPT_UTC_Z)
        except Exception as error:
            answer = _refusal(error, endpoint, request_id)
            body = answer.body
        if isinstance(answer, Response):
            status, sent = answer.status_code, answer.raw_headers
        else:
            status, sent = endpoint.status, [_JSON, (b"content-length", b"%d" % len(body))]
        sent.append((b"x-request-id", request_id))
        self._record(endpoint.route, status, request_id, started)
        await send({"type": "http.response.start", "status": status, "headers": sent})
        return await send({"type": "http.response.body", "body": body})

    async def _answer(
        self,
        endpoint: Endpoint,
        path: bytes,
        scope: Scope,
        is_posted_query: bool,
        headers: dict[bytes, bytes],
        receive: Receive,
    ) -> Any:
        call = await self._callers.identify(scope, headers) if endpoint.scope else self._anyone
        if isinstance(call, BrowserCall):
            endpoint, most_bytes = self._opened(endpoint, call), MAX_BROWSER_BYTES
        else:
            call.require(endpoint.scope)
            most_bytes = MAX_BODY_BYTES
        arguments, query_string = endpoint.parse_path(path), scope["query_string"]
        if is_posted_query:
            posted = b"%s&%s" % (query_string, await _read_body(headers, receive, most_bytes))
            query, after = await asyncio.to_thread(endpoint.parse_query, posted)
        else:
            query, after = endpoint.parse_usual_query(query_string)
        if endpoint.takes_query:
            arguments["query"] = query
        if endpoint.takes_body:
            body, parse = await _read_body(headers, receive, most_bytes), endpoint.parse_body
            arguments["body"] = await asyncio.to_thread(parse, body) if len(body) > THREADED_BODY_BYTES else parse(body)
        if after:
            await self._service.wait_for(after)
        return await endpoint.function(call=call, **arguments)

    def _opened(self, endpoint: Endpoint, call: BrowserCall) -> Endpoint:
        if opened := self._for_browsers.get((endpoint.route, call.scope or "")):
            return opened
        caller = "A token" if call.token else "A public key"
        raise HttpError(403, f"{caller} may not call this route. Use a key with {endpoint.scope} scope.")

    async def _pass_on(
        self, app: ASGIApp, scope: Scope, receive: Receive, send: Send, request_id: bytes, started: float
    ) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                self._record(OTHER_ROUTE, message["status"], request_id, started)
            await send(message)

        await app(scope, receive, send_marked)

    def _record(self, route: str, status: int, request_id: bytes, started: float) -> None:
        """By the route's pattern alone: a real path or query may hold a user's id."""
        seconds = perf_counter() - started
        self._metrics.count_request(route, status, seconds)
        if self._logs_requests:
            fields = {"route": route, "status": status, "seconds": round(seconds, 6), "request_id": request_id.decode()}
            logger.info("Request", extra={"fields": fields})


def _under(prefix: str, scope: Scope) -> Scope:
    """The request with its path as the caller wrote it, whether or not a proxy has taken the prefix off."""
    missing = "" if scope["raw_path"].startswith(f"{prefix}/".encode()) else prefix
    paths = {"path": missing + scope["path"], "raw_path": missing.encode() + scope["raw_path"]}
    return {**scope, **paths, "root_path": prefix}


async def _read_body(headers: dict[bytes, bytes], receive: Receive, most_bytes: int) -> bytearray:
    """Stops at the limit, whether the length is declared or the body comes in chunks."""
    body, declared, is_whole = bytearray(), int(headers.get(b"content-length", 0)), False
    while max(len(body), declared) <= most_bytes and not is_whole:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HttpError(400, "The connection closed before the body was complete.")
        body += message.get("body", b"")
        is_whole = not message.get("more_body")
    if max(len(body), declared) > most_bytes:
        size = f"{most_bytes >> 20} MB" if most_bytes >> 20 else f"{most_bytes >> 10} KB"
        raise HttpError(413, f"The body is over {size}. Send it in parts, or import it as a file.")
    if len(body) > MAX_MARKS and sum(map(body.count, b",[{")) > MAX_MARKS:
        raise HttpError(413, f"The body has over {MAX_MARKS:,} values, objects and lists. Send it in parts.")
    return body


def _wrong_method(methods: dict[str, Endpoint]) -> Response:
    allowed = ", ".join(methods)
    return problem_response(HttpError(405, f"This path takes {allowed}.", {"Allow": allowed}))


def _refusal(error: Exception, endpoint: Endpoint, request_id: bytes) -> Response:
    if isinstance(error, TastegraphError):
        return problem_response(error)
    fields = {"route": endpoint.route, "request_id": request_id.decode()}
    logger.error("A request failed", exc_info=error, extra={"fields": fields})
    return problem_response(HttpError(500, f"The server failed. Its log has more under request {request_id.decode()}."))
