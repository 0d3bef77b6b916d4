"""Vectors of 16 numbers for Numba, which LLVM maps onto AVX-512, AVX2 or NEON registers.

    for c in runs(len(x)):  # c stands for the slice 0:16, then 16:32, …
        y[c] = relu(x[c] * scale[c] + 1)

Rows must be contiguous, and long enough for every run. An operand that is a scalar, or a vector of another
type, takes the type of the first vector. Arithmetic rounds as NumPy's does; only `fma` fuses.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16
I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


class Run(types.Type):
    """The index of 16 consecutive items."""


class Runs(types.SimpleIteratorType):
    """Consecutive runs, from zero up to a limit."""


FLOATS, KEYS, MASK = Vector(types.float32), Vector(types.int64), Vector(types.boolean)
RUN = Run("Run")
RUNS = Runs("Runs", RUN)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


@register_model(Run)
class _RunModel(models.PrimitiveModel):
    def __init__(self, manager: Any, run: Run) -> None:
        super().__init__(manager, run, cgutils.intp_t)


@register_model(Runs)
class _RunsModel(models.StructModel):
    def __init__(self, manager: Any, runs: Runs) -> None:
        super().__init__(manager, runs, [("next", types.EphemeralPointer(types.intp)), ("stop", types.intp)])


# Helpers that write LLVM code


def broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, LANES)(None)
    return builder.shuffle_vector(
        builder.insert_element(empty, scalar, I32(0)), empty, ir.VectorType(I32, LANES)(None)
    )


def call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _convert(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if not isinstance(kind, Vector):
        return broadcast(builder, context.cast(builder, value, kind, vector.dtype))
    widen = builder.fpext if vector.dtype in types.real_domain else builder.sext
    return value if kind == vector else widen(value, context.get_value_type(vector))


def _first_vector(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = _first_vector(kinds)
    return [
        _convert(context, builder, value, kind, vector) for kind, value in zip(kinds, values, strict=True)
    ]


def _compare(builder: Any, how: str, a: Any, b: Any) -> Any:
    whole = isinstance(a.type.element, ir.IntType)
    return builder.icmp_signed(how, a, b) if whole else builder.fcmp_ordered(how, a, b)


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", ir.VectorType(I32, LANES)(list(range(LANES))), broadcast(builder, count))


def _address(context: Any, builder: Any, kind: Any, row: Any, run: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, row).data, [run])
    return builder.bitcast(first, context.get_value_type(Vector(kind.dtype)).as_pointer())


def _declare(function: Any, result_of: Callable[..., Any]) -> None:
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            result = result_of(*kinds)
            return result and result(*kinds)

    infer_global(function)(Template)


# Indexing


@intrinsic
def run_at(typing: Any, start: Any) -> Any:
    """The run `start : start + 16`."""
    return RUN(types.intp), lambda context, builder, signature, values: values[0]


@intrinsic
def runs(typing: Any, stop: Any) -> Any:
    """The runs that cover `0 : stop`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        state = context.make_helper(builder, RUNS)
        state.next, state.stop = cgutils.alloca_once_value(builder, cgutils.intp_t(0)), values[0]
        return state._getvalue()

    return RUNS(types.intp), emit


@lower_builtin("iternext", Runs)
@iternext_impl(RefType.UNTRACKED)
def _next_run(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    state = context.make_helper(builder, RUNS, values[0])
    start = builder.load(state.next)
    result.set_valid(builder.icmp_signed("<", start, state.stop))
    result.yield_(start)
    builder.store(builder.add(start, start.type(LANES)), state.next)


@lower_builtin(operator.getitem, types.Array, Run)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature.args[0], *values), align=4)


@lower_builtin(operator.setitem, types.Array, Run, Vector)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature.args[0], *values[:2]), align=4)
    return context.get_dummy_value()


_declare(operator.getitem, lambda row, run: Vector(row.dtype) if run == RUN and row.ndim == 1 else None)
_declare(operator.setitem, lambda row, run, x: types.none if run == RUN and x == Vector(row.dtype) else None)


# Operators


def _binary(function: Any, emit: Callable[..., Any], result: Vector | None = None) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    _declare(function, lambda *kinds: _first_vector(kinds) and (result or _first_vector(kinds)))
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if isinstance(a.type.element, ir.IntType) else builder.fadd(a, b)


_binary(operator.add, _add)
_binary(operator.iadd, _add)
_binary(operator.sub, ir.IRBuilder.fsub)
_binary(operator.isub, ir.IRBuilder.fsub)
_binary(operator.mul, ir.IRBuilder.fmul)
_binary(operator.truediv, ir.IRBuilder.fdiv)
_binary(operator.xor, ir.IRBuilder.xor)
_binary(operator.lt, lambda builder, a, b: _compare(builder, "<", a, b), MASK)
_binary(operator.eq, lambda builder, a, b: _compare(builder, "==", a, b), MASK)
_binary(operator.gt, lambda builder, a, b: _compare(builder, ">", a, b), MASK)


# Functions


def _elementwise(emit: Callable[..., Any], *kinds: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, kinds, values))

    return _first_vector(kinds)(*kinds), lower


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, "<", a, b), b, a)  # a NaN in `a` stays


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _elementwise(_larger, a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _elementwise(lambda builder, x, y: builder.select(_compare(builder, "<", y, x), y, x), a, b)


@intrinsic
def relu(typing: Any, a: Any) -> Any:
    return _elementwise(lambda builder, x: _larger(builder, x, x.type(None)), a)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in float32."""
    return _elementwise(lambda builder, *xs: call(builder, "llvm.fmuladd.v16f32", xs[0].type, *xs), a, b, c)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return _elementwise(lambda builder, x: call(builder, "llvm.sqrt.v16f32", x.type, x), a)


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    """2 ** exponent in float32, for whole exponents from -126 to 127."""

    def emit(builder: Any, x: Any) -> Any:
        whole = ir.VectorType(I32, LANES)
        return builder.bitcast(
            builder.shl(builder.add(builder.fptosi(x, whole), whole(127)), whole(23)), x.type
        )

    return _elementwise(emit, exponent)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (a, b), values[1:]))

    return _first_vector((a, b))(mask, a, b), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A number in every lane: int64 if it is whole, float32 otherwise."""
    vector = KEYS if isinstance(value, types.Integer) else FLOATS
    return vector(value), lambda context, builder, _, values: _convert(
        context, builder, values[0], value, vector
    )


@intrinsic
def widened(typing: Any, floats: Any) -> Any:
    """The same numbers in float64."""
    wide = Vector(types.float64)
    return wide(FLOATS), lambda context, builder, _, values: _convert(
        context, builder, values[0], FLOATS, wide
    )


@intrinsic
def first_lanes(typing: Any, count: Any) -> Any:
    """The mask of lanes 0 … count - 1."""

    return MASK(types.int32), lambda context, builder, signature, values: _first_lanes(builder, *values)


@intrinsic
def store_first(typing: Any, row: Any, run: Any, vector: Any, count: Any) -> Any:
    """`row[run] = vector`, for the first `count` lanes only."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, mask = _address(context, builder, row, *values[:2]), _first_lanes(builder, values[3])
        call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values[2], address, I32(4), mask)
        return context.get_dummy_value()

    return types.none(row, RUN, FLOATS, types.int32), emit


@intrinsic
def sort_keys(typing: Any, floats: Any, ties: Any) -> Any:
    """int64 keys that order float32 values ≥ 0, and equal ones by `ties` (0 … 2³¹). Negatives sort first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        keys = context.get_value_type(KEYS)
        bits = builder.zext(builder.bitcast(values[0], ir.VectorType(I32, LANES)), keys)
        return builder.or_(builder.shl(bits, keys(32)), _convert(context, builder, values[1], ties, KEYS))

    return KEYS(FLOATS, ties), emit


@intrinsic
def transpose(typing: Any, out: Any, source: Any, run: Any) -> Any:
    """`out[:16, :16] = source[:16, run].T`, for C-contiguous float32 matrices."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def rows(which: int, start: Any) -> list[Any]:
            kind, array = signature.args[which], values[which]
            width = builder.extract_value(context.make_array(kind)(context, builder, array).shape, 1)
            starts = (builder.add(start, builder.mul(width, width.type(row))) for row in range(LANES))
            return [_address(context, builder, kind, array, first) for first in starts]

        zipped = [lane + LANES * side for lane in range(LANES) for side in (0, 1)]
        halves = [ir.VectorType(I32, LANES)(half) for half in (zipped[:LANES], zipped[LANES:])]
        block = [builder.load(row, align=4) for row in rows(1, values[2])]
        for _ in range(4):  # four perfect shuffles of 16 × 16 items swap their row and column numbers
            block = [
                builder.shuffle_vector(block[i], block[i + 8], half) for i in range(8) for half in halves
            ]
        for vector, row in zip(block, rows(0, cgutils.intp_t(0)), strict=True):
            builder.store(vector, row, align=4)
        return context.get_dummy_value()

    return types.none(out, source, RUN), emit


@intrinsic
def lane_sum(typing: Any, floats: Any) -> Any:
    """The lanes added up, half to half."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (x,) = values
        while x.type.count > 1:
            half = x.type.count // 2
            picks = (ir.VectorType(I32, half)(list(range(first, first + half))) for first in (0, half))
            x = builder.fadd(*(builder.shuffle_vector(x, x, pick) for pick in picks))
        return builder.extract_element(x, I32(0))

    return types.float32(FLOATS), emit


def _reduction(names: dict[Vector, str]) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return call(builder, "llvm.vector.reduce." + names[vector], values[0].type.element, *values)

        return vector.dtype(vector), emit

    return reduce


any_lane = _reduction({MASK: "or.v16i1"})
lowest_lane = _reduction({FLOATS: "fmin.v16f32", KEYS: "smin.v16i64"})
highest_lane = _reduction({FLOATS: "fmax.v16f32", KEYS: "smax.v16i64"})
