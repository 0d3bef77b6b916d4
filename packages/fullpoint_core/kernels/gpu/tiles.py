"""What every kernel over edges is written with. All matrices are contiguous, with channels last.

A tile is a few consecutive centres with all their edges, one edge to a row. Rows past K or past the last
centre are padding: they repeat real ones, so whatever adds up rows must mask them.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from fullpoint_core.kernels import norm


class Tile(NamedTuple):
    """Indices are int64, because edges × channels can pass 2³¹. Padding points at rows that exist."""

    centres: tl.tensor  # (centres,)
    real_centres: tl.tensor
    i: tl.tensor  # (rows,) each edge's centre
    j: tl.tensor  # its neighbour
    slot: tl.tensor  # which of the K it is
    edge: tl.tensor  # its row in a tensor of all edges
    real: tl.tensor


@triton.jit
def tile_at(first: tl.tensor, near: tl.tensor, centres: tl.tensor, S: tl.constexpr) -> Tile:
    rows = tl.arange(0, S.CENTRES * S.SLOTS)
    own, i, slot = first + tl.arange(0, S.CENTRES), first + rows // S.SLOTS, rows % S.SLOTS
    real = (i < centres) & (slot < S.K)
    i = tl.minimum(i, centres - 1).to(tl.int64)
    edge = i * S.K + tl.minimum(slot, S.K - 1)
    return Tile(
        tl.minimum(own, centres - 1).to(tl.int64), own < centres, i, tl.load(near + edge), slot, edge, real
    )


@triton.jit
def block(axis: tl.constexpr, SIZE: tl.constexpr) -> tl.tensor:
    """This program's columns along one axis of the grid."""
    return tl.program_id(axis) * SIZE + tl.arange(0, SIZE)


@triton.jit
def at(matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    return matrix + rows[:, None] * WIDTH + columns[None, :]


@triton.jit
def load(matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """In float32, with zeros past the matrix's width."""
    return tl.load(at(matrix, rows, columns, WIDTH), columns[None, :] < WIDTH, 0).to(tl.float32)


@triton.jit
def store(
    matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr, x: tl.tensor, real: tl.tensor
) -> None:
    mask = real[:, None] & (columns[None, :] < WIDTH)
    tl.store(at(matrix, rows, columns, WIDTH), x.to(matrix.dtype.element_ty), mask)


@triton.jit
def add(
    matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr, x: tl.tensor, real: tl.tensor
) -> None:
    """Rows may repeat, here and in other programs."""
    mask = real[:, None] & (columns[None, :] < WIDTH)
    tl.atomic_add(at(matrix, rows, columns, WIDTH), x, mask, sem="relaxed")


@triton.jit
def masked(x: tl.tensor, tile: Tile) -> tl.tensor:
    return tl.where(tile.real[:, None], x, 0.0)


@triton.jit
def by_centre(x: tl.tensor, S: tl.constexpr) -> tl.tensor:
    """(rows, width) → (centres, slots, width)."""
    return tl.reshape(x, (S.CENTRES, S.SLOTS, x.shape[1]))


@triton.jit
def by_edge(x: tl.tensor, S: tl.constexpr) -> tl.tensor:
    return tl.reshape(x, (S.CENTRES * S.SLOTS, x.shape[2]))


@triton.jit
def sum_by_centre(x: tl.tensor, tile: Tile, S: tl.constexpr) -> tl.tensor:
    return tl.sum(by_centre(masked(x, tile), S), 1)


@triton.jit
def product(a: tl.tensor, b: tl.tensor, TYPE: tl.constexpr) -> tl.tensor:
    """Sums in float32. Float32 factors take three TF32 products: the default, one, keeps only 11 bits."""
    return tl.dot(a, b, input_precision="tf32x3") if tl.float32 == TYPE else tl.dot(a.to(TYPE), b.to(TYPE))


@triton.jit
def relu(x: tl.tensor) -> tl.tensor:
    return tl.where(x < 0, 0.0, x)  # unlike `tl.maximum`, keeps a NaN


@triton.jit
def _norm_row(table: tl.tensor, ROW: tl.constexpr, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    return tl.load(table + ROW * WIDTH + columns, columns < WIDTH, 0.0)[None, :]


@triton.jit
def activate(x: tl.tensor, table: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """relu(BN x), from a `FoldedNorm.table`."""
    return relu(
        x * _norm_row(table, norm.SCALE, columns, WIDTH) + _norm_row(table, norm.SHIFT, columns, WIDTH)
    )


@triton.jit
def norm_backward(
    grad: tl.tensor, x: tl.tensor, table: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """The gradient of x from that of BN x."""
    through_moments = x * _norm_row(table, norm.SLOPE, columns, WIDTH) + _norm_row(
        table, norm.OFFSET, columns, WIDTH
    )
    return grad * _norm_row(table, norm.SCALE, columns, WIDTH) + through_moments


@triton.jit
def no_totals(SIZE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    return tl.zeros((SIZE,), tl.float32), tl.zeros((SIZE,), tl.float32)


@triton.jit
def tally(totals: tl.tuple, x: tl.tensor, y: tl.tensor, tile: Tile) -> tuple[tl.tensor, tl.tensor]:
    """Add a tile's Σ x and Σ x · y to a program's totals."""
    x = masked(x, tile)
    return totals[0] + tl.sum(x, 0), totals[1] + tl.sum(x * y, 0)


@triton.jit
def report(sums: tl.tensor, totals: tl.tuple, columns: tl.tensor, WIDTH: tl.constexpr) -> None:
    """Add a program's totals to everyone's (2, width) float64 sums."""
    for row in tl.static_range(2):
        tl.atomic_add(
            sums + row * WIDTH + columns, totals[row].to(tl.float64), columns < WIDTH, sem="relaxed"
        )
