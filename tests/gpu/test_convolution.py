"""Ball queries, the global correlation, and the layers of PointNet++ and FPConv."""

import pytest
import torch

from fullpoint_core.geometry.api import ball_query
from fullpoint_core.geometry.pyramid import Grouping, PyramidLayout
from tests.core.parity import assert_matches_plain
from tests.core.test_pointnet_layers import abstraction, convolution, propagation
from tests.gpu.machine import DEVICE, INTERPRETED, batch_of, on_gpu


@pytest.mark.parametrize(
    ("sizes", "asking", "radius", "k"),
    [
        ([300, 0, 5, 9], [40, 2, 3, 0], 0.25, 6),
        ([0], [2], 0.25, 1),
        *on_gpu(([40_000, 17_000], [2048, 1000], 0.06, 64), ([512] * 256, [128] * 256, 0.2, 16)),
    ],
)
def test_ball_query_matches_the_cpu(sizes, asking, radius, k):
    pos, queries = torch.rand(sum(sizes), 3), torch.rand(sum(asking), 3) * 1.3
    pos[::2], queries[::2] = (
        (pos[::2] * 4).round() / 4,
        (queries[::2] * 4).round() / 4,
    )  # exactly on the sphere
    expected = ball_query(pos, radius, k, batch_of(sizes), queries, batch_of(asking), path="portable")
    actual = ball_query(
        pos.to(DEVICE), radius, k, batch_of(sizes), queries.to(DEVICE), batch_of(asking), path="kernels"
    )
    assert all(torch.equal(ours.cpu(), theirs) for ours, theirs in zip(actual, expected, strict=True))


@pytest.mark.parametrize("sizes", [[1100, 3], *on_gpu([30_000, 1, 5000])], ids=str)
def test_the_correlation_matches_the_cpu(sizes):
    pos, layout = torch.rand(sum(sizes), 3) * torch.tensor([3, 1, 0.1]), PyramidLayout((0,), sigma=0.2)
    pyramids = (
        layout.build(pos.to(DEVICE), batch_of(sizes), "kernels"),
        layout.build(pos, batch_of(sizes), "portable"),
    )
    torch.testing.assert_close(
        *(p.levels[0].correlation[p.places].cpu() for p in pyramids), rtol=1e-5, atol=1e-5
    )


@pytest.mark.parametrize("sizes", [[40, 3], *on_gpu([9000, 1, 5000])], ids=str)
def test_a_pyramid_of_balls_matches_the_cpu(sizes):
    layout = PyramidLayout((0, 0, 0), groupings=((Grouping(8, 0.3),),) * 2, decoded=2)
    pos, batch = torch.rand(sum(sizes), 3), batch_of(sizes)
    pyramids = layout.build(pos.to(DEVICE), batch, "kernels").to("cpu"), layout.build(pos, batch, "portable")
    for i in range(2):
        assert torch.equal(*(p.rows(i)[p.links[i].pool.near[p.rows(i + 1).argsort()]] for p in pyramids))


LAYERS = {"convolution": lambda: convolution(sizes=(40, 5), k=6)}
if not INTERPRETED:
    LAYERS |= {
        "wide convolution": lambda: convolution((64, 128, 256), 32, sizes=(1000, 700), k=64),
        "abstraction": lambda: abstraction((64, 64, 128), points=2000, centres=300),
        "propagation": propagation,
    }


@pytest.mark.parametrize("path", ["kernels", *on_gpu("portable")])
@pytest.mark.parametrize(("half", "training"), [(False, True), *on_gpu((False, False), (True, True))])
@pytest.mark.parametrize("layer", LAYERS)
def test_layers_match_their_plain_path(layer, half, training, path):
    tolerance = (
        0.4 if half else 2e-4 if layer == "convolution" else 0.02
    )  # among many maxima, some nearly tie
    assert_matches_plain(
        *LAYERS[layer](), path=path, device=DEVICE, half=half, training=training, tolerance=tolerance
    )
