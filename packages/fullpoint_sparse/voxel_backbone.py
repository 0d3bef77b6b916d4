"""PV-RCNN's voxel backbone: four sparse stages, then a dense map seen from above."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.camera_boxes import KITTI_EXTENT
from fullpoint_core.networks.base import Network
from fullpoint_core.networks.options import check_count, check_counts, check_numbers
from fullpoint_core.packed import Movable, cloud_sizes
from fullpoint_core.paths import Path
from fullpoint_core.precision import full_precision
from fullpoint_sparse.engines import Convolution, Engine, check_engine, load_engine, prepared
from fullpoint_sparse.grid import Grid, Triple, Window, check_size
from fullpoint_sparse.kernel_map import KernelMap
from fullpoint_sparse.layers import SparseLayer
from fullpoint_sparse.voxels import Voxels, cells_of, voxelise

# What follows each stage. The last halves only the height.
WINDOWS = (
    Window.cube(3, stride=2),
    Window.cube(3, stride=2),
    Window((3, 3, 3), (2, 2, 2), (1, 1, 0)),
    Window((1, 1, 3), (1, 1, 2), (0, 0, 0)),
)
_LOWEST_GRID = 24  # voxels: the windows leave nothing of fewer


@dataclass(frozen=True, kw_only=True)
class VoxelLayout:
    """The defaults are KITTI's."""

    extent: tuple[float, ...] = KITTI_EXTENT  # the least x, y and z, then the greatest
    voxel_size: tuple[float, ...] = (0.05, 0.05, 0.1)
    points_per_voxel: int = 5
    most_voxels: int = 40_000  # of each cloud
    most_training_voxels: int = 16_000
    engine: Engine = "builtin"

    def __post_init__(self) -> None:
        for name, count in ("extent", 6), ("voxel_size", 3):
            check_numbers(name, values := getattr(self, name), count)
            object.__setattr__(self, name, tuple(values))
        for name in "points_per_voxel", "most_voxels", "most_training_voxels":
            check_count(name, getattr(self, name))
        check_engine(self.engine)
        if min(self.voxel_size) <= 0:
            raise InputError(f"voxel_size must be above 0 along every axis, not {list(self.voxel_size)}.")
        check_size(self._sides, clouds=1)
        if any(side < 0.5 or abs(side - round(side)) > 1e-3 for side in self._sides):
            raise InputError(
                f"extent must hold a whole, positive number of voxels along every axis, not {self._sides}. "
                "Give the least x, y and z, then the greatest."
            )
        if self.shape[2] < _LOWEST_GRID:
            raise InputError(f"extent must be at least {_LOWEST_GRID} voxels high, not {self.shape[2]}.")

    @property
    def _sides(self) -> list[float]:
        return [(self.extent[3 + i] - self.extent[i]) / size for i, size in enumerate(self.voxel_size)]

    @property
    def shape(self) -> Triple:
        return tuple(map(round, self._sides))

    @property
    def shapes(self) -> list[Triple]:
        """The grids of the four stages and of the map. The first has an empty layer on top, as published."""
        shapes: list[Triple] = [(*self.shape[:2], self.shape[2] + 1)]
        for window in WINDOWS:
            shapes.append(window.output_shape(shapes[-1]))
        return shapes

    def build(
        self,
        pos: Tensor,
        batch: Tensor | None,
        path: Path = "auto",
        *,
        training: bool = False,
        clouds: int | None = None,  # needed only where the batch ends with clouds that have no point
    ) -> "VoxelPyramid":
        """Points out of range are left out. Of too many voxels, those that the first points reach stay."""
        cells = cells_of(pos, self.voxel_size, self.extent[:3])
        clouds = max(len(cloud_sizes(batch, len(pos))), clouds or 1)
        most = self.most_training_voxels if training else self.most_voxels
        voxels = voxelise(cells, batch, self.shape, clouds, self.points_per_voxel, most)
        grid, down = replace(voxels.grid, shape=self.shapes[0]), []
        for window in WINDOWS:
            down.append(KernelMap.strided(grid, window))
            grid = down[-1].target
        within = (KernelMap.submanifold(each.source) for each in down)
        return VoxelPyramid(
            self, len(pos), voxels, prepared(within, self.engine), prepared(down, self.engine)
        )


@dataclass(frozen=True)
class VoxelPyramid(Movable):
    layout: VoxelLayout
    points: int
    voxels: Voxels
    within: tuple[KernelMap, ...]  # each stage
    down: tuple[KernelMap, ...]  # from each stage

    def centres(self, stage: int) -> tuple[Tensor, Tensor]:
        """The (n, 3) centres of the voxels of stage 0, 1, 2 or 3, and their sorted (n,) clouds."""
        cells = self.within[stage].source.cells
        origin, size = torch.tensor([self.layout.extent[:3], self.layout.voxel_size], device=cells.device)
        return origin + (cells[:, 1:] + 0.5) * (size * 2**stage), cells[:, 0].long()


class VoxelFeatures(NamedTuple):
    stages: list[Tensor]  # (n, widths[stage]), in the order of `VoxelPyramid.centres`
    bird_view: Tensor  # (clouds, map_channels, y, x), channels last in memory; a cell is 8 voxels wide


class VoxelBackbone(Network):
    """Voxels hold the mean of their points' features, which for KITTI are x, y, z and reflectance."""

    def __init__(
        self,
        in_channels: int = 4,
        layout: VoxelLayout | None = None,
        widths: Sequence[int] = (16, 32, 64, 64, 128),  # of the four stages, and of the map's layers
    ) -> None:
        layout = layout or VoxelLayout()
        super().__init__(in_channels, layout)
        check_counts("widths", widths)
        if len(widths) != len(WINDOWS) + 1:
            raise InputError(f"The voxel backbone takes {len(WINDOWS) + 1} widths, not {len(widths)}.")
        load_engine(layout.engine)
        self.map_channels = widths[-1] * layout.shapes[-1][2]
        layer = partial(SparseLayer, eps=1e-3, momentum=0.01)
        self.stages: Any = nn.ModuleList(
            nn.ModuleList([layer(width if stage else in_channels, width), layer(width, width)])
            for stage, width in enumerate(widths[:-1])
        )
        self.down = nn.ModuleList(
            layer(*ends, window.size) for ends, window in zip(pairwise(widths), WINDOWS, strict=True)
        )

    def forward(
        self, pos: Tensor, features: Tensor, batch: Tensor | None = None, pyramid: VoxelPyramid | None = None
    ) -> VoxelFeatures:
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        connect = partial(Convolution, engine=pyramid.layout.engine, path=self.path)
        x, stages = pyramid.voxels.mean(features.to(self.stages[0][0].weight.dtype)), []
        for stage, (first, second) in enumerate(self.stages):
            within = connect(pyramid.within[stage])
            with full_precision(x) if stage == 0 else nullcontext():  # the inputs include coordinates
                x = first(x, within)
            stages.append(second(x, within))
            x = self.down[stage](stages[-1], connect(pyramid.down[stage]))
        return VoxelFeatures(stages, _from_above(x, pyramid.down[-1].target))


def _from_above(x: Tensor, grid: Grid) -> Tensor:
    width, depth, height = grid.shape
    cloud, *along = grid.cells.unbind(1)
    dense = x.new_zeros(grid.clouds, depth, width, height, x.shape[1])
    return dense.index_put_((cloud, along[1], along[0], along[2]), x).flatten(3).permute(0, 3, 1, 2)
