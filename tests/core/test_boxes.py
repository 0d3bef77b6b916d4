import math

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpoint_core.errors import InputError
from fullpoint_core.geometry import boxes as geometry
from fullpoint_core.geometry.boxes import TrueBoxes, box_iou_3d, box_iou_bev, nms_3d, nms_bev

both_paths = pytest.mark.parametrize("path", ["plain", "kernels"])
seeded = settings(deadline=None, derandomize=True, max_examples=20)
seeds = st.integers(0, 2**32 - 1)


def random_boxes(seed, count, on_grid=False):
    """On the grid, edges and corners coincide all the time."""
    rng = np.random.default_rng(seed)
    if on_grid:
        centres, sizes = rng.integers(-3, 4, (count, 3)) / 2, rng.integers(1, 4, (count, 3))
        return torch.tensor(np.hstack([centres, sizes, rng.integers(-4, 5, (count, 1)) * np.pi / 4]))
    return torch.tensor(rng.uniform([-3, -3, -1, 0.1, 0.1, 0.1, -7], [3, 3, 1, 5, 3, 3, 7], (count, 7)))


def footprints(boxes):
    return np.array(
        [
            shapely.affinity.rotate(
                shapely.box(x - long / 2, y - wide / 2, x + long / 2, y + wide / 2), yaw, use_radians=True
            )
            for x, y, _, long, wide, _, yaw in boxes.tolist()
        ]
    )


@both_paths
@seeded
@given(seeds, st.booleans())
def test_overlaps_match_shapely(path, seed, on_grid):
    a, b = random_boxes(seed, 25, on_grid).split([12, 13])
    common = shapely.intersection(footprints(a)[:, None], footprints(b), grid_size=1e-9)
    area = torch.tensor(shapely.area(common))
    bev = area / (a[:, None, 3:5].prod(-1) + b[:, 3:5].prod(-1) - area)
    tops, bottoms = ([box[:, 2] + sign * box[:, 5] / 2 for box in (a, b)] for sign in (1, -1))
    volume = area * (tops[0][:, None].minimum(tops[1]) - bottoms[0][:, None].maximum(bottoms[1])).clamp(min=0)
    solid = volume / (a[:, None, 3:6].prod(-1) + b[:, 3:6].prod(-1) - volume)

    torch.testing.assert_close(box_iou_bev(a, b, path=path), bev, atol=1e-7, rtol=0)
    torch.testing.assert_close(box_iou_3d(a, b, path=path), solid, atol=1e-7, rtol=0)
    torch.testing.assert_close(box_iou_3d(a.float(), b.float(), path=path), solid.float(), atol=2e-5, rtol=0)
    if not on_grid:
        assert torch.equal(box_iou_bev(a, b, path=path) == 0, area == 0)


@both_paths
@pytest.mark.parametrize("turn", [0, math.pi, -math.pi])
@pytest.mark.parametrize(("dtype", "north"), [(torch.float32, 0), (torch.float32, 3e4), (torch.float64, 5e6)])
def test_a_box_fills_itself(path, turn, dtype, north):
    awkward = torch.tensor([[-49.3915, 17.5002, 0, 6.41644, 2.78625, 1.5, 3.13511]])
    boxes = (torch.cat([awkward, random_boxes(0, 50)]) + torch.tensor([0, north, 0, 0, 0, 0, 0])).to(dtype)
    iou = box_iou_3d(boxes, boxes + torch.tensor([0, 0, 0, 0, 0, 0, turn], dtype=dtype), path=path)
    assert iou.min() >= 0 and iou.max() <= 1 and iou.diagonal().min() > 1 - 2e-5


def test_a_square_and_its_diamond_share_an_octagon():
    iou = box_iou_3d([[0, 0, 0, 1, 1, 1, 0]], [[0, 0, 0, 1, 1, 1, math.pi / 4]])
    assert iou.item() == pytest.approx(math.sqrt(0.5))


@both_paths
@pytest.mark.filterwarnings("error")
def test_boxes_without_volume_meet_nothing(path):
    boxes = torch.tensor([[0.0, 0, 0, 1, 1, 1, 0]]).repeat(7, 1)
    boxes[range(1, 7), [3, 4, 5, 0, 6, 3]] = torch.tensor([0, -1, 0, math.nan, math.inf, math.inf])
    assert box_iou_3d(boxes, boxes, path=path).flatten().tolist() == [1] + [0] * 48
    found = geometry.first_points_in_boxes(torch.zeros(1, 3), boxes, 2, path=path)[1]
    assert found.tolist() == [1] + [0] * 6


@both_paths
def test_empty_sets(path):
    some, none, pos = random_boxes(0, 3), torch.zeros(0, 7), torch.zeros(4, 3)
    assert box_iou_3d(some, none, path=path).shape == (3, 0)
    assert box_iou_bev([], some, path=path).shape == (0, 3)
    assert nms_3d(none, torch.zeros(0), 0.5, path=path).tolist() == []
    assert geometry.box_of_points(pos, none, path=path).tolist() == [-1] * 4
    assert geometry.first_points_in_boxes(pos, none, 5, path=path)[0].shape == (0, 5)
    assert geometry.first_points_in_boxes(pos[:0], some, 5, path=path)[1].tolist() == [0] * 3


def test_other_shapes_are_refused():
    with pytest.raises(InputError, match="b must have rows of x y z l w h yaw"):
        box_iou_3d(torch.zeros(1, 7), torch.zeros(1, 6))
    with pytest.raises(InputError, match="same batch dimensions"):
        box_iou_3d(torch.zeros(2, 1, 7), torch.zeros(1, 7))


def test_corners():
    corners = geometry.box_corners(torch.tensor([10, 20, 1, 4, 2, 2, math.pi / 2]))
    footprint = [[9, 22], [11, 22], [11, 18], [9, 18]]
    assert corners.round().tolist() == [[*xy, z] for z in (0, 2) for xy in footprint]


@both_paths
def test_suppression_by_hand(path):
    boxes = torch.tensor([[x, 0, z, 3, 1, 1, 0] for x, z in [(0.0, 0), (1, 0), (2, 0), (0, 5)]])
    scores = torch.tensor([0.9, 0.8, 0.7, 0.6])  # IoU is 1/2 one metre apart, and 1/5 at two
    assert nms_3d(boxes, scores, 0.4, path=path).tolist() == [0, 2, 3]
    assert nms_3d(boxes, scores, 0.5, path=path).tolist() == [0, 1, 2, 3]
    assert nms_bev(boxes, scores, 0.4, path=path).tolist() == [0, 2]
    assert nms_bev(boxes, scores, 0.4, classes=torch.tensor([0, 1, 1, 0]), path=path).tolist() == [0, 1]
    assert nms_3d(boxes, -scores, 0.4, top=3, path=path).tolist() == [3, 2]
    assert nms_3d(boxes, scores, 0.4, keep=2, path=path).tolist() == [0, 2]


@seeded
@given(seeds, st.sampled_from([0, 0.1, 0.25, 0.5]), st.sampled_from([nms_3d, nms_bev]))
def test_suppression_matches_its_definition(seed, threshold, nms):
    boxes, rng = random_boxes(seed, 80), np.random.default_rng(seed)
    scores, classes = torch.tensor(rng.integers(0, 30, 80) / 30), torch.tensor(rng.integers(0, 2, 80))
    kept = [nms(boxes, scores, threshold, classes=classes, path=path) for path in ("plain", "kernels")]
    assert torch.equal(*kept)


@both_paths
@seeded
@given(seeds)
def test_points_in_boxes_match_shapely(path, seed):
    boxes = random_boxes(seed, 12).view(2, 6, 7)
    pos = torch.tensor(np.random.default_rng(seed + 1).uniform(-3, 3, (2, 600, 3)))
    owners = geometry.box_of_points(pos, boxes, path=path)
    rows, found = geometry.first_points_in_boxes(pos, boxes, 16, path=path)
    for cloud in range(2):
        (x, y, z), own = pos[cloud].numpy().T, boxes[cloud].numpy()
        hits = shapely.contains_xy(footprints(own)[:, None], x, y) & (abs(z - own[:, 2:3]) <= own[:, 5:6] / 2)
        assert owners[cloud].tolist() == np.where(hits.any(0), hits.argmax(0), -1).tolist()
        assert found[cloud].tolist() == hits.sum(1).clip(max=16).tolist()
        assert rows[cloud].tolist() == [np.resize(np.flatnonzero(hit), 16).tolist() for hit in hits]


def test_true_boxes_are_padded():
    batch = TrueBoxes.pack([np.ones((2, 7)), np.ones((0, 7))], [np.array([4, 0]), np.zeros(0)])
    assert batch.classes.tolist() == [[4, 0], [-1, -1]]
    assert geometry.grown(batch.boxes, 0.5)[:, 0, 3].tolist() == [1.5, 0]
    assert TrueBoxes.pack([np.ones((0, 7))], [np.zeros(0)]).classes.tolist() == [[-1]]
