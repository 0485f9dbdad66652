"""A tree of dataclasses as JSON plus named arrays, and back. Nothing is pickled."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tastegraph.sparse.rows import Array

ARRAY = "$array"


def split_arrays(value: Any, arrays: dict[str, Array], path: str = "") -> Any:
    """`value` as JSON, with each array moved into `arrays` and its name left in its place."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {ARRAY: path}
    if isinstance(value, np.generic):
        return value.item()
    parts = {name: split_arrays(part, arrays, f"{path}.{name}".lstrip(".")) for name, part in _parts(value)}
    if isinstance(value, list | tuple):
        return list(parts.values())
    return parts if isinstance(value, dict) or dataclasses.is_dataclass(value) else value


def join_arrays(value: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(value, list):
        return [join_arrays(part, arrays) for part in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get(ARRAY), str):
        return np.asarray(arrays[value[ARRAY]])
    return {name: join_arrays(part, arrays) for name, part in value.items()}


def _parts(value: Any) -> Iterator[tuple[Any, Any]]:
    if dataclasses.is_dataclass(value):
        yield from ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list | tuple):
        yield from zip(getattr(value, "_fields", range(len(value))), value, strict=True)
