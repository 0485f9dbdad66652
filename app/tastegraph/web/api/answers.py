"""The shapes of the answers about stored data. Those of lists and predictions are in `serving.answers`."""

from typing import Annotated, Any, Literal, TypedDict

from pydantic import WithJsonSchema

from tastegraph.serving.catalogue import Strays
from tastegraph.store.attributes import Kind
from tastegraph.store.keys import Scope
from tastegraph.store.records import Value
from tastegraph.web.access import Written

# A datetime in the server, and ISO 8601 text in UTC once it is JSON.
Instant = Annotated[Any, WithJsonSchema({"type": "string", "format": "date-time"})]


class Described(TypedDict):
    """`tags` are its own; `tag_counts` also counts those that a user gave to an item."""

    attributes: dict[str, Value]
    tags: list[str]
    tag_counts: dict[str, int]


class StoredUser(Described):
    user_id: str


class StoredItem(Described):
    item_id: str
    title: str | None
    hidden: bool


class StoredRating(TypedDict):
    user_id: str
    item_id: str
    rating: float
    timestamp: Instant | None


class StoredEvent(TypedDict):
    user_id: str
    item_id: str
    type: str
    count: float
    timestamp: Instant | None
    event_id: str | None
    basket_id: str | None
    value: float | None
    list_id: str | None


class StoredTag(TypedDict):
    user_id: str
    item_id: str | None
    tag: str


class Paged(TypedDict):
    next_cursor: str | None


class UserPage(Paged):
    users: list[StoredUser]


class ItemPage(Paged):
    """`total` counts the items on all pages."""

    items: list[StoredItem]
    total: int


class RatingPage(Paged):
    ratings: list[StoredRating]


class EventPage(Paged):
    events: list[StoredEvent]


class TagPage(Paged):
    tags: list[StoredTag]


class JobReport(TypedDict):
    """`progress` runs from 0 to 1."""

    job_id: int
    status: Literal["queued", "running", "succeeded", "failed"]
    reason: str
    method: str
    parameters: dict[str, Any]
    stage: str
    progress: float
    attempts: int
    error: str | None
    model_id: int | None
    created_at: Instant
    started_at: Instant | None
    finished_at: Instant | None


class Jobs(TypedDict):
    jobs: list[JobReport]


class ModelVersion(TypedDict):
    """`report` holds the parameters, the validation scores beside the yardsticks', and the learned weights."""

    model_id: int
    active: bool
    status: Literal["ready", "rejected", "damaged"]
    method: str
    objection: str | None
    bytes: int
    created_at: Instant
    report: dict[str, Any]


class Models(TypedDict):
    """`held` is true after a rollback, until someone retrains by hand."""

    models: list[ModelVersion]
    active_model_id: int | None
    held: bool


class Activated(Written):
    model_id: int


class Key(TypedDict):
    key_id: int
    name: str
    scope: Scope
    created_at: Instant


class NewKey(Key):
    """`key` is shown only this once."""

    key: str


class Keys(TypedDict):
    keys: list[Key]


class AttributeKinds(TypedDict):
    user: dict[str, Kind]
    item: dict[str, Kind]


class Summary(TypedDict):
    counts: dict[str, int]
    rating_scale: list[float]
    revision: int
    undescribed_items: Strays


class Health(TypedDict):
    status: Literal["ok"]


class Readiness(Health):
    model_id: int | None
    revision: int
