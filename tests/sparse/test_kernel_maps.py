"""Voxels, strided grids and kernel maps, against dictionaries of cells."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from fullpoint_core.errors import InputError
from fullpoint_sparse.grid import Grid, Window
from fullpoint_sparse.kernel_map import KernelMap
from fullpoint_sparse.kernels import cpu_matching, portable
from fullpoint_sparse.voxels import cells_of, voxelise

SHAPE = 5, 4, 6
axes = st.integers(1, 4).flatmap(
    lambda size: st.tuples(st.just(size), st.integers(1, 3), st.integers(0, size // 2))
)
windows = st.tuples(axes, axes, axes).map(lambda three: Window(*zip(*three, strict=True)))


def rows_by_cell(grid):
    return {tuple(cell): row for row, cell in enumerate(grid.cells.tolist())}


@settings(max_examples=40)
@given(windows, st.sampled_from([0, 0.02, 0.3, 1]), st.integers(0, 99))
def test_any_window_joins_the_cells_that_it_covers(window, share, seed):
    occupied = torch.rand(2, *SHAPE, generator=torch.Generator().manual_seed(seed)) < share
    kernel_map = KernelMap.strided(Grid(occupied.nonzero().int(), SHAPE, 2), window).with_pairs()
    reached = F.max_pool3d(occupied.float(), window.size, window.stride, window.padding)
    assert kernel_map.target.shape == reached.shape[1:]
    assert kernel_map.target.cells.tolist() == reached.nonzero().tolist()

    sources, expected = rows_by_cell(kernel_map.source), []
    for k, offset in enumerate(itertools.product(*map(range, window.size))):
        for (cloud, *cell), target in rows_by_cell(kernel_map.target).items():
            steps = zip(cell, window.stride, window.padding, offset, strict=True)
            if (read := (cloud, *(o * stride - pad + d for o, stride, pad, d in steps))) in sources:
                expected.append((k, sources[read], target))
    found = [
        (k, *pair) for k, *lists in kernel_map.pairs.by_offset() for pair in torch.stack(lists, 1).tolist()
    ]
    assert found == expected


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 200])
def test_the_merge_matches_its_definition(threads, count, use_threads):
    use_threads(threads)
    keys, corners = (torch.randint(-9, 300, (size,)).unique() + 2**61 for size in (count, 150))
    found, expected = (module.match(keys, corners, [-20, 0, 7, 31], 3) for module in (cpu_matching, portable))
    assert [pairs.tolist() for pairs in found] == [pairs.tolist() for pairs in expected]


def test_voxels_average_their_points_and_drop_those_outside():
    pos = torch.tensor([[-0.1, 0, 0], [0.9, 0, 0], [-0.4, 0.2, 0], [1, 0, 0], [-1.01, 0, 0], [-1, 0, 0]])
    voxels = voxelise(cells_of(pos, [0.5] * 3, origin=(-1, 0, 0)), None, (4, 1, 1), 1)
    assert voxels.grid.cells.tolist() == [[0, 0, 0, 0], [0, 1, 0, 0], [0, 3, 0, 0]]
    assert voxels.mean(torch.tensor([[1.0], [2], [4], [8], [16], [32]])).tolist() == [[32], [2.5], [2]]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 5))), st.integers(1, 3), st.integers(1, 4))
def test_limits_keep_the_first_points_and_voxels_of_each_cloud(points, most_points, most_voxels):
    points.sort(key=lambda point: point[0])
    clouds = [{}, {}, {}]
    for row, (cloud, x) in enumerate(points):
        if 0 <= x < 5 and (x in clouds[cloud] or len(clouds[cloud]) < most_voxels):
            clouds[cloud].setdefault(x, []).append(row)
    expected = [rows[:most_points] for cloud in clouds for _, rows in sorted(cloud.items())]

    batch, x = torch.tensor(points, dtype=torch.int64).view(-1, 2).T
    voxels = voxelise(F.pad(x[:, None].float(), (0, 2)), batch, (5, 1, 1), 3, most_points, most_voxels)
    assert [voxels.rows[voxels.owners == i].tolist() for i in range(len(voxels.grid))] == expected


def test_the_largest_grid_keeps_its_corners_apart():
    side = 2**20 - 1
    cells = torch.tensor([[0, 0, 0], [side - 1] * 3, [side - 1, side - 1, side - 2]])
    grid = voxelise(cells, torch.tensor([0, 3, 3]), (side,) * 3, 4).grid
    joined = [
        (k, *map(torch.Tensor.tolist, rows))
        for k, *rows in KernelMap.submanifold(grid).with_pairs().pairs.by_offset()
    ]
    assert joined == [(12, [1], [2]), (13, [0, 1, 2], [0, 1, 2]), (14, [2], [1])]
    with pytest.raises(InputError, match="too large"):
        voxelise(cells, None, (side,) * 3, 5)


def test_positions_that_are_not_finite_are_refused():
    with pytest.raises(InputError, match="NaN"):
        cells_of(torch.tensor([[0, float("nan"), 0]]), [1, 1, 1])


def test_a_submanifold_window_is_odd():
    with pytest.raises(InputError, match="odd"):
        KernelMap.submanifold(Grid(torch.zeros(1, 4, dtype=torch.int32), SHAPE, 1), 2)
