"""Attention and pooling against their plain paths in float64: outputs, gradients and running statistics."""

import pytest
import torch

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import PyramidLayout, build_pyramid
from fullpoint_core.layers.attention import VectorAttention
from fullpoint_core.layers.downsampling import ShapeAwareDownsampling, TransitionDown
from fullpoint_core.layers.position import FullPosition, LocalPosition
from fullpoint_core.paths import use_path
from tests.core.parity import assert_matches_plain, observe, scramble
from tests.gpu.machine import DEVICE, INTERPRETED, batch_of, on_gpu

# Among a GPU's millions of ReLUs and maxima, a few are within rounding of going the other way, and each
# moves the gradients by a whole term. Outputs have no such jumps, and a test of their own holds them closer.
TOLERANCE = 1e-4 if INTERPRETED else 5e-3
HALF_TOLERANCE = 0.25  # bfloat16 turns far more of them
PATHS = ["kernels", *on_gpu("portable")]


def pyramid_of(sizes, k, duplicates=False):
    pos = torch.rand(sum(sizes), 3)
    if duplicates:
        pos[1::2] = pos[0]
    return build_pyramid(pos, batch_of(sizes), PyramidLayout((k, k)), "portable")


def attention(channels=32, middle=4, k=8, sizes=(3, 18), position=FullPosition, duplicates=False):
    level = pyramid_of(sizes, k, duplicates).levels[0]
    layer = scramble(VectorAttention(channels, middle, position(channels)))
    return layer, torch.randn(sum(sizes), channels), lambda layer, x: layer(x, level.to(x.device))


def pooling(channels=32, k=16, sizes=(3, 37), kind=ShapeAwareDownsampling, duplicates=False):
    pyramid = pyramid_of(sizes, k, duplicates)
    level, edges = pyramid.levels[0], pyramid.links[0].pool
    layer, x = scramble(kind(channels, 2 * channels)), torch.randn(sum(sizes), channels)
    return layer, x, lambda layer, x: layer(x, level.to(x.device), edges.to(x.device))


def case(make, **options):
    words = [f"{name}={getattr(value, '__name__', value)}" for name, value in options.items()]
    return pytest.param(make, options, id=" ".join([make.__name__, *words]))


FULL_SIZE = on_gpu(
    case(attention, sizes=(20_000, 63)),
    *(case(attention, channels=c, middle=c // 8, k=16, sizes=(3, 1500, 500)) for c in (64, 128, 256, 512)),
    *(case(pooling, channels=c, sizes=(3, 1500, 2500)) for c in (32, 64, 128, 256)),
)
AWKWARD = (
    case(attention, channels=64, middle=8, k=16, sizes=(9,), duplicates=True),
    case(attention, channels=64, middle=64, k=28, sizes=(5,)),
    case(attention, channels=48, middle=2, k=5, sizes=(1, 10), position=LocalPosition),
    case(attention, channels=16, middle=16, k=70, sizes=(4,)),
    case(pooling, channels=16, k=28, sizes=(1, 19), duplicates=True),
    case(pooling, channels=8, k=3, kind=TransitionDown),
)
USUAL = case(attention), case(pooling)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("make", "options"), [*USUAL, *AWKWARD, *FULL_SIZE])
def test_training(make, options, path):
    assert_matches_plain(*make(**options), path=path, device=DEVICE, tolerance=TOLERANCE)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("make", "options"), USUAL)
def test_frozen_statistics(make, options, path):
    assert_matches_plain(*make(**options), path=path, device=DEVICE, tolerance=TOLERANCE, training=False)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("make", "options"), [*USUAL, *FULL_SIZE])
def test_mixed_precision(make, options, path):
    assert_matches_plain(*make(**options), path=path, device=DEVICE, tolerance=HALF_TOLERANCE, half=True)


@pytest.mark.parametrize(("make", "options"), [*USUAL, *FULL_SIZE])
def test_float32_is_not_rounded_to_tf32(make, options):
    subject = make(**options)
    expected = observe(*subject, path="plain", dtype=torch.float64)
    actual = observe(*subject, path="kernels", device=DEVICE)
    for name in "output", "inference":
        assert (actual[name] - expected[name]).norm() < 3e-5 * expected[name].norm()


@pytest.mark.parametrize(("channels", "points", "copies"), [(16, 4, 2), *on_gpu((512, 1024, 260))])
def test_copies_of_a_cloud_agree_past_two_billion_elements(channels, points, copies):
    """On a GPU, the last copy's δ lies beyond what an int32 offset can reach."""
    pos = torch.rand(points, 3).repeat(copies, 1)
    pyramid = build_pyramid(pos, batch_of([points] * copies), PyramidLayout((16,)), "portable").to(DEVICE)
    layer = VectorAttention(channels, channels // 8, LocalPosition(channels)).to(DEVICE).eval()
    use_path(layer, "kernels")
    x = torch.randn(points, channels, device=DEVICE).repeat(copies, 1).requires_grad_()
    with torch.autocast(DEVICE, torch.bfloat16):
        out = layer(x[pyramid.order], pyramid.levels[0])[pyramid.places]
    out.square().sum().backward()
    for seen in out, x.grad:
        assert (seen[-points:] - seen[:points]).norm() < 0.02 * seen[:points].norm()


def test_too_many_neighbours_are_refused():
    with pytest.raises(InputError, match="at most 128 neighbours"):
        observe(*attention(k=129), path="kernels", device=DEVICE)
