"""The decorators that compile functions with Numba, and the cache that keeps what they compile."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

SOURCE_ROOT = Path(__file__).parents[2]
OWN_IMPORT = re.compile(r"^from (tastegraph\.(?:sparse|graph|model)[\w.]*) import \(?\s*(\w+)", re.MULTILINE)
# Sums may be reordered so that they vectorise, but NaN must keep its meaning: it marks a missing value.
ARITHMETIC = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with Numba, free of the GIL. It is cached on disk, unless no folder can be written."""
    import numba

    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **ARITHMETIC)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
        # Numba stamps a cached kernel with its own file alone, and so misses a changed helper or constant in another.
        # Ours goes in the version, which is compared first: the rest of a stale index may name classes that are gone.
        compiled._cache._cache_file._version += _stamp(Path(function.__code__.co_filename)).hex()
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile into the kernels that call it. With no entry of its own from Python, it compiles far sooner."""
    from numba.extending import register_jitable

    return cast(Function, register_jitable(**ARITHMETIC)(function))


def inner_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that neither makes nor returns an array, so inner loops can call it without counting references."""
    from numba.extending import register_jitable

    return cast(Function, register_jitable(_nrt=False, **ARITHMETIC)(function))


@cache
def _stamp(file: Path) -> bytes:
    """A digest of this file, and of every numerical one that it imports, however indirectly."""
    source = file.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for module, name in OWN_IMPORT.findall(source):
        path = SOURCE_ROOT.joinpath(*module.split("."))
        if (imported := (path / name if path.is_dir() else path).with_suffix(".py")).exists():
            digest.update(_stamp(imported))
    return digest.digest()
