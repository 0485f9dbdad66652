"""Products of float32 vectors of one fixed length, as a few wide instructions.

Numba unrolls such a short loop into one instruction a number, and a loop of unknown length pays as much to set up.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

RANK = 32
_FLOAT, _WHOLE = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, RANK)


def _dot(_: Any, vector: Any, matrix: Any, row: Any, first: Any) -> Any:
    """dot_at(vector, matrix, row, first) is  vector @ matrix[row, first : first + RANK]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        own, other = (builder.load(at, align=4) for at in _pointers(context, builder, signature, values))
        kind = ir.FunctionType(_FLOAT, [_FLOAT, _VECTOR])
        total = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{RANK}f32")
        return builder.call(total, [_FLOAT(0), builder.fmul(own, other)], fastmath=("reassoc", "nsz"))

    return types.float32(vector, matrix, types.intp, types.intp), build


def _add(_: Any, vector: Any, matrix: Any, row: Any, first: Any, factor: Any) -> Any:
    """add_at(vector, matrix, row, first, factor) is  vector += factor * matrix[row, first : first + RANK]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        own, other = _pointers(context, builder, signature, values)
        one = builder.insert_element(_VECTOR(None), values[4], _WHOLE(0))
        factors = builder.shuffle_vector(one, one, ir.VectorType(_WHOLE, RANK)(None))
        scaled = builder.fmul(factors, builder.load(other, align=4))
        builder.store(builder.fadd(builder.load(own, align=4), scaled), own, align=4)

    return types.void(vector, matrix, types.intp, types.intp, types.float32), build


def _pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    vector, matrix = (context.make_array(signature.args[n])(context, builder, values[n]) for n in range(2))
    cell = cgutils.get_item_pointer(context, builder, signature.args[1], matrix, values[2:4])
    return [builder.bitcast(pointer, _VECTOR.as_pointer()) for pointer in (vector.data, cell)]


dot_at, add_at = intrinsic(_dot), intrinsic(_add)
