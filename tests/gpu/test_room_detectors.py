"""VoteNet and Group-Free-3D on the GPU, against themselves on the CPU."""

import copy

import numpy as np
import pytest
import torch

from fullpoint.networks import create_model
from fullpoint_datasets.room_objects import room_sample
from tests.detection.rooms import THINGS, options_of, packed, room
from tests.gpu.machine import DEVICE

pytestmark = [
    pytest.mark.parametrize("name", ["votenet", "groupfree"]),
    pytest.mark.parametrize("backbone", ["pointnet2", "fptransformer"]),
]


def two_rooms(network, points):
    rooms = room(points=points // 4), room(THINGS[:2], points // 2)
    samples = [room_sample(cloud, np.random.default_rng(0), points=points) for cloud in rooms]
    return packed(samples, network.in_channels)


def step(network, inputs, targets, device, half=False):
    with torch.autocast(device, torch.bfloat16, enabled=half):
        losses = network.loss(network(*(part.to(device) for part in inputs)), targets.to(device))
    losses["loss"].backward()
    gradients = torch.cat([weight.grad.flatten() for weight in network.parameters()])
    return {name: value.item() for name, value in losses.items()}, gradients.cpu()


def small(name, backbone):
    """Every seed is a candidate, so that rounding cannot change which ones are chosen."""
    options = options_of(name, backbone) | {"candidates": 64}
    return create_model(name, classes=3, **options, **({"dropout": 0} if name == "groupfree" else {}))


def test_a_step_agrees_with_the_cpu(name, backbone):
    network = small(name, backbone)
    on_device, batch = copy.deepcopy(network).to(DEVICE), two_rooms(network, 1024)
    expected, expected_gradients = step(network, *batch, "cpu")
    losses, gradients = step(on_device, *batch, DEVICE)
    assert losses == pytest.approx(expected, rel=0.01, abs=1e-3)
    assert (gradients - expected_gradients).norm() < 0.1 * expected_gradients.norm()


def test_detection_agrees_with_the_cpu(name, backbone):
    network = small(name, backbone)
    inputs, _ = two_rooms(network, 1024)
    with torch.no_grad():
        for _ in range(30):  # with their first running statistics, all candidates score nearly alike
            network(*inputs)
        expected = network.detect(network.eval()(*inputs))
        found = network.detect(network.to(DEVICE)(*(part.to(DEVICE) for part in inputs)))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.boxes.device.type == DEVICE
        rows = [torch.column_stack([each.boxes, each.scores, each.classes]).cpu() for each in (ours, theirs)]
        close = (rows[0][:, None] - rows[1]).abs().amax(2) < 0.01
        # Rounding may settle a close contest between two boxes the other way.
        assert close.any(0).float().mean() > 0.9 and close.any(1).float().mean() > 0.9


def test_the_published_size_is_finite_in_bfloat16(name, backbone):
    network = create_model(name, backbone=backbone).to(DEVICE)
    inputs, targets = two_rooms(network, 40_000)
    losses, gradients = step(network, inputs, targets, DEVICE, half=True)
    assert np.isfinite(list(losses.values())).all() and gradients.isfinite().all() and gradients.any()
    with torch.no_grad(), torch.autocast(DEVICE, torch.bfloat16):
        found = network.detect(network.eval()(*(part.to(DEVICE) for part in inputs)))
    assert all(len(each) and each.boxes.isfinite().all() for each in found)
