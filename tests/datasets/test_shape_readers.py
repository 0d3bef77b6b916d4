import json
import shutil

import h5py
import numpy as np
import pytest
import trimesh

from fullpoint_core.errors import InputError
from fullpoint_datasets import h5_shapes, modelnet40, scanobjectnn, shapenetpart
from fullpoint_datasets.generated.objects import write_h5
from fullpoint_datasets.meshes import read_off, surface_points

# With y up and its mean at (5, 5, 5): a point above that, and two below. Then with z up, in the unit sphere.
Y_UP = np.array([[5, 7, 5], [5, 4, 6], [5, 4, 4]], np.float32)
Z_UP = [[0, 0, 1], [0, -0.5, -0.5], [0, 0.5, -0.5]]
NORMALS = np.array([[0, 2, 0], [0, 0, 1], [1, 0, 0]], np.float32)
TRIANGLE = "0 0 0\n1 0 0\n0 0 4\n3 0 1 2\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def text_of(*columns, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in np.column_stack(columns))


def first(store):
    return store.load(store.scenes[0])


@pytest.fixture
def h5(tmp_path):
    for split in "train", "test":
        arrays = {"data": Y_UP[None], "label": np.array([[39]], np.uint8), "normal": NORMALS[None]}
        write_h5(tmp_path / "raw" / f"ply_data_{split}0.h5", arrays)
    return tmp_path / "raw"


@pytest.fixture
def resampled(tmp_path):
    for split, name in ("train", "xbox_0001"), ("test", "tv_stand_0002"):
        write(tmp_path / "raw" / name[:-5] / f"{name}.txt", text_of(Y_UP, NORMALS, separator=","))
        write(tmp_path / "raw" / f"modelnet40_{split}.txt", name)
    return tmp_path / "raw"


@pytest.fixture
def parts(tmp_path):
    for split, name in ("train", "02691156/a"), ("val", "02958343/b"), ("test", "04379243/c"):
        write(
            tmp_path / f"raw/train_test_split/shuffled_{split}_file_list.json",
            json.dumps([f"shape_data/{name}"]),
        )
    for name, labels in ("02691156/a", [0, 1, 3]), ("02958343/b", [8, 9, 11]), ("04379243/c", [47, 48, 49]):
        write(tmp_path / "raw" / f"{name}.txt", text_of(Y_UP, NORMALS, labels))
    return tmp_path / "raw"


@pytest.mark.parametrize(("release", "categories"), [("h5", [39, 39]), ("resampled", [36, 39])])
def test_modelnet40_is_turned_z_up_with_its_normals(request, release, categories, tmp_path):
    raw = request.getfixturevalue(release)
    store = modelnet40.prepare(raw, tmp_path / "out", normals=True)
    assert (store.sampling, [scene.category for scene in store.scenes]) == ("first", categories)
    assert sorted(scene.split for scene in store.scenes) == ["test", "train"]
    assert first(store).xyz.tolist() == Z_UP
    assert first(store).normals.tolist() == [[0, 0, 1], [0, -1, 0], [1, 0, 0]]
    assert not modelnet40.prepare(raw, tmp_path / "out").has_normals


def test_the_protocols_points_stay_first_but_spread_out(h5, tmp_path):
    along = np.arange(1100, dtype=np.float32)
    write_h5(h5 / "ply_data_train0.h5", {"data": np.outer(along, np.eye(3)[0])[None], "label": np.zeros(1)})
    x = first(modelnet40.prepare(h5, tmp_path / "out")).xyz[:, 0]
    rows = np.rint(x * 549.5 + 549.5).astype(int).tolist()
    assert rows[:2] == [0, 1023] and rows[2] in (511, 512)
    assert (sorted(rows[:1024]), rows[1024:]) == (list(range(1024)), list(range(1024, 1100)))


def test_only_all_shapes_with_enough_points_are_complete(h5, tmp_path, monkeypatch):
    monkeypatch.setattr(modelnet40, "_SHAPE_COUNTS", [{"train": 1, "test": 1}])
    assert modelnet40.prepare(h5, tmp_path / "out").kind == "partial"
    monkeypatch.setattr(modelnet40, "POINTS", 3)
    assert modelnet40.prepare(h5, tmp_path / "out").kind == "complete"


def test_a_missing_h5_file_is_named(h5, tmp_path):
    (h5 / "ply_data_train2.h5").write_bytes((h5 / "ply_data_train0.h5").read_bytes())
    (h5 / "test_files.txt").write_text(
        "data/modelnet40/ply_data_test0.h5\ndata/modelnet40/ply_data_test1.h5\n"
    )
    notes = modelnet40.prepare(h5, tmp_path / "out").notes
    assert notes == ("ply_data_train1.h5 is missing", "ply_data_test1.h5 is missing")


def test_normals_are_demanded_before_any_work(h5, tmp_path):
    write_h5(h5 / "ply_data_test0.h5", {"data": Y_UP[None], "label": np.zeros(1)})
    with pytest.raises(InputError, match=r"test0\.h5 has no normals\. Give modelnet40_normal_resampled"):
        modelnet40.check(h5, normals=True)
    write(tmp_path / "off/bed/train/bed_0001.off", f"OFF3 1 0\n{TRIANGLE}")
    with pytest.raises(InputError, match="give no normals"):
        modelnet40.check(tmp_path / "off", normals=True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"points": Y_UP[None]}, "no array named data, only label, points"),
        ({"data": Y_UP}, r"shape \(3, 3\), not"),
        ({"data": np.stack([Y_UP, Y_UP])}, "2 shapes and 1 labels"),
        ({"data": Y_UP[None] * np.nan}, "not finite"),
        ({"data": np.array([b"text"])}, "holds no numbers"),
        ({"data": Y_UP[None], "label": np.array([40])}, "the label 40; the classes are 0 to 39"),
        ({"data": np.zeros((1, 100, 3))}, "the limit is 1,000"),
    ],
)
def test_a_wrong_h5_file_is_named(h5, tmp_path, monkeypatch, arrays, message):
    monkeypatch.setattr(h5_shapes, "MOST_FILE_BYTES", 1000)
    write_h5(h5 / "ply_data_test0.h5", {"label": np.zeros(1)} | arrays)
    with pytest.raises(InputError, match=rf"test0\.h5.* {message}"):
        modelnet40.prepare(h5, tmp_path / "out")


def test_a_truncated_h5_file_is_named(h5, tmp_path):
    path = h5 / "ply_data_test0.h5"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"test0\.h5 is truncated"):
        modelnet40.prepare(h5, tmp_path / "out")


@pytest.mark.parametrize("way", ["link", "soft link", "virtual", "storage"])
def test_an_h5_file_never_leads_to_another(h5, tmp_path, way):
    other = str(h5 / "ply_data_train0.h5")
    with h5py.File(h5 / "ply_data_test0.h5", "w") as file:
        file["label"] = [0]
        if way == "virtual":
            layout = h5py.VirtualLayout((1, 3, 3), "f4")
            layout[:] = h5py.VirtualSource(other, "data", (1, 3, 3))
            file.create_virtual_dataset("data", layout)
        elif way == "storage":
            file.create_dataset("data", (1, 3, 3), "u1", external=[(other, 0, 9)])
        else:
            file["far"] = h5py.ExternalLink(other, "data")
            file["data"] = h5py.SoftLink("far") if way == "soft link" else h5py.ExternalLink(other, "data")
    with pytest.raises(InputError, match="data points to data elsewhere"):
        modelnet40.prepare(h5, tmp_path / "out")


@pytest.mark.parametrize(
    "text",
    [
        f"OFF\n3 1 0\n{TRIANGLE}",
        f"OFF3 1 0\n{TRIANGLE}"[:-1],
        f"\ufeffOFF\n\n3 1 0\n{TRIANGLE}".replace("\n", "\r\n\r\n"),
    ],
)
def test_off_headers(tmp_path, text):
    vertices, faces = read_off(write(tmp_path / "a.off", text))
    assert (vertices.tolist(), faces.tolist()) == ([[0, 0, 0], [1, 0, 0], [0, 0, 4]], [[0, 1, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRIANGLE, "does not start with OFF"),
        (f"OFF\n3 2 0\n{TRIANGLE}", "3 vertices and 2 faces, but has 4 rows"),
        (f"OFF\n3 1 0\n{TRIANGLE}".replace("0 0 4", "0 0 x"), "line 5, is '0 0 x'"),
        (f"OFF3 1 0\n{TRIANGLE}".replace("3 0 1 2", "4 0 1 2 0"), "line 5, is '4 0 1 2 0'"),
        (f"OFF\n3 1 0\n{TRIANGLE}".replace("1 2", "1 3"), "not a triangle of its 3 vertices"),
        (f"OFF\n3 1 0\n{TRIANGLE}".replace("1 2", "1 1"), "no area"),
    ],
)
def test_a_wrong_mesh_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"a\.off.* {message}"):
        surface_points(write(tmp_path / "a.off", text), 10, np.random.default_rng(0))


def test_mesh_points_are_spread_by_area(tmp_path):
    path = write(
        tmp_path / "a.off", "OFF\n6 2 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 1\n0 1 1\n3 0 1 2\n3 3 4 5\n"
    )
    xyz = surface_points(path, 8000, np.random.default_rng(0))
    upper = xyz[xyz[:, 2] == 1]
    assert len(upper) / 8000 == pytest.approx(3 / 4, abs=0.02)
    assert upper.mean(axis=0) == pytest.approx([1, 1 / 3, 1], abs=0.03)
    assert (upper[:, 0] / 3 + upper[:, 1]).max() <= 1 + 1e-12


def test_meshes_keep_their_z_axis(tmp_path):
    for split in "train", "test":
        write(tmp_path / f"raw/door/{split}/door_{split}.off", f"OFF3 1 0\n{TRIANGLE}")
    store = modelnet40.prepare(tmp_path / "raw", tmp_path / "out")
    assert [(s.split, s.points, s.category) for s in store.scenes] == [
        ("train", 2048, 13),
        ("test", 2048, 13),
    ]
    width, depth, height = np.ptp(first(store).xyz, axis=0)
    assert (depth, height / width) == (0, pytest.approx(4, rel=0.05))
    assert np.linalg.norm(first(store).xyz, axis=1).max() == pytest.approx(1)


def test_scanobjectnn_reads_the_hardest_variant_of_each_folder(tmp_path):
    (raw := tmp_path / "raw").mkdir()
    for folder, label in ("main_split", 3), ("main_split_nobg", 14):
        for split in "training", "test":
            for suffix, value in ("", 0), ("_augmentedrot_scale75", label):
                arrays = {"data": Y_UP[None], "label": np.array([value]), "mask": np.zeros((1, 3))}
                write_h5(raw / folder / f"{split}_objectdataset{suffix}.h5", arrays)
    for background, name in (True, "cabinet"), (False, "toilet"):
        store = scanobjectnn.prepare(raw, tmp_path / "out", background)
        assert (store.sampling, store.classes[first(store).category]) == ("random", name)
        assert first(store).xyz.tolist() == Z_UP


def test_shapenetpart_trains_on_the_validation_shapes_too(parts, tmp_path):
    store = shapenetpart.prepare(parts, tmp_path / "out")
    assert [(s.split, store.classes[s.category]) for s in store.scenes] == [
        *(("train", "airplane"), ("train", "car"), ("test", "table"))
    ]
    assert (store.sampling, sum(map(len, store.parts))) == ("replacement", 50)
    assert (store.parts[3], store.parts[10], store.parts[15]) == (range(8, 12), range(30, 36), range(47, 50))
    car = store.load(store.scenes[1])
    assert (car.xyz.tolist(), car.parts.tolist()) == (Z_UP, [8, 9, 11])


def test_the_older_shapenetpart_gives_the_same_store(parts, tmp_path):
    expected = shapenetpart.prepare(parts, tmp_path / "out").fingerprint
    (parts / "02958343/b.txt").unlink()
    write(parts / "02958343/points/b.pts", text_of(Y_UP))
    with pytest.raises(InputError, match=r"points_label/b\.seg is missing"):
        shapenetpart.check(parts)
    write(parts / "02958343/points_label/b.seg", "1\n2\n4\n")
    assert shapenetpart.prepare(parts, tmp_path / "out").fingerprint == expected
    write(parts / "02958343/points_label/b.seg", "1\n2\n")
    with pytest.raises(InputError, match="2 labels for 3 points"):
        shapenetpart.prepare(parts, tmp_path / "out")


@pytest.mark.parametrize("stray", [7, 12, 8.5])
def test_a_part_of_another_category_is_refused(parts, tmp_path, stray):
    write(parts / "02958343/b.txt", text_of(Y_UP, NORMALS, [8, 9, stray]))
    with pytest.raises(InputError, match=rf"b\.txt has the part {stray}; those of car are 8 to 11"):
        shapenetpart.prepare(parts, tmp_path / "out")


def mean_extent(store, name):
    own = [scene for scene in store.scenes if store.classes[scene.category] == name]
    return np.mean([np.ptp(store.load(scene).xyz, axis=0) for scene in own], axis=0)


def test_real_h5_shapes_stand_upright(real_data, tmp_path):
    (raw := tmp_path / "raw").mkdir()
    with h5py.File(real_data / "modelnet40_ply_hdf5_2048/ply_data_test0.h5") as file:
        for split in modelnet40.SPLITS:
            write_h5(raw / f"ply_data_{split}0.h5", {name: file[name][::10] for name in file})
    store = modelnet40.prepare(raw, tmp_path / "out")
    assert (mean_extent(store, "bottle").argmax(), mean_extent(store, "keyboard").argmin()) == (2, 2)


def test_real_resampled_shapes_stand_upright_with_outward_normals(real_data, tmp_path):
    store = modelnet40.prepare(real_data / "modelnet40_normal_resampled", tmp_path / "out", normals=True)
    assert [sum(scene.split == split for scene in store.scenes) for split in modelnet40.SPLITS] == [127, 29]
    assert mean_extent(store, "bottle").argmax() == 2
    bottles = [store.load(scene) for scene in store.scenes if store.classes[scene.category] == "bottle"]
    assert np.median(np.abs(np.concatenate([bottle.normals[:, 2] for bottle in bottles]))) < 0.2


def test_real_meshes_match_trimesh_and_lie_flat(real_data, tmp_path):
    path = real_data / "modelnet40_off/bed/train/bed_0001.off"
    (vertices, faces), mesh = read_off(path), trimesh.load(path, process=False)
    assert np.array_equal(vertices, mesh.vertices) and np.array_equal(faces, mesh.faces)
    store = modelnet40.prepare(real_data / "modelnet40_off", tmp_path / "out")
    assert (len(store.scenes), store.notes) == (4, ("there is no test split",))
    assert (mean_extent(store, "bed").argmin(), mean_extent(store, "bathtub").argmin()) == (2, 2)


def test_both_real_releases_of_shapenetpart_agree(real_data, tmp_path):
    store = shapenetpart.prepare(real_data / "shapenetpart", tmp_path / "out")
    cars = [store.load(scene) for scene in store.scenes if scene.category == 3]
    roof, wheels = (
        np.concatenate([car.xyz[car.parts == part, 2] for car in cars]).mean() for part in (8, 10)
    )
    assert wheels < 0 < roof

    raw = shutil.copytree(real_data / "shapenetpart_pts", tmp_path / "raw", copy_function=shutil.copyfile)
    raw.chmod(0o755)
    names = [f"shape_data/{path.parents[1].name}/{path.stem}" for path in raw.glob("*/points/*.pts")]
    for name, listed in zip(shapenetpart.LISTS, (names[1:], [], names[:1]), strict=True):
        write(raw / "train_test_split" / name, json.dumps(listed))
    older = shapenetpart.prepare(raw, tmp_path / "older")
    by_name = {scene.name: store.load(scene) for scene in store.scenes}
    assert len({scene.category for scene in older.scenes}) == 16
    for scene in older.scenes:
        np.testing.assert_allclose(older.load(scene).xyz, by_name[scene.name].xyz, atol=1e-5)
        assert np.array_equal(older.load(scene).parts, by_name[scene.name].parts)
