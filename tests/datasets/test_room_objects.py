from pathlib import Path

import numpy as np
import pytest

from fullpoint_core.errors import InputError
from fullpoint_datasets import scannet
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.room_objects import POOL, draw_points, objects_of, room_sample
from tests.detection.rooms import THINGS, room


def rng(seed=0):
    return np.random.default_rng(seed)


def test_boxes_of_real_scans_are_those_that_votenet_exports(real_data, tmp_path):
    source = real_data / "scannet"
    data = scannet.prepare(source, tmp_path / "prepared")
    assert len(data.scenes) == 3
    for scene in data.scenes:
        expected = np.loadtxt(source / "expected_boxes" / f"{Path(scene.name).name}.txt")
        boxes, classes, _ = objects_of(data.load(scene))
        np.testing.assert_allclose(boxes[:, :6], expected[:, :6], atol=1e-4)
        assert [scannet.NYU40_IDS[scannet.CLASSES[2 + c]] for c in classes] == expected[:, 6].tolist()


def test_walls_floors_unknown_things_and_unused_numbers_get_no_box():
    xyz = np.array([[0, 0, 0], [1, 1, 1], [3, 2, 5], [9, 9, 9], [8, 8, 8], [7, 7, 7]])
    fields = {"instance": np.array([0, 3, 3, -1, 4, 6]), "instance_label": np.array([1, 5, 5, -1, -1, 2])}
    boxes, classes, owners = objects_of(Cloud(xyz, fields=fields))
    assert boxes.tolist() == [[2, 1.5, 3, 2, 1, 4, 0], [7, 7, 7, 0, 0, 0, 0]]
    assert classes.tolist() == [3, 0] and owners.tolist() == [-1, 0, 0, -1, -1, 1]


def test_a_scene_without_instances_is_refused_and_one_without_objects_is_not():
    with pytest.raises(InputError, match="no instances"):
        objects_of(Cloud(np.zeros((1, 3))))
    sample = room_sample(room(THINGS[:1]), rng(), points=16)
    assert sample.boxes.shape == (0, 7) and (sample.owners == -1).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_moved_box_is_the_tightest_that_holds_its_moved_corners(seed):
    corners = np.array(np.meshgrid([0, 4], [1, 2], [0, 1])).reshape(3, 8).T
    fields = {"instance": np.zeros(8, int), "instance_label": np.full(8, 2)}
    moves = ["flip", "turn_slightly", "scale"]
    sample = room_sample(Cloud(corners, fields=fields), rng(seed), points=8, augmentations=moves)
    low, high = sample.pos.min(0), sample.pos.max(0)
    np.testing.assert_allclose(sample.boxes[0], [*(low + high) / 2, *high - low, 0], atol=1e-6)
    assert sample.boxes[0, 4] != pytest.approx(1)


def test_points_vote_for_the_middle_of_those_that_were_drawn():
    sample = room_sample(room(), rng(), points=5)
    assert sample.owners.max() >= 0 and np.isfinite(sample.middles).all()
    for owner in set(sample.owners) - {-1}:
        own = sample.pos[sample.owners == owner]
        np.testing.assert_allclose(sample.middles[owner], (own.min(0) + own.max(0)) / 2, atol=1e-6)


def test_a_room_looks_the_same_wherever_it_stands():
    here = room()
    far = Cloud(here.xyz + np.array([500_000, 4_485_513, 300]), fields=here.fields)
    ours, theirs = (room_sample(cloud, rng(), points=256) for cloud in (here, far))
    np.testing.assert_allclose(ours.pos, theirs.pos, atol=1e-6)
    np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=1e-6)
    assert ours.pos[:, 2].min() == 0


def test_draws_repeat_points_only_when_short_and_stay_in_one_pool():
    assert sorted(np.bincount(draw_points(np.zeros((5, 3)), 16, rng())[0])) == [3, 3, 3, 3, 4]
    first, second = (set(draw_points(np.zeros((80_000, 3)), 40_000, rng(seed))[0]) for seed in (0, 1))
    assert len(first) == 40_000 and first != second and len(first | second) <= POOL
