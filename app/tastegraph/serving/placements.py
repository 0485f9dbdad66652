"""What a placement is, and the checks that it passes when it is saved."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from math import inf
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, model_validator
from sqlalchemy import Connection

from tastegraph.errors import InvalidInputError
from tastegraph.serving.checks import check_condition, check_saved_options
from tastegraph.serving.live import Live
from tastegraph.serving.options import MAX_LIST, MAX_RULES, PlacementOptions, Rule
from tastegraph.serving.request import request_for
from tastegraph.serving.rules import as_time, day_of
from tastegraph.store.placements import MAX_PLACEMENTS, Definition, no_placement, read_placements
from tastegraph.store.records import Id, Record
from tastegraph.store.results.ab_tests import read_tests
from tastegraph.store.signing import HASHES, keyed_hash

ACTIONS = ("pin", "where", "boost", "cap")

Filler = Literal["recommendations", "similar", "together", "popular", "trending"]
PlacementName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


def _check_moment(text: str) -> str:
    if as_time(text) is None:
        raise ValueError("give a date such as 2027-02-01, or a time such as 2027-02-01T09:00+01:00")
    return text


Moment = Annotated[str, AfterValidator(_check_moment)]


class PlacementRule(Record):
    """Pins an item, or adds one filter, boost or cap. It applies between its dates, to users who pass `when`."""

    model_config = ConfigDict(serialize_by_alias=True)

    pin: Id | None = None
    place: int | None = Field(None, ge=1, le=MAX_LIST, description="Of the pin, from 1. By default, the first free.")
    where: Rule | None = None
    boost: Rule | None = None
    cap: Rule | None = None
    when: Rule | None = Field(None, description="A filter on the user's attributes, such as `country:DE`.")
    start: Moment | None = Field(None, alias="from")
    until: Moment | None = Field(None, description="A date alone includes all of that day, in UTC.")

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(getattr(self, action) is not None for action in ACTIONS) != 1:
            raise ValueError("a rule has exactly one of pin, where, boost and cap; write a rule for each")
        if self.place is not None and self.pin is None:
            raise ValueError("only a pin has a place")
        if self.period[0] > self.period[1]:
            raise ValueError("until is before from; put the earlier date in from")
        return self

    @cached_property
    def period(self) -> tuple[float, float]:
        """In seconds since 1970; both ends count."""
        start, end = as_time(self.start or ""), day.high if (day := day_of(self.until or "")) else None
        end = as_time(self.until or "") if end is None else end
        return -inf if start is None else start, inf if end is None else end

    @cached_property
    def action(self) -> tuple[str, str]:
        """Such as ("boost", "brand:Acme^2")."""
        return next((action, text) for action in ACTIONS if (text := getattr(self, action)) is not None)


class Placement(Record):
    """What one spot on a site shows."""

    list: Literal[Filler, "none"] = "recommendations"
    options: PlacementOptions = PlacementOptions()
    rules: tuple[PlacementRule, ...] = Field((), max_length=MAX_RULES)
    fill: Filler | None = Field(None, description="The list that tops up a row which comes up short.")
    public: StrictBool = Field(False, description="Whether browsers may ask for it.")

    def definition(self) -> Definition:
        """As it is stored and exported: with only the options that were given."""
        return {
            "list": self.list,
            "options": self.options.model_dump(mode="json", exclude_unset=True),
            "rules": [rule.model_dump(mode="json", exclude_none=True) for rule in self.rules],
            "fill": self.fill,
            "public": self.public,
        }


class NamedPlacement(Placement):
    """As in a file of placements. `version` and `updated_at` are ignored when it is saved."""

    name: PlacementName
    version: int | None = None
    updated_at: datetime | None = None


class PlacementFile(Record):
    placements: list[NamedPlacement] = Field(max_length=MAX_PLACEMENTS)


class Spot(NamedTuple):
    """A placement as one row of a page shows it. In an A/B test, `placement` is as the user's arm has it."""

    name: str
    version: int
    placement: Placement
    updated_at: datetime | None = None
    arm: str | None = None
    split: Split | None = None  # while a test runs

    def forms(self) -> list[Placement]:
        """All that a user may get: the placement, and each arm of its running test."""
        return [spot.placement for spot in (self, *(self.split.arms if self.split else ()))]

    def described(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.placement.definition(),
            "version": self.version,
            "updated_at": self.updated_at,
        }


class Split(NamedTuple):
    """A running test's division of users."""

    test_id: int
    arms: list[Spot]
    bounds: list[float]  # where each arm's hashes end, but the last's

    def arm_of(self, secret: str, user_id: str) -> int:
        """Nothing is looked up, so every replica agrees. The test's id makes tests independent of one another."""
        return bisect(self.bounds, keyed_hash(secret, f"{self.test_id}\n{user_id}"))


class Spots(dict[str, Spot]):
    """The placements in force, by name."""

    def __missing__(self, name: str) -> Spot:
        raise no_placement(name)


def read_spots(connection: Connection) -> Spots:
    spots = Spots(
        (name, Spot(name, stored.version, Placement.model_validate(stored.definition), stored.created_at))
        for name, stored in read_placements(connection).items()
    )
    for test in read_tests(connection, only_running=True):
        spot = spots[test.placement]
        arms = [
            spot._replace(placement=Placement.model_validate(arm["placement"]), arm=arm["arm"]) for arm in test.arms
        ]
        bounds = list(accumulate(arm["share"] * HASHES for arm in test.arms[:-1]))
        spots[test.placement] = spot._replace(split=Split(test.id, arms, bounds))
    return spots


def check_placement(live: Live, placement: Placement, prefix: str = "", stored: Spot | None = None) -> None:
    """Refuse slips now, since a stored placement is served whatever becomes of the catalogue.

    `prefix` is the placement's place in a larger body, for the error. What the `stored` version has is let through.
    """
    options, kinds = placement.options, {placement.list, placement.fill}
    before = stored.placement if stored else Placement()
    fresh = {
        name: [text for text in getattr(options, name) if text not in getattr(before.options, name)]
        for name in ("where", "boost")
    }
    with _at(f"{prefix}options."):
        check_saved_options(live, request_for("recommendations", options, **fresh))
        if options.days is not None and not kinds & {"popular", "trending", "none"}:
            raise InvalidInputError("days: only popular and trending lists have a period. Leave it out.")
        if options.type is not None and not kinds & {"popular", "trending", "together", "none"}:
            raise InvalidInputError("type: only popular, trending and together lists count one type. Leave it out.")
    for number, rule in enumerate(placement.rules):
        with _at(f"{prefix}rules[{number}]."):
            action, text = rule.action
            if action != "pin" and all(old.action != rule.action for old in before.rules):
                check_saved_options(live, request_for("recommendations", PlacementOptions(), **{action: (text,)}))
            if rule.when is not None and all(old.when != rule.when for old in before.rules):
                check_condition(live, rule.when)
            if (rule.place or 1) > options.n:
                raise InvalidInputError(f"place: the row has only {options.n} places. Lower it, or raise options.n.")


def checked_definitions(live: Live, spots: Mapping[str, Spot], file: list[NamedPlacement]) -> dict[str, Definition]:
    """By name."""
    definitions: dict[str, Definition] = {}
    for number, placement in enumerate(file):
        if placement.name in definitions:
            raise InvalidInputError(f"placements[{number}].name: {placement.name!r} comes twice. Keep one.")
        definitions[placement.name] = placement.definition()
        check_placement(live, placement, f"placements[{number}].", spots.get(placement.name))
    return definitions


def warnings_for(live: Live, placement: Placement) -> list[str]:
    """An item may be pinned before it is in the catalogue, so an unknown one is no error."""
    return [
        f"rules[{number}].pin: there is no item {rule.pin!r}. The pin is passed over until there is."
        for number, rule in enumerate(placement.rules)
        if rule.pin is not None and rule.pin not in live.catalogue.names.keys
    ]


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{place}{error}") from None
