"""What the two-stage detectors share, against calculations by hand."""

import math

import pytest
import torch
from torch.testing import assert_close

from fullpoint_core.geometry.boxes import Detections, TrueBoxes, first_points_in_boxes, to_box_frame
from fullpoint_detection.driving.coding import decode, encode
from fullpoint_detection.driving.points import label_points, point_loss
from fullpoint_detection.driving.refinement import (
    Refinement,
    corner_loss,
    final_boxes,
    refinement_losses,
    region_codes,
)
from fullpoint_detection.driving.regions import Regions, Suppression, match, propose, sample
from tests.core.parity import scramble
from tests.detection.roads import BOXES, packed, road, small

CAR = torch.tensor([0.0, 0, 0, 4, 3, 2, 0])  # its diagonal is 5


def cars_at(*xs):
    """One at x overlaps `CAR` by (4 − x) / (4 + x)."""
    return CAR + torch.tensor(xs)[:, None] * torch.eye(7)[0]


def one_frame(kind, boxes, classes=None):
    return kind.pack([boxes], [torch.tensor(classes or [0] * len(boxes))])


def test_codes_count_in_the_references_diagonal_and_height():
    box = torch.tensor([1.0, -2, 1, 8, 3, 1, 0.5])
    codes = torch.tensor([0.2, -0.4, 0.5, math.log(2), 0, -math.log(2), 0.5])
    assert_close(encode(box, CAR), codes)
    assert_close(decode(codes, CAR), box)


def test_points_just_outside_a_box_do_not_count():
    pos = torch.tensor([[1.9, 0, 0], [2.09, 0, 0], [2.11, 0, 0], [0, 0, 0]])
    labels = label_points(pos, [3, 1], TrueBoxes.pack([CAR, torch.zeros(0, 7)], [[2], []]))
    assert labels.classes.tolist() == [2, -1, -1, -1]
    assert labels.counted.tolist() == [True, False, True, True]
    assert_close(labels.boxes[0], CAR)
    # At a logit of 0, a wanted score costs α ln 2 / 4, and any other (1 − α) ln 2 / 4.
    assert point_loss(torch.zeros(4, 3), labels) == pytest.approx((0.25 + 8 * 0.75) * math.log(2) / 4)
    assert point_loss(torch.zeros(4, 1), labels) == pytest.approx((0.25 + 2 * 0.75) * math.log(2) / 4)


def test_proposals_suppress_each_other_across_classes():
    found = Detections(cars_at(0.0, 0.2, 2, 9), torch.tensor([3.0, 4, 2, 1]), torch.tensor([0, 1, 2, 0]))
    regions = propose([found, found[:1]], Suppression(top=3, overlap=0.8, keep=9))
    assert regions.classes.tolist() == [[1, 2], [0, -1]]
    assert_close(regions.boxes[0], cars_at(0.2, 2))


def test_a_region_matches_only_boxes_of_its_class():
    truth = one_frame(TrueBoxes, cars_at(0.0, 1), [1, 0])
    boxes, iou = match(one_frame(Regions, cars_at(0.0, 0, 0), [0, 1, 2]), truth)
    assert_close(iou, torch.tensor([[0.6, 1, 0]]))
    assert_close(boxes[0, :2], cars_at(1.0, 0))


@pytest.mark.parametrize(
    ("pools", "expected"),
    [
        ((100, 100, 100), (64, 51, 13)),
        ((10, 200, 100), (10, 94, 24)),
        ((10, 5, 3), (10, 5, 113)),
        ((70, 5, 0), (64, 64, 0)),
        ((3, 0, 9), (3, 0, 125)),
        ((3, 0, 0), (128, 0, 0)),
        ((0, 0, 1), (0, 0, 128)),
    ],
)
def test_sampling_fills_its_quotas_of_foreground_hard_and_easy_regions(pools, expected):
    torch.manual_seed(0)
    xs = torch.cat(
        [start + torch.arange(count) / 1000 for start, count in zip((0, 2, 9), pools, strict=True)]
    )
    frames = [cars_at(*xs[torch.randperm(len(xs))].tolist()), cars_at(*[0.0] * 400)]  # so the first is padded
    proposals = Regions.pack(frames, [torch.zeros(len(each)) for each in frames])
    regions = sample(proposals, TrueBoxes.pack([CAR, CAR], [[0], [0]]), 128)
    x = regions.boxes[0, :, 0].contiguous()
    assert (regions.classes == 0).all()
    assert torch.bucketize(x, torch.tensor([1.0, 5])).bincount(minlength=3).tolist() == list(expected)
    assert len(x.unique()) == sum(map(min, pools, expected))


def test_region_codes_are_in_the_regions_frame_and_ignore_half_turns():
    region, box = torch.tensor([[5, 5, 0, 4, 3, 2, math.pi / 2], [5, 6, 0, 4, 3, 2, 0.1 - math.pi / 2]])
    assert_close(region_codes(box, region), torch.tensor([0.2, 0, 0, 0, 0, 0, 0.1]))


def test_the_corner_loss_forgives_a_half_turn():
    half_turned = CAR + math.pi * torch.eye(7)[6]
    assert_close(corner_loss(cars_at(0.0, 0.5, 3), half_turned), torch.tensor([0, 0.125, 2.5]))


def test_only_close_regions_are_corrected_and_doubtful_ones_teach_nothing():
    regions = one_frame(Regions, cars_at(0.8, 1.3, 3))  # IoU 0.67, 0.51 and 0.14
    refined = Refinement(regions, torch.tensor([[0, 9, math.log(3)]]), torch.zeros(1, 3, 7))
    losses = refinement_losses(
        refined, one_frame(TrueBoxes, CAR[None]), small("pointrcnn").confidence_targets
    )
    expected = {"confidence": (math.log(2) + math.log(4)) / 2, "refinement": 0.16 - 1 / 18, "corners": 0.32}
    assert {name: value.item() for name, value in losses.items()} == pytest.approx(expected, rel=1e-5)


def test_final_boxes_are_likely_and_do_not_overlap():
    regions = one_frame(Regions, cars_at(0.0, 3, 9, 20, 30), [0, 1, 2, 0, -1])
    scores = torch.tensor([[0.5, 0.9, 0.11, 0.09, 0.99]])
    (found,) = final_boxes(Refinement(regions, scores.logit(), torch.zeros(1, 5, 7)))
    assert found.classes.tolist() == [1, 2]
    assert_close(found.scores, torch.tensor([0.9, 0.11]))
    assert_close(found.boxes, cars_at(3.0, 9))


@torch.no_grad()
def test_a_region_without_its_repeated_points_has_the_same_features():
    detector = scramble(small("pointrcnn")).eval()
    network, (pos, _, _), _ = detector.region_network, *packed(road())
    features, scores = torch.randn(len(pos), 16), torch.rand(len(pos))
    sizes = torch.tensor([[7, 0, 0, 20, 20, 9, 0], [4, -3, -1, 1, 1, 1, 0], [0, 0, 9, 1, 1, 1, 0]])
    regions = torch.cat([BOXES, sizes])

    rows, found = first_points_in_boxes(pos, regions, network.points)
    assert found[-3] == network.points and 0 < found[-2] < network.points // 4 and found[-1] == 0
    filled, local = (found > 0)[:, None, None], to_box_frame(pos[rows], regions[:, None])
    cues = torch.cat([local, scores[rows, None], pos[rows].norm(dim=2, keepdim=True) / 70 - 0.5], 2)
    repeated = ((each * filled).flatten(0, 1) for each in (local, cues, features[rows]))
    expected = network.summarise(*repeated, torch.arange(len(regions)).repeat_interleave(network.points))
    assert_close(network(features, scores, detector.layout.build(pos), regions[None]), expected)
