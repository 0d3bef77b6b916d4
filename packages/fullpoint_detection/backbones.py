"""A detector's backbone: its own PointNet++, or a transformer in its place (Full Point Encoding, §IV-B)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import Pyramid, PyramidLayout
from fullpoint_core.layers.dense import Dense
from fullpoint_core.networks import transformer
from fullpoint_core.networks.hierarchy import Branch, Hierarchy
from fullpoint_core.networks.options import check_choice, check_count, check_counts
from fullpoint_core.paths import Path, check_path

ORIGINAL = "pointnet2"
BACKBONES = (ORIGINAL, *transformer.NETWORKS)


@dataclass(frozen=True, kw_only=True)
class Host:
    """The PointNet++ that a detector was published with. A transformer decodes to the same level."""

    levels: Sequence[Sequence[Branch]]  # below the input
    propagation: Sequence[Sequence[int]]  # the widths of each step up, coarse first
    relative: bool = False  # whether offsets are divided by the radius
    neighbours: Sequence[int] | None = None  # of a transformer in its place, unless its own serve

    @property
    def decoded(self) -> int:
        return len(self.levels) - len(self.propagation)


@dataclass(frozen=True, kw_only=True)
class BackboneDesign:
    """The options that detectors on points share. Lists go from the finest level to the coarsest."""

    backbone: str = ORIGINAL
    sizes: Sequence[int] | None = None  # points of each level below the input; else a quarter each time
    widen: int = 1  # PointNet++ only: a factor on every width but the last
    # Transformers only. These include the input's level.
    depths: Sequence[int] | None = None
    widths: Sequence[int] | None = None
    neighbours: Sequence[int] | None = None
    recompute: bool | None = None
    path: Path = "auto"

    def check_backbone(self, host: Host) -> None:
        check_choice("backbone", self.backbone, BACKBONES)
        check_count("widen", self.widen)
        check_path(self.path)
        if self.backbone == ORIGINAL:
            if given := self._transformer_options():
                raise InputError(f"{next(iter(given))} is for a transformer. Remove it, or set backbone.")
            below = len(host.levels)
        else:
            if self.widen != 1:
                raise InputError(f"widen is for {ORIGINAL}. Give {self.backbone} its widths instead.")
            below = len(transformer.design_of(self.backbone, self.transformer_options(host)).widths) - 1
        if below < host.decoded:
            raise InputError(f"This detector reads level {host.decoded}. Give widths for more levels.")
        if self.sizes is not None:
            check_counts("sizes", self.sizes)
            if len(self.sizes) != below or list(self.sizes) != sorted(self.sizes, reverse=True):
                raise InputError(f"sizes must list the points of {below} levels, largest first.")

    def transformer_options(self, host: Host) -> dict[str, Any]:
        return ({"neighbours": host.neighbours} if host.neighbours else {}) | self._transformer_options()

    def _transformer_options(self) -> dict[str, Any]:
        names = "depths", "widths", "neighbours", "recompute"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


class Seeds(NamedTuple):
    """The points that a backbone describes, cloud after cloud. At level 0 they are the input, in order."""

    pos: Tensor  # (M, 3)
    features: Tensor  # (M, width)
    rows: Tensor  # (M,) of the input


class Backbone(nn.Module):
    layout: PyramidLayout

    def describe(self, pos: Tensor, features: Tensor, pyramid: Pyramid) -> Tensor:
        """The features of the decoded level, in the pyramid's order."""
        raise NotImplementedError

    def forward(self, pos: Tensor, features: Tensor, pyramid: Pyramid) -> Seeds:
        pos, level = pos.detach().float(), self.layout.decoded
        x = self.describe(pos, features, pyramid)
        if level:
            return Seeds(pyramid.levels[level].pos, x, pyramid.rows(level))
        return Seeds(pos, x.index_select(0, pyramid.places), torch.arange(len(pos), device=pos.device))


class PointNetBackbone(Backbone):
    def __init__(self, design: BackboneDesign, host: Host, in_channels: int, width: int) -> None:
        super().__init__()

        def widened(widths: Sequence[int]) -> list[int]:
            return [design.widen * each for each in widths]

        levels = [[each._replace(widths=widened(each.widths)) for each in level] for level in host.levels]
        propagation = [widened(widths) for widths in host.propagation]
        propagation[-1][-1] = width
        self.network = Hierarchy(
            in_channels, levels, propagation, counts=design.sizes, relative=host.relative
        )
        self.layout = self.network.layout

    def describe(self, pos: Tensor, features: Tensor, pyramid: Pyramid) -> Tensor:
        return self.network(features, pyramid)


class TransformerBackbone(Backbone):
    """It reads the coordinates as features too, as it does for segmentation."""

    def __init__(self, design: BackboneDesign, host: Host, in_channels: int, width: int) -> None:
        super().__init__()
        self.network = transformer.create_backbone(
            design.backbone,
            3 + in_channels,
            host.decoded,
            sizes=design.sizes,
            **design.transformer_options(host),
        )
        self.leave = Dense(self.network.out_channels, width, bias=False)
        self.layout = cast(PyramidLayout, self.network.layout)

    def describe(self, pos: Tensor, features: Tensor, pyramid: Pyramid) -> Tensor:
        return self.leave(self.network.describe(torch.cat([pos, features.float()], 1), pyramid))


def create_backbone(design: BackboneDesign, host: Host, in_channels: int, width: int) -> Backbone:
    """`in_channels` does not count the coordinates, and `width` is that of the seeds' features."""
    kind = PointNetBackbone if design.backbone == ORIGINAL else TransformerBackbone
    return kind(design, host, in_channels, width)
