"""The U-Net, or its encoder, with each task's head."""

import torch
from torch import Tensor

from fullpoint_core.geometry.pyramid import Pyramid
from fullpoint_core.layers.heads import CategoryCode, Head, cloud_max, cloud_mean, unit_length
from fullpoint_core.networks.unet import Blueprint, Encoder, UNet


class Classifier(Encoder):
    def __init__(self, in_channels: int, classes: int, plan: Blueprint, dropout: float) -> None:
        super().__init__(in_channels, plan)
        width = plan.widths[-1]
        self.head = Head(2 * width, [width, max(1, width // 2)], classes, dropout)

    def forward(
        self, pos: Tensor, features: Tensor, batch: Tensor | None = None, pyramid: Pyramid | None = None
    ) -> Tensor:
        """(clouds, classes)."""
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        x, level = self.encode(features, pyramid)[-1], pyramid.levels[-1]
        summary = torch.cat([pool(x, level.batch, level.sizes) for pool in (cloud_max, cloud_mean)], 1)
        return self.head(summary)


class Segmenter(UNet):
    def __init__(self, in_channels: int, classes: int, plan: Blueprint) -> None:
        super().__init__(in_channels, plan)
        self.head = Head(self.out_channels, [self.out_channels], classes, bias=True)

    def describe(self, features: Tensor, pyramid: Pyramid) -> Tensor:
        return self.head(super().describe(features, pyramid))


class NormalEstimator(Segmenter):
    def __init__(self, in_channels: int, plan: Blueprint) -> None:
        super().__init__(in_channels, 3, plan)

    def describe(self, features: Tensor, pyramid: Pyramid) -> Tensor:
        return unit_length(super().describe(features, pyramid))


class PartSegmenter(UNet):
    def __init__(self, in_channels: int, classes: int, plan: Blueprint, categories: int) -> None:
        super().__init__(in_channels, plan)
        width = self.out_channels
        self.category, self.head = CategoryCode(width, categories), Head(2 * width, [2 * width], classes)

    def forward(
        self,
        pos: Tensor,
        features: Tensor,
        batch: Tensor | None = None,
        pyramid: Pyramid | None = None,
        category: Tensor | None = None,
    ) -> Tensor:
        """(N, classes), given each cloud's category (clouds,)."""
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        level = pyramid.levels[0]
        codes = self.category(category, len(level.sizes)).index_select(0, level.batch)
        logits = self.head(torch.cat([self.describe(features, pyramid), codes], 1))
        return logits.index_select(0, pyramid.places)
