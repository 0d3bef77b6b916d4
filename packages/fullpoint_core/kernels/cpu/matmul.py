"""Matrix products on cache-sized tiles, called from inside other kernels.

A BLAS call cannot sit between two fused steps without leaving the thread, and packs its operands anew each
time. Here weights are packed once, into strips of 16 columns, and a block of the result stays in registers.
In half precision each float32 word of a strip holds two bfloat16 rows; sums are float32 either way.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic
from torch import Tensor

from fullpoint_core.kernels.cpu.arrays import empty, padded, whole_vectors
from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.simd import FLOATS, I32, LANES, broadcast, call, run_at, splat, transpose

_FEATURES = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES
ROWS, STRIPS = (8, 2) if "+avx512f" in _FEATURES else (4, 1)  # the block that fills half the registers

_WORDS = ir.VectorType(ir.FloatType(), LANES)


class _BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_HALVES, _PAIRS = ir.VectorType(_BFloat(), LANES), ir.VectorType(_BFloat(), 2 * LANES)


class Matrix(NamedTuple):
    """The right-hand side of a product."""

    strips: np.ndarray  # (columns / 16, rows, 16), or half the rows
    half: bool


class Spare(NamedTuple):
    """One thread's room for repacked operands."""

    left: np.ndarray  # (strips, tile rows, 16)
    right: np.ndarray
    rows: np.ndarray  # (tile rows, depth / 2)


def spare(rows: int, width: int) -> Spare:
    strips = whole_vectors(width) // LANES
    return Spare(
        empty(strips, rows, LANES), empty(strips, rows, LANES), empty(rows, (strips + 1) // 2 * LANES)
    )


def matrix(weight: Tensor, half: bool) -> Matrix:
    """Pack a (rows, columns) weight, or a transposed view of one. Zeros fill the last strip."""
    half = half and HAS_BFLOAT16
    depth, width = weight.shape
    strips = empty(whole_vectors(width) // LANES, (depth + 1) // 2 if half else depth, LANES)
    if weight.stride(0) == 1 and weight.stride(1) != 1:
        pack_columns(strips, padded(weight.T, rows=True), empty(whole_vectors(depth), LANES)[:depth], half)
    else:
        pack(strips, padded(weight), half)
    return Matrix(strips, half)


def _rounded(order: list[int]) -> Any:
    """Round two vectors to bfloat16, and arrange their 32 values in one vector's bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not HAS_BFLOAT16:
            return values[0]  # never reached
        halves = [call(builder, "llvm.x86.avx512bf16.cvtneps2bf16.512", _HALVES, value) for value in values]
        return builder.bitcast(builder.shuffle_vector(*halves, ir.VectorType(I32, 2 * LANES)(order)), _WORDS)

    @intrinsic
    def rounded(typing: Any, a: Any, b: Any) -> Any:
        return FLOATS(FLOATS, FLOATS), emit

    return rounded


_side_by_side = _rounded(list(range(2 * LANES)))
_interleaved = _rounded([lane + LANES * source for lane in range(LANES) for source in (0, 1)])


def _fma(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return call(builder, "llvm.fmuladd.v16f32", _WORDS, a, b, total)


def _pair_dot(builder: Any, total: Any, a: Any, b: Any) -> Any:
    pairs = builder.bitcast(a, _PAIRS), builder.bitcast(b, _PAIRS)
    return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", _WORDS, total, *pairs)


def _block(strips: int, step: Any) -> Any:
    """The register block: `out[row:, strip:] (+)= a[row:] @ b[strip:]`, for ROWS rows and `strips` strips."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        out, a, b = (context.make_array(signature.args[i])(context, builder, values[i]) for i in range(3))
        row, strip, depth, add = values[3:]
        number = cgutils.intp_t

        def address(array: Any, index: list[Any], kind: Any) -> Any:
            offset = number(0)
            for along, stride in zip(index, cgutils.unpack_tuple(builder, array.strides), strict=True):
                offset = builder.add(offset, builder.mul(along, stride))
            return builder.bitcast(
                builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset]), kind.as_pointer()
            )

        # Rows past the end repeat the last one, which then gets the same value more than once.
        last = builder.sub(builder.extract_value(out.shape, 0), number(1))
        rows = [
            call(builder, "llvm.smin.i64", number, builder.add(row, number(r)), last) for r in range(ROWS)
        ]
        columns = [builder.add(strip, number(s)) for s in range(strips)]
        targets = [address(out, [r, builder.mul(s, number(LANES))], _WORDS) for r in rows for s in columns]
        totals = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in targets]
        with builder.if_then(add):
            for total, target in zip(totals, targets, strict=True):
                builder.store(builder.load(target, align=4), total)
        with cgutils.for_range(builder, depth) as loop:
            right = [builder.load(address(b, [s, loop.index, number(0)], _WORDS), align=4) for s in columns]
            left = [
                broadcast(builder, builder.load(address(a, [r, loop.index], ir.FloatType()))) for r in rows
            ]
            for total, (x, y) in zip(totals, ((x, y) for x in left for y in right), strict=True):
                builder.store(step(builder, builder.load(total), x, y), total)
        for total, target in zip(totals, targets, strict=True):
            builder.store(builder.load(total), target, align=4)
        return context.get_dummy_value()

    @intrinsic
    def block(typing: Any, out: Any, a: Any, b: Any, row: Any, strip: Any, depth: Any, add: Any) -> Any:
        return types.none(out, a, b, types.intp, types.intp, types.intp, types.boolean), emit

    return block


_wide, _narrow = _block(STRIPS, _fma), _block(1, _fma)
_wide_half, _narrow_half = (_block(strips, _pair_dot if HAS_BFLOAT16 else _fma) for strips in (STRIPS, 1))


@kernel
def _product(out: np.ndarray, a: np.ndarray, strips: np.ndarray, depth: int, half: bool, add: bool) -> None:
    count = out.shape[1] // LANES
    paired = count - count % STRIPS
    for strip in range(0, paired, STRIPS):
        for row in range(0, len(out), ROWS):
            if half:
                _wide_half(out, a, strips, row, strip, depth, add)
            else:
                _wide(out, a, strips, row, strip, depth, add)
    for strip in range(paired, count):
        for row in range(0, len(out), ROWS):
            if half:
                _narrow_half(out, a, strips, row, strip, depth, add)
            else:
                _narrow(out, a, strips, row, strip, depth, add)


@kernel
def pack(strips: np.ndarray, b: np.ndarray, half: bool) -> None:
    lanes, width = run_at(0), b.shape[1]
    for k in range(0, len(b), 2 if half else 1):
        for strip in range(width // LANES):
            c = run_at(strip * LANES)
            if half:
                strips[strip, k // 2][lanes] = _interleaved(
                    b[k][c], b[k + 1][c] if k + 1 < len(b) else splat(0.0)
                )
            else:
                strips[strip, k][lanes] = b[k][c]


@kernel
def pack_columns(strips: np.ndarray, columns: np.ndarray, turned: np.ndarray, half: bool) -> None:
    for strip in range(len(strips)):
        for k in range(0, len(turned), LANES):  # there is room after `turned` for the last block
            transpose(turned[k:], columns[strip * LANES :], run_at(k))
        pack(strips[strip:], turned, half)


@kernel
def multiply(out: np.ndarray, a: np.ndarray, b: Matrix, room: Spare) -> None:
    """out = a @ b, for as many rows as `out` has. Columns of `a` past the depth of `b` must be finite."""
    depth = b.strips.shape[1]
    if b.half:
        for row in range(len(out)):
            for word in range(0, depth, LANES):
                second = a[row][run_at(2 * word + LANES)] if 2 * word + LANES < a.shape[1] else splat(0.0)
                room.rows[row][run_at(word)] = _side_by_side(a[row][run_at(2 * word)], second)
    _product(out, room.rows if b.half else a, b.strips, depth, b.half, False)


@kernel
def accumulate(out: np.ndarray, x: np.ndarray, y: np.ndarray, half: bool, room: Spare) -> None:
    """out += xᵀ @ y, for as many rows as `out` has: the gradient of a weight."""
    pack(room.left, x, half)
    pack(room.right, y, half)
    depth = (len(x) + 1) // 2 if half else len(x)
    for first in range(0, len(out), LANES):
        _product(out[first : first + LANES], room.left[first // LANES].T, room.right, depth, half, True)
