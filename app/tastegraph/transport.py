"""How the client talks to a server: paths, batches, retries, errors, and the revision of its latest write."""

import json
import random
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from datetime import date
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from tastegraph.errors import ConflictError, InvalidInputError, NotFoundError, TastegraphError, UnavailableError

BATCH_BYTES = 15 * 2**20  # under the server's limit, with room for what wraps the rows
BYTES_A_MARK = 8  # the server also limits commas and opening brackets, to about one in this many bytes
FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 10.0
LONGEST_QUERY = 4_000  # proxies often refuse a URL of over 8 kB
PASSING_STATUSES = (429, 502, 503, 504)  # from the server or from a proxy before it

_ERRORS = {404: NotFoundError, 409: ConflictError, 413: InvalidInputError, 422: InvalidInputError}


class Transport:
    def __init__(self, url: str, key: str, timeout: float, retries: int) -> None:
        key = key.strip()  # one read from a file ends in a newline
        if not re.fullmatch(r"[ -~]+", key):  # or httpx would quote it in its error
            raise InvalidInputError("key: it is empty, or holds a line break or a character that is not ASCII.")
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self.revision = 0
        self._retries = retries
        self._revision_lock = threading.Lock()

    def read(self, path: str, query: Mapping[str, Any] | None = None, body: Any = None) -> Any:
        """A GET, or with a body a POST that stores nothing. It sees this client's writes on any replica."""
        method, known = "GET" if body is None else "POST", self.revision

        def ask(after: int) -> httpx.Response:
            return self._send(method, path, {**(query or {}), "after": after or None}, body)[0]

        response = ask(known)
        if isinstance(latest := _problem(response).get("revision"), int):
            self._note_revision(latest, known)
            response = ask(self.revision)
        return _answer(response)

    def write(self, method: str, path: str, body: Any = None, query: Mapping[str, Any] | None = None) -> Any:
        """Only for requests that do no harm when repeated."""
        known = self.revision
        response, was_repeated = self._send(method, path, query or {}, body)
        if method == "DELETE" and response.status_code == 404 and was_repeated:
            return {"revision": self.revision}  # an attempt whose answer was lost had deleted it
        answer = _answer(response)
        if "revision" in answer:
            self._note_revision(answer["revision"], known)
        return answer

    def _note_revision(self, answered: int, known: int) -> None:
        """An answer below what was `known` before asking means that the store was restored from a backup."""
        with self._revision_lock:
            self.revision = answered if self.revision == known else max(self.revision, answered)

    def _send(self, method: str, path: str, query: Mapping[str, Any], body: Any) -> tuple[httpx.Response, bool]:
        request = self._request(method, path, query, body)
        for attempt in range(self._retries + 1):
            pause = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self.http.send(request)
            except httpx.TransportError as error:
                failure = f"{self.http.base_url} did not answer: {str(error) or type(error).__name__}"
            else:
                if response.status_code not in PASSING_STATUSES:
                    return response, attempt > 0
                failure = _detail(response)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
            if attempt < self._retries:
                time.sleep(min(pause, LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.5))  # so that clients spread out
        raise UnavailableError(failure)

    def _request(self, method: str, path: str, query: Mapping[str, Any], body: Any) -> httpx.Request:
        given = {name: value for name, value in json.loads(_encode(query)).items() if value is not None}
        if method == "GET" and len(form := urlencode(given, doseq=True)) > LONGEST_QUERY:
            headers = {"X-HTTP-Method-Override": "GET", "Content-Type": "application/x-www-form-urlencoded"}
            return self.http.build_request("POST", path, content=form, headers=headers)
        return self.http.build_request(method, path, params=given, content=None if body is None else _encode(body))


def path_of(*segments: str | int) -> str:
    """A URL library would resolve `..`, and turn the withdrawal of a rating into the erasure of its user."""
    if wrong := [segment for segment in segments if segment in ("", ".", "..", None)]:
        raise InvalidInputError(f"{wrong[0]!r} cannot be an id.")
    return "/v1/" + "/".join(quote(str(segment), safe="") for segment in segments)


def batches(rows: Iterable[Any], most_rows: int) -> Iterator[list[Any]]:
    """Each within the limits on rows and on bytes."""
    batch: list[Any] = []
    size = 0
    for row in rows:
        encoded = _encode(row)
        row_size = max(len(encoded) + 1, BYTES_A_MARK * (sum(map(encoded.count, ",[{")) + 1))
        if batch and (len(batch) == most_rows or size + row_size > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += row_size
    if batch:
        yield batch


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    if isinstance(value, Set | range):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


_encode = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def _answer(response: httpx.Response) -> Any:
    if not response.is_success:
        raise _ERRORS.get(response.status_code, TastegraphError)(_detail(response))
    try:
        return response.json()
    except ValueError:
        raise TastegraphError(f"The answer is not JSON. Check that {response.url.host} is the right server.") from None


def _problem(response: httpx.Response) -> dict[str, Any]:
    """A proxy's document may lack any member, or not be what its type says."""
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        with suppress(ValueError, TypeError):
            return dict(response.json())
    return {}


def _detail(response: httpx.Response) -> str:
    problem = _problem(response)
    title = problem.get("title") or response.reason_phrase
    return str(problem.get("detail") or f"The server answered {response.status_code} {title}.")
