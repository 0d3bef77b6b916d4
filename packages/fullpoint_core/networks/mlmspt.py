"""MLMSPT, the Multi-level Multi-scale Point Transformer. Table 3's rows are switches of one network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.scales import Scales, ScalesLayout
from fullpoint_core.layers.dense import Dense, linear
from fullpoint_core.layers.heads import CATEGORIES, CategoryCode, Head, cloud_max, cloud_mean, unit_length
from fullpoint_core.layers.self_attention import SelfAttention
from fullpoint_core.layers.upsampling import add_interpolated, interpolate
from fullpoint_core.networks.base import Network, check_task
from fullpoint_core.networks.options import (
    check_choice,
    check_count,
    check_counts,
    check_flag,
    check_share,
    with_options,
)
from fullpoint_core.paths import Path, check_path, use_path
from fullpoint_core.precision import full_precision

SCALES, PYRAMID_LAYERS = 3, 4
CATEGORY_WIDTH = 64


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The options of `create_model`. The paper gives no widths."""

    ppt: bool = True  # the pyramid: three scales and their four attention layers, or else one MLP
    mlt: bool = True  # attention over each scale's levels
    mst: bool = True  # attention over all scales
    width: int = 64  # D
    heads: int = 4  # M
    head_widths: Sequence[int] = (1024, 512, 256)  # one layer before pooling, and the others after it
    layer_norm: bool = False  # after each residual sum; the paper has none
    dropout: float = 0.5  # of the classifier
    categories: int = CATEGORIES  # of objects with parts
    path: Path = "auto"

    def __post_init__(self) -> None:
        for name in "ppt", "mlt", "mst", "layer_norm":
            check_flag(name, getattr(self, name))
        for name in "width", "heads", "categories":
            check_count(name, getattr(self, name))
        check_counts("head_widths", self.head_widths)
        check_share("dropout", self.dropout)
        check_path(self.path)
        if len(self.head_widths) < 2:
            raise InputError("head_widths needs two entries or more: one before pooling, and the rest after.")
        if self.level_width % self.heads:
            raise InputError(
                f"heads must divide the {self.level_width} channels of a scale, not {self.heads}."
            )

    @property
    def level_width(self) -> int:
        """D″: the embedding and each pyramid layer's output, side by side."""
        return self.width * (1 + PYRAMID_LAYERS * self.ppt)

    def multi_head(self, channels: int) -> SelfAttention:
        return SelfAttention(channels, self.heads, layer_norm=self.layer_norm)


class Branch(nn.Module):
    """One scale's embedding, pyramid layers (§3.1) and multi-level transformer (§3.2)."""

    def __init__(self, in_channels: int, design: Architecture) -> None:
        super().__init__()
        width = design.width
        self.stem, self.embed = Dense(in_channels, width, bias=False), Dense(width, width, bias=False)
        self.ppt = nn.ModuleList(
            SelfAttention(width, 1, max(1, width // 4), design.layer_norm)
            for _ in range(PYRAMID_LAYERS * design.ppt)
        )
        self.mlt = design.multi_head(design.level_width) if design.mlt else None

    def forward(self, features: Tensor, sizes: Sequence[int]) -> Tensor:
        with full_precision(features):  # the inputs include coordinates
            x = self.stem(features.to(self.stem.linear.weight))
        levels = [self.embed(x)]
        for layer in self.ppt:
            levels.append(layer(levels[-1], sizes))
        x = torch.cat(levels, 1)  # Eq. 5
        return self.mlt(x, sizes) if self.mlt else x


class MLMSPT(Network):
    """Features for every point, and a summary of every cloud. Subclasses add a task's head."""

    def __init__(self, in_channels: int, design: Architecture) -> None:
        scales = SCALES if design.ppt else 1
        super().__init__(in_channels, ScalesLayout(scales))
        self.branches = nn.ModuleList(Branch(in_channels, design) for _ in range(scales))
        self.mst = design.multi_head(scales * design.level_width) if design.mst else None
        self.widen = Dense(scales * design.level_width, design.head_widths[0], bias=False)

    def describe(self, features: Tensor, scales: Scales) -> tuple[Tensor, Tensor]:
        """(N, C), and each cloud's maximum and mean of that: (B, 2C)."""
        inputs = [
            (features, scales.sizes),
            *((features.index_select(0, s.rows), s.sizes) for s in scales.coarse),
        ]
        weight = self.widen.linear.weight
        maps = [branch(*given).to(weight) for branch, given in zip(self.branches, inputs, strict=True)]
        spread = (interpolate(x, s.parents, s.shares) for x, s in zip(maps[1:], scales.coarse, strict=True))
        x = torch.cat([maps[0], *spread], 1)  # Eq. 11 and 12
        if self.mst:
            # A GPU multiplies faster than it moves the wider rows.
            early = self.path != "plain" and x.is_cpu
            x = self.mst(x, scales.sizes, self._project(maps, scales, self.mst.qkv.weight) if early else None)
        x = self.widen(x)
        return x, torch.cat([pool(x, scales.batch, scales.counts) for pool in (cloud_max, cloud_mean)], 1)

    def _project(self, maps: list[Tensor], scales: Scales, weight: Tensor) -> Tensor:
        """Interpolation is linear, so each scale can be multiplied before it, while it has few points."""
        total, *coarse = (
            linear(x, part, None, self.path) for x, part in zip(maps, weight.chunk(len(maps), 1), strict=True)
        )
        for x, scale in zip(coarse, scales.coarse, strict=True):
            add_interpolated(total, x, scale.parents, scale.shares)
        return total


class Classifier(MLMSPT):
    def __init__(self, in_channels: int, classes: int, design: Architecture) -> None:
        super().__init__(in_channels, design)
        self.head = Head(2 * design.head_widths[0], design.head_widths[1:], classes, design.dropout)

    def forward(
        self, pos: Tensor, features: Tensor, batch: Tensor | None = None, pyramid: Scales | None = None
    ) -> Tensor:
        """(clouds, classes)."""
        return self.head(self.describe(features, self.pyramid_for(pos, features, batch, pyramid))[1])


class PointLabeller(MLMSPT):
    """Segmentation, normals or parts, from each point's features joined with its cloud's summary."""

    def __init__(self, in_channels: int, classes: int, design: Architecture, task: str) -> None:
        super().__init__(in_channels, design)
        width, joined, *hidden = design.head_widths
        self.normals = task == "normals"
        self.category = CategoryCode(CATEGORY_WIDTH, design.categories) if task == "parts" else None
        self.join = Dense(3 * width + (CATEGORY_WIDTH if self.category else 0), joined, bias=False)
        self.head = Head(joined, hidden, 3 if self.normals else classes)

    def forward(
        self,
        pos: Tensor,
        features: Tensor,
        batch: Tensor | None = None,
        pyramid: Scales | None = None,
        category: Tensor | None = None,
    ) -> Tensor:
        """(N, classes). Parts need each cloud's category (clouds,)."""
        scales = self.pyramid_for(pos, features, batch, pyramid)
        codes = [self.category(category, len(scales.sizes))] if self.category else []
        x, summary = self.describe(features, scales)
        summary = torch.cat([summary, *codes], 1)
        if self.path == "plain":
            x = self.join(torch.cat([x, summary.index_select(0, scales.batch)], 1))
        else:  # the summary's share of the product is the same for a whole cloud
            own, shared = self.join.linear.weight.tensor_split([x.shape[1]], 1)
            of_clouds = linear(summary, shared, None, self.path).to(shared).index_select(0, scales.batch)
            x = self.join.norm(linear(x, own, None, self.path) + of_clouds)
        return unit_length(self.head(x)) if self.normals else self.head(x)


def create_model(
    name: str, task: str = "segmentation", in_channels: int = 6, classes: int = 13, **options: Any
) -> Network:
    """An untrained network. `Architecture` lists the options."""
    check_task(task, in_channels, classes)
    design = design_of(name, options)
    network = (
        Classifier(in_channels, classes, design)
        if task == "classification"
        else PointLabeller(in_channels, classes, design, task)
    )
    use_path(network, design.path)
    return network


def design_of(name: str, options: Mapping[str, Any]) -> Architecture:
    """The network with changed options, checked but not built."""
    check_choice("network", name, ["mlmspt"])
    return with_options(Architecture(), options)
