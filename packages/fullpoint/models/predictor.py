"""The scene predictor: it adds up a network's logits over crops. Benchmarks and people's scans share it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from fullpoint.model_folder import Preprocessing
from fullpoint.models import Inference
from fullpoint.settings import Precision
from fullpoint_core.packed import PackedClouds
from fullpoint_datasets.blending import Crop, blended_crops
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.ground import heights_above_ground
from fullpoint_datasets.inputs import HEIGHT
from fullpoint_datasets.perturbations import perturb
from fullpoint_datasets.sampling import fragments
from fullpoint_datasets.spill import Spill
from fullpoint_datasets.tiles import BLOCK_VOXELS, TileStore

# Small crops share a forward pass, up to this many points, to spread its fixed cost.
POINTS_PER_PASS_ON_CPU = 65_536
POINTS_PER_PASS_ON_GPU = 320_000
POINTS_PER_TILE = 1_000_000

_NUMBER = np.dtype(np.int64)


class ScenePredictor(Inference):
    """Takes finite points in metres, with the network's inputs and no other fields."""

    def __init__(
        self,
        network: torch.nn.Module,
        preprocessing: Preprocessing,
        classes: int,
        device: str = "auto",
        precision: Precision = "auto",
    ) -> None:
        super().__init__(network, device, precision)
        self.preprocessing, self.classes = preprocessing, classes

    def by_fragments(self, cloud: Cloud, perturbation: str | None = None) -> np.ndarray:
        """(N, classes) logits by the benchmarks' protocol, which passes every point through the network."""
        voxel_size, crop_points = self.preprocessing.voxel_size, self.preprocessing.crop_points
        if self.preprocessing.inputs.height:
            heights = heights_above_ground(cloud.xyz - cloud.xyz.min(axis=0), voxel_size)
            cloud = Cloud(cloud.xyz, cloud.rgb, cloud.fields | {HEIGHT: heights})
        pieces = fragments(cloud.xyz, voxel_size=voxel_size, max_points=crop_points)
        crops = (Crop(piece, np.ones(len(piece), np.float32)) for piece in pieces)
        return _mean(self._sums(cloud, crops, perturbation))

    def by_tiles(
        self, chunks: Iterable[Cloud], corner: np.ndarray, spill: Spill, report: Callable[[float], None]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each chunk, the (V, classes) logits of its voxels and the (N,) voxel of each point.

        Crops reach over the edge of their tile, and what they say there is added to what the next tile's
        crops say. `report` hears the share of the work that is done.
        """
        store = TileStore(spill, corner, self.preprocessing.voxel_size)
        bounds, voxels_at = [0], []
        for chunk in chunks:
            voxels_at.append((spill.put(store.add(chunk) - bounds[-1]), len(chunk)))
            bounds.append(store.stored)

        record = np.dtype([("voxel", np.int32), ("sums", np.float16, self.classes + 1)])
        sums_at: dict[int, list[tuple[int, int]]] = defaultdict(list)  # for each chunk
        for numbers, sums in self._sums_of_tiles(store, report):
            edges = np.searchsorted(numbers, bounds)
            for index in np.flatnonzero(np.diff(edges)).tolist():
                part = slice(edges[index], edges[index + 1])
                records = np.empty(part.stop - part.start, record)
                records["voxel"], records["sums"] = numbers[part] - bounds[index], sums[part]
                sums_at[index].append((spill.put(records), len(records)))

        for index, place in enumerate(voxels_at):
            total = torch.zeros(bounds[index + 1] - bounds[index], self.classes + 1)
            for offset, count in sums_at[index]:
                records = spill.get(offset, count, record)
                voxels, values = (torch.from_numpy(records[name].copy()) for name in ("voxel", "sums"))
                total.index_add_(0, voxels, values.float())
            yield _mean(total), spill.get(*place, _NUMBER)

    def _sums_of_tiles(
        self, store: TileStore, report: Callable[[float], None]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The numbers of the stored points that each tile's crops reached, and their sums."""
        margin = BLOCK_VOXELS * self.preprocessing.voxel_size
        done = 0.0

        def reporting(crops: list[Crop], share: float) -> Iterator[Crop]:
            nonlocal done
            for crop in crops:
                yield crop
                done += share / len(crops)
                report(done)

        for tile in store.tiles(POINTS_PER_TILE):
            crops = list(blended_crops(tile.cloud.xyz, tile.core, self.preprocessing.crop_points, margin))
            sums = self._sums(tile.cloud, reporting(crops, tile.core[tile.of_number].sum() / store.stored))
            reached = (sums[:, -1] > 0).numpy()[tile.of_number]
            yield tile.numbers[reached], sums.half().numpy().take(tile.of_number[reached], axis=0)

    def _sums(self, cloud: Cloud, crops: Iterable[Crop], perturbation: str | None = None) -> torch.Tensor:
        """(N, classes + 1): the weighted logits, and then the weights."""
        total = torch.zeros(len(cloud), self.classes + 1)
        limit = POINTS_PER_PASS_ON_CPU if self.device.type == "cpu" else POINTS_PER_PASS_ON_GPU
        for group in _groups_of_at_most(limit, crops):
            parts = (cloud.take(crop.indices) for crop in group)
            inputs = [self.preprocessing.inputs.of_crop(part.xyz, part.rgb, part.fields) for part in parts]
            if perturbation:
                for number, (crop, (pos, features)) in enumerate(zip(group, inputs, strict=True)):
                    pos, rows = perturb(perturbation, pos, np.random.default_rng(crop.indices[:8]))
                    inputs[number] = pos, self.preprocessing.inputs.moved(features[rows], pos)
                    group[number] = Crop(crop.indices[rows], crop.weights[rows])
            logits = self.outputs_for(PackedClouds.pack(*zip(*inputs, strict=True)))
            indices, weights = (
                torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*group, strict=True)
            )
            weights = weights[:, None]
            total.index_add_(0, indices, torch.cat([logits.float().cpu() * weights, weights], dim=1))
        return total


def _mean(sums: torch.Tensor) -> np.ndarray:
    return (sums[:, :-1] / sums[:, -1:]).numpy()


def _groups_of_at_most(limit: int, crops: Iterable[Crop]) -> Iterator[list[Crop]]:
    """Runs of consecutive crops with up to `limit` points in all. A larger crop goes alone."""
    group: list[Crop] = []
    points = 0
    for crop in crops:
        if group and points + len(crop.indices) > limit:
            yield group
            group, points = [], 0
        group.append(crop)
        points += len(crop.indices)
    if group:
        yield group
