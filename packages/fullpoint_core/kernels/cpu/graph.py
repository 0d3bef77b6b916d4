"""Sharing edges among threads, so that gradients can be scattered without locks and in a fixed order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.geometry.edges import Edges
from fullpoint_core.kernels.cpu.arrays import padded, zeros
from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel, split
from fullpoint_core.kernels.cpu.simd import runs, splat

_WORTH_A_THREAD = 8  # centres


class Graph(NamedTuple):
    near: np.ndarray  # (M, K)
    centres: np.ndarray  # (M,)


def graph_of(edges: Edges) -> Graph:
    return Graph(edges.near.numpy(), edges.centres.numpy())


def spans_of(edges: Edges) -> list[tuple[int, int]]:
    """Each thread's centres."""
    return split(len(edges.centres), _WORTH_A_THREAD)


class Scatter:
    """The first thread to reach a point owns its row. Any other gets a spare row, added in at the end.

    Points are in spatial order, so only those on a border between threads need one.
    """

    def __init__(self, edges: Edges) -> None:
        self.points, graph = edges.points, graph_of(edges)
        self.targets = Graph(np.empty_like(graph.near), np.empty_like(graph.centres))
        visits, spares, count = (
            np.full((edges.points, 2), -1),
            np.empty(edges.count + len(graph.near), np.int64),
            0,
        )
        for first, last in spans_of(edges):
            count = _assign_rows(self.targets, graph, first, last, visits, spares, count)
        self.spares = spares[:count].copy()  # the point that each spare row stands for

    @classmethod
    def of(cls, edges: Edges) -> "Scatter":
        key = cls, torch.get_num_threads()
        if key not in edges.plans:
            edges.plans[key] = cls(edges)
        return edges.plans[key]

    def zeros(self, width: int) -> np.ndarray:
        return zeros(self.points + len(self.spares), width)

    def collect(self, rows: np.ndarray) -> Tensor:
        _add_spare_rows(rows, rows[self.points :], self.spares)
        return torch.from_numpy(rows[: self.points])


@kernel
def _add_spare_rows(rows: np.ndarray, spare_rows: np.ndarray, points: np.ndarray) -> None:
    for spare in range(len(points)):
        for c in runs(rows.shape[1]):
            rows[points[spare]][c] += spare_rows[spare][c]


@kernel
def _assign_rows(
    targets: Graph, graph: Graph, first: int, last: int, visits: np.ndarray, spares: np.ndarray, count: int
) -> int:
    """`visits` (N, 2) holds the last thread that reached each point, and the row that it was given."""
    neighbours = graph.near.shape[1]
    for i in range(first, last):
        for n in range(neighbours + 1):
            point = graph.near[i, n] if n < neighbours else graph.centres[i]
            if visits[point, 0] < 0:
                visits[point, 0], visits[point, 1] = first, point
            elif visits[point, 0] != first:
                visits[point, 0], visits[point, 1], spares[count] = first, len(visits) + count, point
                count += 1
            if n < neighbours:
                targets.near[i, n] = visits[point, 1]
            else:
                targets.centres[i] = visits[point, 1]
    return count


def over_spans(edges: Edges, task: Callable[[int, int, int], None]) -> None:
    """Call `task(thread, first, last)` for each thread's centres."""
    spans = spans_of(edges)
    in_parallel(lambda part: task(part, *spans[part]), len(spans))


def laplacian(x: Tensor, edges: Edges) -> Tensor:
    """As `Edges.laplacian`."""
    scatter, graph, rows = Scatter.of(edges), graph_of(edges), padded(x)
    total = scatter.zeros(rows.shape[1])
    over_spans(edges, lambda _, first, last: _laplacian(total, rows, graph, scatter.targets, first, last))
    return scatter.collect(total)[:, : x.shape[1]]


@kernel
def _laplacian(total: np.ndarray, x: np.ndarray, graph: Graph, targets: Graph, first: int, last: int) -> None:
    for i in range(first, last):
        for c in runs(x.shape[1]):
            centre, leaving = x[graph.centres[i]][c], splat(0.0)
            for n in range(graph.near.shape[1]):
                difference = x[graph.near[i, n]][c] - centre
                total[targets.near[i, n]][c] += difference
                leaving += difference
            total[targets.centres[i]][c] -= leaving
