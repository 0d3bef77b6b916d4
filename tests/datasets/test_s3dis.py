import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fullpoint_core.errors import InputError
from fullpoint_datasets import s3dis


@pytest.fixture
def raw(tmp_path):
    for area in s3dis.AREAS:
        objects = tmp_path / "raw" / area / "office_1" / "Annotations"
        objects.mkdir(parents=True)
        (objects / "wall_1.txt").write_text("1 2 3 255 0 51\n1 2 4 0 0 0\n")
        (objects / "chair_1.txt").write_text("-5 6 7 10 20 30\n")
    return tmp_path / "raw"


@pytest.fixture
def objects(raw):
    return raw / "Area_1" / "office_1" / "Annotations"


def first_labels(store):
    return [store.classes[label] for label in store.load(store.scenes[0]).fields["label"]]


def test_rooms_are_built_from_their_objects_in_sorted_order(raw, tmp_path):
    store = s3dis.prepare(raw, tmp_path / "out")
    assert [(s.name, s.split, s.points) for s in store.scenes] == [
        (f"{a}/office_1", a, 3) for a in s3dis.AREAS
    ]
    assert (store.kind, store.notes) == ("partial", ())
    cloud = store.load(store.scenes[0])
    assert cloud.xyz.tolist() == [[-5, 6, 7], [1, 2, 3], [1, 2, 4]]
    assert cloud.rgb[1] == pytest.approx([1, 0, 0.2])
    assert cloud.fields["label"].tolist() == [8, 2, 2]


def test_stairs_are_clutter_and_litter_is_passed_over(raw, objects, tmp_path):
    (objects / "stairs_1.txt").write_text("\n0 0 0 1 2 3\n\n")
    for folder in raw, raw / "Area_1", objects.parent, objects:
        for name in ".DS_Store", "Icon", "Icon\r", "._wall_1.txt":
            (folder / name).write_bytes(b"\x00\x01")
    (objects.parent / "office_1.txt").write_bytes(b"the unlabelled room \x10 is never read")
    store = s3dis.prepare(raw, tmp_path / "out")
    assert (first_labels(store), store.notes) == (["chair", "clutter", "wall", "wall"], ())


def test_letter_case_does_not_matter(raw, objects, tmp_path):
    (objects / "wall_1.txt").rename(objects / "WALL_1.TXT")
    objects.rename(objects.with_name("annotations"))
    (raw / "Area_1").rename(raw / "area_1")
    store = s3dis.prepare(raw, tmp_path / "out")
    assert (store.scenes[0].split, first_labels(store)) == ("Area_1", ["chair", "wall", "wall"])


def test_what_is_left_out_is_reported(raw, objects, tmp_path):
    shutil.copy(objects / "wall_1.txt", objects / "wall_1 (1).txt")
    (objects / "chair_1 (1).txt").write_text("9 9 9 9 9 9\n")  # not a copy, despite its name
    (objects / "sofa_1.csv").write_text("1,2,3,4,5,6\n")
    store = s3dis.prepare(raw, tmp_path / "out")
    assert first_labels(store) == ["chair", "chair", "wall", "wall"]
    assert store.notes == (
        "Area_1/office_1/Annotations/sofa_1.csv: left out, as it is not a .txt file",
        "Area_1/office_1/Annotations/wall_1 (1).txt: left out, as it is a copy of wall_1.txt",
    )


def test_dirty_rows_are_reported_and_the_source_is_untouched(raw, objects, tmp_path, contents, caplog):
    (objects / "ceiling_1.txt").write_bytes(b"1 2 3 185\x00187 182\n1 2 3 90 95 103.0\x100000\n")
    before = contents(raw)
    store = s3dis.prepare(raw, tmp_path / "out")
    assert first_labels(store) == ["ceiling", "chair", "wall", "wall"]
    assert store.load(store.scenes[0]).rgb[0] * 255 == pytest.approx([185, 187, 182])
    assert "Area_1/office_1/Annotations/ceiling_1.txt, line 2: dropped" in caplog.text
    assert contents(raw) == before


def test_the_same_input_gives_the_same_bytes_wherever_it_lies(raw, tmp_path, contents):
    s3dis.prepare(raw, tmp_path / "a")
    s3dis.prepare(shutil.copytree(raw, tmp_path / "elsewhere"), tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_failure_leaves_the_earlier_store_and_nothing_else(raw, objects, tmp_path, contents):
    s3dis.prepare(raw, tmp_path / "prepared" / "out")
    before = contents(tmp_path / "prepared")
    (objects / "lamp_1.txt").write_text("1 2 3 4 5 6\n")
    with pytest.raises(InputError, match=r"lamp_1\.txt names an unknown class, 'lamp'.*ceiling, floor"):
        s3dis.prepare(raw, tmp_path / "prepared" / "out")
    assert contents(tmp_path / "prepared") == before


def test_raw_data_is_never_the_output(raw, tmp_path):
    with pytest.raises(InputError, match="inside the raw data"):
        s3dis.prepare(raw, raw / "prepared")
    with pytest.raises(InputError, match="did not write"):
        s3dis.prepare(raw, tmp_path)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("nowhere", "nowhere does not exist"),
        ("raw/Area_1/office_1/Annotations/wall_1.txt", "is a file, and no archive"),
        (".", "Did you mean .*raw"),
        ("raw/Area_2", "Did you mean .*raw"),
        ("raw/Area_1/office_1", "is not the folder that holds S3DIS's Area_1 to Area_6. Give that"),
    ],
)
def test_a_wrong_folder_is_named(raw, tmp_path, path, message):
    with pytest.raises(InputError, match=message):
        s3dis.check(tmp_path / path)


@pytest.mark.parametrize(
    ("removed", "message"),
    [
        ("Area_4", "lacks Area_4"),
        ("Area_4/office_1", "Area_4 holds no room folders"),
        ("Area_4/office_1/Annotations", "office_1 has no Annotations folder"),
    ],
)
def test_a_missing_part_is_named(raw, removed, message):
    shutil.rmtree(raw / removed)
    with pytest.raises(InputError, match=message):
        s3dis.check(raw)


def test_a_room_without_objects_is_named(raw, objects, tmp_path):
    for path in objects.iterdir():
        path.unlink()
    with pytest.raises(InputError, match=r"Annotations holds no \.txt files"):
        s3dis.prepare(raw, tmp_path / "out")


def test_only_all_272_rooms_at_full_density_are_complete(raw):
    def rooms(points):
        counts = zip(s3dis.AREAS, [44, 40, 23, 49, 68, 48], strict=True)
        return [SimpleNamespace(split=area, points=points) for area, count in counts for _ in range(count)]

    assert s3dis.kind_of(raw, rooms(1_005_000)) == "complete"
    assert s3dis.kind_of(raw, rooms(1_005_000)[1:]) == "partial"
    assert s3dis.kind_of(raw, rooms(60_000)) == "partial"


def test_checking_needs_no_numpy_and_the_packages_need_no_torch(raw):
    script = f"""
import sys
from fullpoint_datasets import s3dis
s3dis.check({str(raw)!r})
assert "numpy" not in sys.modules
import fullpoint_datasets.generated.rooms, fullpoint_datasets.prepared, fullpoint_datasets.sampling
import fullpoint_evaluation.tables
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_thirty_real_rooms(real_data, tmp_path):
    store = s3dis.prepare(real_data / "s3dis", tmp_path / "out")
    labels = np.concatenate([store.load(scene).fields["label"] for scene in store.scenes])
    assert (store.kind, len(store.scenes), len(labels), len(set(labels))) == ("partial", 30, 1_792_333, 13)


def test_real_rooms_as_published_match_loadtxt(real_data, tmp_path):
    store = s3dis.prepare(real_data / "s3dis_raw", tmp_path / "out", areas=["Area_3", "Area_5"])
    assert [scene.name for scene in store.scenes] == ["Area_3/hallway_3", "Area_5/storage_3"]
    for scene in store.scenes:
        files = sorted((real_data / "s3dis_raw" / scene.name).glob("Annotations/*.txt"))
        rows, cloud = np.concatenate([np.loadtxt(path) for path in files]), store.load(scene)
        np.testing.assert_allclose(cloud.xyz, rows[:, :3], atol=1e-6, rtol=0)
        np.testing.assert_allclose(cloud.rgb * 255, rows[:, 3:], atol=1e-4)
