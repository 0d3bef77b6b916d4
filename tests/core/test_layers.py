"""The plain layers against their equations in loops, and every other path against the plain layers."""

import math
from functools import partial

import pytest
import torch

from fullpoint_core.geometry.pyramid import PyramidLayout, build_pyramid
from fullpoint_core.kernels import attention as fused_attention
from fullpoint_core.layers.attention import Block, VectorAttention
from fullpoint_core.layers.dense import Dense, Norm
from fullpoint_core.layers.downsampling import GeneralDownsampling, ShapeAwareDownsampling, TransitionDown
from fullpoint_core.layers.position import FullPosition, GlobalPosition, LocalPosition
from fullpoint_core.layers.sinusoids import SinusoidalPosition, sinusoids
from fullpoint_core.layers.upsampling import CloudContext, Upsampling
from fullpoint_core.paths import use_path
from tests.core.parity import assert_matches_plain, observe, scramble

PATHS = {
    "portable": {"path": "portable", "dtype": torch.float64, "tolerance": 1e-9},
    "kernels": {"path": "kernels", "tolerance": 1e-4},
}
on_every_path = pytest.mark.parametrize("options", PATHS.values(), ids=PATHS)
in_both_modes = pytest.mark.parametrize("training", [True, False], ids=["training", "frozen"])


def pyramid_of(sizes, k):
    pos = torch.rand(sum(sizes), 3) * 2
    pos[-1] = pos[-2]
    return build_pyramid(pos, torch.repeat_interleave(torch.tensor(sizes)), PyramidLayout((k, k)))


def plain(layer):
    use_path(layer, "plain")
    return scramble(layer).double().eval()


def norm_relu(norm, x):
    return ((x - norm.running_mean) / (norm.running_var + norm.eps).sqrt() * norm.weight + norm.bias).clamp(
        min=0
    )


def dense(layer, x):
    return norm_relu(
        layer.norm, layer.linear.weight @ x + (0 if layer.linear.bias is None else layer.linear.bias)
    )


def full_code(position, p_i, p_j):
    g_i, g_j = (torch.cat([p.double(), position.widen(dense(position.lift, p.double()))]) for p in (p_i, p_j))
    return position.decode(dense(position.relate, g_j - g_i))


def test_attention_follows_its_equations():
    level, x = pyramid_of([9], 3).levels[0], torch.randn(9, 8).double()
    layer = plain(VectorAttention(8, 2, FullPosition(8)))
    q, k, v = layer.qkv(x).chunk(3, 1)
    expected = torch.zeros(9, 8).double()
    for i, near in enumerate(level.edges.near):
        delta = [full_code(layer.position, level.pos[i], level.pos[j]) for j in near]
        relations = [norm_relu(layer.norm, k[j] - q[i] + delta[n]) for n, j in enumerate(near)]
        powers = [layer.score(dense(layer.squeeze, relation)).exp() for relation in relations]
        for n, j in enumerate(near):
            for c in range(8):
                expected[i, c] += (powers[n] / sum(powers))[c % 2] * (v[j, c] + delta[n][c])
    torch.testing.assert_close(layer(x, level), expected)


def test_sinusoids_by_hand():
    """Eight channels hold the wavelength of 2 cm, and the first two sines of 20 m."""
    root = math.sqrt(0.5)
    expected = [1, 0, root, 0, -1, root, math.sin(math.pi / 2000), math.sin(math.pi / 1000)]
    torch.testing.assert_close(sinusoids(torch.tensor([0.005, 0.01, 0.0025]), 8), torch.tensor(expected))
    middle = sinusoids(torch.tensor([math.sqrt(0.02 * 20) / 4, 0, 0]), 18)[6:12]  # a quarter of their mean
    torch.testing.assert_close(middle, torch.tensor([1.0, 0, 0, 0, 1, 1]))


def waves(p):
    return sinusoids(p, 8)


@pytest.mark.parametrize(
    ("position", "code"),
    [
        (LocalPosition, lambda it, p_i, p_j: it.decode(dense(it.relate, p_j.double() - p_i))),
        (GlobalPosition, lambda it, p_i, p_j: it.widen(dense(it.lift, p_j.double()))),
        (partial(SinusoidalPosition, scope="local"), lambda _, p_i, p_j: waves(p_j - p_i)),
        (partial(SinusoidalPosition, scope="global"), lambda _, p_i, p_j: waves(p_j)),
        (
            partial(SinusoidalPosition, scope="full"),
            lambda _, p_i, p_j: waves(p_j - p_i) + waves(p_j) - waves(p_i),
        ),
    ],
)
def test_position_codes_follow_their_equations(position, code):
    level, layer = pyramid_of([9], 3).levels[0], plain(position(8))
    expected = [
        code(layer, level.pos[i], level.pos[j]) for i, near in enumerate(level.edges.near) for j in near
    ]
    torch.testing.assert_close(layer(level, level.edges).flatten(0, 1), torch.stack(expected))


def test_general_downsampling_repeats_each_channels_maximum():
    pyramid, x = pyramid_of([12], 3), torch.randn(12, 2)
    edges = pyramid.links[0].pool
    expected = [[max(x[j, c % 2] for j in near) for c in range(5)] for near in edges.near]
    assert torch.equal(GeneralDownsampling(2, 5)(x, pyramid.levels[0], edges), torch.tensor(expected))


@pytest.mark.parametrize("kind", [ShapeAwareDownsampling, TransitionDown])
def test_downsampling_follows_its_equations(kind):
    pyramid, x, layer = pyramid_of([12], 3), torch.randn(12, 4).double(), plain(kind(4, 6))
    fine, edges = pyramid.levels[0], pyramid.links[0].pool

    def edge(i, j):
        if kind is TransitionDown:
            return dense(layer.mix, torch.cat([fine.pos[j] - fine.pos[i], x[j]]))
        return dense(layer.mix, x[j] + full_code(layer.position, fine.pos[i], fine.pos[j]))

    expected = [
        torch.stack([edge(i, j) for j in near]).amax(0)
        for i, near in zip(edges.centres, edges.near, strict=True)
    ]
    torch.testing.assert_close(layer(x, fine, edges), torch.stack(expected))


def test_upsampling_follows_its_equations():
    link, layer = pyramid_of([16], 3).links[0], plain(Upsampling(6, 4))
    x, skip = torch.randn(4, 6).double(), torch.randn(16, 4).double()
    expected = [
        dense(layer.skip, own)
        + sum(share * dense(layer.coarse, x[j]) for j, share in zip(parents, shares, strict=True))
        for own, parents, shares in zip(skip, link.parents, link.shares, strict=True)
    ]
    torch.testing.assert_close(layer(x, skip, link), torch.stack(expected))


def test_the_context_is_each_clouds_own_mean():
    level, x, layer = pyramid_of([2, 3], 2).levels[0], torch.randn(5, 4).double(), plain(CloudContext(4))
    means = [x[:2].mean(0)] * 2 + [x[2:].mean(0)] * 3
    expected = [
        dense(layer.fuse, torch.cat([own, layer.summary(mean).relu()]))
        for own, mean in zip(x, means, strict=True)
    ]
    torch.testing.assert_close(layer(x, level), torch.stack(expected))


@on_every_path
@in_both_modes
@pytest.mark.parametrize(
    ("position", "channels", "middle", "k", "sizes"),
    [
        (FullPosition, 32, 4, 8, (3, 40, 63)),
        (FullPosition, 64, 8, 16, (3, 40)),
        (FullPosition, 48, 16, 7, (37,)),
        (FullPosition, 256, 32, 16, (19,)),
        (FullPosition, 32, 1, 150, (20,)),  # more neighbours than a tile holds
        (FullPosition, 24, 3, 5, (30,)),  # widths that the kernels leave to the portable path
        (LocalPosition, 32, 4, 28, (1, 2, 50)),
        (GlobalPosition, 32, 8, 8, (3, 40)),
        *((partial(SinusoidalPosition, scope=s), 32, 2, 8, (3, 40)) for s in ("local", "global", "full")),
    ],
)
def test_a_block_matches_plain(options, training, position, channels, middle, k, sizes):
    level = pyramid_of(sizes, k).levels[0]
    block = scramble(Block(channels, VectorAttention(channels, middle, position(channels))))
    x = torch.randn(sum(sizes), channels)
    assert_matches_plain(block, x, lambda block, x: block(x, level), training=training, **options)


@on_every_path
@in_both_modes
@pytest.mark.parametrize("kind", [ShapeAwareDownsampling, TransitionDown])
@pytest.mark.parametrize(
    ("inputs", "outputs", "k", "sizes"), [(32, 64, 16, (3, 40, 163)), (20, 48, 5, (70,))]
)
def test_downsampling_matches_plain(options, training, kind, inputs, outputs, k, sizes):
    pyramid, x = pyramid_of(sizes, k), torch.randn(sum(sizes), inputs)
    geometry = pyramid.levels[0], pyramid.links[0].pool
    layer = scramble(kind(inputs, outputs))
    assert_matches_plain(layer, x, lambda layer, x: layer(x, *geometry), training=training, **options)


@in_both_modes
@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(2, 16, 16), (63, 6, 32), (5000, 35, 48), (500, 32, 13)]
)
def test_a_dense_layer_matches_plain(training, rows, inputs, outputs):
    layer, x = scramble(Dense(inputs, outputs)), torch.randn(rows, inputs)
    assert_matches_plain(
        layer, x, lambda layer, x: layer(x), training=training, path="kernels", tolerance=1e-4
    )


@pytest.mark.parametrize("path", ["plain", "kernels"])
def test_a_lone_point_normalises_to_the_shift_and_leaves_no_statistics(path):
    norm = scramble(Norm(16))
    use_path(norm, path)
    variance = norm.running_var.clone()
    torch.testing.assert_close(norm(torch.randn(1, 16)), norm.bias[None].relu(), rtol=0, atol=1e-4)
    assert torch.equal(norm.running_var, variance)


def test_a_momentum_of_none_averages_the_batches():
    norm = Norm(16, momentum=None)
    for mean in 1, 2, 6:
        norm(torch.full((4, 16), float(mean)))
    torch.testing.assert_close(norm.running_mean, torch.full((16,), 3.0))


def test_a_large_mean_hides_no_variance():
    x = 30_000 + torch.tensor([-1.0, 1.0]).repeat(16, 500).T  # such as a raw intensity
    torch.testing.assert_close(Norm(16)(x), (x > 30_000).float(), rtol=0, atol=0.01)


@pytest.fixture
def attention():
    level = pyramid_of((150, 90), 16).levels[0]
    return (
        scramble(VectorAttention(64, 16, FullPosition(64))),
        torch.randn(240, 64),
        lambda layer, x: layer(x, level),
    )


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_any_number_of_threads_matches_plain(attention, use_threads, threads):
    use_threads(threads)
    assert_matches_plain(*attention, **PATHS["kernels"])
    assert torch.get_num_threads() == threads


def test_remaking_delta_changes_no_bit(attention, monkeypatch):
    kept = observe(*attention, path="kernels")
    monkeypatch.setattr(fused_attention, "KEEP_UP_TO", 0)
    torch.testing.assert_close(observe(*attention, path="kernels"), kept, rtol=0, atol=0)


@pytest.mark.parametrize("path", PATHS)
def test_bfloat16_stays_close(attention, path):
    # Eight bits of mantissa flip about one ReLU in 300, which costs gradients √(1/300) of their norm.
    assert_matches_plain(*attention, path=path, half=True, tolerance=0.15)
    rounded, exact = (observe(*attention, path=path, half=half)["output"] for half in (True, False))
    assert (rounded - exact).norm() < 0.01 * exact.norm()
