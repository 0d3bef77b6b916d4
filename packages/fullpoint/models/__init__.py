"""Trained models, as people use them: how to open one, and what those of every task share."""

from pathlib import Path
from typing import Any

import torch

from fullpoint.hardware import choose_device, choose_precision
from fullpoint.model_folder import ModelCard, read_model
from fullpoint.settings import Precision
from fullpoint.tasks import class_of
from fullpoint_core.errors import InputError
from fullpoint_core.packed import PackedClouds
from fullpoint_datasets.cloud import Cloud


class Inference:
    """A network on its device, in evaluation mode."""

    def __init__(self, network: Any, device: str = "auto", precision: Precision = "auto") -> None:
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        self.network = network.to(self.device).eval()

    @torch.no_grad()
    def outputs_for(self, clouds: PackedClouds, **extras: Any) -> Any:
        """What the network says of preprocessed clouds, on its device."""
        clouds = clouds.to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            return self.network(clouds.pos, clouds.features, clouds.batch, **extras)


class TrainedModel(Inference):
    """A trained network with its preprocessing and classes."""

    def __init__(
        self, card: ModelCard, network: Any, device: str = "auto", precision: Precision = "auto"
    ) -> None:
        super().__init__(network, device, precision)
        self.card = card

    @property
    def task(self) -> str:
        return self.card.architecture.task

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes


def check_cloud(cloud: object, method: str) -> None:
    if not isinstance(cloud, Cloud):
        raise InputError(f"{method} takes a Cloud, not {type(cloud).__name__}. Pass fp.Cloud(xyz, rgb).")


def load(folder: Path | str, *, device: str = "auto", precision: Precision = "auto", **options: Any) -> Any:
    """Open a model folder, as the model class of its task. No code from it is run.

    `options` replace those of the network that leave its weights alone: `path`, or a sparse one's `engine`.
    """
    card, network = read_model(Path(folder), options)
    return class_of("model", card.training.experiment)(card, network, device, precision)
