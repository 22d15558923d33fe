"""Eight float64 lanes as one value in a kernel, and the atomics that threads meet on.

LLVM will not vectorise a loop that tracks two maxima, and its remainder loops dominate on short
rows. These are its portable vector operations: one register each with AVX-512, several elsewhere.
None reorders arithmetic, so the width of the registers never shows in a result.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

LANES = 8

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *operands)` into a kernel function; arrays arrive as pointers."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = []
            for kind, value in zip(signature.args, values, strict=True):
                if isinstance(kind, types.Array):
                    assert kind.layout == "C"
                    value = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int64)
                operands.append(value)
            value = emit(builder, *operands)
            return context.get_dummy_value() if result is types.void else value

        typers = (
            lambda _, a: (result(a), generate),
            lambda _, a, b: (result(a, b), generate),
            lambda _, a, b, c: (result(a, b, c), generate),
            lambda _, a, b, c, d: (result(a, b, c, d), generate),
        )
        return intrinsic(typers[emit.__code__.co_argcount - 2])

    return define


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(order))(order))


def _spread(builder: Any, value: Any, width: int = LANES) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, _I32(0))
    return _shuffle(builder, first, [0] * width)


def _at(builder: Any, array: Any, index: Any, width: int = LANES) -> Any:
    kind = ir.VectorType(array.type.pointee, width)
    return builder.bitcast(builder.gep(array, [index]), kind.as_pointer())


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _lanewise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """A function of two operands, each a vector or a float64 that stands for all lanes."""
    return _operation(_lanes)(lambda b, x, y: emit(b, _spread(b, x), _spread(b, y)))


def _across(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """A function that folds the lanes of one vector into a float64."""

    def fold(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            partner = _shuffle(builder, vector, [lane ^ step for lane in range(LANES)])
            vector = emit(builder, vector, partner)
        return builder.extract_element(vector, _I32(0))

    return _operation(types.float64)(fold)


def _arithmetic(symbol: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    apply = _lanewise(emit)

    def operate(a, b):  # type: ignore[no-untyped-def]
        return apply(a, b)

    # The linker knows cached code by name. Those of one name differ only by a per-process count.
    operate.__qualname__ = f"lanes_{symbol.__name__}"
    overload(symbol)(lambda a, b: operate if _lanes in (a, b) else None)


_arithmetic(operator.add, ir.IRBuilder.fadd)
_arithmetic(operator.sub, ir.IRBuilder.fsub)
_arithmetic(operator.mul, ir.IRBuilder.fmul)
maximum, minimum = _lanewise(_larger), _lanewise(_smaller)
largest, summed = _across(_larger), _across(ir.IRBuilder.fadd)
spread = _operation(_lanes)(lambda builder, value: _spread(builder, value))


@_operation(_lanes)
def minus_square(builder: Any, total: Any, gaps: Any) -> Any:
    """`total - gaps * gaps`, rounded once on processors that can fuse the two."""
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    function = get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f64")
    return builder.call(function, [builder.fneg(gaps), gaps, total])


@_operation(_lanes)
def load(builder: Any, array: Any, index: Any) -> Any:
    """`array[index : index + 8]`, widened if the array is float32."""
    vector = builder.load(_at(builder, array, index), align=1)
    return vector if vector.type == _VECTOR else builder.fpext(vector, _VECTOR)


@_operation(types.void)
def store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _at(builder, array, index), align=1)


@_operation(types.void)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start loading the cache line of `array[index]`, which need not exist."""
    address = builder.bitcast(builder.gep(array, [index]), ir.IntType(8).as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])


def _addresses(builder: Any, table: Any, columns: Any, index: Any) -> list[Any]:
    places = [builder.gep(columns, [builder.add(index, _I64(lane))]) for lane in range(LANES)]
    return [builder.gep(table, [builder.zext(builder.load(at), _I64)]) for at in places]


@_operation(_lanes)
def gather(builder: Any, table: Any, columns: Any, index: Any) -> Any:
    """`table[columns[index : index + 8]]`, by plain loads, which beat gather instructions."""
    vector = _VECTOR(None)
    for lane, address in enumerate(_addresses(builder, table, columns, index)):
        vector = builder.insert_element(vector, builder.load(address), _I32(lane))
    return vector


@_operation(types.void)
def scatter_add(builder: Any, table: Any, columns: Any, index: Any, vector: Any) -> None:
    """`table[columns[index : index + 8]] += vector`, lane by lane."""
    for lane, address in enumerate(_addresses(builder, table, columns, index)):
        value = builder.extract_element(vector, _I32(lane))
        builder.store(builder.fadd(builder.load(address), value), address)


@_operation(_lanes)
def where_at_least(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    a, b, then, otherwise = (_spread(builder, x) for x in (a, b, then, otherwise))
    return builder.select(builder.fcmp_ordered(">=", a, b), then, otherwise)


@_operation(types.boolean)
def any_above(builder: Any, vector: Any, level: Any) -> Any:
    above = builder.fcmp_ordered(">", vector, _spread(builder, level))
    bits = builder.bitcast(above, ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@_operation(types.float64)
def runner_up(builder: Any, first: Any, second: Any) -> Any:
    """The second largest value overall, given each lane's largest and second largest."""
    for step in (4, 2, 1):
        order = [lane ^ step for lane in range(LANES)]
        rival = _shuffle(builder, first, order)
        second = _larger(builder, second, _shuffle(builder, second, order))
        second = _larger(builder, second, _smaller(builder, first, rival))
        first = _larger(builder, first, rival)
    return builder.extract_element(second, _I32(0))


@_operation(types.int64)
def bits_at_least(builder: Any, array: Any, index: Any, level: Any) -> Any:
    """Bit `j` says whether `array[index + j] >= level`, for 64 items of the level's type."""
    values = builder.load(_at(builder, array, index, 64), align=1)
    return builder.bitcast(builder.fcmp_ordered(">=", values, _spread(builder, level, 64)), _I64)


@_operation(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(types.int64)
def highest_bit(builder: Any, bits: Any) -> Any:
    return builder.sub(_I64(63), builder.ctlz(bits, ir.IntType(1)(0)))


@_operation(types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_operation(types.int64)
def atomic_read(builder: Any, array: Any, index: Any) -> Any:
    return builder.load_atomic(builder.gep(array, [index]), "seq_cst", 8)


@_operation(types.int64)
def atomic_add(builder: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 and return what it held before."""
    return builder.atomic_rmw("add", builder.gep(array, [index]), amount, "seq_cst")


@_operation(types.boolean)
def atomic_claim(builder: Any, array: Any, index: Any, expected: Any) -> Any:
    """Add one to an int64 if it still holds `expected`; say whether it did."""
    following = builder.add(expected, _I64(1))
    result = builder.cmpxchg(builder.gep(array, [index]), expected, following, "seq_cst")
    return builder.extract_value(result, 1)
