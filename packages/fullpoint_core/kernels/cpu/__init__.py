"""Numba kernels. The same inputs and number of threads give the same bits every time."""

from fullpoint_core.kernels.cpu import blending, gates
from fullpoint_core.kernels.cpu.attention import AttentionPasses
from fullpoint_core.kernels.cpu.attention_gradients import AttentionGradients
from fullpoint_core.kernels.cpu.graph import laplacian
from fullpoint_core.kernels.cpu.index import Index
from fullpoint_core.kernels.cpu.linear import linear
from fullpoint_core.kernels.cpu.norm import normalise
from fullpoint_core.kernels.cpu.pooling import PoolingPasses
from fullpoint_core.kernels.cpu.simd import LANES

__all__ = [
    "AttentionGradients",
    "AttentionPasses",
    "Index",
    "PoolingPasses",
    "blending",
    "gates",
    "laplacian",
    "linear",
    "normalise",
    "supports",
]


def supports(channels: int, middle: int = LANES) -> bool:
    """Whether the layers' kernels take these widths. Others get the portable path."""
    return channels % LANES == 0 and (middle % LANES == 0 or LANES % middle == 0)
