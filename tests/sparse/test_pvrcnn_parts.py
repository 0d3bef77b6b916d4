"""PV-RCNN's own layers, against brute force and calculations by hand."""

import math

import pytest
import torch
from torch.testing import assert_close

from fullpoint_core.geometry.api import ball_query
from fullpoint_core.geometry.boxes import TrueBoxes, box_iou_bev
from fullpoint_core.geometry.camera_boxes import KITTI_EXTENT
from fullpoint_core.layers.position import FullPosition, LocalPosition
from fullpoint_sparse.anchors import AnchorHead, AnchorOutputs, anchor_grid
from fullpoint_sparse.ball_attention import BallAttention
from fullpoint_sparse.keypoints import sample_map
from tests.core.parity import assert_matches_plain, scramble
from tests.detection.roads import BOXES, CLASSES, EXTENT, small


def test_anchors_reach_both_ends_of_the_range():
    anchors = anchor_grid(KITTI_EXTENT, (200, 176)).view(-1, 7)
    assert len(anchors) == 211_200
    assert_close(anchors[0], torch.tensor([0, -40, -1, 3.9, 1.6, 1.56, 0]))
    assert_close(anchors[-1], torch.tensor([70.4, 40, 0.265, 1.76, 0.6, 1.73, 1.57]))


def test_anchors_are_labelled_as_by_brute_force():
    def snapped(boxes):
        return torch.column_stack([boxes[:, :6], (boxes[:, 6] / (math.pi / 2)).round() * math.pi / 2])

    head = AnchorHead(4, EXTENT, (32, 35))
    boxes = torch.cat([BOXES, torch.tensor([[7, 0, -1, 0.3, 0.3, 1, 0], [99, 0, -1, 4, 2, 2, 0]])])
    classes = torch.cat([CLASSES, torch.tensor([2, 0])])  # one that no anchor overlaps well, one out of range
    labels = head.label(TrueBoxes.pack([boxes, boxes[:0]], [classes, classes[:0]]))
    assert (labels.classes[1] == -1).all() and labels.counted[1].all()

    anchors = head.anchors.view(-1, 7)
    for label, (positive_iou, negative_iou) in enumerate([(0.6, 0.45), (0.5, 0.35), (0.5, 0.35)]):
        own, rivals = torch.arange(len(anchors)) % 6 // 2 == label, boxes[classes == label]
        iou = box_iou_bev(snapped(anchors[own]), snapped(rivals))
        best = ((iou > iou.amax(0) - 1e-5) & (iou > 0)).any(1)
        positive = best | (iou.amax(1) >= positive_iou)
        assert positive.any() and torch.equal(labels.classes[0, own], torch.where(positive, label, -1))
        assert torch.equal(labels.counted[0, own], positive | (iou.amax(1) < negative_iou))
        assert torch.equal(labels.boxes[0, own][positive], rivals[iou.argmax(1)][positive])


def test_the_anchor_losses_of_one_car():
    head = AnchorHead(4, [0, 0, -3, 20, 20, 1], (2, 2))
    truth = TrueBoxes.pack([torch.tensor([0, 0, -1 + 1.56, 3.9, 1.6, 1.56, math.pi / 6])], [[0]])
    losses = head.losses(AnchorOutputs(*torch.zeros(1, 24, 12).split([3, 7, 2], 2)), truth)
    assert losses["anchors"] == pytest.approx((0.25 + 71 * 0.75) * math.log(2) / 4)
    assert losses["boxes"] == pytest.approx(2 * (1 + 0.5 - 2 / 18))  # a height up, and sin 30°
    assert losses["directions"] == pytest.approx(0.2 * math.log(2))


def test_keypoints_read_the_map_between_its_cells():
    pos = torch.tensor([[1.0, -6.4, 0], [6.1, 2.2, 0]])
    keypoints = small("pvrcnn").layout.build(pos, torch.tensor([0, 1])).pyramid
    rows, columns = torch.meshgrid(torch.arange(32.0), torch.arange(35.0), indexing="ij")
    maps = torch.stack([columns, rows]) + torch.tensor([0, 100]).view(2, 1, 1, 1)
    assert_close(sample_map(maps, keypoints), torch.tensor([[2.5, 0], [115.25, 121.5]]))


def test_the_lattice_is_at_the_centres_of_a_regions_cells():
    lattice = small("pvrcnn", grid=3).pooling.lattice
    assert len(lattice.unique(dim=0)) == 27
    assert_close(lattice.unique(), torch.tensor([-1 / 3, 0, 1 / 3]))


def attention_on_balls(position):
    torch.manual_seed(0)
    pos, centres = torch.rand(300, 3), torch.cat([torch.rand(40, 3), torch.full((1, 3), 9.0)])
    balls = ball_query(pos, 0.2, 16, queries=centres)
    return scramble(BallAttention(5, 32, position(32))), torch.randn(300, 5), pos, centres, balls


@torch.no_grad()
def test_a_centre_attends_to_its_own_ball():
    layer, x, pos, centres, (near, hits) = attention_on_balls(FullPosition)
    out, attention = layer.eval()(x, pos, centres, near, hits), layer.attention
    assert hits[-1] == 0 and not out[-1].any()
    even = [i for i, count in enumerate(hits.tolist()) if count in (2, 4, 8, 16)]  # equally often repeated
    assert len(even) > 3
    for i in even:
        rows, code = near[i, : hits[i]], attention.position
        entered = layer.enter(x[rows])
        q, (_, k, v) = (
            attention.qkv(entered.amax(0, keepdim=True))[:, :32],
            attention.qkv(entered).chunk(3, 1),
        )
        delta = code.decode(code.relate(code.describe(pos[rows]) - code.describe(centres[i, None])))
        weight = attention.score(attention.squeeze(attention.norm(k - q + delta))).softmax(0)
        expected = layer.norm((weight.repeat(1, 8) * (v + delta)).sum(0, keepdim=True))
        assert_close(out[i], expected[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("position", [FullPosition, LocalPosition])
@pytest.mark.parametrize("path", ["portable", "kernels"])
def test_attention_on_balls_is_the_same_on_every_path(position, path):
    layer, x, pos, centres, balls = attention_on_balls(position)
    assert_matches_plain(layer, x, lambda net, x: net(x, pos, centres, *balls), path=path, tolerance=2e-3)
