"""Set abstraction as one pass over the edges for each batch norm, in each direction.

    z_1 = points_j − centres_i      z_l = W_l · relu(BN z_(l−1))      out_i = max_j relu(BN z_L)

The last layer is the widest, and is never stored. The part of its gradient that comes through BN's statistics
is linear in its input, so it takes a square matrix of the input's width; the rest visits the winners alone.
The plain definition is `layers.abstraction.SetAbstraction`.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from fullpoint_core.kernels.cpu.abstraction import AbstractionPasses
from fullpoint_core.kernels.cpu.abstraction_gradients import AbstractionGradients
from fullpoint_core.kernels.norm import FoldedNorm
from fullpoint_core.precision import full_precision, mixed_precision


def abstract(
    points: Tensor, centres: Tensor, near: Tensor, weights: Sequence[Tensor], norms: Sequence[nn.BatchNorm1d]
) -> Tensor:
    """(N, C_1) and (M, C_1) on the CPU → (M, C_L), for L ≥ 2 `norms` and the `weights` between them."""
    setting = near, norms, mixed_precision(points)
    with full_precision(points):
        scales, shifts = [norm.weight for norm in norms], [norm.bias for norm in norms]
        return _Abstract.apply(setting, points, centres, *weights, *scales, *shifts)


class _Abstract(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, setting: tuple[Any, ...], points: Tensor, centres: Tensor, *rest: Tensor) -> Tensor:
        near, norms, half = setting
        weights, passes = rest[: len(norms) - 1], AbstractionPasses(points, centres, near, half)
        folded = [FoldedNorm(norms[0], passes.first_sums() if norms[0].training else None, near.numel())]
        layers = [points.new_empty(0, 0)]  # z_1 is gathered again wherever it is needed
        for weight, norm in zip(weights[:-1], norms[1:-1], strict=True):
            z, sums = passes.layer(layers[-1], folded[-1].table, weight)
            layers.append(z)
            folded.append(FoldedNorm(norm, sums, near.numel()))
        direction = torch.ones_like(norms[-1].weight).copysign_(norms[-1].weight)
        best, winners, sums = passes.pool(layers[-1], folded[-1].table, weights[-1], direction)
        last = FoldedNorm(norms[-1], sums, near.numel())
        out = last.activate(best)
        ctx.setting = passes, folded, last
        ctx.save_for_backward(out, best, winners, *weights, *layers)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        forward, folded, last = ctx.setting
        out, best, winners, *rest = ctx.saved_tensors
        weights, layers, passes = rest[: len(folded)], rest[len(folded) :], AbstractionGradients(forward)
        with full_precision(grad):
            grad, *grad_norm = last.through_winners(grad, out, best)
            rows, sums, grad_weight = passes.pool(
                grad, winners, last, layers[-1], folded[-1].table, weights[-1]
            )
            grad_weights, grad_norms = [grad_weight], [folded[-1].backward(sums)[:2], grad_norm]
            for i in reversed(range(len(folded) - 1)):
                after = layers[i + 1], folded[i + 1].table
                rows, sums, grad_weight = passes.layer(rows, *after, layers[i], folded[i].table, weights[i])
                grad_weights.insert(0, grad_weight)
                grad_norms.insert(0, folded[i].backward(sums)[:2])
            grad_scales, grad_shifts = zip(*grad_norms, strict=True)
            return None, *passes.scatter(rows, folded[0].table), *grad_weights, *grad_scales, *grad_shifts
