"""Vector arithmetic for numba kernels.

A loop over the ten or forty columns of a thin factor is too short for LLVM to vectorise well. These
intrinsics state the vector operations outright, and LLVM lowers them to whatever the processor has.
Nothing here checks bounds.

With the kernels as plain numba loops, `multiply` takes 1.5 to 2 times as long. Whole penalised completions, with
the best plain loops tried, take this much more CPU time (medians of five interleaved runs, one thread of an AMD EPYC
with AVX2, numba 0.68):

    synthetic 300 × 300    15%        FilmTrust    16%        MovieTweetings    21%
    synthetic 1000 × 1000  24%        InstEval     21%        Jester            25%

The best were unrolled over four entries. Compiling for each width was slower than plain loops.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

_FAST = ("contract", "reassoc")
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"lrmodel_vector({dtype}, {lanes})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.type.as_pointer())


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, lanes: Any) -> Any:
    """A constant number of zeros, at the precision of `array`."""

    def emit(context: Any, _builder: Any, signature: Any, _args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _Vector(array.dtype, lanes.literal_value)(array, lanes), emit


@intrinsic
def load(_: Any, like: Any, array: Any, offset: Any) -> Any:
    """As many lanes as `like` has, from `offset` items into a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[1], args[2], args[0]), align=4)

    return like(like, array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write the lanes that start `offset` items into a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """`value` in as many lanes as `like` has."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.insert_element(args[0], args[1], _INDEX(0))
        return builder.shuffle_vector(first, args[0], ir.Constant(ir.VectorType(_INDEX, like.lanes), None))

    return like(like, like.dtype), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, lane by lane."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fadd(builder.fmul(args[0], args[1], flags=_FAST), args[2], flags=_FAST)

    return a(a, b, c), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        lane = args[0].type.element
        name = f"llvm.vector.reduce.fadd.v{vector.lanes}f{vector.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(lane, [lane, args[0].type]), name)
        return builder.call(reduce, [lane(-0.0), args[0]], fastmath=_FAST)

    return vector.dtype(vector), emit
