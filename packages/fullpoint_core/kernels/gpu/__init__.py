"""Triton kernels. They add with atomics, so the last bits of a training step vary between runs."""

from fullpoint_core.kernels.gpu import blending, gates
from fullpoint_core.kernels.gpu.attention import AttentionPasses
from fullpoint_core.kernels.gpu.attention_gradients import AttentionGradients
from fullpoint_core.kernels.gpu.differences import laplacian
from fullpoint_core.kernels.gpu.index import Index
from fullpoint_core.kernels.gpu.launch import supports
from fullpoint_core.kernels.gpu.pooling import PoolingPasses

__all__ = [
    "AttentionGradients",
    "AttentionPasses",
    "Index",
    "PoolingPasses",
    "blending",
    "gates",
    "laplacian",
    "supports",
]
