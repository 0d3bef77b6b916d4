"""Ball queries, the global correlation, and the layouts that ask for them."""

import pickle

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpoint_core.errors import InputError
from fullpoint_core.geometry import plain
from fullpoint_core.geometry.api import ball_query
from fullpoint_core.geometry.pyramid import Grouping, PyramidLayout


def batch_of(sizes):
    return torch.repeat_interleave(torch.tensor(sizes))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    clouds=st.lists(st.tuples(st.integers(0, 300), st.integers(0, 60)), min_size=1, max_size=3),
    radius=st.sampled_from([0.05, 0.25, 0.5, 9.0]),
    k=st.integers(1, 40),
    on_grid=st.booleans(),
)
def test_ball_query_matches_brute_force(clouds, radius, k, on_grid):
    sizes, asking = map(list, zip(*clouds, strict=True))
    pos, queries = torch.rand(sum(sizes), 3), torch.rand(sum(asking), 3) * 1.5
    if on_grid:  # duplicates, and points exactly on the sphere
        pos, queries = (pos * 4).round() / 4, (queries * 4).round() / 4
    near, hits = ball_query(pos, radius, k, batch_of(sizes), queries, batch_of(asking))
    start = 0
    for cloud, own, rows, counts in zip(
        pos.split(sizes), queries.split(asking), near.split(asking), hits.split(asking), strict=True
    ):
        expected, found = plain.ball(cloud, own, radius, k) if len(cloud) else (rows * 0, counts * 0)
        assert torch.equal(counts, found)
        assert torch.equal(rows, (expected + start) * (found > 0)[:, None])
        start += len(cloud)


@pytest.mark.parametrize("search", [plain.ball, lambda p, q, r, k: ball_query(p, r, k, queries=q)])
def test_a_ball_holds_the_first_points_and_not_the_nearest(search):
    pos = torch.tensor([[5.0, 0, 0], [0.9, 0, 0], [1, 0, 0], [0.5, 0, 0], [0.1, 0, 0]])
    near, hits = search(pos, torch.tensor([[0.0, 0, 0], [5.2, 0, 0], [-10, 0, 0]]), 1.0, 2)
    assert near.tolist() == [[1, 3], [0, 0], [0, 0]] and hits.tolist() == [2, 1, 0]


@pytest.mark.parametrize("radius", [0, -1.0, float("nan"), float("inf"), "1"])
def test_a_bad_radius_is_named(radius):
    with pytest.raises(InputError, match="radius must be a positive number"):
        ball_query(torch.rand(4, 3), radius, 2)


def test_correlation_by_hand():
    pos = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 0, 1.5], [9, 9, 9]])
    pyramid, third = PyramidLayout((0,), sigma=2.0).build(pos), 1 - 3.25**0.5 / 2
    expected = torch.tensor([1.75, 1.5 + third, 1.25 + third, 1])
    torch.testing.assert_close(pyramid.levels[0].correlation[pyramid.places], expected)
    torch.testing.assert_close(plain.correlation(pos, 2.0), expected)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_pyramid_of_balls_matches_brute_force(threads, use_threads):
    sizes, groupings = [1500, 20, 1], ((Grouping(8, 0.15), Grouping(3)), (Grouping(5, 0.5),))
    layout = PyramidLayout((0, 0, 4), counts=(64, 16), groupings=groupings, decoded=1, sigma=0.3)
    pos = torch.rand(sum(sizes), 3)
    use_threads(threads)
    pyramid = pickle.loads(pickle.dumps(layout)).build(pos, batch_of(sizes))
    assert [level.sizes.tolist() for level in pyramid.levels] == [sizes, [64, 20, 1], [16, 16, 1]]
    assert [level.edges.count for level in pyramid.levels] == [0, 0, 33 * 4]
    assert [len(link.parents) for link in pyramid.links] == [0, 85]
    for i, level in enumerate(pyramid.levels):
        assert torch.equal(pos[pyramid.rows(i)], level.pos)
        expected = [plain.correlation(cloud, 0.3) for cloud in level.pos.split(level.sizes.tolist())]
        torch.testing.assert_close(level.correlation, torch.cat(expected))

    members = [torch.arange(1500), plain.farthest(pos[:1500], 64), plain.farthest(pos[:1500], 16)]
    for i, link in enumerate(pyramid.links):
        centres = pyramid.rows(i + 1)[: len(members[i + 1])]
        assert set(centres.tolist()) == set(members[i + 1].tolist())
        for pool, grouping in zip(link.pools, groupings[i], strict=True):
            pair, k = (pos[members[i]], pos[centres]), grouping.neighbours
            near = plain.ball(*pair, grouping.radius, k)[0] if grouping.radius else plain.nearest(*pair, k)
            assert torch.equal(pyramid.rows(i)[pool.near[: len(centres)]], members[i][near])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"counts": (4, 2)}, "1 entries"), ({"counts": (0,)}, "from 1 up"), ({"sigma": 0}, "sigma must")],
)
def test_a_bad_layout_is_named(options, message):
    with pytest.raises(InputError, match=message):
        PyramidLayout((4, 4), **options)
