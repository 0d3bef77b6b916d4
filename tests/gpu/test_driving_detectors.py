"""PointRCNN and PV-RCNN on the GPU, against themselves on the CPU."""

import copy

import pytest
import torch
from torch.testing import assert_close

from fullpoint.networks import create_model
from fullpoint_core.geometry.api import ball_query
from fullpoint_core.geometry.boxes import Detections
from fullpoint_core.layers.position import FullPosition
from fullpoint_detection.driving.regions import Regions, Suppression, match, propose, sample
from fullpoint_sparse.ball_attention import BallAttention
from tests.core.parity import assert_matches_plain, scramble
from tests.detection.roads import BOXES, CLASSES, packed, road, small
from tests.gpu.machine import DEVICE

each_detector = pytest.mark.parametrize("name", ["pointrcnn", "pvrcnn"])
each_backbone = pytest.mark.parametrize("backbone", ["pointnet2", "fptransformer"])
each_path = pytest.mark.parametrize("path", ["portable", "kernels"])

INPUTS, TRUTH = packed(road(), road(seed=1))
# Untrained proposals are near ties, which rounding would settle otherwise on each device.
REGIONS = Regions(
    torch.cat([TRUTH.boxes + shift for shift in (0.03, -0.05, 0.5)], 1), TRUTH.classes.repeat(1, 3)
)


def run(detector, device, regions=None):
    inputs = (part.to(device) for part in INPUTS)
    return detector(*inputs, targets=TRUTH.to(device), regions=regions and regions.to(device))


def step(detector, device, regions=None):
    losses = detector.loss(run(detector, device, regions), TRUTH.to(device))
    losses["loss"].backward()
    gradients = torch.cat([weight.grad.flatten() for weight in detector.parameters()])
    return {name: value.item() for name, value in losses.items()}, gradients.cpu()


def twins(name, backbone, path):
    """One on each device, without dropout."""
    detectors = small(name, backbone), small(name, backbone, path=path).to(DEVICE)
    for module in (module for detector in detectors for module in detector.modules()):
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    return detectors


@pytest.fixture(autouse=True)
def exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@each_detector
@each_backbone
@each_path
def test_a_step_agrees_with_the_cpu(name, backbone, path):
    on_cpu, on_device = twins(name, backbone, path)
    expected, expected_gradients = step(on_cpu, "cpu", REGIONS)
    losses, gradients = step(on_device, DEVICE, REGIONS)
    assert expected["refinement"] > 0 and losses == pytest.approx(expected, rel=0.01, abs=1e-3)
    assert (gradients - expected_gradients).norm() < 0.1 * expected_gradients.norm()


@each_detector
@each_backbone
@torch.no_grad()
def test_detection_agrees_with_the_cpu(name, backbone):
    on_cpu = small(name, backbone).eval()
    on_device, apart = copy.deepcopy(on_cpu).to(DEVICE), Regions(TRUTH.boxes + 0.03, TRUTH.classes)

    def results(detector, device):
        outputs = run(detector, device, apart)
        candidates = detector.candidates(outputs.first, outputs.scans)
        found = (each[each.boxes[:, :2].sum(1).argsort()] for each in detector.detect(outputs))
        return [(each.boxes[:, :6], each.scores) for each in candidates], list(map(vars, found))

    assert_close(results(on_device, DEVICE), results(on_cpu, "cpu"), atol=2e-3, rtol=2e-3, check_device=False)
    assert all(
        len(each) and each.boxes.device.type == DEVICE for each in on_device.detect(run(on_device, DEVICE))
    )


@each_path
def test_attention_on_balls_matches_the_plain_layer(path):
    pos, centres = torch.rand(90, 3), torch.cat([torch.rand(20, 3), torch.full((1, 3), 9.0)])
    geometry = pos, centres, *ball_query(pos, 0.3, 16, queries=centres)
    layer, x = scramble(BallAttention(5, 16, FullPosition(16))), torch.randn(90, 5)

    def call(layer, x):
        return layer(x, *(part.to(x.device) for part in geometry))

    assert_matches_plain(layer, x, call, path=path, device=DEVICE, tolerance=0.02)


def test_proposals_and_their_sampling_agree_with_the_cpu():
    boxes = BOXES.repeat(100, 1) + 0.4 * torch.rand(400, 1) * torch.randn(400, 7)
    found, rule = Detections(boxes, torch.rand(400), CLASSES.repeat(100)), Suppression(300, 0.8, 128)

    def results(device):
        proposals, truth = propose([found.to(device)] * 2, rule), TRUTH.to(device)
        iou = match(sample(proposals, truth, 32), truth).iou
        return vars(proposals), (iou >= 0.55).sum(1), (iou < 0.1).sum(1)

    assert_close(results(DEVICE), results("cpu"), check_device=False)


@each_detector
@each_backbone
def test_the_published_size_is_finite_in_bfloat16(name, backbone):
    detector = create_model(name, backbone=backbone).to(DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        losses, gradients = step(detector, DEVICE)
        with torch.no_grad():
            found = detector.detect(run(detector.eval(), DEVICE))
    assert losses["loss"] < torch.inf and gradients.isfinite().all() and gradients.any()
    assert all(len(each) and each.boxes.dtype == torch.float32 for each in found)
