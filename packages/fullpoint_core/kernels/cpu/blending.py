"""The blend of `kernels.convolution`."""

import numpy as np
import torch
from numba.np.unsafe.ndarray import to_fixed_tuple
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.convolution import MIDDLE
from fullpoint_core.kernels.cpu.arrays import empty, padded, zeros
from fullpoint_core.kernels.cpu.compiler import kernel
from fullpoint_core.kernels.cpu.graph import Scatter, graph_of, over_spans
from fullpoint_core.kernels.cpu.simd import (
    LANES,
    any_lane,
    fma,
    lane_sum,
    maximum,
    run_at,
    runs,
    splat,
    where,
)


def forward(bank: Tensor, gates: Tensor, edges: Edges) -> tuple[Tensor, Tensor]:
    """Each centre's highest blend, and which of its neighbours gave it."""
    best, winners = (empty(len(edges.near), bank.shape[2]) for _ in range(2))
    inputs = padded(bank), padded(gates), graph_of(edges).near
    over_spans(edges, lambda _, *span: _forward(best, winners, *inputs, *span))
    return torch.from_numpy(best), torch.from_numpy(winners)


def backward(
    grad: Tensor, winners: Tensor, bank: Tensor, gates: Tensor, edges: Edges
) -> tuple[Tensor, Tensor]:
    """The gradients of the bank and of the gates."""
    scatter = Scatter.of(edges)
    rows, grad_gates = scatter.zeros(bank[0].numel()), zeros(*gates.shape)
    outputs = rows.reshape(-1, *bank.shape[1:]), grad_gates, scatter.targets.near
    inputs = padded(grad), winners.numpy(), padded(bank), padded(gates), graph_of(edges).near
    width = grad.shape[1]
    over_spans(
        edges, lambda _, *span: _backward(*outputs, *inputs, *span, empty(width), np.empty(width, np.int64))
    )
    return scatter.collect(rows).view_as(bank), torch.from_numpy(grad_gates)


@kernel
def _forward(
    best: np.ndarray,
    winners: np.ndarray,
    bank: np.ndarray,
    gates: np.ndarray,
    near: np.ndarray,
    start: int,
    stop: int,
) -> None:
    neighbours, channels = near.shape[1], best.shape[1]
    for i in range(start, stop):
        top, winner = best[i], winners[i]
        for c in runs(channels):
            top[c], winner[c] = splat(-np.inf), splat(0.0)
        for n in range(neighbours):
            if n and near[i, n] == near[i, 0]:  # a ball's padding
                continue
            entries, t = bank[near[i, n]], to_fixed_tuple(gates[:, i * neighbours + n], MIDDLE)
            for c in runs(channels):
                y = entries[0][c] * t[0]
                for m in range(1, MIDDLE):
                    y = fma(entries[m][c], t[m], y)
                top[c], winner[c] = maximum(y, top[c]), where(y > top[c], n, winner[c])


@kernel
def _backward(
    grad_bank: np.ndarray,
    grad_gates: np.ndarray,
    targets: np.ndarray,
    grad: np.ndarray,
    winners: np.ndarray,
    bank: np.ndarray,
    gates: np.ndarray,
    near: np.ndarray,
    start: int,
    stop: int,
    prizes: np.ndarray,
    places: np.ndarray,
) -> None:
    neighbours = near.shape[1]
    for i in range(start, stop):
        for n in range(neighbours):
            if n and near[i, n] == near[i, 0]:
                continue
            count = 0  # of the runs in which this edge won a channel; listing them beats guessing a branch
            for first in range(0, grad.shape[1], LANES):
                won = winners[i][run_at(first)] == n
                prizes[run_at(first)], places[count] = where(won, grad[i][run_at(first)], 0), first
                count += any_lane(won)
            edge, entries, grad_entries = i * neighbours + n, bank[near[i, n]], grad_bank[targets[i, n]]
            for m in range(MIDDLE if count else 0):
                total, t = splat(0.0), gates[m, edge]
                for first in places[:count]:
                    c = run_at(first)
                    total = fma(prizes[c], entries[m][c], total)
                    grad_entries[m][c] = fma(prizes[c], t, grad_entries[m][c])
                grad_gates[m, edge] = lane_sum(total)
