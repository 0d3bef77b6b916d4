"""What a network is trained to do: the loss that it lowers and the metric that people watch."""

from dataclasses import dataclass
from typing import Protocol

import torch.nn.functional as F
from torch import Tensor

from fullpoint_datasets.cloud import IGNORE

_RAREST_SHARE = 0.005


class Task(Protocol):
    def measure(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Scalars to plot, left on the device. The one called `loss` is minimised."""


@dataclass(frozen=True)
class Segmentation:
    label_smoothing: float = 0.0
    class_weights: Tensor | None = None

    def measure(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        labelled = (targets != IGNORE).sum().clamp(min=1)  # a crop with no label gives 0, not NaN
        total_loss = F.cross_entropy(
            outputs.float(),
            targets,
            self.class_weights,
            ignore_index=IGNORE,
            label_smoothing=self.label_smoothing,
            reduction="sum",
        )
        correct = (outputs.argmax(dim=1) == targets).sum()
        return {"loss": total_loss / labelled, "accuracy": 100 * correct / labelled}


def balancing_weights(counts: Tensor, power: float) -> Tensor:
    """Rare classes weigh more, up to a limit. The average point keeps a weight of 1."""
    shares = counts / counts.sum()
    weights = shares.clamp(min=_RAREST_SHARE) ** -power
    return weights / (weights * shares).sum()
