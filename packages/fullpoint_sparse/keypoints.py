"""Voxel set abstraction: a few keypoints sum up the scan, every voxel stage and the map around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fullpoint_core.geometry.api import ball_query, farthest_points
from fullpoint_core.layers.dense import Dense
from fullpoint_core.layers.heads import Head
from fullpoint_core.packed import Movable, cloud_sizes
from fullpoint_core.paths import Path
from fullpoint_detection.driving.scans import batch_of
from fullpoint_sparse.voxel_backbone import VoxelFeatures, VoxelLayout, VoxelPyramid

# The radius and the neighbours of each ball, for the raw points and then for each voxel stage.
BALLS = (
    ((0.4, 16), (0.8, 16)),
    ((0.4, 16), (0.8, 16)),
    ((0.8, 16), (1.2, 32)),
    ((1.2, 16), (2.4, 32)),
    ((2.4, 16), (4.8, 32)),
)
MAP_STRIDE = 8  # voxels


@dataclass(frozen=True)
class Source(Movable):
    """Points or voxel centres, and the keypoints' balls among them."""

    pos: Tensor  # (n, 3)
    balls: tuple[tuple[Tensor, ...], ...]  # `near` and `hits` for each radius


@dataclass(frozen=True)
class Keypoints(Movable):
    pos: Tensor  # (K, 3)
    batch: Tensor  # (K,)
    sizes: tuple[int, ...]  # of each frame
    on_map: Tensor  # (K, 2) x and y, from -1 in the map's first cell to 1 in its last
    sources: tuple[Source, ...]
    voxels: VoxelPyramid


@dataclass(frozen=True)
class KeypointLayout:
    voxels: VoxelLayout
    count: int  # in a frame that has as many points
    training: bool = False

    def build(self, pos: Tensor, batch: Tensor | None, path: Path = "auto") -> Keypoints:
        voxels = self.voxels.build(pos, batch, path, training=self.training)
        sizes = tuple(min(size, self.count) for size in cloud_sizes(batch, len(pos)))
        keys, frames = pos[farthest_points(pos, sizes, batch, path=path)], batch_of(sizes, pos)

        def source(points: Tensor, clouds: Tensor | None, balls: Sequence[tuple[float, int]]) -> Source:
            found = (ball_query(points, radius, k, clouds, keys, frames, path=path) for radius, k in balls)
            return Source(points, tuple(map(tuple, found)))

        stages = (source(*voxels.centres(stage), balls) for stage, balls in enumerate(BALLS[1:]))
        sources = source(pos, batch, BALLS[0]), *stages
        corner, voxel, cells = (
            pos.new_tensor(each[:2])
            for each in (self.voxels.extent, self.voxels.voxel_size, self.voxels.shapes[-1])
        )
        on_map = 2 * (keys[:, :2] - corner) / (MAP_STRIDE * voxel * (cells - 1).clamp(min=1)) - 1
        return Keypoints(keys, frames, sizes, on_map, sources, voxels)


class KeypointFeatures(NamedTuple):
    features: Tensor  # (K, width), weighted by the chance of being foreground
    logits: Tensor  # (K, 1) of that chance


class VoxelSetAbstraction(nn.Module):
    def __init__(
        self,
        inputs: Sequence[int],  # of each source
        widths: Sequence[int],  # of each of its branches
        map_channels: int,
        *,
        branch: Callable[[int, int], nn.Module],  # from its inputs and width
        width: int,
        head_width: int,
    ) -> None:
        super().__init__()
        self.branches: Any = nn.ModuleList(
            nn.ModuleList(branch(*ends) for _ in balls)
            for *ends, balls in zip(inputs, widths, BALLS, strict=True)
        )
        joined = map_channels + sum(each * len(balls) for each, balls in zip(widths, BALLS, strict=True))
        self.fuse, self.weigh = Dense(joined, width, bias=False), Head(joined, [head_width] * 2, 1)

    def forward(self, features: Tensor, voxels: VoxelFeatures, keypoints: Keypoints) -> KeypointFeatures:
        """`features` are those of the raw points."""
        parts = [sample_map(voxels.bird_view, keypoints)]
        for x, source, branches in zip(
            [features, *voxels.stages], keypoints.sources, self.branches, strict=True
        ):
            pairs = zip(branches, source.balls, strict=True)
            parts += [branch(x, source.pos, keypoints.pos, *balls) for branch, balls in pairs]
        joined = torch.cat(parts, 1)
        logits = self.weigh(joined).float()
        return KeypointFeatures(self.fuse(joined) * logits.sigmoid(), logits)


def sample_map(maps: Tensor, keypoints: Keypoints) -> Tensor:
    """(B, C, H, W) → (K, C), bilinearly."""
    samples = [
        F.grid_sample(each, places[None, None], padding_mode="border", align_corners=True)[0, :, 0].T
        for each, places in zip(
            maps.float().split(1), keypoints.on_map.split(list(keypoints.sizes)), strict=True
        )
    ]
    return torch.cat(samples)
