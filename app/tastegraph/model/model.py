"""The immutable result of training."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, with_config

from tastegraph.model.features import Vocabulary
from tastegraph.model.lists.signals import Blend, ListParts
from tastegraph.model.neighbourhood import Neighbourhood
from tastegraph.model.packing import join_arrays, split_arrays
from tastegraph.model.parameters import Method
from tastegraph.model.ratings.predictor import RatingModel
from tastegraph.sparse.rows import Array


@with_config(arbitrary_types_allowed=True)
@dataclass(frozen=True)
class Model:
    method: Method
    vocabulary: Vocabulary
    neighbourhood: Neighbourhood
    lists: ListParts
    list_blend: Blend
    ratings: RatingModel | None  # None when there are only events
    report: dict[str, Any]
    objection: str | None = None  # why this version must not replace one that is serving

    @property
    def has_ratings(self) -> bool:
        return self.ratings is not None


def pack(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    arrays: dict[str, Array] = {}
    return split_arrays(model, arrays), arrays


def unpack(info: dict[str, Any], arrays: Mapping[str, Array]) -> Model:
    """The arrays are not copied, so they may be memory-mapped."""
    return TypeAdapter(Model).validate_python(join_arrays(info, arrays))
