"""The default engine. It needs no other package, and runs on any torch device."""

import importlib
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fullpoint_core.paths import Path, kernels_for
from fullpoint_core.precision import full_precision, mixed_precision
from fullpoint_sparse.kernel_map import KernelMap
from fullpoint_sparse.kernels import portable
from fullpoint_sparse.kernels.pairs import Pairs

_BESIDE = {  # our kernels run wherever the core's do
    "fullpoint_core.kernels.cpu": "fullpoint_sparse.kernels.cpu",
    "fullpoint_core.kernels.gpu": "fullpoint_sparse.kernels.gpu",
}


class Convolver:
    def __init__(self, kernel_map: KernelMap, path: Path = "auto") -> None:
        self.map, self.path = kernel_map.with_pairs(), path

    def __call__(self, x: Tensor, weight: Tensor, transposed: bool) -> Tensor:
        assert self.map.pairs is not None
        pairs = self.map.pairs.swapped() if transposed else self.map.pairs
        rows = len(self.map.source if transposed else self.map.target)
        weight, half = weight.flatten(0, 2), mixed_precision(x)
        with full_precision(x):
            if self.path == "plain" and pairs.starts[-1]:  # autograd then keeps every gathered row
                return portable.convolve(x, weight, pairs, rows, half)
            return _Convolve.apply(x, weight, pairs, rows, half, _passes(x, self.path))


def _passes(x: Tensor, path: Path) -> ModuleType:
    core = kernels_for(x, path)
    return importlib.import_module(_BESIDE[core.__name__]) if core else portable


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, pairs: Pairs, rows: int, half: bool, passes: ModuleType
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.pairs, ctx.half, ctx.passes = pairs, half, passes
        return passes.convolve(x, weight, pairs, rows, half)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        grad, grad_x, grad_weight = grad.contiguous(), None, None
        with full_precision(x):
            if ctx.needs_input_grad[0]:
                grad_x = ctx.passes.convolve(grad, weight.mT, ctx.pairs.swapped(), len(x), ctx.half)
            if ctx.needs_input_grad[1]:
                grad_weight = ctx.passes.weight_gradient(x, grad, ctx.pairs, ctx.half)
        return grad_x, grad_weight, None, None, None, None
