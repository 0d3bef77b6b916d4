"""PointNet++ and FPConv as whole networks."""

from contextlib import nullcontext
from itertools import pairwise

import pytest
import torch

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import PyramidLayout
from fullpoint_core.networks.hierarchy import Branch, Hierarchy
from fullpoint_core.networks.pointnet import NETWORKS, TASKS, create_model
from tests.core.parity import assert_matches_plain, observe, scramble

every_network = pytest.mark.parametrize(
    ("name", "task"), [(name, task) for name in NETWORKS for task in TASKS]
)


def small(name, task):
    sizes = {} if task == "segmentation" else {"sizes": [24, 8]}
    return create_model(name, task, 3, 5, width_factor=0.1, dropout=0, categories=3, **sizes)


def clouds(*sizes):
    return torch.rand(sum(sizes), 3) * 0.5, torch.repeat_interleave(torch.tensor(sizes))


def whole(name, task):
    pos, batch = clouds(300, 3, 64, 150)
    return scramble(small(name, task)), pos, lambda network, x: network(pos.to(x.device), x, batch)


def assert_close_as_a_whole(parts, **options):
    """Outputs in training, and gradients with fixed statistics.

    Twelve maxima under the statistics of so few points move even the plain path's float32 gradients by a
    tenth. Gradients in training are compared in float64, and layer by layer.
    """
    for training, kinds, tolerance in (True, ("output", "inference"), 1e-3), (False, "gradient", 0.01):
        expected = observe(*parts, path="plain", dtype=torch.float64, training=training)
        actual = observe(*parts, training=training, **options)
        keys = [key for key in expected if key.startswith(kinds)]
        seen, wanted = (torch.cat([values[key].flatten() for key in keys]) for values in (actual, expected))
        assert (seen - wanted).norm() < tolerance * wanted.norm()


def size(network):
    return sum(weight.numel() for weight in network.parameters())


def dense(*widths):
    return sum(a * b + 2 * b for a, b in pairwise(widths))


def fpconv(*widths):
    gate = 8 * 16 + 2 * 16 + 16 * 8 + 8
    return sum(gate + 8 * a * b + 2 * b for a, b in pairwise(widths))


SHAPES = (3, 64, 64, 128), (128, 128, 128, 256)
ROOMS = (6, 32, 32, 64), (64, 64, 64, 128), (128, 128, 128, 256), (256, 256, 256, 512)
GLOBAL = dense(259, 256, 512, 1024)
PER_POINT = GLOBAL + dense(1280, 256, 256) + dense(384, 256, 128) + dense(131, 128, 128, 128, 128)
ROOMS_UP = dense(768, 256, 256) + dense(384, 256, 256) + dense(320, 256, 128) + dense(134, 128, 128, 128, 128)


@pytest.mark.parametrize(
    ("task", "classes", "levels", "rest", "published"),
    [
        ("classification", 40, SHAPES, GLOBAL + dense(1024, 512, 256) + 257 * 40, 1.47e6),
        ("parts", 50, SHAPES, PER_POINT + 129 * 50, 1.40e6),
        ("normals", 3, SHAPES, PER_POINT + 129 * 3, 1.40e6),
        ("segmentation", 13, ROOMS, ROOMS_UP + 129 * 13, 0.96e6),
    ],
)
def test_parameter_counts(task, classes, levels, rest, published):
    original, replaced = (size(create_model(name, task, levels[0][0], classes)) for name in NETWORKS)
    assert original == rest + sum(dense(3 + inputs, *widths) for inputs, *widths in levels)
    assert original == pytest.approx(published, rel=0.01)
    assert replaced == rest + sum(fpconv(*widths) for widths in levels) + 8 * levels[0][1]  # the first bias


def test_a_backbone_joins_branches_and_stops_at_a_level():
    levels = [[Branch(0.2, 4, (16, 16)), Branch(0.4, 8, (16, 32))], [Branch(None, 4, (16, 16))]]
    backbone, (pos, batch) = Hierarchy(0, levels, [(24,)], counts=(20, 6), relative=True), clouds(50, 10)
    assert [branch.unit for level in backbone.down for branch in level] == [0.2, 0.4, 1]
    assert size(backbone) == dense(3, 16, 16) + dense(3, 16, 32) + dense(51, 16, 16) + dense(64, 24)
    assert backbone(pos[:, :0], backbone.layout.build(pos, batch)).shape == (30, backbone.out_channels)


@every_network
def test_every_path_matches_the_plain_one(name, task):
    parts = whole(name, task)
    assert_matches_plain(*parts, path="portable", dtype=torch.float64, tolerance=1e-8)
    assert_close_as_a_whole(parts, path="kernels")


@every_network
def test_each_cloud_gets_what_it_gets_alone(name, task):
    network, (pos, batch) = scramble(small(name, task)).eval(), clouds(70, 1, 9)
    together = network(pos, pos, batch, category=torch.tensor([0, 1, 2]))
    torch.testing.assert_close(together, torch.cat([network(part, part) for part in pos.split([70, 1, 9])]))
    assert together.shape == (3 if task == "classification" else 80, 3 if task == "normals" else 5)
    if task == "normals":
        torch.testing.assert_close(together.norm(dim=1), torch.ones(80))


@pytest.mark.parametrize("name", NETWORKS)
def test_outputs_follow_the_callers_order(name):
    network, (pos, _) = scramble(small(name, "normals")).eval(), clouds(60)
    order = torch.cat([torch.tensor([0]), 1 + torch.randperm(59)])  # sampling starts at the first point
    torch.testing.assert_close(network(pos[order], pos[order]), network(pos, pos)[order])


@every_network
def test_a_step_on_one_point_gives_every_weight_a_finite_gradient(name, task):
    network, (pos, _) = small(name, task), clouds(1)
    with torch.autocast("cpu"):
        network(pos, pos).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@every_network
def test_a_step_never_reads_a_value_on_the_host(name, task, monkeypatch):
    monkeypatch.setattr(
        torch, "autocast", lambda *_, **__: nullcontext()
    )  # it refuses tensors without values
    network, (pos, batch) = small(name, task).to("meta"), clouds(40, 40)
    pyramid, pos = network.layout.build(pos, batch).to("meta"), pos.to("meta")
    network(pos, pos, batch.to("meta"), pyramid).sum().backward()
    assert all(weight.grad.is_meta for weight in network.parameters())


@pytest.mark.parametrize("name", NETWORKS)
def test_a_short_training_tells_floors_from_walls(name):
    network, pos, walls = small(name, "segmentation"), torch.rand(1500, 3), torch.randint(2, (1500,))
    pos[torch.arange(1500), 2 - 2 * walls] = 0
    pyramid, optimiser = network.layout.build(pos), torch.optim.AdamW(network.parameters(), 0.01, fused=True)
    for _ in range(40):
        logits = network(pos, torch.ones(1500, 3), pyramid=pyramid)  # the features say nothing
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, walls).backward()
        optimiser.step()
    assert (logits.argmax(1) == walls).float().mean() > 0.9


def test_layouts_hold_only_what_each_network_reads():
    classifier = create_model("pointnet2", "classification").layout
    assert classifier == PyramidLayout(
        (0, 0, 0), counts=(512, 128), groupings=classifier.groupings, decoded=2
    )
    assert [create_model("fpconv", task).layout.sigma for task in ("segmentation", "parts")] == [0.2, 1.2]
    assert create_model("fpconv", "classification", sigma=0.8).layout.sigma == 0.8
    assert {(g.neighbours, g.radius) for (g,) in create_model("fpconv", "normals").layout.groupings} == {
        (16, None)
    }


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pointnet2", {"sigma": 1.0}, "Unknown option 'sigma'"),
        ("fpconv", {"sigma": 0}, "sigma must be a positive number"),
        ("fpconv", {"sizes": [64, 16]}, "For segmentation, sizes must have 4 entries"),
        ("fpconv", {"radii": 0.2}, "radii must be a list"),
        ("fpconv", {"radii": [1, 2, 3, "4"]}, "radii must be a positive number"),
        ("fpconv", {"width_factor": -1}, "width_factor"),
        ("fpconv", {"task": "detection"}, "Unknown task"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        create_model(name, **options)
