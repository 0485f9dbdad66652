"""A request for a list. It is built once, from a query, a body or a command's options, and passed whole."""

from typing import Any, Literal

from pydantic import Field

from tastegraph.serving.options import ListOptions, PersonalOptions, TogetherOptions
from tastegraph.serving.visitor import Visitor

ListKind = Literal["recommendations", "rank", "similar", "together", "popular", "trending"]


class ListRequest(Visitor, PersonalOptions, TogetherOptions):
    """Which list, for whom, and with every option; one that its kind does not take stays at its default.

    It is for `user_id` if there is one, and else for the visitor. `item_ids` is the page's item, or a basket.
    """

    kind: ListKind = "recommendations"
    candidates: list[str] = Field(default_factory=list, description="The items that `rank` puts in order.")

    def but(self, **changes: Any) -> ListRequest:
        return self.model_copy(update=changes)


def request_for(kind: ListKind, options: ListOptions, **context: Any) -> ListRequest:
    """Nothing is validated again: `options` has been, and `context` is what the caller adds, such as a path's id."""
    return _BLANK.model_copy(update=vars(options) | context | {"kind": kind})


_BLANK = ListRequest()
