"""The loss for labels, of points or of whole shapes."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fullpoint.settings import Recipe
from fullpoint_datasets.cloud import IGNORE

_RAREST_SHARE = 0.005


class LabelLoss:
    def __init__(self, label_smoothing: float = 0.0, class_weights: Tensor | None = None) -> None:
        self.label_smoothing, self.class_weights = label_smoothing, class_weights

    @classmethod
    def of(cls, recipe: Recipe, labels: Iterable[np.ndarray], classes: int) -> "LabelLoss":
        """The training `labels` are read only if the recipe balances the classes."""
        if not recipe.class_balance:
            return cls(recipe.label_smoothing)
        counts = np.sum([np.bincount(some[some != IGNORE], minlength=classes) for some in labels], axis=0)
        return cls(recipe.label_smoothing, balancing_weights(torch.tensor(counts), recipe.class_balance))

    def measure(self, logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
        if self.class_weights is not None:
            self.class_weights = self.class_weights.to(logits.device)
        labelled = (labels != IGNORE).sum().clamp(min=1)  # a crop with no label gives 0, not NaN
        total_loss = F.cross_entropy(
            logits.float(),
            labels,
            self.class_weights,
            ignore_index=IGNORE,
            label_smoothing=self.label_smoothing,
            reduction="sum",
        )
        correct = (logits.argmax(dim=1) == labels).sum()
        return {"loss": total_loss / labelled, "accuracy": 100 * correct / labelled}


def balancing_weights(counts: Tensor, power: float) -> Tensor:
    """Rare classes weigh more, up to a limit. The average point keeps a weight of 1."""
    shares = counts / counts.sum()
    weights = shares.clamp(min=_RAREST_SHARE) ** -power
    return weights / (weights * shares).sum()
