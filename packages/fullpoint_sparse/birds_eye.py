"""The convolutions on the voxel backbone's map, seen from above."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fullpoint_core.layers.dense import Norm

EPSILON, MOMENTUM = 1e-3, 0.01  # of the batch norms


class MapLayer(nn.Module):
    """Convolution, batch norm, ReLU on (B, H, W, C)."""

    def __init__(self, convolution: nn.Conv2d | nn.ConvTranspose2d) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, Norm(convolution.out_channels, EPSILON, MOMENTUM)

    def forward(self, x: Tensor) -> Tensor:
        x = self.convolution(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.norm(x.flatten(0, 2)).view(x.shape)


class BirdsEyeNetwork(nn.Module):
    """Each block after the first halves the map. All are brought back to its size, and joined."""

    def __init__(self, inputs: int, widths: Sequence[int], depth: int) -> None:
        super().__init__()
        self.blocks, self.up = nn.ModuleList(), nn.ModuleList()
        for i, width in enumerate(widths):
            first = nn.Conv2d(inputs, width, 3, 2 if i else 1, 1, bias=False)
            others = [nn.Conv2d(width, width, 3, 1, 1, bias=False) for _ in range(depth - 1)]
            self.blocks.append(nn.Sequential(*map(MapLayer, [first, *others])))
            self.up.append(MapLayer(nn.ConvTranspose2d(width, widths[-1], 2**i, 2**i, bias=False)))
            inputs = width
        self.out_channels = len(widths) * widths[-1]

    def forward(self, x: Tensor) -> Tensor:
        """(B, H, W, inputs) → (B, H, W, out_channels)."""
        (_, rows, columns, _), parts = x.shape, []
        for block, up in zip(self.blocks, self.up, strict=True):
            x = block(x)
            parts.append(up(x)[:, :rows, :columns])  # an odd side comes back longer
        return torch.cat(parts, 3)
