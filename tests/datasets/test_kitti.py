import json
import math
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import box_iou_bev, box_of_points, first_points_in_boxes
from fullpoint_datasets import kitti
from fullpoint_datasets.formats import files
from fullpoint_datasets.generated.kitti import generate
from fullpoint_datasets.kitti import sampling
from fullpoint_datasets.kitti.camera import SIZE_BY_FOCAL_LENGTH, read_camera
from fullpoint_datasets.kitti.sampling import ADD, MOVES, TOP_UP, sampled_points, training_frame
from fullpoint_datasets.kitti.split import standard_split
from fullpoint_datasets.kitti.text import format_objects, read_labels, read_results

LABEL = "Car 0.00 0 0.00 400.00 180.00 600.00 280.00 2.00 2.00 4.00 0.00 2.00 11.00 0.00"
CALIBRATION = """P2: 500 0 500 0 0 500 180 0 0 0 1 0
R0_rect: 1 0 0 0 1 0 0 0 1
Tr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 -1
"""


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kitti") / "raw"
    generate(folder, train_frames=8, val_frames=2, beams=32)
    return folder


@pytest.fixture(scope="module")
def data(raw):
    return kitti.prepare(raw, raw.with_name("prepared"))


@pytest.fixture
def copy(raw, tmp_path):
    return shutil.copytree(raw, tmp_path / "raw")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="000000.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.fixture
def camera(saved, tmp_path):
    Image.new("L", (1000, 360)).save(tmp_path / "a.png")
    return read_camera(saved(CALIBRATION, "calib.txt"), tmp_path / "a.png")


def test_a_label_becomes_a_box_and_back(camera, saved):
    """The car stands across the view, and its near side is 10 m from the camera, which is 1 m ahead."""
    boxes = camera.boxes_of(read_labels(saved(LABEL)))
    assert boxes.tolist() == [pytest.approx([12, 0, -1, 4, 2, 2, -math.pi / 2])]
    (row,) = read_results(saved(format_objects(camera.objects_of(boxes, [0.25], ["Car"]), scores=True)))
    assert np.hstack(row.tolist()[1:]).tolist() == [-1, -1, 0, 400, 180, 600, 280, 2, 2, 4, 0, 2, 11, 0, 0.25]


def test_the_camera_sees_what_is_ahead(camera):
    xyz = np.array([[11, 0, 0], [11, 9.9, 0], [11, 10.1, 0], [11, 0, -3.7], [-9, 0, 0], [1, 0, 0]])
    assert camera.sees(xyz).tolist() == [True, True, False, False, False, False]
    around, behind = camera.objects_of([[1, 0, 0, 4, 2, 2, 0], [-9, 0, 0, 4, 2, 2, 0]], [1, 1], ["Car"] * 2)
    assert (around["pixels"].tolist(), behind["pixels"].tolist()) == ([0, 0, 999, 359], [0] * 4)


def test_labels_as_editors_save_them(saved):
    untidy = "\ufeff# one car\r\n\r\n" + LABEL.lower().replace(" ", "\t") + "  \r\n\r\n"
    assert read_labels(saved(untidy)) == read_labels(saved(LABEL))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 11.00", "", "has 14 values"),
        (" ", ",", "has 1 values.*parted by spaces"),
        ("11.00", "11,00", "'11,00' in place of a number"),
        ("11.00", "nan", "'nan' in place of a number"),
        ("4.00", "0", "a box without size"),
        ("Car 0.00", "Car 7", "a truncation to 1"),
    ],
)
def test_a_bad_label_is_named_with_its_line(saved, old, new, message):
    with pytest.raises(InputError, match=rf"000000\.txt, line 3.*{message}"):
        read_labels(saved(f"{LABEL}\n\n{LABEL.replace(old, new)}"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0 0 -1\n", "0 0\n", "line 3 gives Tr_velo_to_cam 11 values"),
        ("R0_rect: 1", "R0_rect: one", "line 2 has 'one'"),
        ("R0_rect: 1", "R0_rect: 0", "line 2: R0_rect cannot be inverted"),
        ("Tr_velo_to_cam", "P2", "line 3 gives P2 a second time"),
        ("P2", "P3", "has no line for P2"),
        ("", "", "image's size is unknown"),
    ],
)
def test_a_bad_calibration_is_named_with_its_line(saved, old, new, message):
    with pytest.raises(InputError, match=rf"000000\.txt.*{message}"):
        read_camera(saved(CALIBRATION.replace(old, new)))


def test_scans_are_told_from_other_bin_files(tmp_path):
    rows = np.random.default_rng(0).uniform([-50, -50, -2, 0, 0], [50, 50, 2, 1, 32], (40, 5)).astype("<f4")
    contents = {"scan": rows[:, :4].tobytes(), "five": rows.tobytes(), "cut": bytes(21), "other": b"CCB2" * 8}
    for name, content in contents.items():
        (tmp_path / f"{name}.bin").write_bytes(content)
    assert files.find_scans(tmp_path) == [tmp_path / "scan.bin"]
    cloud = files.read(tmp_path / "scan.bin")
    assert np.array_equal(np.column_stack([cloud.xyz, cloud.fields["intensity"]]), rows[:, :4])
    with pytest.raises(InputError, match=r"five\.bin is cut short, or is not a KITTI scan"):
        files.read(tmp_path / "five.bin")


def test_checking_needs_only_the_standard_library(raw):
    code = f"from fullpoint_datasets import kitti; kitti.check({str(raw)!r}); "
    code += "import sys; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_stand_in_is_repeatable_and_its_boxes_hold_its_objects(raw, data, tmp_path, contents):
    generate(tmp_path / "again", train_frames=8, val_frames=2, beams=32)
    assert contents(tmp_path / "again") == contents(raw)
    assert Image.open(raw / "training/image_2/000000.png").convert("L").size == (1242, 375)
    assert (data.kind, [info.split for info in data.scenes]) == ("generated", ["train"] * 8 + ["val"] * 2)
    assert set(data.cutouts["class"]) == {0, 1, 2} and data.cutouts["frame"].max() == 7
    for info in data.scenes:
        frame = pickle.loads(pickle.dumps(data)).load(info)
        boxes, xyz = frame.boxes()[0], frame.points[:, :3]
        assert abs(np.median(xyz @ frame.road[:3] + frame.road[3])) < 0.02
        whole = frame.objects["truncation"][frame.objects["type"] != "DontCare"] == 0
        assert first_points_in_boxes(xyz, boxes[whole] * [1, 1, 1, 1.1, 1.1, 1.1, 1], 3)[1].min() == 3


def test_missing_files_are_named(copy):
    (copy / "training/calib/000003.txt").unlink()
    with pytest.raises(InputError, match=r"training/calib, such as 000003\.txt"):
        kitti.check(copy)
    (copy / "ImageSets/train.txt").write_text("1\n2\n")
    assert len(kitti.files(copy)) == 2 + 4 * 5 + 1  # the lists, four frames and the mark
    with pytest.raises(InputError, match=f"Did you mean {copy}"):
        kitti.check(copy / "training")


def test_the_official_archives_are_read_in_place(raw, data, tmp_path):
    for name in "velodyne", "calib", "label_2", "image_2":
        shutil.make_archive(tmp_path / f"zips/data_object_{name}", "zip", raw, f"training/{name}")
    shutil.make_archive(tmp_path / "zips/train_planes", "zip", raw / "training", "planes")
    shutil.copytree(raw / "ImageSets", tmp_path / "zips/ImageSets")
    assert len(kitti.files(tmp_path / "zips")) == 2 + 5
    packed = kitti.prepare(tmp_path / "zips", tmp_path / "out")
    digests = (json.loads((store.folder / "manifest.json").read_text())["digest"] for store in (packed, data))
    assert packed.scenes == data.scenes and len(set(digests)) == 1


def test_without_lists_the_standard_split_applies(copy, tmp_path, data):
    shutil.rmtree(copy / "ImageSets")
    (copy / "GENERATED.txt").unlink()
    other = kitti.prepare(copy, tmp_path / "out")
    assert [info.number for info in other.scenes if info.split == "train"] == [0, 3, 7, 9]
    assert other.kind == "partial" and other.fingerprint != data.fingerprint
    assert list(standard_split().values()).count("val") == 3769


def test_empty_frames_give_empty_samples(copy, tmp_path):
    for name in "velodyne/000000.bin", "label_2/000000.txt":
        (copy / "training" / name).write_bytes(b"")
    data = kitti.prepare(copy, tmp_path / "out")
    sample = training_frame(
        data, data.scenes[0], np.random.default_rng(0), points=16, augmentations=list(MOVES)
    )
    assert (sample.pos.shape, sample.features.shape, sample.boxes.shape) == ((0, 3), (0, 1), (0, 7))
    sampling.check_some_boxes(data, data.scenes[:2])
    with pytest.raises(InputError, match="None of the 1 training frames"):
        sampling.check_some_boxes(data, data.scenes[:1])


@pytest.mark.parametrize(
    ("near", "far", "distinct", "kept_far"), [(5, 0, 5, 0), (0, 20, 16, 16), (99, 7, 16, 7)]
)
def test_a_fixed_number_of_points(near, far, distinct, kept_far):
    x = np.concatenate([np.linspace(1, 39, near), np.linspace(41, 70, far), [-1, 71, np.nan]])
    pos, features = sampled_points(x[:, None] * [1, 0, 0, 0.01], np.random.default_rng(0), points=16)
    values, repeats = np.unique(pos[:, 0], return_counts=True)
    assert (len(pos), len(values), np.sum(values > 40)) == (16, distinct, kept_far)
    assert np.ptp(repeats) <= 1 and np.allclose(features[:, 0], pos[:, 0] / 100)


EVERYWHERE = (-99, -99, -9, 99, 99, 9)


def sample_of(data, seed, *augmentations, extent=EVERYWHERE):
    rng = np.random.default_rng(seed)
    return training_frame(data, data.scenes[8], rng, points=None, augmentations=augmentations, extent=extent)


@pytest.mark.parametrize("seed", range(4))
def test_points_move_with_their_boxes(data, seed):
    still, moved = sample_of(data, seed), sample_of(data, seed, *MOVES)
    assert not np.allclose(still.boxes, moved.boxes)
    fronts = []
    for sample in still, moved:  # the front halves, so that a reversed heading shows
        boxes = sample.boxes * [1, 1, 1, 0.5, 1, 1, 1]
        boxes[:, :2] += boxes[:, 3:4] / 2 * np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
        fronts.append(first_points_in_boxes(sample.pos, boxes, 9999)[1].tolist())
    assert fronts[0] == fronts[1] and sum(fronts[0]) > 50


@pytest.mark.parametrize("seed", range(4))
def test_pasted_objects_stand_free_on_the_road_with_their_own_points(data, seed):
    frame, own = data.load(data.scenes[8]), len(sample_of(data, seed).boxes)
    sample = sample_of(data, seed, ADD)
    pasted = sample.boxes[own:]
    assert len(pasted) > 3
    assert (box_iou_bev(pasted, np.vstack([frame.boxes()[0], pasted])) > 0).sum(1).tolist() == [1] * len(
        pasted
    )
    assert np.allclose(
        (pasted[:, :3] - pasted[:, 5:6] * [0, 0, 0.5]) @ frame.road[:3], -frame.road[3], atol=1e-4
    )
    counts = np.bincount(box_of_points(sample.pos, pasted) + 1)[1:]
    for box, label, count in zip(pasted, sample.classes[own:], counts, strict=True):
        (cutout,) = data.cutouts[(data.cutouts["box"][:, :2] == box[:2]).all(axis=1)]
        assert (label, count) == (cutout["class"], cutout["stop"] - cutout["start"])


def test_topping_up_counts_what_is_there(data, monkeypatch):
    present = np.bincount(sample_of(data, 0).classes)
    monkeypatch.setitem(sampling.PASTED, TOP_UP, (present[0] + 1, present[1], 0))
    added = {tuple(np.bincount(sample_of(data, seed, TOP_UP).classes) - present) for seed in range(8)}
    assert added - {(0, 0, 0)} == {(1, 0, 0)}


def test_the_range_drops_points_and_boxes(data):
    whole, cut = sample_of(data, 0), sample_of(data, 0, extent=(0, -99, -9, 20, 99, 9))
    assert 0 < len(cut.boxes) == np.sum(whole.boxes[:, 0] <= 20) < len(whole.boxes)
    assert len(cut.pos) == np.sum(whole.pos[:, 0] <= 20)


def test_real_labels_end_at_the_corners_of_the_known_image_sizes(real_data):
    labels = np.concatenate([read_labels(file) for file in (real_data / "kitti_scoring/label_2").iterdir()])
    corners = labels["pixels"][labels["type"] != "DontCare", 2:]
    assert set(SIZE_BY_FOCAL_LENGTH.values()) <= set(map(tuple, (corners + 1).tolist()))


def test_real_frames(real_data, tmp_path):
    source = real_data / "kitti"
    for wanted in kitti.SPLITS:
        official = (source / f"official_lists/{wanted}.txt").read_text().split()
        assert official == [name for name, split in standard_split().items() if split == wanted]
    data = kitti.prepare(source, tmp_path / "out")
    assert (data.kind, len(data.scenes)) == ("partial", 18)
    for info in data.scenes:
        frame = data.load(info)
        size = read_camera(source / f"training/calib/{info.name}.txt").size
        assert (frame.objects["pixels"][:, 2:] < size).all()
        labels = frame.objects[frame.objects["type"] != "DontCare"]
        again = frame.camera.objects_of(frame.boxes()[0], labels["score"], labels["type"])
        for field in "base", "size", "rotation":
            assert np.allclose(again[field], labels[field], atol=1e-4)
        cars = (labels["type"] == "Car") & (labels["truncation"] == 0)
        assert np.allclose(again["pixels"][cars], labels["pixels"][cars], atol=3)
        assert np.allclose(np.cos(again["alpha"] - labels["alpha"]), 1, atol=1e-3)
