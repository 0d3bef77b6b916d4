"""Vector attention as three passes over the edges, with a batch norm between each and the next.

    encode    r = k_j − q_i + δ
    squeeze   s = squeeze · relu(BN r)
    blend     out_i = Σ_j softmax_j(score · relu(BN s)) ⊙ (v_j + δ)

The backward pass runs the same three in reverse. Inference knows the norms beforehand, and keeps no δ.
The plain definition is `layers.attention.VectorAttention.attend`.
"""

from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.code import EdgeCode
from fullpoint_core.kernels.norm import FoldedNorm
from fullpoint_core.precision import full_precision, mixed_precision

# On the CPU, a δ with more numbers is made again for the backward pass: a little time for much memory.
KEEP_UP_TO = 6_000_000


class Operands(NamedTuple):
    """What the passes read, and the form in which they return the gradients."""

    qkv: Tensor  # (N, 3C)
    squeeze: Tensor  # (Cm, C)
    score: Tensor  # (Cm, Cm)
    code: EdgeCode


def attend(
    kernels: ModuleType,
    qkv: Tensor,
    code: EdgeCode,
    edges: Edges,
    first_norm: nn.BatchNorm1d,
    squeeze: nn.Linear,
    second_norm: nn.BatchNorm1d,
    score: nn.Linear,
) -> Tensor:
    """(N, 3C) queries, keys and values → (N, C)."""
    half = mixed_precision(qkv)
    with full_precision(qkv):
        if not (torch.is_grad_enabled() or first_norm.training or second_norm.training):
            first = FoldedNorm(first_norm, None, edges.count)
            second = FoldedNorm(second_norm, None, edges.count, squeeze.bias)
            operands = Operands(qkv, squeeze.weight, score.weight, code)
            return kernels.AttentionPasses(operands, edges, half).infer(first.table, second.table)
        return _Attend.apply(
            (kernels, edges, half, first_norm, second_norm),
            *(first_norm.weight, first_norm.bias, second_norm.weight, second_norm.bias),
            *(squeeze.bias, score.bias, qkv, squeeze.weight, score.weight, *code),
        )


def _operands(qkv: Tensor, squeeze: Tensor, score: Tensor, *code: Tensor) -> Operands:
    return Operands(qkv, squeeze, score, EdgeCode(*code))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, setting: tuple[Any, ...], *tensors: Tensor) -> Tensor:
        kernels, edges, half, first_norm, second_norm = ctx.setting = setting
        squeeze_bias, operands = tensors[4], tensors[6:]
        passes = kernels.AttentionPasses(_operands(*operands), edges, half)
        delta, sums = passes.encode()
        ctx.first = FoldedNorm(first_norm, sums, edges.count)
        squeezed, sums = passes.squeeze(delta, ctx.first.table)
        ctx.second = FoldedNorm(second_norm, sums, edges.count, squeeze_bias)
        kept = delta.is_cuda or delta.numel() <= KEEP_UP_TO
        ctx.save_for_backward(delta if kept else None, squeezed, *operands)
        return passes.blend(delta, squeezed, ctx.second.table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        kernels, edges, half, _, _ = ctx.setting
        delta, squeezed, *operands = ctx.saved_tensors
        with full_precision(grad):
            if delta is None:
                delta, _ = kernels.AttentionPasses(_operands(*operands), edges, half).encode()
            passes = kernels.AttentionGradients(_operands(*operands), edges, half, grad, delta, squeezed)
            *grad_second, grad_squeeze_bias = ctx.second.backward(passes.blend(ctx.second.table))
            *grad_first, _ = ctx.first.backward(passes.squeeze(ctx.first.table, ctx.second.table))
            *grads, grad_code = passes.encode(ctx.first.table)
        # A softmax ignores this bias, but DDP wants a gradient for it.
        grad_score_bias = torch.zeros_like(grad_squeeze_bias)
        return None, *grad_first, *grad_second, grad_squeeze_bias, grad_score_bias, *grads, *grad_code
