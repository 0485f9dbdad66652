"""The layout of a stored model. Kernels do not check bounds, so raise the number, with a migration, when it changes."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from tastegraph.model.model import Model
from tastegraph.model.packing import join_arrays, split_arrays
from tastegraph.sparse.rows import Array

FORMAT = 2


def pack(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    arrays: dict[str, Array] = {}
    return split_arrays(model, arrays), arrays


def unpack(info: dict[str, Any], arrays: Mapping[str, Array]) -> Model:
    """The arrays are not copied, so they may be memory-mapped."""
    return TypeAdapter(Model).validate_python(join_arrays(info, arrays))
