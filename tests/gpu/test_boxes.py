"""Boxes on a GPU run the plain definitions, and must agree with the CPU's kernels."""

import pytest
import torch

from fullpoint_core.geometry import boxes as geometry
from tests.gpu.machine import DEVICE, INTERPRETED

pytestmark = pytest.mark.skipif(INTERPRETED, reason="there is no Triton kernel here")


def random_boxes(*shape):
    return torch.rand(*shape, 7) * torch.tensor([20, 20, 1, 4, 2, 2, 7]) + torch.tensor(
        [40, 0, 0, 0.5, 0.5, 0.5, 0]
    )


def test_overlaps_and_points_agree_without_waiting_for_the_host():
    boxes, pos = random_boxes(2, 200), random_boxes(2, 4000)[..., :3].double()

    def results(boxes, pos):
        pooled = geometry.first_points_in_boxes(pos, boxes, 32)
        overlaps = geometry.box_iou_3d(boxes, boxes), geometry.box_iou_bev(boxes, boxes)
        return *overlaps, *pooled, geometry.box_of_points(pos, boxes), geometry.box_corners(boxes)

    moved = boxes.to(DEVICE), pos.to(DEVICE)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast(DEVICE, torch.bfloat16):
            found = results(*moved)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(tensor.is_cuda for tensor in found)
    torch.testing.assert_close(found, results(boxes, pos), atol=2e-5, rtol=0, check_device=False)


def test_suppression_answers_on_the_device():
    boxes, scores = random_boxes(2000), torch.rand(2000)
    kept = geometry.nms_bev(boxes.to(DEVICE), scores.to(DEVICE), 0.5, keep=300)
    assert kept.is_cuda and kept.tolist() == geometry.nms_bev(boxes, scores, 0.5, keep=300).tolist()
