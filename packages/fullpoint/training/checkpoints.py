"""The state of a training run, kept under a key that no other run shares."""

import ast
import hashlib
import json
import pickle
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch

from fullpoint.documents import Format
from fullpoint.settings import Experiment
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.output import replacing_file

FORMAT = Format("fullpoint-checkpoint", version=1)

CODE_THAT_DECIDES_WEIGHTS = {
    "fullpoint": [
        "settings.py",
        "training/batches.py",
        "training/guard.py",
        "training/job.py",
        "training/loop.py",
        "training/optimizers.py",
        "training/schedules.py",
        "tasks/*.py",
    ],
    "fullpoint_core": ["**/*.py"],
    "fullpoint_datasets": [
        "augmentation.py",
        "cloud.py",
        "crops.py",
        "inputs.py",
        "prepared.py",
        "sampling.py",
        "voxels.py",
    ],
}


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
    digest = hashlib.sha256(json.dumps([settings, data_fingerprint], sort_keys=True).encode())
    for source in deciding_sources():
        digest.update(_bare_code(source).encode())
    return digest.hexdigest()[:16]


def _bare_code(source: Path) -> str:
    """Without comments, docstrings or layout."""
    tree = ast.parse(source.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree)


def deciding_sources() -> list[Path]:
    return [
        source
        for package, patterns in CODE_THAT_DECIDES_WEIGHTS.items()
        for pattern in patterns
        for source in sorted(Path(str(files(package))).glob(pattern))
    ]
