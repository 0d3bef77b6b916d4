"""Batch norm from moments, for code that never holds the normalised tensor whole."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Moments = tuple[Tensor, Tensor]  # mean (D,) and covariance (D, D)

SCALE, SHIFT, SLOPE, OFFSET = range(4)  # the rows of `FoldedNorm.table`


def record(norm: nn.BatchNorm1d, mean: Tensor, variance: Tensor, count: int) -> None:
    """Update the running statistics as a forward pass over `count` rows with these moments would."""
    assert norm.running_mean is not None and norm.running_var is not None
    assert norm.num_batches_tracked is not None
    if count > 1:
        batches = norm.num_batches_tracked.add_(1)
        share = 1 / int(batches) if norm.momentum is None else norm.momentum
        norm.running_mean.lerp_(mean.detach().to(norm.running_mean), share)
        norm.running_var.lerp_(variance.detach().to(norm.running_var) * (count / (count - 1)), share)


def fold(
    norm: nn.BatchNorm1d, weight: Tensor, bias: Tensor | float, moments: Callable[[], Moments], count: int
) -> tuple[Tensor, Tensor]:
    """Merge BN(weight · x + bias) into one matrix and shift. Batch statistics follow from those of x."""
    if norm.training:
        mean, covariance = (moment.to(weight) for moment in moments())
        mean, variance = weight @ mean + bias, ((weight @ covariance) * weight).sum(1).clamp(min=0)
        record(norm, mean, variance, count)
    else:
        assert norm.running_mean is not None and norm.running_var is not None
        mean, variance = norm.running_mean, norm.running_var
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return weight * scale[:, None], torch.addcmul(norm.bias, bias - mean, scale)


class FoldedNorm:
    """BN(x + bias) = scale · x + shift. Its gradient is dx = scale · dy + slope · x + offset.

    Kernels read these four vectors from `table`. In training, `sums` holds Σ x and Σ x² over `count` rows.
    """

    def __init__(
        self, norm: nn.BatchNorm1d, sums: Tensor | None, count: int, bias: Tensor | None = None
    ) -> None:
        self.count, self.training = max(count, 1), norm.training
        assert norm.running_mean is not None and norm.running_var is not None
        if self.training:
            assert sums is not None
            mean, square = (sums / self.count).unbind()
            variance = torch.addcmul(square, mean, mean, value=-1).clamp_(min=0).float()
            self.mean = mean.float()
            record(norm, self.mean if bias is None else self.mean + bias, variance, count)
        else:
            self.mean, variance = norm.running_mean - (0 if bias is None else bias), norm.running_var
        self.precision = (variance + norm.eps).rsqrt_()
        self.table = self.mean.new_zeros(4, len(self.mean))
        self.scale, shift, self.slope, self.offset = self.table.unbind()
        torch.mul(norm.weight, self.precision, out=self.scale)
        torch.addcmul(norm.bias, self.mean, self.scale, value=-1, out=shift)

    def activate(self, x: Tensor) -> Tensor:
        """relu(BN x)."""
        return torch.addcmul(self.table[SHIFT], x, self.scale).relu_()

    def through_winners(self, grad: Tensor, out: Tensor, best: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`backward`, where only `out = activate(best)` was read. Gives the gradients of BN x, γ and β."""
        grad = torch.ops.aten.threshold_backward(grad, out, 0)  # through the ReLU
        return grad, *self.backward(torch.stack([grad.sum(0), (grad * best).sum(0)]))[:2]

    def backward(self, sums: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From Σ dy and Σ dy · x, finish the table. Returns the gradients of γ, β and the bias."""
        total, weighted = sums.unbind()
        grad_gamma = torch.addcmul(weighted, self.mean, total, value=-1).float().mul_(self.precision)
        grad_beta = total.float()
        if not self.training:
            return grad_gamma, grad_beta, grad_beta * self.scale
        share = self.scale / -self.count
        torch.mul(share * self.precision, grad_gamma, out=self.slope)
        torch.addcmul(share * grad_beta, self.slope, self.mean, value=-1, out=self.offset)
        return grad_gamma, grad_beta, torch.zeros_like(grad_beta)
