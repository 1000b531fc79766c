"""Two steps that numba cannot make of Python, written as LLVM's instructions. They run on any processor.

numba uses vector units only for long loops, and a point's axes are often few.
A place is a C-contiguous table with a row and a column, and is not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 4


@intrinsic  # type: ignore[untyped-decorator]
def add_offsets(typing: Any, sums: Any, point: Any, center: Any, weight: Any) -> Any:
    """Do `sums += weight * (point - center)` on four columns from each place. Return |point - center|²."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def four(kind: Any, place: Any) -> Any:
            first = _address(context, builder, kind, place)
            lanes = ir.VectorType(context.get_data_type(kind[0].dtype), LANES)
            return builder.bitcast(first, lanes.as_pointer())

        doubles = ir.VectorType(ir.DoubleType(), LANES)
        places = list(map(four, (sums, point, center), values[:3], strict=True))
        before, x, c = (builder.fpext(builder.load(it, align=4), doubles) for it in places)
        offsets, weights = builder.fsub(x, c), doubles(None)
        for lane in range(LANES):
            weights = builder.insert_element(weights, values[3], cgutils.int32_t(lane))
        builder.store(builder.fadd(before, builder.fmul(weights, offsets)), places[0], align=4)
        squares = builder.fmul(offsets, offsets)
        w, x, y, z = (builder.extract_element(squares, cgutils.int32_t(lane)) for lane in range(LANES))
        return builder.fadd(builder.fadd(w, y), builder.fadd(x, z))

    return types.float64(sums, point, center, types.float64), write


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, place: Any) -> Any:
    """Have a place brought to the cache, without waiting. One past the table's end does no harm."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, place, values[0]), cgutils.voidptr_t)
        arguments = [address, *map(cgutils.int32_t, (0, 3, 1))]  # To be read, soon, as data.
        kind = ir.FunctionType(ir.VoidType(), [it.type for it in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), arguments)

    return types.void(place), write


def _address(context: Any, builder: Any, kind: Any, place: Any) -> Any:
    table, *indexes = cgutils.unpack_tuple(builder, place)
    indexes = [context.cast(builder, it, was, types.intp) for it, was in zip(indexes, kind[1:], strict=True)]
    table = context.make_array(kind[0])(context, builder, table)
    return cgutils.get_item_pointer(context, builder, kind[0], table, indexes)
