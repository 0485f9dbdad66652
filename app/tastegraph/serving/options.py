"""Every option that a caller may give a list, declared once.

An option is a field of the class for the lists that take it. The routes, the OpenAPI schema, the command line and the
dashboard's playground all read these classes.
"""

from typing import Annotated, Literal, get_origin

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

from tastegraph.store.records import MAX_BATCH

MAX_LIST = 1_000
MAX_RULES = 50

Rule = Annotated[str, Field(min_length=1, max_length=4_000)]
Rules = Annotated[tuple[Rule, ...], Field(max_length=MAX_RULES)]


class ListOptions(BaseModel):
    """The controls that every list takes."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    n: int = Field(10, ge=1, le=MAX_LIST, description="How many items.")
    where: Rules = Field(
        (),
        description="Keep the items that pass every filter: `genres:Comedy`, any of `genres:Comedy|Drama`, none of "
        "`-genres:Horror|War`, a range `year:1990..1999`, `price:..20`, `added:2025-03-01..` or `added:-30d..`, "
        "a tag `tag:funny`. A backslash makes the next character plain text.",
    )
    exclude: tuple[str, ...] = Field((), max_length=MAX_BATCH, description="Item ids to leave out.")
    boost: Rules = Field(
        (), description="A filter and a factor: `genres:Comedy^2` doubles the odds of comedies, `^0.5` halves them."
    )
    cap: Rules = Field((), description="`brand:2` allows at most two items of any one brand on a page.")
    repeats: bool = Field(False, description="Allow items that the user has already seen.")
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")


class PersonalOptions(ListOptions):
    """For a list that is scored for one user or visitor."""

    horizon: Literal["soon", "next"] = Field(
        "soon", description="`next` ranks for the very next pick, not the coming ones."
    )
    predict: bool = Field(False, description="Add each item's `predicted_rating`.")
    explain: bool = Field(False, description="Add the `reasons` behind each score.")


class RankOptions(PersonalOptions):
    """The caller chose the items, so by default all of them come back, seen or not."""

    n: int = Field(MAX_BATCH, ge=1, le=MAX_BATCH, description="How many items; all by default.")
    repeats: bool = Field(True, description="Keep items that the user has already seen.")


class SharedOptions(ListOptions):
    """For a list that is the same for everyone: similar, popular, trending."""

    user_id: str | None = Field(None, description="Leave out what this user has already seen.")


class TogetherOptions(SharedOptions):
    type: str | None = Field(None, description="Count only events of this type; by default, all favourable feedback.")


# What a person can set by hand. A cursor comes from an earlier answer.
SETTABLE = {name: field for name, field in PersonalOptions.model_fields.items() if name != "cursor"}


def is_repeatable(field: FieldInfo) -> bool:
    """Whether a query string or a command may give it several times."""
    return get_origin(field.annotation) is tuple
