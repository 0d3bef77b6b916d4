"""Set abstraction, feature propagation and FPConv: against loops, and path against path."""

import pytest
import torch

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.api import ball_query
from fullpoint_core.geometry.pyramid import Grouping, PyramidLayout
from fullpoint_core.layers.abstraction import FeaturePropagation, GlobalAbstraction, SetAbstraction
from fullpoint_core.layers.convolution import ConvolutionStage, FPConv, LocalCorrelation
from fullpoint_core.paths import use_path
from tests.core.parity import assert_matches_plain, scramble


def two_levels(sizes=(90, 5, 42), k=12, sigma=0.7):
    layout = PyramidLayout((0, 5), groupings=((Grouping(k, 0.3),),), sigma=sigma)
    return layout.build(torch.rand(sum(sizes), 3), torch.repeat_interleave(torch.tensor(sizes)), "portable")


def abstraction(widths=(16, 32, 32), inputs=5, k=12, points=120, centres=41):
    """The input packs features, points and centres, so that the gradients of all three are compared."""
    x = torch.rand(points + centres, 3 + inputs)
    x[points::5, :3] += 10
    near, hits = ball_query(x[:points, :3], 0.3, k, queries=x[points:, :3], path="portable")

    def call(layer, x):
        return layer(x[:points, 3:], x[:points, :3], x[points:, :3], near.to(x.device), hits.to(x.device))

    return scramble(SetAbstraction(inputs, widths, unit=0.3)), x, call


def convolution(widths=(16, 32), inputs=3, **geometry):
    pyramid = two_levels(**geometry)

    def call(stage, x):
        moved = pyramid.to(x.device)
        return stage.between(x, *moved.levels, moved.links[0].pool)

    return scramble(ConvolutionStage(inputs, widths, first=True)), torch.randn(pyramid.points, inputs), call


def propagation(skip=3):
    pyramid = two_levels()
    link, coarse = pyramid.links[0], len(pyramid.levels[1].pos)

    def call(layer, x):
        return layer(x[:coarse], x[coarse:, :skip], link.to(x.device))

    return scramble(FeaturePropagation(20, skip, (16, 32))), torch.randn(coarse + pyramid.points, 20), call


CASES = {
    "abstraction": abstraction,
    "two layers, no features": lambda: abstraction((16, 16), inputs=0),
    "four odd widths": lambda: abstraction((20, 7, 7, 35)),
    "one layer": lambda: abstraction((16,)),
    "more neighbours than a tile": lambda: abstraction(k=150, points=2000, centres=20),
    "convolution": convolution,
    "convolution of odd widths": lambda: convolution((6, 16, 9)),
    "propagation": propagation,
    "propagation without a skip": lambda: propagation(0),
}


@pytest.mark.parametrize("training", [True, False], ids=["training", "evaluation"])
@pytest.mark.parametrize("case", CASES)
def test_every_path_matches_the_plain_one(case, training, use_threads):
    parts = CASES[case]()
    assert_matches_plain(*parts, path="portable", dtype=torch.float64, tolerance=1e-9, training=training)
    for threads in 1, 2:
        use_threads(threads)
        assert_matches_plain(*parts, path="kernels", tolerance=2e-4, training=training)


@pytest.mark.parametrize("path", ["portable", "kernels"])
@pytest.mark.parametrize("case", ["abstraction", "convolution", "propagation"])
def test_bfloat16_stays_close(case, path):
    assert_matches_plain(*CASES[case](), path=path, half=True, tolerance=0.3)


def normalised(norm, x):
    return (x - norm.running_mean) / (norm.running_var + norm.eps).sqrt()


def activated(norm, x):
    return (normalised(norm, x) * norm.weight + norm.bias).relu()


def through(mlp, x):
    for dense in mlp:
        x = activated(dense.norm, dense.linear.weight @ x)
    return x


def highest(vectors):
    return torch.stack(list(vectors)).amax(0)


def test_set_abstraction_by_loops():
    layer = scramble(SetAbstraction(2, (16, 16, 32), unit=0.5)).eval()
    pos, x, centres = (
        torch.rand(30, 3),
        torch.randn(30, 2),
        torch.tensor([[0.5, 0.5, 0.5], [0, 0, 0], [10, 0, 0]]),
    )
    out = layer(x, pos, centres, *ball_query(pos, 0.6, 8, queries=centres))
    for i, centre in enumerate(centres[:2]):
        ball = [j for j in range(30) if (pos[j] - centre).norm() < 0.6][:8]
        expected = highest(through(layer.mlp, torch.cat([(pos[j] - centre) / 0.5, x[j]])) for j in ball)
        torch.testing.assert_close(out[i], expected)
    assert not out[2].any()


def test_global_abstraction_and_propagation_by_loops():
    pyramid = two_levels((20, 13))
    fine, coarse = pyramid.levels
    x, skip = torch.randn(len(coarse.pos), 4), torch.randn(33, 2)
    summary, spread = (
        scramble(GlobalAbstraction(4, (16,))).eval(),
        scramble(FeaturePropagation(4, 2, (16, 16))).eval(),
    )
    pooled, out = summary(x, coarse), spread(x, skip, pyramid.links[0])
    for cloud in range(2):
        members = (coarse.batch == cloud).nonzero()[:, 0].tolist()
        expected = highest(through(summary.mlp, torch.cat([coarse.pos[j], x[j]])) for j in members)
        torch.testing.assert_close(pooled[cloud], expected)
        for i in (fine.batch == cloud).nonzero()[:, 0]:
            nearest = sorted((float((fine.pos[i] - coarse.pos[j]).norm()) + 1e-8, j) for j in members)[:3]
            mean = sum(x[j] / d for d, j in nearest) / sum(1 / d for d, _ in nearest)
            torch.testing.assert_close(out[i], through(spread.mlp, torch.cat([mean, skip[i]])))


def test_fpconv_by_loops():
    pyramid = two_levels((24,), k=6, sigma=0.7)
    level, edges, x = pyramid.levels[0], pyramid.links[0].pool, torch.randn(24, 5)
    describe, layer, p = (
        scramble(LocalCorrelation()).eval(),
        scramble(FPConv(5, 16, first=True)).eval(),
        level.pos,
    )
    s1 = [sum(max(0, 1 - float((a - b).norm()) / 0.7) for b in p) for a in p]  # Eq. 9 and 10

    def message(i, j):
        s2 = torch.tensor([*p[j], *(p[j] - p[i]), (p[j] - p[i]).norm(), s1[i] - s1[j]])  # Eq. 11
        t = layer.score(through([layer.lift], normalised(describe, s2))).softmax(0)  # Eq. 16
        matrices, biases = layer.bank.weight.chunk(8), layer.bank.bias.chunk(8)
        return sum(t[m] * (matrices[m] @ x[j] + biases[m]) for m in range(8))

    rows = [highest(message(i, j) for j in near) for i, near in zip(edges.centres, edges.near, strict=True)]
    torch.testing.assert_close(
        layer(x, describe(level, edges), edges), activated(layer.norm, torch.stack(rows))
    )


def test_descriptors_are_standardised_as_by_batch_norm():
    pyramid = two_levels()
    level, edges, describe = pyramid.levels[0], pyramid.links[0].pool, LocalCorrelation()
    raw = describe.eval()(level, edges).T * (1 + describe.eps) ** 0.5
    norm = torch.nn.BatchNorm1d(8, affine=False)
    torch.testing.assert_close(describe.train()(level, edges).T, norm(raw))
    torch.testing.assert_close(describe.state_dict(), norm.state_dict())


@pytest.mark.parametrize("path", ["plain", "portable", "kernels"])
@pytest.mark.parametrize(("points", "centres"), [(0, 3), (4, 0)])
def test_no_points_or_no_centres_give_zeros(path, points, centres):
    layer, pos, queries = SetAbstraction(3, (16, 16)), torch.rand(points, 3), torch.rand(centres, 3)
    use_path(layer, path)
    out = layer(pos, pos, queries, *ball_query(pos, 0.5, 4, queries=queries))
    out.sum().backward()
    assert torch.equal(out, torch.zeros(centres, 16))
    assert not any(weight.grad.any() for weight in layer.parameters())
    assert all(buffer.isfinite().all() for buffer in layer.buffers())


@pytest.mark.parametrize("row", [-1, 4])
def test_a_neighbour_that_does_not_exist_is_refused(row):
    pos = torch.rand(4, 3)
    with pytest.raises(InputError, match="rows of the 4 points"):
        SetAbstraction(3, (16, 16))(pos, pos, pos[:1], torch.tensor([[0, row]]))
