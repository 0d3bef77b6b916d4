"""Search and sampling give exactly the plain definitions' indices."""

import numpy as np
import pytest
import torch

from fullpoint_core.geometry import plain
from fullpoint_core.geometry.api import farthest_points, knn
from fullpoint_core.geometry.pyramid import PyramidLayout, build_pyramid
from tests.gpu.machine import DEVICE, batch_of, on_gpu

SHAPES = {
    "scattered": lambda n: torch.rand(n, 3),
    "lattice": lambda n: torch.randint(6, (n, 3)) * 0.1,  # ties, near ties that rounding settles, duplicates
    "heap": lambda n: torch.ones(n, 3),
    "far apart": lambda n: torch.rand(n, 3) * 0.01 + 300 * torch.randint(2, (n, 1)),
}


@pytest.fixture
def deep_tree(monkeypatch):
    """With four members to a box, 70 points have more branches than one step of a walk takes in."""
    monkeypatch.setattr("fullpoint_core.kernels.gpu.index.FAN", 4)


def in_each_cloud(sizes, results):
    return torch.cat([result + start for result, start in zip(results, np.cumsum([0, *sizes]), strict=False)])


def check_search(pos, sizes, k, queries, query_sizes):
    clouds = zip(pos.split(sizes), queries.split(query_sizes), strict=True)
    nothing = torch.empty(0, k, dtype=torch.int64)
    expected = in_each_cloud(sizes, (plain.nearest(p, q, k) if len(q) else nothing for p, q in clouds))
    near = knn(pos.to(DEVICE), k, batch_of(sizes), queries, batch_of(query_sizes), path="kernels")
    assert torch.equal(near.cpu(), expected)


def check_sampling(pos, sizes, counts):
    expected = in_each_cloud(sizes, map(plain.farthest, pos.split(sizes), counts))
    assert torch.equal(
        farthest_points(pos.to(DEVICE), counts, batch_of(sizes), path="kernels").cpu(), expected
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("sizes", "k"),
    [([3, 0, 40, 1], 16), *on_gpu(([3000, 33, 1025], 8), ([2000], 28), ([500], 100), ([99], 1))],
)
def test_neighbours_of_every_point(shape, sizes, k):
    pos = SHAPES[shape](sum(sizes))
    check_search(pos, sizes, k, pos, sizes)


@pytest.mark.parametrize("shape", ["lattice", "far apart"])
@pytest.mark.usefixtures("deep_tree")
def test_neighbours_of_other_points(shape):
    queries = torch.cat([SHAPES[shape](8), torch.tensor([[-50.0, 9, 1e4]])])
    check_search(SHAPES[shape](160), [5, 85, 70], 5, queries, [0, 3, 6])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("sizes", "counts"), [([4, 0, 40, 9, 1], [4, 0, 10, 0, 1]), *on_gpu(([40_000, 1025], [2000, 1025]))]
)
def test_farthest_points(shape, sizes, counts):
    check_sampling(SHAPES[shape](sum(sizes)), sizes, counts)


@pytest.mark.usefixtures("deep_tree")
def test_farthest_points_in_a_deep_tree():
    check_sampling(SHAPES["lattice"](95), [5, 90], [2, 25])


def test_nothing_is_asked():
    pos = torch.rand(5, 3, device=DEVICE)
    assert knn(pos, 2, queries=pos[:0], path="kernels").shape == (0, 2)
    assert farthest_points(pos, 0, path="kernels").shape == (0,)


@pytest.mark.parametrize("sizes", [[2, 35], *on_gpu([80_000, 5, 240_000])])
def test_pyramid_is_the_cpus_in_another_order(sizes):
    pos, layout = torch.rand(sum(sizes), 3) * torch.tensor([20, 20, 0.1]), PyramidLayout((3, 4))

    def by_position(pyramid):
        fine, coarse = pyramid.levels
        near, centres = pyramid.links[0].pool.near, pyramid.links[0].pool.centres
        fine_rows = pyramid.places
        coarse_rows = pyramid.order[centres].argsort()
        return (
            fine.pos[fine.edges.near][fine_rows],
            coarse.pos[pyramid.links[0].parents][fine_rows],
            coarse.pos[coarse.edges.near][coarse_rows],
            fine.pos[near][coarse_rows],
        )

    expected = build_pyramid(pos, batch_of(sizes), layout, "portable")
    actual = build_pyramid(pos.to(DEVICE), batch_of(sizes), layout, "kernels").to("cpu")
    torch.testing.assert_close(by_position(actual), by_position(expected), rtol=0, atol=0)
