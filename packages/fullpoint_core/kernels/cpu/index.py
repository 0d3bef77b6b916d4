"""The spatial index on the CPU: tensors in, the tree's kernels underneath."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.kernels.cpu import ball, farthest, neighbours
from fullpoint_core.kernels.cpu.arrays import empty
from fullpoint_core.kernels.cpu.compiler import in_parallel, split
from fullpoint_core.kernels.cpu.simd import LANES
from fullpoint_core.kernels.cpu.tree import MAX_DEPTH, Tree, grow

_WORTH_A_THREAD = 512  # points


class Index:
    """Implements `geometry.index.SpatialIndex`."""

    def __init__(self, pos: Tensor, sizes: Sequence[int]) -> None:
        count, points = len(pos), pos.contiguous().numpy()
        self.sizes = sizes
        self.tree = tree = Tree(
            xyz=np.zeros((3, count + LANES), np.float32),
            ids=np.zeros(count + LANES, np.int32),
            places=np.empty(count, np.int32),
            offsets=np.cumsum([0, *sizes]),
            nodes=np.empty((2 * count, 4), np.int32),
            boxes=np.empty((2 * count, 6), np.float32),
        )
        self._for_each_cloud(lambda cloud: grow(tree, points, cloud, np.empty(MAX_DEPTH, np.int32)))

    @property
    def order(self) -> Tensor:
        return torch.from_numpy(self.tree.ids[:-LANES]).long()

    @property
    def places(self) -> Tensor:
        return torch.from_numpy(self.tree.places).long()

    def nearest(self, queries: "Index", k: int, *, ordered: bool) -> Tensor:
        near = np.empty((sum(queries.sizes), k), np.int64)
        spans = split(len(near), _WORTH_A_THREAD)

        def search(part: int) -> None:
            best, stack = empty(k, 2 * LANES).view(np.int64), np.empty(MAX_DEPTH, np.int32)
            neighbours.search(near, self.tree, queries.tree, *spans[part], ordered, best, stack)

        in_parallel(search, len(spans))
        return torch.from_numpy(near)

    def ball(self, queries: "Index", radius: float, k: int, *, ordered: bool) -> tuple[Tensor, Tensor]:
        count, reach = sum(queries.sizes), np.float32(radius * radius)
        near, hits, spans = (
            np.empty((count, k), np.int64),
            np.empty(count, np.int64),
            split(count, _WORTH_A_THREAD),
        )

        def search(part: int) -> None:
            room = ball.room(max(self.sizes, default=0), k)
            ball.search(near, hits, self.tree, queries.tree, reach, *spans[part], ordered, room)

        in_parallel(search, len(spans))
        return torch.from_numpy(near), torch.from_numpy(hits)

    def correlation(self, sigma: float) -> Tensor:
        sums = np.empty(sum(self.sizes), np.float32)
        spans, largest = split(len(sums), _WORTH_A_THREAD), max(self.sizes)
        in_parallel(
            lambda part: ball.correlate(sums, self.tree, np.float32(sigma), *spans[part], ball.room(largest)),
            len(spans),
        )
        return torch.from_numpy(sums)

    def farthest(self, counts: Sequence[int]) -> Tensor:
        starts = np.cumsum([0, *counts])
        picks = np.empty(starts[-1], np.int64)

        def sample(cloud: int) -> None:
            size = self.sizes[cloud]
            gaps = np.full(size + LANES, np.inf, np.float32)
            keys, queue = np.empty(2 * size, np.int64), np.empty(2 * size, np.int32)
            farthest.sample(picks[starts[cloud] : starts[cloud + 1]], self.tree, cloud, gaps, keys, queue)

        self._for_each_cloud(sample)
        return torch.from_numpy(picks)

    def _for_each_cloud(self, task: Callable[[int], object]) -> None:
        clouds = len(self.sizes)
        spans = split(clouds) if sum(self.sizes) > _WORTH_A_THREAD else [(0, clouds)]
        in_parallel(lambda part: [task(cloud) for cloud in range(*spans[part])], len(spans))
