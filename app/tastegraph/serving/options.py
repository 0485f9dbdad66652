"""Every option that a caller may give a list, declared once.

An option is a field of the class for the lists that take it. The routes, the OpenAPI schema, the command line and the
dashboard's playground all read these classes.
"""

from typing import Annotated, Literal, Self, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from tastegraph.store.records import MAX_BATCH

MAX_LIST = 1_000
MAX_RULES = 50
MAX_DAYS = 3_650

Rule = Annotated[str, Field(min_length=1, max_length=4_000)]
Rules = Annotated[tuple[Rule, ...], Field(max_length=MAX_RULES)]


def _split_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.strip() for name in names for part in name.split(","))


def _check_repeats(value: object) -> object:
    """One plain error, where the union would give one for each of its members."""
    if isinstance(value, str) and value.lower() not in ("only", "true", "false", "1", "0", "yes", "no", "on", "off"):
        raise ValueError("give true, false or only")
    return value


Repeats = Annotated[bool | Literal["only"], BeforeValidator(_check_repeats)]
Horizon = Annotated[
    Literal["soon", "next"], Field(description="`next` ranks for the very next pick, not the coming ones.")
]
EventType = Annotated[
    str | None, Field(description="Count only events of this type; by default, all favourable feedback.")
]
Days = Annotated[
    int | None, Field(ge=1, le=MAX_DAYS, description="Count only this many days, back from the latest activity.")
]


class Controls(BaseModel):
    """What every list and every placement takes."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    n: int = Field(10, ge=1, le=MAX_LIST, description="How many items.")
    where: Rules = Field(
        (),
        description="Keep the items that pass every filter: `genres:Comedy`, any of `genres:Comedy|Drama`, none of "
        "`-genres:Horror|War`, a range `year:1990..1999`, `price:..20`, `added:2025-03-01..` or `added:-30d..`, "
        "a tag `tag:funny`, the page's item's or the user's value `brand:$item`, `size:$user`. "
        "A backslash makes the next character plain text.",
    )
    exclude: tuple[str, ...] = Field((), max_length=MAX_BATCH, description="Item ids to leave out.")
    boost: Rules = Field(
        (), description="A filter and a factor: `genres:Comedy^2` doubles the odds of comedies, `^0.5` halves them."
    )
    cap: Rules = Field((), description="`brand:2` allows at most two items of any one brand on a page.")
    repeats: Repeats = Field(
        False, description="`true` allows items that the user has already seen; `only` lists what they took before."
    )
    fields: Annotated[Rules, AfterValidator(_split_names)] = Field(
        (), description="Attributes to return with each item, such as `price`."
    )
    group: Rule | None = Field(
        None, description="Items that share this attribute are variants of one, and only the best is listed."
    )
    because: bool = Field(False, description="Add to each item one cause that is fit to show a shopper.")


class PlacementOptions(Controls):
    horizon: Horizon = "soon"
    predict: bool = Field(False, description="Add each item's `predicted_rating`.")
    type: EventType = None
    days: Days = None


class ListOptions(Controls):
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")


class PersonalOptions(ListOptions):
    """For a list that is scored for one user or visitor."""

    horizon: Horizon = "soon"
    predict: bool = Field(False, description="Add each item's `predicted_rating`.")
    explain: bool = Field(False, description="Add the `reasons` behind each score.")


class RankOptions(PersonalOptions):
    """The caller chose the items, so by default all of them come back, seen or not."""

    n: int = Field(MAX_BATCH, ge=1, le=MAX_BATCH, description="How many items; all by default.")
    repeats: Repeats = Field(True, description="Keep items that the user has already seen.")


class SharedOptions(ListOptions):
    """For a list that is the same for everyone: similar, popular, trending."""

    user_id: str | None = Field(None, description="Leave out what this user has already seen.")


class TogetherOptions(SharedOptions):
    type: EventType = None


class PopularOptions(TogetherOptions):
    days: Days = None


class CommandOptions(PersonalOptions):
    """A command has no route to name its list or its item."""

    kind: Literal["recommendations", "similar", "together", "popular", "trending"] = Field(
        "recommendations", description="Which list."
    )
    item_ids: tuple[str, ...] = Field((), description="The page's item. Repeat it for a basket.")
    type: EventType = None
    days: Days = None

    @model_validator(mode="after")
    def _suits_the_list(self) -> Self:
        if self.kind in ("similar", "together") and not self.item_ids:
            raise ValueError(f"--list {self.kind} needs an --item")
        if self.kind not in ("popular", "trending") and (self.days or (self.type and self.kind != "together")):
            raise ValueError("--type and --days are for --list popular or trending")
        return self


# What a person can set by hand. A cursor comes from an earlier answer.
SETTABLE = {name: field for name, field in PersonalOptions.model_fields.items() if name != "cursor"}


def is_repeatable(field: FieldInfo) -> bool:
    """Whether a query string or a command may give it several times."""
    return get_origin(field.annotation) is tuple
