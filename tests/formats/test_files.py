import csv

import laspy
import numpy as np
import pypcd4
import pytest
import trimesh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats import files, scan
from fullpoint_datasets.formats.labels import guess_label_field

CLOUD = Cloud(
    np.array([[600000.123456, 4485513.72, -1.5], [600001, 4485513.73, 0.125], [600002, 4485514, 3]]),
    np.array([[255, 128, 0], [10, 200, 90], [130, 0, 255]]) / 255,
    {"label": np.array([4, -1, 70000]), "range": np.array([0.5, 1.25, 3], np.float32)},
)


def read_las(path):
    data = laspy.read(path)
    return data.xyz, np.column_stack([data.red, data.green, data.blue]) / 257, data.label


def read_ply(path):
    cloud = trimesh.load(path)
    return cloud.vertices, cloud.colors[:, :3], cloud.metadata["_ply_raw"]["vertex"]["data"]["label"]


def read_pcd(path):
    cloud = pypcd4.PointCloud.from_path(path)
    return cloud.numpy(tuple("xyz")), cloud.decode_rgb(cloud.pc_data["rgb"]), cloud.pc_data["label"]


def read_csv(path):
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    return rows[:, :3], rows[:, 3:6], rows[:, 6]


OTHER_READERS = {".las": read_las, ".laz": read_las, ".ply": read_ply, ".pcd": read_pcd, ".csv": read_csv}


@pytest.mark.parametrize("suffix", files.WRITABLE)
def test_other_libraries_read_what_is_written(tmp_path, suffix):
    files.write(CLOUD, tmp_path / f"a{suffix}")
    xyz, rgb, label = OTHER_READERS[suffix](tmp_path / f"a{suffix}")
    assert_allclose(xyz, CLOUD.xyz, rtol=0, atol=1e-9)
    assert_array_equal(rgb, np.rint(CLOUD.rgb * 255))
    assert_array_equal(label, CLOUD.fields["label"])


@pytest.mark.parametrize("source", files.WRITABLE)
@pytest.mark.parametrize("suffix", files.WRITABLE)
def test_any_format_to_any_other(tmp_path, small_chunks, source, suffix):
    rng = np.random.default_rng(0)
    xyz = (rng.uniform(0, 90, (20, 3)) + 4485513).round(4)
    cloud = Cloud(xyz, rng.integers(0, 65536, (20, 3)) / 65535, {"label": np.arange(20), "old": np.ones(20)})
    files.write(cloud, tmp_path / f"in{source}")
    out = tmp_path / "new" / f"OUT{suffix.upper()}"
    added = {"old": np.arange(20) > 4, "confidence": rng.random(20, np.float32)}
    files.write_with_fields(
        files.open_scan(tmp_path / f"in{source}"), out, added, classification=np.arange(20)
    )
    result = files.read(out)
    assert_allclose(result.xyz, xyz, rtol=0, atol=2e-9)
    assert_allclose(result.rgb, cloud.rgb, atol=1e-7)
    for name, values in {**added, "label": np.arange(20), "classification": np.arange(20)}.items():
        assert_array_equal(result.fields[name].astype(values.dtype), values)


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd"])
def test_a_cloud_without_points(tmp_path, suffix):
    files.write(Cloud(np.empty((0, 3)), None, {"label": np.empty(0, "i4")}), tmp_path / f"a{suffix}")
    assert files.read(tmp_path / f"a{suffix}").fields["label"].shape == (0,)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".csv"])
def test_points_that_are_not_finite_keep_their_place(tmp_path, suffix):
    xyz = [[np.nan] * 3, [1.5, 2, 3], [np.inf, 0, -np.inf]]
    files.write(Cloud(xyz), tmp_path / f"a{suffix}")
    assert_array_equal(files.read(tmp_path / f"a{suffix}").xyz, xyz)


def test_las_withholds_points_that_are_not_finite(tmp_path):
    files.write(Cloud([[np.nan] * 3, [1.5, 2, 3]]), tmp_path / "a.las")
    result = laspy.read(tmp_path / "a.las")
    assert (result.xyz.tolist(), list(result.withheld)) == ([[1.5, 2, 3]] * 2, [1, 0])


def test_las_takes_fields_into_its_own_dimensions_if_they_fit(tmp_path):
    fields = {"scalar_Classification": np.array([2.0, 6, 64]), "intensity": np.array([-1035, 0, 7])}
    files.write(Cloud(CLOUD.xyz, None, fields), tmp_path / "a.las")
    result = laspy.read(tmp_path / "a.las")
    assert (list(result.classification), list(result.original_intensity)) == ([2, 6, 64], [-1035, 0, 7])


def test_an_organised_pcd_keeps_its_rows_and_viewpoint(save, tmp_path):
    header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nHEIGHT 2\nVIEWPOINT 1 2 3 0 1 0 0\nPOINTS 2\n"
    source = files.open_scan(save("a.pcd", header + "DATA ascii\n1 2 3\nnan nan nan\n"))
    files.write_with_fields(source, tmp_path / "b.pcd", {"prediction": np.array([5, -1])})
    written = pypcd4.PointCloud.from_path(tmp_path / "b.pcd").metadata
    assert (written.width, written.height, written.viewpoint) == (1, 2, (1, 2, 3, 0, 1, 0, 0))


def test_names_and_text_stay_text_in_spreadsheets(tmp_path):
    fields = {"=1+1": np.array([-1, 0, 1]), 'a,"b"': np.array(["@SUM(A1)", "oak", "-x"])}
    files.write(Cloud(CLOUD.xyz, None, fields), tmp_path / "a.csv")
    header, first, *_ = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert (header[3:], first[3:]) == (["'=1+1", 'a,"b"'], ["-1", "'@SUM(A1)"])
    np.testing.assert_equal(files.read(tmp_path / "a.csv").fields, fields)


@pytest.mark.parametrize(
    ("name", "cloud", "message"),
    [
        ("a.e57", CLOUD, "Use one of .las, .laz, .ply, .pcd, .csv"),
        ("a.las", Cloud([[0, 0, 0], [1e8, 0, 0]]), "too far for LAS"),
        ("a.las", Cloud([[0, 0, 0]], None, {"n" * 33: np.ones(1)}), "up to 32 bytes"),
        ("a.las", Cloud([[0, 0, 0]], None, {"name": np.array(["oak"])}), "not numbers"),
        ("a.ply", Cloud([[0, 0, 0]], None, {"name": np.array(["oak"])}), "not numbers"),
        ("a.ply", Cloud([[0, 0, 0]], None, {"time": np.array([2**53 + 1])}), "would round"),
        ("a.csv", Cloud([[0, 0, 0]], None, {"x": np.ones(1)}), "two fields called 'x'"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(save, name, cloud, message):
    path = save(name, "old")
    with pytest.raises(InputError, match=message):
        files.write(cloud, path)
    assert [other.read_text() for other in path.parent.iterdir()] == ["old"]


def test_las_splits_a_field_too_wide_for_it(tmp_path):
    files.write(Cloud([[0, 0, 0]], None, {"wide": np.arange(5.0)[None]}), tmp_path / "a.las")
    assert laspy.read(tmp_path / "a.las").wide_4.tolist() == [4]


@pytest.mark.parametrize("link", [None, "symlink_to", "hardlink_to"])
def test_the_input_is_never_overwritten(make_las, link):
    out = source = make_las()
    before = source.read_bytes()
    if link:
        out = source.with_name("link.las")
        getattr(out, link)(source)
    with pytest.raises(InputError, match="would overwrite the input"):
        files.write_with_fields(files.open_scan(source), out, {})
    assert source.read_bytes() == before


def test_added_fields_need_a_value_for_each_point(make_las, tmp_path):
    with pytest.raises(InputError, match="'prediction' has 21 values"):
        files.write_with_fields(files.open_scan(make_las()), tmp_path / "a.las", {"prediction": np.ones(21)})


def test_a_place_that_cannot_be_written_is_named(save):
    with pytest.raises(InputError, match=r"Cannot write .*a\.ply"):
        files.write(CLOUD, save("file", "") / "a.ply")


@pytest.mark.parametrize("suffix", files.READABLE)
@pytest.mark.parametrize("content", [None, b"", bytes(range(256)) * 9], ids=["missing", "empty", "junk"])
def test_a_bad_file_is_named_and_left_alone(save, tmp_path, suffix, content):
    path = tmp_path / f"bad{suffix}" if content is None else save(f"bad{suffix}", content)
    if (suffix, content) == (".bin", b""):  # the format has no header, so this is a sweep with no returns
        assert len(files.read(path)) == 0
    else:
        with pytest.raises(InputError, match=f"bad{suffix}"):
            files.open_scan(path)
    assert path.exists() == (content is not None)


@pytest.mark.parametrize("suffix", [".las", ".ply", ".pcd", ".csv"])
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_byte_gives_points_or_a_message(tmp_path, suffix, data):
    path = tmp_path / f"a{suffix}"
    files.write(CLOUD, path)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    try:
        assert files.read(path).xyz.shape[1] == 3
    except InputError as error:
        assert str(path) in str(error)


def test_input_past_the_limits_of_memory_is_refused(make_las, save, monkeypatch):
    monkeypatch.setattr(scan, "MOST_POINTS_IN_MEMORY", 19)
    monkeypatch.setattr(files, "MOST_BYTES_IN_MEMORY", 5)
    for path in (make_las(), save("a.xyz", "1 2 3\n")):
        with pytest.raises(InputError, match="read into memory"):
            files.read(path)


def test_a_file_saved_again_is_read_again(save):
    assert files.open_scan(save("a.xyz", "1 2 3\n")).points == 1
    assert files.open_scan(save("a.xyz", "1 2 3\n4 5 6\n")).points == 2


def test_finding_scans(save, tmp_path):
    notes = {
        "README.txt": "Flown on 3 May.\nx, y, z are metres.\n",
        "classes.csv": "id,name\n2,ground\n6,roof\n",
    }
    hidden = {"._a.las": "", ".cache/a.las": "", "a.prj": "", "a.lax": ""}
    scans = {"A.LAS": "", "b/deep/c.ply": "", "b/room.txt": "1 2 3\n", "wide.csv": "1,2,3\n".encode("utf-16")}
    for name, content in (notes | hidden | scans).items():
        save(f"scans/{name}", content)
    folder = tmp_path / "scans"
    (folder / "z").symlink_to(save("elsewhere/d.pcd", "").parent)
    (folder / "b" / "loop").symlink_to(folder)
    assert files.find_scans(folder) == [folder / name for name in [*scans, "z/d.pcd"]]
    with pytest.raises(InputError, match="not a folder"):
        files.find_scans(tmp_path / "nowhere")


def test_finding_a_field():
    names = ["Intensity", "intensity", "scalar_Label", "GpsTime"]
    found = [files.find_field(names, name) for name in ("intensity", "LABEL", "gps_time", "lab")]
    assert found == ["intensity", "scalar_Label", "GpsTime", None]
    assert files.find_field(CLOUD, "Range") == "range"


def test_guessing_the_label_field():
    varied, constant = np.array([1.0, 2, np.nan]), np.zeros(3, "u1")
    assert (
        guess_label_field({"classification": constant, "scalar_Label": varied, "z2": varied})
        == "scalar_Label"
    )
    assert guess_label_field({"classification": constant, "class": varied / 3, "prediction": varied}) is None
    with pytest.raises(InputError, match=r"a\.las has several .*: Class, semantic"):
        guess_label_field({"Class": varied, "semantic": varied}, "a.las")


def test_what_a_killed_writer_left_is_removed(save, tmp_path):
    save(".a[1].ply.123.partial", "half")
    other = save(".a[1].ply.csv.123.partial", "another file's")
    files.write(Cloud(np.zeros((1, 3))), tmp_path / "a[1].ply")
    assert set(tmp_path.iterdir()) == {other, tmp_path / "a[1].ply"}
