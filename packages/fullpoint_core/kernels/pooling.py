"""out_i = max_j relu(BN(f_j + δ_ij)) in one pass over the edges.

BN rises or falls with the sign of γ, so the pass can pick each channel's winner before the statistics are
known. The plain definitions are in `layers.downsampling`.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.kernels.norm import FoldedNorm
from fullpoint_core.precision import full_precision, mixed_precision


def pool(kernels: ModuleType, features: Tensor, code: EdgeCode, edges: Edges, norm: nn.BatchNorm1d) -> Tensor:
    """(N, C) features → (M, C)."""
    setting = kernels, edges, mixed_precision(features), norm
    with full_precision(features):
        return _Pool.apply(setting, norm.weight, norm.bias, features, *code)


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, setting: tuple[Any, ...], gamma: Tensor, _: Tensor, features: Tensor, *code: Tensor
    ) -> Tensor:
        kernels, edges, half, norm = ctx.setting = setting
        direction = torch.ones_like(gamma).copysign_(gamma)
        best, winners, sums = kernels.PoolingPasses(features, EdgeCode(*code), edges, half).forward(direction)
        ctx.norm = FoldedNorm(norm, sums, edges.count)
        out = ctx.norm.activate(best)
        ctx.save_for_backward(out, best, winners, features, *code)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        kernels, edges, half, _ = ctx.setting
        out, best, winners, features, *code = ctx.saved_tensors
        with full_precision(grad):
            grad, grad_gamma, grad_beta = ctx.norm.through_winners(grad, out, best)
            passes = kernels.PoolingPasses(features, EdgeCode(*code), edges, half)
            grad_features, grad_code = passes.backward(grad, winners, ctx.norm.table)
        return None, grad_gamma, grad_beta, grad_features, *grad_code
