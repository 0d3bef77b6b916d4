"""Full Point Convolution (Full Point Encoding, §III-B), and its place in PointNet++."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.geometry.pyramid import Level
from fullpoint_core.kernels.convolution import MIDDLE, Gate, convolve
from fullpoint_core.kernels.norm import Moments, fold, record
from fullpoint_core.layers.dense import Dense, Linear, Norm
from fullpoint_core.paths import Switchable, kernels_for
from fullpoint_core.precision import full_precision

DESCRIPTOR, HIDDEN = 8, 16  # the widths of S2, and of the weight function's hidden layer


class LocalCorrelation(nn.BatchNorm1d):
    """S2 of Eq. 11: p_j, p_j − p_i, ‖p_j − p_i‖ and S1_i − S1_j, each standardised over the edges.

    Left as it is, the last is a hundred times the offsets, and the weight function sees nothing else.
    A linear layer and a batch norm come next, so standardising changes training, and not what can be learnt.
    """

    def __init__(self) -> None:
        super().__init__(DESCRIPTOR, affine=False)

    def forward(self, level: Level, edges: Edges) -> Tensor:  # type: ignore[override]
        """(8, M · K)."""
        assert level.correlation is not None
        assert self.running_mean is not None and self.running_var is not None
        points = torch.cat([level.pos.T, -level.correlation[None]]).to(self.running_mean)  # (4, N)
        ends = points.gather(1, edges.near.flatten().expand(4, -1))
        steps = (ends.unflatten(1, edges.near.shape) - points[:, edges.centres, None]).flatten(1)
        x = torch.cat([ends[:3], steps[:3], steps[:3].square().sum(0, keepdim=True).sqrt_(), steps[3:]])
        mean = x.mean(1) if self.training else self.running_mean
        x -= mean[:, None]
        variance = x.square().mean(1) if self.training else self.running_var
        if self.training:
            record(self, mean, variance, edges.count)
        return x.mul_((variance + self.eps).rsqrt()[:, None])


class FPConv(Switchable):
    """out_i = relu(BN(max_j Σ_m t_ij[m] · W_m f_j)), where t_ij = softmax(MLP(S2_ij)).

    A network's `first` layer reads coordinates, which drown the shape of a neighbourhood. So it has
    W_m f_j + b_m, and starts with a small W and decisive gates: at first it describes shape alone.
    """

    def __init__(self, inputs: int, outputs: int, first: bool = False) -> None:
        super().__init__()
        self.lift, self.score = Dense(DESCRIPTOR, HIDDEN, bias=False), nn.Linear(HIDDEN, MIDDLE)
        self.bank, self.norm = Linear(inputs, MIDDLE * outputs, bias=first), Norm(outputs)
        if first:
            with torch.no_grad():
                self.bank.weight.mul_(0.05)
                self.score.weight.mul_(3)

    def forward(self, x: Tensor, descriptors: Tensor, edges: Edges) -> Tensor:
        """(N, inputs) and the (8, M · K) of `LocalCorrelation` → (M, outputs)."""
        edges.check(x)
        x = x.to(self.bank.weight)
        if self.path == "plain":
            with full_precision(x):
                gates = self.score(self.lift(descriptors.T)).softmax(1)  # Eq. 16
            gates = gates.view(*edges.near.shape, 1, MIDDLE)
            bank = self.bank(edges.gather(x)).unflatten(2, (MIDDLE, -1))  # (M, K, Cm, C)
            return self.norm((gates @ bank).squeeze(2).max(1).values)  # Eq. 15

        bank, kernels = self.bank(x).unflatten(1, (MIDDLE, -1)), kernels_for(x, self.path)  # (N, Cm, C)
        with full_precision(x):
            folded = fold(
                self.lift.norm, self.lift.linear.weight, 0, lambda: _moments(descriptors), edges.count
            )
            gate = Gate(*folded, self.score.weight, self.score.bias)
            fused = kernels if kernels and kernels.supports(bank.shape[2]) else None
            best = convolve(fused, bank, descriptors, gate, edges)
        return self.norm(best)


class ConvolutionStage(nn.Module):
    """A set abstraction whose every layer is an FPConv. The first pools; the others stay on the new level."""

    def __init__(self, inputs: int, widths: Sequence[int], first: bool = False) -> None:
        super().__init__()
        self.across, self.within = LocalCorrelation(), LocalCorrelation()
        self.layers = nn.ModuleList(
            [FPConv(inputs, widths[0], first), *(FPConv(*pair) for pair in pairwise(widths))]
        )

    def between(self, x: Tensor, fine: Level, coarse: Level, pool: Edges) -> Tensor:
        first, *others = self.layers
        x, descriptors = first(x, self.across(fine, pool), pool), self.within(coarse, coarse.edges)
        for layer in others:
            x = layer(x, descriptors, coarse.edges)
        return x


def _moments(descriptors: Tensor) -> Moments:
    mean = descriptors.mean(1)
    return mean, descriptors @ descriptors.T / descriptors.shape[1] - mean.outer(mean)
