"""Files from other programs, each against a reading that shares no code with ours."""

import os
from pathlib import Path

import laspy
import numpy as np
import pye57
import pypcd4
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from fullpoint_datasets.formats import files

FOLDER = os.environ.get("FULLPOINT_REAL_SCANS")
PATHS = (
    sorted(path for part in ("scans", "aerial") for path in Path(FOLDER, part).iterdir()) if FOLDER else []
)
pytestmark = pytest.mark.skipif(
    not FOLDER, reason="set FULLPOINT_REAL_SCANS to the folder of scans/ and aerial/"
)


def from_las(path):
    data = laspy.read(path)
    has_colour = "red" in data.point_format.dimension_names and data.red.any()
    return data.xyz, np.column_stack([data.red, data.green, data.blue]) / 255 if has_colour else None


def from_ply(path):
    cloud = trimesh.load(path)
    return cloud.vertices, cloud.colors[:, :3] / 255


def from_pcd(path):
    if path.name == "bunny.pcd":  # pypcd4 refuses version 0.5
        return np.loadtxt(path, skiprows=10), None
    cloud = pypcd4.PointCloud.from_path(path)
    xyz = cloud.numpy(cloud.fields[:3])
    if "Red" in cloud.fields:
        return xyz, cloud.numpy(("Red", "Green", "Blue")) / 255
    return xyz, cloud.decode_rgb(cloud.pc_data["rgb"]) / 255 if "rgb" in cloud.fields else None


def from_e57(path):
    with pytest.MonkeyPatch.context() as patch, pye57.E57(str(path)) as file:
        channels = ["colorRed", "colorGreen", "colorBlue"]
        for name in channels:
            patch.setitem(pye57.e57.SUPPORTED_POINT_FIELDS, name, "H")
        scans = [file.read_scan(i, colors=True, ignore_missing_fields=True) for i in range(file.scan_count)]
    xyz = np.vstack([np.column_stack([scan[f"cartesian{axis}"] for axis in "XYZ"]) for scan in scans])
    if "colorRed" not in scans[0]:
        return xyz, None
    rgb = np.vstack([np.column_stack([scan[name] for name in channels]) for scan in scans])
    return xyz, rgb / (65535 if path.name == "ColourRepresentation.e57" else 255)


def from_text(path):
    delimiter = "," if path.suffix == ".txt" else None
    rows = np.loadtxt(path, delimiter=delimiter, skiprows=10 if path.suffix == ".ptx" else 1)
    return rows[:, :3], rows[:, 4:] / 255 if rows.shape[1] == 7 else None


OTHER_READERS = {".las": from_las, ".laz": from_las, ".ply": from_ply, ".pcd": from_pcd, ".e57": from_e57}


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_coordinates_and_colours(path):
    xyz, rgb = OTHER_READERS.get(path.suffix, from_text)(path)
    cloud = files.read(path)
    is_ascii_float = path.suffix in (".ply", ".pcd") and b" ascii" in path.read_bytes()[:400]
    assert_allclose(cloud.xyz, xyz, rtol=1e-7 if is_ascii_float else 1e-15, atol=1e-12)
    if rgb is None:
        assert cloud.rgb is None
    else:
        assert_allclose(cloud.rgb, rgb, atol=1e-6)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
@pytest.mark.parametrize("suffix", [".laz", ".pcd"])
def test_a_labelled_copy_has_the_same_points(path, suffix, tmp_path):
    scan, before = files.open_scan(path), files.read(path)
    files.write_with_fields(scan, tmp_path / f"out{suffix}", {"prediction": np.arange(scan.points)})
    after = files.read(tmp_path / f"out{suffix}")
    finite = np.isfinite(before.xyz).all(axis=1)
    assert_allclose(after.xyz[finite], before.xyz[finite], rtol=0, atol=1e-7)
    assert_array_equal(after.fields["prediction"], np.arange(scan.points))


def test_every_file_is_found_and_feet_are_known():
    assert files.find_scans(Path(FOLDER, "aerial")) + files.find_scans(Path(FOLDER, "scans")) == PATHS
    assert files.open_scan(Path(FOLDER, "scans", "autzen_trim.laz")).metres_per_unit == (0.3048, 0.3048)
