"""The losses that detectors share. They are float32 under autocast, and never ask the host for a count."""

import torch
from torch import Tensor
from torch.nn import functional as F


def focal(logits: Tensor, targets: Tensor, alpha: float = 0.25, gamma: float = 2.0) -> Tensor:
    """Sigmoid focal loss of each element. `targets` has the logits' shape, and is boolean or in 0..1."""
    logits, targets = logits.float(), targets.float()
    miss = (targets - logits.sigmoid()).abs()
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (alpha * targets + (1 - alpha) * (1 - targets)) * miss**gamma * entropy


def smooth_l1(error: Tensor, beta: float = 1.0) -> Tensor:
    """Of each element: x² / 2β within ±β, and |x| − β / 2 beyond."""
    error = error.float()
    return F.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=beta)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """(..., classes) and (...) → (...)."""
    return -logits.float().log_softmax(-1).gather(-1, targets[..., None]).squeeze(-1)


def mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    """The mean of the chosen values. With none it is 0, and still gives every weight a gradient."""
    return values.where(chosen, 0).sum() / chosen.sum().clamp(min=1)
