"""Point-wise building blocks."""

from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.kernels import cpu
from fullpoint_core.paths import Path, Switchable, kernels_for


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, path: Path) -> Tensor:
    return cpu.linear(x, weight, bias) if _on_cpu_kernels(x, weight, path) else F.linear(x, weight, bias)


def _on_cpu_kernels(x: Tensor, weight: Tensor, path: Path) -> bool:
    """torch's own layers are fast on a GPU. They also get mismatched inputs, and name the fault."""
    return x.shape[1:] == weight.shape[-1:] and x.dtype == weight.dtype and kernels_for(x, path) is cpu


class Linear(nn.Linear, Switchable):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias, self.path)


class Norm(nn.BatchNorm1d, Switchable):
    """relu(BN(x) + residual), with statistics over every axis but the last."""

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if _on_cpu_kernels(x, self.weight, self.path) and cpu.supports(self.num_features):
            return cpu.normalise(x, self, None if residual is None else residual.float().expand_as(x))
        rows = x.flatten(0, -2)
        if self.training and len(rows) == 1:  # a lone point is its own mean; torch would refuse it
            y = (0 * x * self.weight + self.bias).to(x.dtype)
        else:
            y = super().forward(rows).view_as(x)
        return (y if residual is None else y + residual).relu()


class Dense(nn.Module):
    """Linear, batch norm, ReLU."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.linear, self.norm = Linear(inputs, outputs, bias), Norm(outputs)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        return self.norm(self.linear(x), residual)
