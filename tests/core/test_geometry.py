import multiprocessing
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fullpoint_core.errors import InputError
from fullpoint_core.geometry import plain
from fullpoint_core.geometry.api import farthest_points, knn
from fullpoint_core.geometry.pyramid import PyramidLayout, build_pyramid
from fullpoint_core.kernels.cpu.farthest import SCANNED_WHOLE

SHAPES = {
    "scattered": lambda rng, n: rng.normal(size=(n, 3)),
    "lattice, full of ties": lambda rng, n: rng.integers(0, 4, (n, 3)),
    "one point many times": lambda rng, n: np.ones((n, 3)),
    "line": lambda rng, n: rng.random((n, 1)) * [1, 0, 0],
    "every scale": lambda rng, n: rng.normal(size=(n, 3)) * 10.0 ** rng.integers(-20, 15, (n, 1)),
}


@st.composite
def clouds(draw, count=None):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes = draw(st.lists(st.integers(1, 40) | st.integers(1, 700), min_size=count or 1, max_size=count or 4))
    return [torch.tensor(SHAPES[draw(st.sampled_from(list(SHAPES)))](rng, n)).float() for n in sizes]


def pack(parts):
    sizes = torch.tensor([len(part) for part in parts])
    return torch.cat(parts), torch.repeat_interleave(sizes), sizes.cumsum(0) - sizes


@given(clouds(), st.integers(1, 40))
def test_knn_equals_brute_force(parts, k):
    pos, batch, starts = pack(parts)
    expected = torch.cat(
        [plain.nearest(part, part, k) + start for part, start in zip(parts, starts, strict=True)]
    )
    assert torch.equal(knn(pos, k, batch), expected)


@given(clouds(3), clouds(3), st.integers(1, 20))
def test_knn_of_other_queries_equals_brute_force(parts, asking, k):
    asking[1] = asking[1][:0]  # a cloud that nobody searches
    (pos, batch, starts), (queries, query_batch, _) = pack(parts), pack(asking)
    expected = torch.cat(
        [plain.nearest(*pair, k) + start for *pair, start in zip(parts, asking, starts, strict=True)]
    )
    assert torch.equal(knn(pos, k, batch, queries, query_batch), expected)


@given(clouds(), st.floats(0, 1))
def test_sampling_equals_brute_force(parts, share):
    pos, batch, starts = pack(parts)
    counts = [round(share * len(part)) for part in parts]
    expected = torch.cat(
        [plain.farthest(*pair) + start for *pair, start in zip(parts, counts, starts, strict=True)]
    )
    assert torch.equal(farthest_points(pos, counts, batch), expected)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_sampling_by_scan_and_by_tree_equals_brute_force(shape):
    rng = np.random.default_rng(0)
    parts = [torch.tensor(shape(rng, SCANNED_WHOLE + more)).float() for more in (1, 0, 500)]
    pos, batch, starts = pack(parts)
    expected = [plain.farthest(part, len(part)) + start for part, start in zip(parts, starts, strict=True)]
    assert torch.equal(farthest_points(pos, list(map(len, parts)), batch), torch.cat(expected))


def test_points_on_a_line_by_hand():
    pos = np.outer([0, 1, 2, 10, 4], [1.0, 0, 0])
    assert knn(pos, 3).tolist() == [[0, 1, 2], [1, 0, 2], [2, 1, 0], [3, 4, 2], [4, 2, 1]]
    assert farthest_points(pos, 5).tolist() == [0, 3, 4, 2, 1]


def test_a_small_cloud_repeats_its_own_points_in_turn():
    pos, batch, _ = pack([torch.tensor([[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]), torch.rand(40, 3)])
    near = knn(pos, 16, batch)
    assert near[0].tolist() == [0, 1, 2] * 5 + [0]
    assert torch.equal(batch[near], batch[:, None].expand(-1, 16))


def test_identical_points_give_distinct_samples_and_finite_weights():
    assert farthest_points(torch.ones(4, 3), 3).tolist() == [0, 1, 2]
    link = build_pyramid(torch.ones(16, 3), None, PyramidLayout((8, 8))).links[0]
    torch.testing.assert_close(link.shares, torch.full((16, 3), 1 / 3))


def test_a_large_heap_of_one_point_goes_by_index():
    near = knn(torch.zeros(300_000, 3), 4)  # a quadratic search would not finish
    assert torch.equal(near, torch.arange(4).expand(300_000, 4))


def test_map_coordinates_keep_their_centimetres():
    pos = np.array([[500000.0, y, 0] for y in (4485513.72, 4485513.75, 4485513.73)])  # one value in float32
    assert knn(pos, 3).tolist() == [[0, 2, 1], [1, 2, 0], [2, 0, 1]]
    assert knn(pos, 1, queries=pos[1:] + 0.001).tolist() == [[1], [2]]
    assert farthest_points(pos[[0, 2, 1]], 2).tolist() == [0, 2]


def test_a_stray_first_point_does_not_blur_map_coordinates():
    cloud = np.random.default_rng(0).integers(0, 256, (300, 3)) / 128  # exact in any float type
    pos = np.vstack([[0, 0, 0], cloud + np.array([500000, 4485513, 0])])
    local = torch.tensor(cloud)
    assert torch.equal(knn(pos, 8)[1:] - 1, plain.nearest(local, local, 8))
    for far in pos, pos[1:]:
        with pytest.raises(InputError, match="Subtract each cloud's minimum"):
            build_pyramid(torch.tensor(far), None, PyramidLayout((8,)))


def test_a_forked_process_can_search_too(use_threads):
    use_threads(2)
    pos = torch.rand(50_000, 3)
    expected = knn(pos, 4)
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: sys.exit(not knn(pos, 4).equal(expected)))
    child.start()
    child.join()
    assert child.exitcode == 0


def test_no_points_give_no_rows():
    assert knn(torch.empty(0, 3), 4).shape == (0, 4)
    assert knn(torch.rand(5, 3), 4, queries=torch.empty(0, 3)).shape == (0, 4)
    assert farthest_points(torch.empty(0, 3), 0).shape == (0,)


POS, TWO = torch.rand(4, 3), torch.tensor([0, 0, 1, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: knn(torch.rand(4, 2), 1), r"shape \(points, 3\)"),
        (lambda: knn(POS, 0), "at least 1"),
        (lambda: knn(POS, 2.5), "whole number"),
        (lambda: knn(POS, 1, path="kernel"), "Unknown path"),
        (lambda: knn(POS * torch.nan, 1), "NaN"),
        (lambda: knn(POS, 1, queries=POS / 0), "queries holds NaN"),
        (lambda: knn(POS, 1, TWO.flip(0)), "Sort the points"),
        (lambda: knn(POS, 1, TWO[:3]), "each of 4 points"),
        (lambda: knn(POS, 1, TWO, POS), "query_batch must say"),
        (lambda: knn(POS, 1, TWO, POS, TWO + 1), "Cloud 2 has queries but no points"),
        (lambda: farthest_points(POS, 3, TWO), "3 of the 2 points of cloud 0"),
        (lambda: farthest_points(POS, [1], TWO), "1 numbers for 2 clouds"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@given(clouds())
def test_the_pyramid_equals_searching_and_sampling_level_by_level(parts):
    pos, batch, _ = pack(parts)
    pyramid = build_pyramid(pos, batch, PyramidLayout((4, 7, 5)))
    assert torch.equal(pyramid.order[pyramid.places], torch.arange(len(pos)))

    def nearest(rows, queries, k):
        """By brute force among `rows`, all in the caller's numbering."""
        rows, table = rows.sort().values, torch.empty(len(queries), k, dtype=torch.int64)
        for cloud in range(len(parts)):
            own, asking = rows[batch[rows] == cloud], batch[queries] == cloud
            table[asking] = own[plain.nearest(pos[own], pos[queries[asking]], k)]
        return table

    rows = pyramid.order
    for level, link, k in zip(pyramid.levels, (None, *pyramid.links), (4, 7, 5), strict=True):
        if link:
            fine, rows = rows, rows[link.pool.centres]
            for cloud in range(len(parts)):
                own = fine[batch[fine] == cloud].sort().values
                expected = own[plain.farthest(pos[own], max(1, len(own) // 4))]
                assert sorted(rows[batch[rows] == cloud].tolist()) == sorted(expected.tolist())
            assert torch.equal(fine[link.pool.near], nearest(fine, rows, k))
            assert torch.equal(rows[link.parents], nearest(rows, fine, 3))
            closeness = 1 / ((pos[rows[link.parents]] - pos[fine, None]).double().norm(dim=2) + 1e-8)
            torch.testing.assert_close(link.shares, (closeness / closeness.sum(1, keepdim=True)).float())
        assert torch.equal(level.pos, pos[rows]) and torch.equal(level.batch, batch[rows])
        assert torch.equal(rows[level.edges.near], nearest(rows, rows, k))
