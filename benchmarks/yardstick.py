"""The fixed speed baseline: FPTransformer for S3DIS, written straight from the equations.

It is what a careful PyTorch user gets without kernels: eager float32, one tensor per edge, SciPy's
k-d tree (once per level) and fpsample's bucket sampling. Never tune it: every ratio hangs on it.
"""

from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor, nn

Level = dict[str, Tensor]

WIDTHS, DEPTHS, NEIGHBOURS = (32, 64, 128, 256, 512), (1, 2, 2, 6, 2), (8, 16, 16, 16, 16)


class Norm(nn.BatchNorm1d):
    """Batch norm over the last axis of a tensor of any rank."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).view_as(x)


def unit(a: int, b: int, bias: bool = True) -> nn.Module:
    return nn.Sequential(nn.Linear(a, b, bias=bias), Norm(b), nn.ReLU(inplace=True))


class FullPosition(nn.Module):
    def __init__(self, c: int) -> None:
        super().__init__()
        self.lift = nn.Sequential(unit(3, 3), nn.Linear(3, c))
        self.relate = nn.Sequential(unit(c + 3, c + 3), nn.Linear(c + 3, c))

    def forward(self, xyz: Tensor, centres: Tensor | slice, near: Tensor) -> Tensor:
        code = torch.cat([xyz, self.lift(xyz)], 1)
        return self.relate(code[near] - code[centres, None])


class Block(nn.Module):
    def __init__(self, c: int) -> None:
        super().__init__()
        self.enter = unit(c, c, bias=False)
        self.q, self.k, self.v = (nn.Linear(c, c) for _ in range(3))
        self.position = FullPosition(c)
        self.score = nn.Sequential(Norm(c), nn.ReLU(inplace=True), unit(c, c // 8), nn.Linear(c // 8, c // 8))
        self.leave = nn.Sequential(Norm(c), nn.ReLU(inplace=True), nn.Linear(c, c, bias=False), Norm(c))

    def forward(self, xyz: Tensor, x: Tensor, near: Tensor) -> Tensor:
        y = self.enter(x)
        delta = self.position(xyz, slice(None), near)
        weight = self.score(self.k(y)[near] - self.q(y)[:, None] + delta).softmax(1)
        value = (self.v(y)[near] + delta).unflatten(2, (8, -1))
        return (x + self.leave((value * weight[:, :, None]).sum(1).flatten(1))).relu()


class Down(nn.Module):
    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.position, self.mix = FullPosition(a), unit(a, b, bias=False)

    def forward(self, xyz: Tensor, x: Tensor, centres: Tensor, near: Tensor) -> Tensor:
        return self.mix(x[near] + self.position(xyz, centres, near)).max(1).values


class Network(nn.Module):
    def __init__(self, inputs: int = 6, classes: int = 13) -> None:
        super().__init__()
        pairs, top = list(pairwise(WIDTHS)), WIDTHS[-1]
        self.stem = unit(inputs, WIDTHS[0], bias=False)
        self.down = nn.ModuleList(Down(a, b) for a, b in pairs)
        self.encode = nn.ModuleList(
            nn.ModuleList(Block(c) for _ in range(d)) for c, d in zip(WIDTHS, DEPTHS, strict=True)
        )
        self.summary, self.fuse = nn.Sequential(nn.Linear(top, top), nn.ReLU()), unit(2 * top, top)
        self.skip = nn.ModuleList(unit(a, a) for a, _ in pairs)
        self.up = nn.ModuleList(unit(b, a) for a, b in pairs)
        self.decode = nn.ModuleList(Block(c) for c in WIDTHS)
        self.head = nn.Sequential(unit(WIDTHS[0], WIDTHS[0]), nn.Linear(WIDTHS[0], classes))

    def forward(self, x: Tensor, levels: list[Level]) -> Tensor:
        x, skips = self.stem(x), []
        for i, level in enumerate(levels):
            if i:
                x = self.down[i - 1](levels[i - 1]["xyz"], x, level["centres"], level["pool"])
            for block in self.encode[i]:
                x = block(level["xyz"], x, level["near"])
            skips.append(x)
        x = self.fuse(torch.cat([x, self.summary(x.mean(0)).expand_as(x)], 1))
        for i in reversed(range(len(levels))):
            if i < len(levels) - 1:
                coarse = levels[i + 1]
                spread = self.up[i](x)[coarse["parents"]] * coarse["shares"][..., None]
                x = self.skip[i](skips[i]) + spread.sum(1)
            x = self.decode[i](levels[i]["xyz"], x, levels[i]["near"])
        return self.head(x)


def pyramid(xyz: np.ndarray, device: str = "cpu") -> list[Level]:
    import fpsample

    levels, tree = [], None
    for k in NEIGHBOURS:
        level, fine, fine_tree = {}, xyz, tree
        if levels:
            height = min(7, len(fine).bit_length() - 3)
            level["centres"] = fpsample.bucket_fps_kdline_sampling(fine, len(fine) // 4, height).astype(
                np.int64
            )
            xyz = fine[level["centres"]]
        tree = cKDTree(xyz)
        level["xyz"], level["near"] = xyz, tree.query(xyz, k, workers=-1)[1]
        if levels:
            level["pool"] = fine_tree.query(xyz, k, workers=-1)[1]
            distance, level["parents"] = tree.query(fine, 3, workers=-1)
            inverse = 1 / (distance + 1e-8)
            level["shares"] = (inverse / inverse.sum(1, keepdims=True)).astype(np.float32)
        levels.append({name: torch.from_numpy(a).to(device) for name, a in level.items()})
    return levels


def room(points: int, seed: int = 0) -> np.ndarray:
    """Walls and boxes at 4 cm spacing, in random order: xyz and colour, shape (points, 6)."""
    rng = np.random.default_rng(seed)
    side = max(2.0, (points * 0.04**2 / 2) ** 0.5)
    boxes = [(np.zeros(3), np.array([side, side, 3.0]))]
    boxes += [(np.r_[rng.uniform(0, side - 1, 2), 0], rng.uniform(0.3, 1.2, 3)) for _ in range(int(3 * side))]
    faces = []
    for corner, size in boxes:
        for axis in range(3):
            p = rng.random((int(2 * size.prod() / size[axis] / 0.02**2), 3))
            p[:, axis] = p[:, axis].round()
            faces.append(corner + p * size + rng.normal(0, 0.003, p.shape))
    xyz = np.concatenate(faces)
    xyz = xyz[np.unique(np.floor(xyz / 0.04).astype(np.int64) @ [1 << 40, 1 << 20, 1], return_index=True)[1]]
    xyz = rng.permutation(xyz[np.argsort(np.linalg.norm(xyz - xyz.mean(0), axis=1))[:points]])
    return np.c_[xyz - xyz.min(0), rng.random(xyz.shape)].astype(np.float32)
