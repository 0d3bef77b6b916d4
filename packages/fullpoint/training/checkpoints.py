"""The state of a training run, kept under a key that no other run shares."""

import hashlib
import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fullpoint.digests import training_digest
from fullpoint.documents import Format
from fullpoint.settings import Experiment
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.output import replacing_file

FORMAT = Format("fullpoint-checkpoint", version=1)


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    key: str
    step: int
    position: int  # in the schedule
    points: int
    seconds: float
    network: dict[str, torch.Tensor]
    guard: dict[str, torch.Tensor]
    optimizer: dict[str, Any] | None  # dropped at the last step: it is twice the size of the weights

    @property
    def finished(self) -> bool:
        return self.optimizer is None


@dataclass(frozen=True)
class CheckpointStore:
    root: Path
    key: str

    @property
    def path(self) -> Path:
        return self.root / self.key / "checkpoint.pt"

    def save(self, checkpoint: Checkpoint) -> None:
        with replacing_file(self.path) as temporary, temporary.open("wb") as file:
            torch.save(FORMAT.marked(vars(checkpoint)), file)

    def load(self) -> Checkpoint | None:
        if not self.path.exists():
            return None
        cure = f"Move {self.path.parent} away to train from the start."
        try:
            document = torch.load(self.path, map_location="cpu", weights_only=True)
        except (EOFError, OSError, RuntimeError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.path} is damaged. {cure}") from error
        checkpoint = Checkpoint(**FORMAT.content_of(document, self.path))
        if checkpoint.key != self.key:
            raise InputError(f"{self.path} comes from other settings, data or code. {cure}")
        return checkpoint


def training_key(experiment: Experiment, data_fingerprint: str) -> str:
    settings = experiment.flat_settings()
    del settings["budget"]  # only a name: what it changed is in the recipe
    settings.pop("network.recompute", None)  # the same weights, in less memory
    decisive = [settings, data_fingerprint, training_digest(experiment)]
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:16]
