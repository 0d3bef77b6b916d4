"""MinkUNet34C (Choy et al., 2019), a baseline of Full Point Encoding's Tables III, XI and XIV."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError
from fullpoint_core.layers.dense import Linear
from fullpoint_core.networks.base import Network
from fullpoint_core.networks.options import check_choice, check_count, check_counts, choose, with_options
from fullpoint_core.packed import Movable, cloud_sizes
from fullpoint_core.paths import Path, check_path, use_path
from fullpoint_sparse.engines import Convolution, Engine, check_engine, load_engine, prepared
from fullpoint_sparse.grid import Window, check_size
from fullpoint_sparse.kernel_map import KernelMap
from fullpoint_sparse.layers import ResidualBlock, SparseLayer
from fullpoint_sparse.voxels import Voxels, cells_of, voxelise

STEM, HALVING = Window.cube(5), Window.cube(2, stride=2)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The options of `create_model`. Lists give the stages on the way down, then as many on the way up."""

    voxel_size: float = 0.02
    stem_width: int = 32
    widths: Sequence[int] = (32, 64, 128, 256, 256, 128, 96, 96)
    depths: Sequence[int] = (2, 3, 4, 6, 2, 2, 2, 2)  # residual blocks
    engine: Engine = "builtin"
    path: Path = "auto"

    def __post_init__(self) -> None:
        if type(self.voxel_size) not in (int, float) or not 0 < self.voxel_size < math.inf:
            raise InputError(f"voxel_size must be a number above 0, not {self.voxel_size!r}.")
        check_count("stem_width", self.stem_width)
        check_counts("widths", self.widths)
        check_counts("depths", self.depths)
        if len(self.widths) != len(self.depths) or len(self.widths) % 2:
            raise InputError("widths and depths must be equally long, with as many stages up as down.")
        check_engine(self.engine)
        check_path(self.path)


@dataclass(frozen=True)
class HalvingLayout:
    voxel_size: float
    halvings: int
    engine: Engine

    def build(self, pos: Tensor, batch: Tensor | None, path: Path = "auto") -> "HalvingPyramid":
        cells, clouds = cells_of(pos, [self.voxel_size] * 3), max(1, len(cloud_sizes(batch, len(pos))))
        low, high = (cells if len(cells) else cells.new_zeros(1, 3)).aminmax(dim=0)
        # The grid starts on a cell of the coarsest level, so that no cloud's voxels depend on its batch.
        coarsest = 2**self.halvings
        origin = (low / coarsest).floor() * coarsest
        sides = ((high - origin) // coarsest + 1).mul(coarsest).tolist()
        check_size(sides, clouds)
        voxels = voxelise(cells - origin, batch, tuple(map(int, sides)), clouds)
        grids, down = [voxels.grid], []
        for _ in range(self.halvings):
            down.append(KernelMap.strided(grids[-1], HALVING))
            grids.append(down[-1].target)
        (stem,) = prepared([KernelMap(voxels.grid, STEM)], self.engine)
        within = prepared(map(KernelMap.submanifold, grids), self.engine)
        return HalvingPyramid(self, len(pos), voxels, stem, within, prepared(down, self.engine))


@dataclass(frozen=True)
class HalvingPyramid(Movable):
    layout: HalvingLayout
    points: int
    voxels: Voxels
    stem: KernelMap
    within: tuple[KernelMap, ...]  # each level, finest first
    down: tuple[KernelMap, ...]  # down[i] joins levels i and i + 1


class Stage(nn.Module):
    """A step to the next level, then residual blocks there. On the way up, they also read a skip."""

    def __init__(self, inputs: int, width: int, depth: int, skip_width: int = 0) -> None:
        super().__init__()
        stepped = width if skip_width else inputs
        self.step = SparseLayer(inputs, stepped, HALVING.size, transposed=bool(skip_width))
        self.blocks = nn.ModuleList(
            ResidualBlock(width if i else stepped + skip_width, width) for i in range(depth)
        )

    def forward(self, x: Tensor, step: Convolution, within: Convolution, *skip: Tensor) -> Tensor:
        x = self.step(x, step)
        x = torch.cat([x, *skip], dim=1) if skip else x
        for block in self.blocks:
            x = block(x, within)
        return x


class MinkUNet(Network):
    """A voxel reads the mean of its points' features, and they all get its prediction."""

    def __init__(self, in_channels: int, classes: int, design: Architecture) -> None:
        halvings = len(design.widths) // 2
        super().__init__(in_channels, HalvingLayout(design.voxel_size, halvings, design.engine))
        widths, depths = (design.stem_width, *design.widths), design.depths
        self.stem = SparseLayer(in_channels, widths[0], STEM.size)
        self.encoder = nn.ModuleList(Stage(widths[i], widths[i + 1], depths[i]) for i in range(halvings))
        self.decoder = nn.ModuleList(
            Stage(widths[i], widths[i + 1], depths[i], skip_width=widths[len(depths) - 1 - i])
            for i in range(halvings, len(depths))
        )
        self.head = Linear(widths[-1], classes)
        for layer in self.modules():
            if isinstance(layer, SparseLayer) and not layer.transposed:  # He's, by fan-out, as published
                nn.init.normal_(layer.weight, std=math.sqrt(2 * layer.weight.shape[3] / layer.weight.numel()))

    def forward(
        self,
        pos: Tensor,
        features: Tensor,
        batch: Tensor | None = None,
        pyramid: HalvingPyramid | None = None,
    ) -> Tensor:
        """(N, classes), in the caller's order."""
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        connect = partial(Convolution, engine=pyramid.layout.engine, path=self.path)
        within, steps = list(map(connect, pyramid.within)), list(map(connect, pyramid.down))
        x = self.stem(pyramid.voxels.mean(features.to(self.stem.weight.dtype)), connect(pyramid.stem))
        skips = []
        for level, stage in enumerate(self.encoder):
            skips.append(x)
            x = stage(x, steps[level], within[level + 1])
        for stage in self.decoder:
            level = len(skips) - 1
            x = stage(x, steps[level], within[level], skips.pop())
        return self.head(x).index_select(0, pyramid.voxels.owners)


def create_model(
    name: str, task: str = "segmentation", in_channels: int = 3, classes: int = 20, **options: Any
) -> MinkUNet:
    """An untrained network, called as `network(pos, features, batch)`. `Architecture` lists the options."""
    design = design_of(name, options)
    check_choice("task", task, ["segmentation"])
    check_count("in_channels", in_channels)
    check_count("classes", classes)
    load_engine(design.engine)
    network = MinkUNet(in_channels, classes, design)
    use_path(network, design.path)
    return network


def design_of(name: str, options: Mapping[str, Any]) -> Architecture:
    """The network's options, checked but not built."""
    return with_options(choose("network", name, {"minkunet": Architecture()}), options)
