"""The shape of every answer. They are plain dicts, ready for JSON; these types describe them to OpenAPI."""

from typing import Literal, NotRequired, TypedDict

from tastegraph.store.records import Value

Evidence = Literal["history", "attributes", "popularity"]
Verdict = Literal[
    "listed", "unknown", "hidden", "seen", "excluded", "served", "filtered", "capped", "not_drawn", "outranked"
]

EVIDENCE: tuple[Evidence, ...] = ("history", "attributes", "popularity")  # by the scorer's Source


class Cause(TypedDict):
    """One of the user's own items, an attribute's value, a tag, or a number of weaker `others` together."""

    share: float
    item_id: NotRequired[str]
    title: NotRequired[str | None]
    attribute: NotRequired[str]
    value: NotRequired[str]
    tag: NotRequired[str]
    others: NotRequired[int]


class Signal(TypedDict):
    """The signals' shares add up to the score, and a signal's causes, if it has any, to its share."""

    signal: str
    share: float
    because: list[Cause]


class Because(TypedDict):
    """One true cause, for a shopper. `text` words it in English; the other fields let you word it yourself."""

    kind: Literal["item", "attribute", "trending", "popular", "again", "new", "pinned"]
    text: str
    item_id: NotRequired[str]
    title: NotRequired[str | None]
    attribute: NotRequired[str]
    value: NotRequired[str]


class Entry(TypedDict):
    """Scores are on a log scale and compare within one list. Pins, and unknown items in `rank`, have none."""

    item_id: str
    title: str | None
    score: float | None
    source: Evidence | Literal["unknown", "pinned"]
    attributes: NotRequired[dict[str, Value]]
    because: NotRequired[Because]
    predicted_rating: NotRequired[float]
    reasons: NotRequired[list[Signal]]


class ItemList(TypedDict):
    """`next_cursor` is null when no page can follow."""

    items: list[Entry]
    model_id: int | None
    next_cursor: str | None


class UserItems(TypedDict):
    user_id: str
    items: list[Entry]
    next_cursor: str | None


class ItemLists(TypedDict):
    lists: list[UserItems]
    model_id: int | None


class SimilarUser(TypedDict):
    user_id: str
    score: float
    source: Evidence


class SimilarUsers(TypedDict):
    users: list[SimilarUser]
    model_id: int | None


class Prediction(TypedDict):
    """`neighbour_rating` is the positive-K estimate alone, and null without neighbours."""

    user_id: str
    item_id: str
    rating: float
    neighbour_rating: float | None
    confidence: float
    source: Evidence
    user_neighbours: int
    item_neighbours: int


class OnePrediction(Prediction):
    model_id: int | None


class PredictionList(TypedDict):
    predictions: list[Prediction]
    model_id: int | None


class Diagnosis(TypedDict):
    """`position` counts from 1. `cutoff` is the score of the list's last item."""

    user_id: str
    item_id: str
    verdict: Verdict
    detail: str
    position: int | None
    score: float | None
    cutoff: float | None
    reasons: list[Signal]
    model_id: int | None
