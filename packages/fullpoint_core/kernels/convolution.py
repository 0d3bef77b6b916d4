"""FPConv's sum and maximum, without a wide tensor for every edge.

    gate   t_ij = softmax(score · relu(mix · d_ij + shift) + bias)
    blend  out_i = max_j Σ_m t_ij[m] · bank_j[m]

Each channel of a centre has one winning edge, and the backward pass visits no other.
The plain definition is in `layers.convolution.FPConv`.
"""

from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from fullpoint_core.geometry.edges import Edges

MIDDLE = 8  # Cm: the matrices in a bank


class Gate(NamedTuple):
    """The weight function, with its batch norm folded in."""

    mix: Tensor  # (H, D)
    shift: Tensor  # (H,)
    score: Tensor  # (Cm, H)
    bias: Tensor  # (Cm,)


def convolve(
    kernels: ModuleType | None, bank: Tensor, descriptors: Tensor, gate: Gate, edges: Edges
) -> Tensor:
    """(N, Cm, C) and (D, M · K) → (M, C). Edges with the same two ends must have the same descriptor."""
    if kernels:
        return _Convolve.apply(kernels, edges, descriptors, bank, *gate)

    hidden = torch.addmm(gate.shift[:, None], gate.mix, descriptors).relu_()
    gates = torch.addmm(gate.bias[:, None], gate.score, hidden).softmax(0)  # (Cm, M · K)
    bank, near = bank.to(gates), edges.near
    with torch.no_grad():
        rows = near.reshape(-1, 1) * MIDDLE + torch.arange(MIDDLE, device=near.device)
        weights = gates.detach().T.contiguous()
        blends = F.embedding_bag(rows, bank.detach().flatten(0, 1), mode="sum", per_sample_weights=weights)
        winners = blends.unflatten(0, near.shape).max(1).indices  # (M, C)
    entries = bank.transpose(0, 1).gather(1, near.gather(1, winners).expand(MIDDLE, -1, -1))
    return (gates.unflatten(1, near.shape).gather(2, winners.expand(MIDDLE, -1, -1)) * entries).sum(0)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: ModuleType, edges: Edges, descriptors: Tensor, bank: Tensor, *gate: Tensor
    ) -> Tensor:
        ctx.setting = kernels, edges
        gates = kernels.gates.forward(descriptors, Gate(*gate))
        best, winners = kernels.blending.forward(bank, gates, edges)
        ctx.save_for_backward(descriptors, bank, gates, winners, *gate)
        return best

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        kernels, edges = ctx.setting
        descriptors, bank, gates, winners, *gate = ctx.saved_tensors
        grad_bank, grad_gates = kernels.blending.backward(grad, winners, bank, gates, edges)
        return (
            None,
            None,
            None,
            grad_bank,
            *kernels.gates.backward(grad_gates, gates, descriptors, Gate(*gate)),
        )
