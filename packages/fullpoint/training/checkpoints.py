"""What a training run keeps, under a key that no other run shares: checkpoints, and at last its model."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from fullpoint.digests import training_digest
from fullpoint.documents import Format
from fullpoint.model_folder import CARD_FILE, ModelCard, read_weights, save_model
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
    optimizer: dict[str, Any]


class _Damaged(InputError):
    pass


class CheckpointStore:
    def __init__(self, root: Path, key: str) -> None:
        self.key, self.folder = key, root / key
        self.path, self.previous = self.folder / "checkpoint.pt", self.folder / "previous.pt"
        self.model = self.folder / "model"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """A second job for the same run waits, and then finds it finished or carries it on."""
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            print(f"Waiting for the other job that is training in {self.folder}.", flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def save(self, checkpoint: Checkpoint) -> None:
        content = io.BytesIO()  # writing to a file, torch would hide a full disk behind an error of its own
        torch.save(FORMAT.marked(vars(checkpoint)), content)
        with replacing_file(self.path) as temporary:
            temporary.write_bytes(content.getbuffer())
            if self.path.exists():
                self.path.replace(self.previous)

    def load(self) -> Checkpoint | None:
        """The newest checkpoint that is whole."""
        saved = [path for path in (self.path, self.previous) if path.exists()]
        if not saved:
            return None
        try:
            return self._read(saved[0])
        except _Damaged:
            if len(saved) == 1:
                raise
        checkpoint = self._read(self.previous)
        kept = self.path.replace(self.folder / "damaged.pt")
        print(f"{self.path} is damaged, and was renamed {kept.name}. The one before it is whole.", flush=True)
        return checkpoint

    def _read(self, path: Path) -> Checkpoint:
        cure = f"Move {self.folder} away to train from the start."
        content = io.BytesIO(path.read_bytes())  # a disk that fails must not pass for a damaged file
        try:
            with zipfile.ZipFile(content) as archive:
                # torch compresses nothing, and does not look at the checksums.
                if any(entry.compress_type for entry in archive.infolist()) or archive.testzip():
                    raise zipfile.BadZipFile
            content.seek(0)
            document = torch.load(content, map_location="cpu", weights_only=True)
            checkpoint = Checkpoint(**FORMAT.content_of(document, path))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a broken archive or pickle fails in any way at all
            raise _Damaged(f"{path} is damaged. {cure}") from error
        if checkpoint.key != self.key:
            raise InputError(f"{path} comes from other settings, data or code. {cure}")
        return checkpoint

    @property
    def is_finished(self) -> bool:
        return (self.model / CARD_FILE).exists()

    def finish(self, card: ModelCard, network: torch.nn.Module) -> None:
        save_model(self.model, card, network.state_dict())

    def hand_over(self, out: Path, card: ModelCard) -> None:
        """Drop the checkpoints and copy the finished model, which stays whatever happens to `out`."""
        weights = read_weights(self.model)
        for path in self.path, self.previous, *self.folder.glob(".*.partial"):
            path.unlink(missing_ok=True)
        save_model(out, card, weights)


def training_key(experiment: Experiment, data_fingerprint: str) -> str:
    settings = experiment.flat_settings()
    del settings["budget"]  # only a name: what it changed is in the recipe
    settings.pop("network.recompute", None)  # the same weights, in less memory
    decisive = [settings, data_fingerprint, training_digest(experiment)]
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:16]
