"""A hint to the processor. Scoring reads hundreds of scattered rows, and would otherwise wait for each in turn."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tastegraph.sparse.rows import Array

LINE = 16  # four-byte cells in a line of the cache


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cells = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(cells, [arguments[1]]), cgutils.voidptr_t)
        hint = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        # To be read, kept in every cache, and data rather than code.
        flags = map(cgutils.int32_t, (0, 3, 1))
        builder.call(cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0"), [address, *flags])

    return types.void(array, types.int64), generate


# Start loading the cell at this place of a contiguous array, counted flat. A place outside it does no harm.
prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)
