"""Point-wise building blocks."""

from torch import Tensor, nn

from fullpoint_core.paths import Switchable


class Norm(nn.BatchNorm1d, Switchable):
    """relu(BN(x) + residual), with statistics over every axis but the last."""

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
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
        self.linear, self.norm = nn.Linear(inputs, outputs, bias), Norm(outputs)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        return self.norm(self.linear(x), residual)
