"""The immutable result of training."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import with_config

from tastegraph.model.features import Vocabulary
from tastegraph.model.lists.tables import ListTables
from tastegraph.model.neighbourhood import Neighbourhood
from tastegraph.model.parameters import Method
from tastegraph.model.ratings.predictor import RatingModel
from tastegraph.sparse.rows import Array


@with_config(arbitrary_types_allowed=True)
@dataclass(frozen=True)
class Model:
    method: Method
    vocabulary: Vocabulary
    neighbourhood: Neighbourhood
    lists: ListTables
    ratings: RatingModel | None  # None when there are only events
    list_weights: dict[str, Array] = field(default_factory=dict)  # by signal; one without any keeps its first ones
    report: dict[str, Any] = field(default_factory=dict)
    objection: str | None = None  # why this version must not replace one that is serving
