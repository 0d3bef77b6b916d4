"""What a network is trained to do: the loss that it lowers and the metric that people watch."""

from dataclasses import dataclass
from typing import Protocol

import torch.nn.functional as F
from torch import Tensor

from fullpoint_datasets.cloud import IGNORE


class Task(Protocol):
    def measure(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Scalars to plot, left on the device. The one called `loss` is minimised."""


@dataclass(frozen=True)
class Segmentation:
    label_smoothing: float = 0.0

    def measure(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        labelled = (targets != IGNORE).sum().clamp(min=1)  # a crop with no label gives 0, not NaN
        total_loss = F.cross_entropy(
            outputs.float(),
            targets,
            ignore_index=IGNORE,
            label_smoothing=self.label_smoothing,
            reduction="sum",
        )
        correct = (outputs.argmax(dim=1) == targets).sum()
        return {"loss": total_loss / labelled, "accuracy": 100 * correct / labelled}
