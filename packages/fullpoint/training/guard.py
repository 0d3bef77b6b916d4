"""Undoing a step that went non-finite, without the host ever waiting for the device."""

import torch
from torch import Tensor

from fullpoint.team import current_team


class FiniteGuard(torch.nn.Module):
    """Keeps NaN and infinity out of weights, optimiser state and batch-norm statistics.

    A module, so that its counts follow the network to the device and into checkpoints.
    """

    skipped: Tensor
    streak: Tensor  # of skipped steps, up to now
    longest_streak: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("skipped", "streak", "longest_streak"):
            self.register_buffer(name, torch.zeros((), dtype=torch.int64))

    def watch(self, network: torch.nn.Module) -> None:
        """Call once the network is on its device."""
        self._weights = list(network.parameters())
        by_type: dict[torch.dtype, list[Tensor]] = {}
        for buffer in network.buffers():
            by_type.setdefault(buffer.dtype, []).append(buffer.view(-1))
        self._statistics = list(by_type.values())
        self._good_statistics = [torch.cat(group) for group in self._statistics]

    @torch.no_grad()
    def check(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
        """Call between the backward pass and the update. Gives the norm of all the gradients."""
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        statistics = [torch.cat(group) for group in self._statistics]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        finite = loss.isfinite() & norm.isfinite()
        for values in statistics:
            finite &= values.isfinite().all()
        finite = current_team().all(finite)

        # The flag by which GradScaler makes a fused optimiser skip its update.
        optimizer.found_inf = (~finite).float()  # type: ignore[attr-defined]
        for group, new, good in zip(self._statistics, statistics, self._good_statistics, strict=True):
            torch.where(finite, new, good, out=good)
            torch.split_with_sizes_copy(good, [buffer.numel() for buffer in group], out=group)

        self.skipped += ~finite
        self.streak.add_(1).mul_(~finite)
        torch.maximum(self.longest_streak, self.streak, out=self.longest_streak)
        return norm
