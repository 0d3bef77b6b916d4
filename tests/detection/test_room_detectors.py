import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from fullpoint.networks import create_model
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import TrueBoxes
from fullpoint_datasets.room_objects import room_sample
from fullpoint_detection.groupfree import Refinements, central_seeds
from fullpoint_detection.indoor.boxes import Guesses, RoomTargets, rows_of
from fullpoint_detection.indoor.detector import RoomOutputs
from fullpoint_detection.votenet import Votes
from tests.detection.rooms import THINGS, options_of, packed, room

DETECTORS = ["votenet", "groupfree"]
SURE = 30.0  # a logit


def small(name, backbone="pointnet2", **options):
    torch.manual_seed(0)
    return create_model(name, classes=3, **options_of(name, backbone) | options)


def batch_for(network, *rooms):
    samples = [room_sample(room(things), np.random.default_rng(0), points=512) for things in rooms]
    return packed(samples, network.in_channels)


@pytest.mark.parametrize(
    ("name", "options", "published"),
    [
        ("votenet", {}, 0.95e6),
        ("groupfree", {}, 14.47e6),
        ("groupfree", {"layers": 12, "candidates": 512, "widen": 2}, 29.56e6),
    ],
)
def test_parameter_counts_are_the_published_ones(name, options, published):
    with torch.device("meta"):
        network = create_model(name, **options)
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(published, rel=0.005)


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("backbone", ["pointnet2", "point_transformer", "fptransformer"])
def test_every_weight_gets_a_finite_gradient_with_objects_and_without(name, backbone):
    network = small(name, backbone)
    for rooms in (THINGS, THINGS[:2]), (THINGS[:1],):
        inputs, targets = batch_for(network, *rooms)
        network.zero_grad()
        outputs = network(*inputs)
        loss = network.loss(outputs, targets)["loss"]
        loss.backward()
        assert 0 < loss < math.inf
        assert all(
            weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters()
        )
        assert torch.equal(outputs.seed_pos, inputs[0][outputs.seed_rows])


@pytest.mark.parametrize("name", DETECTORS)
def test_a_cloud_gives_the_same_boxes_alone_and_in_a_batch(name):
    network = small(name, "fptransformer", seeds=48).eval()
    with torch.no_grad():
        together = network(*batch_for(network, THINGS[:2], THINGS)[0])
        alone = network(*batch_for(network, THINGS)[0])
    assert together.seed_pos.shape == (2, 48, 3)
    for ours, theirs in zip(together.guesses, alone.guesses, strict=True):
        torch.testing.assert_close(ours[1], theirs[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", DETECTORS)
def test_geometry_stays_float32_under_autocast(name):
    network = small(name)
    inputs, targets = batch_for(network, THINGS)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = network(*inputs)
        loss = network.loss(outputs, targets)["loss"]
    assert loss.isfinite() and {part.dtype for part in outputs.guesses} == {torch.float32}


def perfect_outputs(network, inputs, targets):
    """Every point is a seed and a candidate, and says what the targets say."""
    pos, true = inputs[0], targets.true
    rows = torch.arange(len(pos)).view(len(true.boxes), -1)
    seed_pos, owners = pos[rows], targets.owners[rows]
    boxes, classes = rows_of(true.boxes, owners), true.classes.gather(1, owners.clamp(min=0)).clamp(min=0)
    logits = SURE * F.one_hot(classes, len(network.templates))
    stretches = boxes[:, :, None, 3:6] / network.templates - 1
    guesses = Guesses(torch.where(owners >= 0, SURE, -SURE), boxes[..., :3], logits, stretches, logits)
    common = pos, torch.bincount(inputs[2]), seed_pos, rows
    if hasattr(network, "vote"):
        votes = rows_of(targets.middles, owners).where(owners[..., None] >= 0, 100)
        return Votes(*common, guesses, votes, votes)
    seed_logits = torch.where(central_seeds(seed_pos, owners, true.boxes), SURE, -SURE)
    return Refinements(*common, Guesses.joined([guesses] * len(network.heads)), seed_logits, rows % 512)


@pytest.mark.parametrize("name", DETECTORS)
def test_perfect_outputs_have_no_loss_and_decode_to_the_true_boxes(name):
    network = small(name)
    inputs, targets = batch_for(network, THINGS, THINGS[:2], THINGS[:1])
    true = targets.true
    network.fit_templates(true.boxes[0], true.classes[0])
    outputs = perfect_outputs(network, inputs, targets)
    losses = network.loss(outputs, targets)
    assert all(0 <= value < 1e-6 for value in losses.values()), losses

    for found, boxes, classes in zip(network.detect(outputs), true.boxes, true.classes, strict=True):
        found, boxes, classes = found[found.scores > 1e-6], boxes[classes >= 0], classes[classes >= 0]
        ours, theirs = found.boxes[:, 0].argsort(), boxes[:, 0].argsort()
        torch.testing.assert_close(found.boxes[ours], boxes[theirs])
        assert found.classes[ours].tolist() == classes[theirs].tolist()


def one_box_and(*candidates):
    """A true box 2 × 1 × 1 of class 0 at x = 5, then padding. Candidates on the x axis guess unit cubes."""
    true = TrueBoxes(torch.tensor([[[5.0, 0, 0, 2, 1, 1, 0], [0] * 7]]), torch.tensor([[0, -1]]))
    at = F.pad(torch.tensor(candidates)[None, :, None], (0, 2))
    count = len(candidates)
    flat = torch.zeros(1, count, 3)
    guesses = Guesses(torch.zeros(1, count), at, flat, torch.zeros(1, count, 3, 3), flat)
    targets = RoomTargets(true, true.boxes[..., :3] + 0.1, torch.tensor([0] + [-1] * (count - 1)))
    return (at[0], torch.tensor([count]), at, torch.arange(count)[None]), guesses, targets


def test_the_loss_of_votenet_by_hand():
    # Positive, ignored, and negative though it sits on the padding's centre.
    common, guesses, targets = one_box_and(5.2, 5.5, 0.0)
    losses = small("votenet").loss(Votes(*common, guesses, guesses.centres, guesses.centres), targets)
    vote, objectness, centre = 3 * 0.1, (0.8 + 0.2) * math.log(2) / 2, 2 * 0.2**2
    size, classes = 0.5 / 3, 2 * math.log(3)
    total = 10 * (vote + 0.5 * objectness + centre + size + 0.1 * classes)
    expected = [total, vote, objectness, centre, size, classes]
    assert [float(value) for value in losses.values()] == pytest.approx(expected, rel=1e-4)


def test_the_loss_of_groupfree_by_hand():
    common, guesses, targets = one_box_and(5.2, 0.0)
    outputs = Refinements(*common, Guesses.joined([guesses] * 3), torch.zeros(1, 2), torch.tensor([[0, 1]]))
    losses = small("groupfree").loss(outputs, targets)
    focal, centre = (0.25 + 0.75) * math.log(2) / 4 / 2, 0.2 - 0.02
    size, classes = (1 - 1 / 18) / 9, 2 * math.log(3)
    total = 10 * (0.8 * focal + 0.1 * focal + centre + size + 0.1 * classes)
    expected = [total, focal, focal, centre, size, classes]
    assert [float(value) for value in losses.values()] == pytest.approx(expected, rel=1e-4)


def test_central_seeds_are_measured_in_the_size_of_their_own_box():
    boxes = torch.tensor([[[0.0, 0, 0, 10, 1, 1, 0], [0, 0, 0, 1, 1, 1, 0]]])
    along, across = [[x, 0, 0] for x in (1.0, 2, 3, 4)], [[0, 0.45, 0], [0, 0.1, 0], [0, 0, 0]]
    owners = torch.tensor([[0, 0, 0, 0, 0, 1, -1]])
    chosen = central_seeds(torch.tensor([along + across]), owners, boxes)
    assert chosen[0].tolist() == [True, True, True, True, False, True, False]


def test_boxes_are_dropped_when_empty_unsure_or_behind_a_better_one_of_their_class():
    pos = F.pad(torch.tensor([0.0] * 5 + [10.0] * 4 + [20.0] * 5)[:, None], (0, 2))
    xs, objectness = [0.1, 0.0, 0.2, 10.0, 20.0], [0.8, 0.9, 0.5, 0.99, 0.04]
    chances = torch.tensor([[0.6, 0.3, 0.1]] * 5)
    chances[2] = torch.tensor([0.1, 0.1, 0.8])
    guesses = Guesses(
        torch.tensor([objectness]).logit(),
        F.pad(torch.tensor(xs)[None, :, None], (0, 2)),
        torch.zeros(1, 5, 3),
        torch.zeros(1, 5, 3, 3),
        chances.log()[None],
    )
    (found,) = small("votenet").detect(RoomOutputs(pos, torch.tensor([14]), None, None, guesses))
    assert found.scores.tolist() == pytest.approx([0.54, 0.4, 0.27, 0.09, 0.05, 0.05])
    assert found.boxes[:, 0].tolist() == pytest.approx([0, 0.2, 0, 0, 0.2, 0.2])
    assert found.classes.tolist() == [0, 2, 1, 2, 0, 1]

    nothing = replace(RoomOutputs(pos, torch.tensor([14]), None, None, guesses), pos=pos + 5)
    assert len(small("votenet").detect(nothing)[0]) == 0


def test_templates_are_mean_sizes_and_travel_with_the_weights():
    network, boxes = small("votenet"), F.pad(torch.tensor([[1.0, 1, 1], [3, 1, 2], [5, 4, 3]]), (3, 1))
    network.fit_templates(boxes, torch.tensor([0, 0, 2]))
    assert network.state_dict()["templates"].tolist() == [[2, 1, 1.5], [3, 2, 2], [5, 4, 3]]
    with pytest.raises(InputError, match="No training scene has an object"):
        network.fit_templates(boxes[:0], torch.zeros(0))


def test_diverged_votes_give_a_loss_that_is_not_finite_instead_of_an_error():
    network = small("votenet")
    network.vote[-1].bias.data.fill_(math.nan)
    inputs, targets = batch_for(network, THINGS)
    assert network.loss(network(*inputs), targets)["loss"].isnan()


def test_a_cloud_with_fewer_points_than_seeds_is_refused():
    with pytest.raises(InputError, match="64 points or more"):
        small("votenet")(torch.rand(63, 3), torch.rand(63, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "minkunet"}, "Unknown backbone"),
        ({"candidates": 2000}, "among 1024 seeds"),
        ({"sizes": [512, 256]}, "4 levels"),
        ({"sizes": [256, 512, 64, 32]}, "largest first"),
        ({"sizes": None}, "sizes must be a list"),
        ({"depths": [1] * 5}, "for a transformer"),
        ({"backbone": "fptransformer", "widen": 2}, "widen is for pointnet2"),
        ({"backbone": "fptransformer", "neighbours": [8, 8]}, "equally long"),
        ({"heads": 7}, "heads must divide"),
        ({"task": "segmentation"}, "Unknown task"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        create_model("groupfree", **options)
