"""A request for a list. It is built once, from a query, a body or a command's options, and passed whole."""

from typing import Any, Literal

from pydantic import Field

from tastegraph.serving.options import CommandOptions, Controls, PersonalOptions, PopularOptions
from tastegraph.serving.visitor import Visitor

ListKind = Literal["recommendations", "rank", "similar", "together", "popular", "trending"]


class ListRequest(Visitor, PersonalOptions, PopularOptions):
    """Which list, for whom, and with every option; one that its kind does not take stays at its default.

    What it says of a visitor adds to what is stored of `user_id`. `item_ids` is the page's item, or a basket.
    """

    kind: ListKind = "recommendations"
    candidates: list[str] = Field(default_factory=list, description="The items that `rank` puts in order.")
    nameable: tuple[str, ...] | None = Field(None, description="The attributes that `because` may name; None for any.")

    def but(self, **changes: Any) -> ListRequest:
        return self.model_copy(update=changes)


def request_of_command(options: CommandOptions, user_id: str | None = None) -> ListRequest:
    return request_for(options.kind, options, user_id=user_id, item_ids=list(options.item_ids))


def request_for(kind: ListKind, options: Controls, **context: Any) -> ListRequest:
    """Nothing is validated again: `options` has been, and `context` is what the caller adds, such as a path's id."""
    return _BLANK.model_copy(update=vars(options) | context | {"kind": kind})


_BLANK = ListRequest()
