"""How the client talks to a server: paths, batches, retries, errors, and the revision of its latest write."""

import json
import random
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any
from urllib.parse import quote

import httpx

from tastegraph.errors import ConflictError, InvalidInputError, NotFoundError, TastegraphError, UnavailableError

BATCH_BYTES = 15 * 2**20  # under the server's limit, with room for what wraps the rows
BYTES_A_MARK = 8  # the server also limits commas and opening brackets, to about one in this many bytes
FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 10.0
PASSING_STATUSES = (429, 502, 503, 504)  # from the server or from a proxy before it

_ERRORS = {404: NotFoundError, 409: ConflictError, 413: InvalidInputError, 422: InvalidInputError}


class Transport:
    def __init__(self, url: str, key: str, timeout: float, retries: int) -> None:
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
        if (latest := _problem(response).get("revision")) is not None:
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
        given = {name: _plain(value) if isinstance(value, date) else value for name, value in query.items()}
        parameters = {name: value for name, value in given.items() if value is not None}
        content = None if body is None else _encode(body)
        for attempt in range(self._retries + 1):
            pause = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self.http.request(method, path, params=parameters, content=content)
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
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


_encode = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def _answer(response: httpx.Response) -> Any:
    if response.is_success:
        return response.json()
    raise _ERRORS.get(response.status_code, TastegraphError)(_detail(response))


def _problem(response: httpx.Response) -> Any:
    return response.json() if response.headers.get("Content-Type") == "application/problem+json" else {}


def _detail(response: httpx.Response) -> str:
    if problem := _problem(response):
        return str(problem["detail"])
    return f"The server answered {response.status_code} {response.reason_phrase}."
