import json
import shutil

import numpy as np
import pytest
import trimesh

from fullpoint_core.errors import InputError
from fullpoint_datasets import scannet

IDS = [0, 1, 50, 149, 5, 39]


def write_ply(path, rows, labels=None):
    names = ["float x", "float y", "float z", "uchar red", "uchar green", "uchar blue"]
    if labels is not None:
        names, rows = [*names, "ushort label"], np.column_stack([rows, labels])
    header = ["ply", "format ascii 1.0", f"element vertex {len(rows)}", *(f"property {n}" for n in names)]
    np.savetxt(path, rows, "%d", header="\n".join([*header, "end_header"]), comments="")


@pytest.fixture
def raw(tmp_path):
    """Two scenes of six vertices on the x axis. The alignment is a quarter turn, then 10 m along x."""
    rows = np.array([[x, 0, 1, 255, 51, 0] for x in range(6)])
    groups = [("office chair", [7]), ("wall", [3]), ("office chair", [7, 8]), ("towel", [9, 99])]
    for split, name in ("train", "scene0000_00"), ("val", "scene0001_00"):
        (folder := tmp_path / "raw" / "scans" / name).mkdir(parents=True)
        write_ply(folder / f"{name}_vh_clean_2.ply", rows)
        write_ply(folder / f"{name}_vh_clean_2.labels.ply", rows, IDS)
        (folder / f"{name}.txt").write_text("a = 1\naxisAlignment = 0 -1 0 10 1 0 0 0 0 0 1 0 0 0 0 1 \n")
        (folder / f"{name}_vh_clean_2.0.010000.segs.json").write_text('{"segIndices": [0, 3, 7, 8, 7, 9]}')
        objects = [{"objectId": i, "label": label, "segments": own} for i, (label, own) in enumerate(groups)]
        (folder / f"{name}.aggregation.json").write_text(json.dumps({"segGroups": objects}))
        (tmp_path / "raw" / f"scannetv2_{split}.txt").write_text(f"{name}\n")
    table = "id\traw_category\tcount\tnyu40id\n1\twall\t\t1\n2\toffice chair\t\t5\n3\ttowel\t\t27\n"
    (tmp_path / "raw" / scannet.LABEL_TABLE).write_text(table)
    return tmp_path / "raw"


def test_a_scene_by_hand(raw, tmp_path):
    store = scannet.prepare(raw, tmp_path / "out")
    assert [(s.name, s.split) for s in store.scenes] == [("scene0000_00", "train"), ("scene0001_00", "val")]
    cloud = store.load(store.scenes[0])
    assert cloud.xyz.tolist() == [[10, y, 1] for y in range(6)]
    assert cloud.rgb[0] == pytest.approx([1, 0.2, 0])
    assert cloud.fields["label"].tolist() == [-1, 0, -1, -1, 4, 19]
    # The second chair takes the first one's only segment, so the first is gone. A towel has no class.
    assert cloud.fields["instance"].tolist() == [-1, 0, 1, 1, 1, 2]
    assert cloud.fields["instance_label"].tolist() == [-1, 0, 4, 4, 4, -1]


def test_segmentation_needs_only_the_two_meshes(raw, tmp_path):
    for path in [*raw.glob("scans/*/*.json"), *raw.glob("scans/*/*.txt"), raw / scannet.LABEL_TABLE]:
        path.unlink()
    store = scannet.prepare(raw, tmp_path / "out")
    assert [scene.fields for scene in store.scenes] == [("label",), ("label",)]
    assert "no instances" in store.notes[0] and "not axis-aligned" in store.notes[1]


def test_lists_and_folders_that_disagree_are_reported(raw, tmp_path):
    shutil.copytree(raw / "scans" / "scene0000_00", raw / "scans" / "scene0707_00")
    (raw / "scannetv2_train.txt").write_bytes(
        b"\xef\xbb\xbfscene0000_00\r\n\r\nSCENE0001_00 \r\nscene0002_00"
    )
    (raw / "Tasks" / "Benchmark").mkdir(parents=True)
    shutil.move(raw / "scannetv2_val.txt", raw / "Tasks" / "Benchmark")
    store = scannet.prepare(raw, tmp_path / "out")
    assert [scene.split for scene in store.scenes] == ["train", "val"]
    for note, name in zip(store.notes, ["scene0002_00", "scene0001_00", "scene0707_00"], strict=True):
        assert name in note


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("scannetv2_val.txt", "scene0900_00", r"val\.txt lists nothing that is there"),
        (scannet.LABEL_TABLE, "raw_category,nyu40id\nwall,1", "tab-separated"),
        (scannet.LABEL_TABLE, "raw_category\tnyu40id\nwall\t1\nchair\t", "line 3, has no whole nyu40id"),
        (scannet.LABEL_TABLE, "raw_category\tnyu40id\nwall\t1", "has a 'office chair', which"),
        (".txt", "sceneType = Office", "has no axisAlignment"),
        (".txt", "axisAlignment = 1 0 0", "line 1: axisAlignment is not 16 numbers"),
        (".aggregation.json", '{"segGroups": [', r"aggregation\.json is not valid JSON"),
        (".aggregation.json", "[]", "has no segGroups"),
        ("_vh_clean_2.0.010000.segs.json", '{"segIndices": [1]}', "1 vertices, but the mesh has 6"),
        ("_vh_clean_2.ply", "", r"clean_2\.ply is damaged, or is not a PLY file"),
    ],
)
def test_a_damaged_file_is_named(raw, tmp_path, name, text, message):
    path = (
        raw / name if name.startswith("scannet") else raw / "scans" / "scene0000_00" / f"scene0000_00{name}"
    )
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        scannet.prepare(raw, tmp_path / "out")


def test_only_every_scene_at_full_density_is_complete(raw, tmp_path, monkeypatch):
    assert scannet.SCENE_COUNTS == {"train": 1201, "val": 312}
    monkeypatch.setattr(scannet, "SCENE_COUNTS", {"train": 1, "val": 1})
    assert scannet.prepare(raw, tmp_path / "out").kind == "partial"
    monkeypatch.setattr(scannet, "_FULL_DENSITY_POINTS", 6)
    assert scannet.prepare(raw, tmp_path / "out").kind == "complete"


def test_generated_scenes_lie_askew_until_they_are_aligned(stand_in):
    raw, store = stand_in("scannet")
    cloud = store.load(store.scenes[0])
    assert (cloud.fields["label"] == cloud.fields["instance_label"]).all()
    wall = cloud.fields["instance"] == cloud.fields["instance"][cloud.fields["label"] == 0][0]
    askew = trimesh.load(raw / "scans/scene0000_00/scene0000_00_vh_clean_2.ply", process=False).vertices
    assert cloud.xyz[wall].std(axis=0).min() < 0.05 < askew[wall].std(axis=0).min()


def test_real_instances_give_the_published_boxes(real_data, tmp_path):
    store = scannet.prepare(real_data / "scannet", tmp_path / "out")
    assert (store.kind, len(store.scenes)) == ("partial", 3)
    for scene in store.scenes:
        cloud, boxes = store.load(scene), []
        for number in range(cloud.fields["instance"].max() + 1):
            own = cloud.fields["instance"] == number
            if (label := cloud.fields["instance_label"][own][0]) >= 2:
                low, high = cloud.xyz[own].min(axis=0), cloud.xyz[own].max(axis=0)
                boxes.append([*(low + high) / 2, *(high - low), scannet.NYU40_IDS[store.classes[label]]])
        expected = np.loadtxt(real_data / "scannet" / "expected_boxes" / f"{scene.name}.txt")
        np.testing.assert_allclose(boxes, expected, atol=1e-4, rtol=0)


def test_a_real_scan_as_published(real_data, tmp_path):
    (raw := tmp_path / "raw").mkdir()
    for name in "scans", scannet.LABEL_TABLE, "scannetv2_val.txt":
        (raw / name).symlink_to(real_data / "scannet" / name)
    (raw / "scannetv2_train.txt").write_text("scene0470_00\n")
    store = scannet.prepare(raw, tmp_path / "out")
    cloud = store.load(store.scenes[1])
    assert (len(cloud), list(cloud.fields)) == (67_465, ["label"])
    assert cloud.xyz[cloud.fields["label"] == 1].std(axis=0).argmin() == 2  # the floor is level
