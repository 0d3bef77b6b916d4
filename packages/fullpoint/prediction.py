"""The scene predictor. It labels users' scans and the benchmarks' rooms alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from fullpoint.hardware import choose_device, choose_precision
from fullpoint.model_folder import ModelCard, read_model
from fullpoint.settings import Precision
from fullpoint_core.errors import InputError
from fullpoint_core.packed import PackedClouds
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.sampling import features_of, fragments, positions_of, quick_fragments

# Small fragments share a forward pass, up to this many points, to spread its fixed cost.
POINTS_PER_PASS_ON_CPU = 65_536
POINTS_PER_PASS_ON_GPU = 320_000


@dataclass(frozen=True, eq=False)
class Prediction:
    labels: np.ndarray  # (N,) int64 indices into `classes`, in the cloud's order
    classes: tuple[str, ...]


class Model:
    """A trained network with its preprocessing and class names."""

    def __init__(
        self, card: ModelCard, network: torch.nn.Module, device: str = "auto", precision: Precision = "auto"
    ) -> None:
        self.card = card
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        self.network = network.to(self.device).eval()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    def predict(self, cloud: Cloud, *, quick: bool = True) -> Prediction:
        """Label every point of a cloud of any size.

        The quick mode labels one point of each voxel, and the others take its label. `quick=False` is the
        benchmarks' protocol, which passes every point through the network.
        """
        if not isinstance(cloud, Cloud):
            raise InputError(f"predict takes a Cloud, not {type(cloud).__name__}. Pass fp.Cloud(xyz, rgb).")
        if len(cloud) == 0:
            return Prediction(np.empty(0, np.int64), self.classes)
        voxel_size, crop_points = self.card.preprocessing.voxel_size, self.card.preprocessing.crop_points
        if quick:
            pieces, representative = quick_fragments(cloud.xyz, voxel_size=voxel_size, max_points=crop_points)
            labels = self._summed_logits(cloud, pieces).argmax(axis=1)[representative]
        else:
            pieces = fragments(cloud.xyz, voxel_size=voxel_size, max_points=crop_points)
            labels = self._summed_logits(cloud, pieces).argmax(axis=1)
        return Prediction(labels, self.classes)

    @torch.no_grad()
    def _summed_logits(self, cloud: Cloud, pieces: Iterable[np.ndarray]) -> np.ndarray:
        rgb = self._colour_of(cloud)
        total = torch.zeros(len(cloud), len(self.classes))
        limit = POINTS_PER_PASS_ON_CPU if self.device.type == "cpu" else POINTS_PER_PASS_ON_GPU
        for group in groups_of_at_most(limit, pieces):
            positions = [positions_of(cloud.xyz.take(indices, axis=0)) for indices in group]
            features = [
                features_of(pos, None if rgb is None else rgb.take(indices, axis=0))
                for pos, indices in zip(positions, group, strict=True)
            ]
            clouds = PackedClouds.pack(positions, features).to(self.device)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
                logits = self.network(clouds.pos, clouds.features, clouds.batch)
            total.index_add_(0, torch.from_numpy(np.concatenate(group)), logits.float().cpu())
        return total.numpy()

    def _colour_of(self, cloud: Cloud) -> np.ndarray | None:
        if self.card.architecture.in_channels == 3:
            return None
        if cloud.rgb is None:
            raise InputError("This model was trained on colour, and the cloud has none. Give it rgb.")
        return cloud.rgb


def load(folder: Path | str, *, device: str = "auto", precision: Precision = "auto") -> Model:
    """Open a model folder. No code from it is run."""
    return Model(*read_model(Path(folder)), device, precision)


def groups_of_at_most(limit: int, pieces: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Runs of consecutive pieces with up to `limit` points in all. A larger piece goes alone."""
    group: list[np.ndarray] = []
    points = 0
    for piece in pieces:
        if group and points + len(piece) > limit:
            yield group
            group, points = [], 0
        group.append(piece)
        points += len(piece)
    if group:
        yield group
