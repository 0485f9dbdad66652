"""What can be set about the neighbourhood, and what each method sets."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tastegraph.errors import InvalidInputError

Method = Literal["default", "spgraph", "rit-ua"]
Measure = Literal["pearson", "adjusted-cosine", "cosine", "ri", "pip", "nhsm"]

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1_000)]
RowLength = Annotated[int, Field(ge=1, le=10_000)]
SampleSize = Annotated[int, Field(ge=1, le=1_000_000)]


class Parameters(BaseModel):
    """The defaults are the first paper's, with caps where it has none."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    centre: Literal["user-mean", "baseline"] = "user-mean"
    """What a rating is compared with: its user's mean, or the overall mean plus user and item biases."""
    user_measure: Measure = "pearson"
    """The similarity between users."""
    item_measure: Literal["pearson", "cosine"] = "pearson"
    """The similarity between items."""
    shrinkage: Weight = 50
    """A similarity from n shared ratings is multiplied by n / (n + shrinkage)."""
    forgetting: Share = 0.005
    """How fast, per day between them, two ratings stop counting as alike in RI."""
    alpha: Share = 1
    """Feedback's share of a similarity; the rest comes from the attributes that agree."""
    forest: bool = False
    """Weigh the attributes by a random forest instead of equally."""

    similarity_weight: Weight = 1
    """The weight of the user-user, item-item and tag-tag edges."""
    ri_weight: Weight = 0
    """The weight of RI as a second user-user edge."""
    link_weight: Weight = 0
    """The weight of the item-item edges of sequence, audience and description together."""
    like_weight: Weight = 1
    """The weight of the user-item edges."""
    tag_weight: Weight = 1
    """The weight of the user-tag and item-tag edges."""
    attribute_weight: Weight = 1
    """The weight of the user-property and item-property edges."""
    restart: Annotated[float, Field(ge=0.01, le=0.99)] = 0.8
    """The chance that a walk returns to its start at each step."""
    steps: Annotated[int, Field(ge=1, le=8)] = 3
    """The longest walk; 1 turns propagation off."""
    threshold: Share = 0.4
    """A neighbour is at least this share as similar as the best one."""
    relative: bool = True
    """The best neighbour has similarity 1, instead of the best similarity found before propagation."""

    order: Literal["anti-centrality", "reversed", "random"] = "anti-centrality"
    """The order in which users are filled."""
    filled_cells: Annotated[int, Field(ge=0, le=10_000)] = 500
    """The most cells filled for one user; 0 turns the fill off."""
    filled_weight: Annotated[float, Field(gt=0, le=1)] = 0.1
    """What a filled cell counts for beside a real rating."""
    theta: Share = 0.9
    """The preference for the user-based estimate over the item-based one."""
    squared: bool = False
    """Weigh neighbours by the square of their similarity."""
    damping: Weight = 0
    """Added to the sum of weights, which draws a weakly supported estimate toward the expected rating."""
    top_k: RowLength | None = None
    """Use only the best so many of the neighbours that have a value."""

    user_neighbours: RowLength = 500
    """The most neighbours kept for a user."""
    item_neighbours: RowLength = 500
    """The most neighbours kept for an item."""
    hub_members: SampleSize = 2_000
    """The most raters of one item, or holders of one tag or property, that are followed."""
    history_items: SampleSize = 5_000
    """The most items of one user through which items are compared."""
    walkers: RowLength = 100
    """The most nodes that a walk goes on from after each step."""
    thin_members: Annotated[int, Field(ge=0)] | None = None
    """The most users with under three items, and items with no feedback, that are given neighbours."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """For the forest and the random order."""


PRESETS: dict[Method, dict[str, Any]] = {
    "spgraph": {},
    "rit-ua": {
        "user_measure": "ri",
        "shrinkage": 0,
        "alpha": 0.9,
        "forest": True,
        "steps": 1,
        "threshold": 0,
        "relative": False,
        "filled_cells": 0,
        "theta": 1,
        "top_k": 50,
        "user_neighbours": 1_000,
        "item_neighbours": 200,
        "hub_members": 5_000,
    },
    "default": {
        "centre": "baseline",
        "shrinkage": 100,
        "forest": True,
        "ri_weight": 0.5,
        "link_weight": 1,
        "like_weight": 0.3,
        "tag_weight": 0.5,
        "attribute_weight": 0.5,
        "steps": 2,
        "threshold": 0.1,
        "relative": False,
        "filled_cells": 40,
        "theta": 0.4,
        "squared": True,
        "damping": 0.03,
        "user_neighbours": 100,
        "item_neighbours": 200,
        "hub_members": 300,
        "history_items": 1_000,
        "walkers": 64,
        "thin_members": 10_000,
    },
}


def parameters_for(method: Method, overrides: Mapping[str, Any] | None = None) -> Parameters:
    if method not in PRESETS:
        raise InvalidInputError(f"There is no method {method!r}. Choose one of: {', '.join(PRESETS)}.")
    if unknown := sorted(set(overrides or {}) - set(Parameters.model_fields)):
        raise InvalidInputError(f"There is no parameter {unknown[0]!r}. Use: {', '.join(Parameters.model_fields)}.")
    try:
        return Parameters.model_validate({**PRESETS[method], **(overrides or {})})
    except ValidationError as error:
        faults = (f"Parameter {fault['loc'][0]}: {fault['msg']}." for fault in error.errors())
        raise InvalidInputError(" ".join(faults)) from None
