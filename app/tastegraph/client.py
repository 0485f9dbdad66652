"""A Python client for the HTTP API. It loads none of the server's libraries."""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack, cast

from tastegraph.errors import TastegraphError
from tastegraph.transport import Transport, batches, path_of

if TYPE_CHECKING:
    from tastegraph.results.earnings import Earnings
    from tastegraph.results.reports import AbTestReport, AbTestSummary
    from tastegraph.serving.answers import ItemList, OnePrediction, Prediction, SimilarUsers, UserItems
    from tastegraph.serving.audience import Audience
    from tastegraph.serving.interests import Interests
    from tastegraph.serving.page import Page
    from tastegraph.web.api.answers import JobReport, Models, StoredEvent, StoredItem, StoredRating, StoredUser

Id = str | int
Row = Mapping[str, Any]  # with the fields of the HTTP body
Rows = Row | Iterable[Row]

ENTRIES_A_REQUEST = 20_000  # users times `n`, in a batch of lists
EXPLAINED_A_REQUEST = 1_000  # the server's limit on entries with reasons
JOB_POLL_SECONDS = 0.25
REPEATABLE = ("where", "exclude", "boost", "cap", "fields")


class ListOptions(TypedDict, total=False):
    n: int
    where: str | Iterable[str]
    exclude: Id | Iterable[Id]
    boost: str | Iterable[str]
    cap: str | Iterable[str]
    repeats: bool | Literal["only"]
    fields: str | Iterable[str]
    group: str
    because: bool
    cursor: str | None


class PersonalOptions(ListOptions, total=False):
    horizon: Literal["soon", "next"]
    predict: bool
    explain: bool


class SharedOptions(ListOptions, total=False):
    user_id: Id


class PopularOptions(SharedOptions, total=False):
    type: str
    days: int


class Client:
    """One server, or one load balancer. Threads may share a client.

    A read sees the client's earlier writes. A request that times out or meets a 503 is tried `retries` more times.
    Rows go `batch_size` to a request, and each request is stored whole or not at all. Writes return their revision.
    """

    def __init__(self, url: str, key: str, *, timeout: float = 30, retries: int = 4, batch_size: int = 10_000) -> None:
        self._transport = Transport(url, key, timeout, retries)
        self._batch_size = batch_size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    # Lists and predictions

    def recommend(self, user_id: Id, **options: Unpack[PersonalOptions]) -> ItemList:
        return self._list(path_of("users", user_id, "recommendations"), options)

    def recommend_to_visitor(self, visitor: Row, **options: Unpack[PersonalOptions]) -> ItemList:
        """`visitor` may hold a user_id, ratings, events, item_ids (a basket), attributes and tags. None is stored."""
        return self._list("/v1/recommendations", body={**visitor, **_listed(options)})

    def recommend_to_many(self, user_ids: Iterable[Id], **options: Unpack[PersonalOptions]) -> Iterator[UserItems]:
        entries = EXPLAINED_A_REQUEST if options.get("explain") or options.get("because") else ENTRIES_A_REQUEST
        most_users = max(min(self._batch_size, entries // max(options.get("n", 10), 1)), 1)
        listed = _listed(options)
        for batch in batches(user_ids, most_users):
            body = {"user_ids": batch, **listed}
            yield from self._transport.read("/v1/recommendations/batch", body=body)["lists"]

    def rank(
        self, user_id: Id | None, item_ids: Iterable[Id], context: Row | None = None, **options: Unpack[PersonalOptions]
    ) -> ItemList:
        """`context` may hold a basket, and unsent events or ratings."""
        body = {"user_id": user_id, "item_ids": item_ids, **(context or {}), **options}
        return self._list("/v1/rank", body=_listed(body, "item_ids", "basket"))

    def similar(self, item_id: Id, **options: Unpack[SharedOptions]) -> ItemList:
        return self._list(path_of("items", item_id, "similar"), options)

    def together(self, item_id: Id, type: str | None = None, **options: Unpack[SharedOptions]) -> ItemList:
        return self._list(path_of("items", item_id, "together"), {"type": type, **options})

    def popular(self, **options: Unpack[PopularOptions]) -> ItemList:
        return self._list("/v1/popular", options)

    def trending(self, **options: Unpack[PopularOptions]) -> ItemList:
        return self._list("/v1/trending", options)

    def similar_users(self, user_id: Id, n: int = 10) -> SimilarUsers:
        return cast("SimilarUsers", self._transport.read(path_of("users", user_id, "similar"), {"n": n}))

    def interests(self, user_id: Id, attribute: str, n: int = 10) -> Interests:
        query = {"attribute": attribute, "n": n}
        return cast("Interests", self._transport.read(path_of("users", user_id, "interests"), query))

    def audience(self, item_id: Id, n: int = 100, **options: Any) -> Audience:
        """The users to write to about an item. `options` may hold when, group and repeats."""
        query = _listed({"n": n, **options}, "when")
        return cast("Audience", self._transport.read(path_of("items", item_id, "audience"), query))

    def predict(self, user_id: Id, item_id: Id) -> OnePrediction:
        return cast("OnePrediction", self._transport.read(path_of("users", user_id, "predictions", item_id)))

    def predict_many(self, pairs: Iterable[tuple[Id, Id] | Row]) -> list[Prediction]:
        rows = ({"user_id": pair[0], "item_id": pair[1]} if isinstance(pair, Sequence) else pair for pair in pairs)
        bodies = ({"pairs": batch} for batch in batches(rows, self._batch_size))
        return [entry for body in bodies for entry in self._transport.read("/v1/predictions", body=body)["predictions"]]

    # Placements

    def page(self, placements: str | Iterable[str], user_id: Id | None = None, **context: Any) -> Page:
        """A row for each placement. `context` may hold item_ids (the page's item or basket), where and exclude."""
        body = {"placements": placements, "user_id": user_id, **context}
        return cast("Page", self._transport.read("/v1/page", body=_listed(body, "placements", "item_ids")))

    def placements(self) -> dict[str, Any]:
        """All of them, as the file that `import_placements` takes."""
        return dict(self._transport.read("/v1/admin/placements"))

    def import_placements(self, file: Row, *, prune: bool = False) -> int:
        """Saves all of them or none. `prune` deletes those that the file lacks."""
        return self._write("PUT", "/v1/admin/placements", file, {"prune": prune})

    def placement(self, name: str) -> dict[str, Any]:
        return dict(self._transport.read(path_of("admin", "placements", name)))

    def put_placement(self, name: str, placement: Row) -> dict[str, Any]:
        """Gives its `version`, and any `warnings`."""
        return dict(self._transport.write("PUT", path_of("admin", "placements", name), placement))

    def delete_placement(self, name: str) -> int:
        return self._write("DELETE", path_of("admin", "placements", name))

    def placement_versions(self, name: str) -> list[dict[str, Any]]:
        return list(self._transport.read(path_of("admin", "placements", name, "versions"))["versions"])

    def undo_placement(self, name: str, version: int | None = None) -> int:
        """Saves an earlier version again; by default, the one before the latest change."""
        if version is None:  # named here, or a retry would undo the undoing
            earlier = (each["version"] for each in self.placement_versions(name)[1:] if each["placement"])
            version = next(earlier, None)
        return self._write("POST", path_of("admin", "placements", name, "undo"), {"version": version})

    # Results and A/B tests

    def results(
        self, start: date | str | None = None, until: date | str | None = None, placement: str | None = None
    ) -> list[Earnings]:
        """What each placement earned. Both days are included; by default, the last 30."""
        query = {"from": start and str(start), "until": until and str(until), "placement": placement}
        return list(self._transport.read("/v1/admin/results", query)["placements"])

    def start_ab_test(
        self, name: str, placement: str, arms: Mapping[str, Row], metric: str = "conversion", shares: Row | None = None
    ) -> int:
        """`arms` has what each changes in the placement, the control first."""
        body = {"placement": placement, "metric": metric, "arms": arms, "shares": shares}
        return self._write("PUT", path_of("admin", "ab-tests", name), body)

    def ab_test(self, name: str) -> AbTestReport:
        return cast("AbTestReport", self._transport.read(path_of("admin", "ab-tests", name)))

    def ab_tests(self) -> list[AbTestSummary]:
        return list(self._transport.read("/v1/admin/ab-tests")["ab_tests"])

    def stop_ab_test(self, name: str) -> int:
        return self._write("POST", path_of("admin", "ab-tests", name, "stop"))

    def adopt_arm(self, name: str, arm: str | None = None) -> int:
        """Stops the test, and saves an arm, by default the winner, as its placement."""
        return self._write("POST", path_of("admin", "ab-tests", name, "adopt"), {"arm": arm})

    def delete_ab_test(self, name: str) -> int:
        return self._write("DELETE", path_of("admin", "ab-tests", name))

    # Writes

    def rate(self, user_id: Id, item_id: Id, rating: float, timestamp: datetime | None = None) -> int:
        return self.add_ratings({"user_id": user_id, "item_id": item_id, "rating": rating, "timestamp": timestamp})

    def add_ratings(self, rows: Rows) -> int:
        return self._add("ratings", _each(rows))

    def add_events(self, rows: Rows) -> int:
        """An event with no `event_id` and no `timestamp` is given an id, so that a retry cannot count it twice."""
        return self._add("events", map(_identified, _each(rows)))

    def add_tags(self, rows: Rows) -> int:
        return self._add("tags", _each(rows))

    def add_users(self, rows: Rows) -> int:
        """Creates users, or sets the attributes that each row names."""
        return self._add("users", _each(rows))

    def add_items(self, rows: Rows) -> int:
        """Creates items, or sets the fields and attributes that each row names."""
        return self._add("items", _each(rows))

    def hide_item(self, item_id: Id, hidden: bool = True) -> int:
        return self._write("PATCH", path_of("items", item_id), {"hidden": hidden})

    def delete_item(self, item_id: Id) -> int:
        return self._write("DELETE", path_of("items", item_id))

    def merge_user(self, user_id: Id, guest: Id, *, force: bool = False) -> int:
        """Moves a guest's history to the account. `guest` is their id, or their token."""
        return self._write("POST", path_of("users", user_id, "merge"), {"from": guest, "force": force})

    def create_token(self, user_id: Id, minutes: float = 60) -> str:
        """A token with which a browser acts for this user."""
        return str(self._transport.read("/v1/tokens", body={"user_id": user_id, "minutes": minutes})["token"])

    def erase_user(self, user_id: Id) -> int:
        return self._write("DELETE", path_of("users", user_id))

    def withdraw_rating(self, user_id: Id, item_id: Id) -> int:
        return self._write("DELETE", path_of("users", user_id, "ratings", item_id))

    def withdraw_events(self, user_id: Id, item_id: Id, type: str | None = None) -> int:
        return self._write("DELETE", path_of("users", user_id, "events"), query={"item_id": item_id, "type": type})

    def delete_events(
        self, older_than_days: float | None = None, types: str | Iterable[str] = (), *, dry_run: bool = False
    ) -> dict[str, int]:
        """Everyone's, by age and type. Counts the `events`, and the `users` who had nothing else and went too."""
        query = {"older_than_days": older_than_days, "type": _as_list(types), "dry_run": dry_run}
        return dict(self._transport.write("DELETE", "/v1/admin/events", query=query))

    def withdraw_tag(self, tag: str, *, user_id: Id | None = None, item_id: Id | None = None) -> int:
        if user_id is None and item_id is not None:
            return self._write("DELETE", path_of("items", item_id, "tags", tag))
        path = path_of("users", "" if user_id is None else user_id, "tags", tag)
        return self._write("DELETE", path, query={"item_id": item_id})

    # What is stored

    def user(self, user_id: Id) -> StoredUser:
        return cast("StoredUser", self._transport.read(path_of("users", user_id)))

    def item(self, item_id: Id) -> StoredItem:
        return cast("StoredItem", self._transport.read(path_of("items", item_id)))

    def users(self) -> Iterator[StoredUser]:
        return self._pages("users")

    def items(self, search: str | None = None) -> Iterator[StoredItem]:
        """With `search`, those that match it by title or id, best first."""
        return self._pages("items", search=search)

    def ratings(self, user_id: Id) -> Iterator[StoredRating]:
        return self._pages("users", user_id, "ratings")

    def events(self, user_id: Id) -> Iterator[StoredEvent]:
        return self._pages("users", user_id, "events")

    # Training

    def retrain(self, method: str = "default", parameters: Row | None = None, *, wait: bool = False) -> JobReport:
        """With `wait`, returns when the job has ended; its `status` says how."""
        job: JobReport = self._transport.write(
            "POST", "/v1/admin/retrain", {"method": method, "parameters": parameters or {}}
        )
        while wait and job["status"] in ("queued", "running"):
            time.sleep(JOB_POLL_SECONDS)
            job = self.job(job["job_id"])
        return job

    def job(self, job_id: int) -> JobReport:
        return cast("JobReport", self._transport.read(path_of("admin", "jobs", job_id)))

    def models(self) -> Models:
        return cast("Models", self._transport.read("/v1/admin/models"))

    def activate(self, model_id: int) -> int:
        return self._write("POST", path_of("admin", "models", model_id, "activate"))

    def _list(self, path: str, query: Row | None = None, body: Row | None = None) -> ItemList:
        return cast("ItemList", self._transport.read(path, _listed(query or {}), body))

    def _write(self, method: str, path: str, body: Any = None, query: Row | None = None) -> int:
        return int(self._transport.write(method, path, body, query)["revision"])

    def _add(self, kind: str, rows: Iterable[Row]) -> int:
        stored = 0
        for batch in batches(rows, self._batch_size):
            try:
                self._write("POST", path_of(kind), batch)
            except TastegraphError as error:
                if stored:
                    error.add_note(f"The first {stored:,} rows were stored. Row numbers above count from there.")
                raise
            stored += len(batch)
        return self._transport.revision

    def _pages(self, *segments: Id, search: str | None = None) -> Iterator[Any]:
        cursor = None
        while True:
            page = self._transport.read(path_of(*segments), {"n": 1000, "cursor": cursor, "search": search})
            yield from page[segments[-1]]
            if (cursor := page["next_cursor"]) is None:
                return


def _each(rows: Rows) -> Iterable[Row]:
    return [rows] if isinstance(rows, Mapping) else rows


def _identified(event: Row) -> Row:
    if event.get("event_id") is None and event.get("timestamp") is None:
        return {**event, "event_id": uuid.uuid4().hex}
    return event


def _listed(options: Row, *others: str) -> Row:
    """Each repeatable option as a list, be it one value, a set, an array or a generator. None is not given."""
    given = {name: value for name, value in options.items() if value is not None}
    return given | {name: _as_list(given[name]) for name in (*REPEATABLE, *others) if name in given}


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
