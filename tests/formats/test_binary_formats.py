import struct

import lzf
import numpy as np
import pye57
import pypcd4
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats import files

XYZ = np.array([[1, 2, 3], [4.5, 5, 6], [7, 8, 9.25]])
RGB = np.array([[255, 128, 0], [10, 200, 90], [130, 0, 255]], np.uint8)
PLY_AXES = "property float x\nproperty float y\nproperty float z\n"


def assert_is_the_sample(cloud):
    assert_array_equal(cloud.xyz, XYZ)
    assert_allclose(cloud.rgb * 255, RGB, atol=1e-4)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_ply_mesh(save, encoding):
    mesh = trimesh.Trimesh(XYZ, [[2, 1, 0]], vertex_colors=RGB, process=False)
    assert_is_the_sample(files.read(save("a.PLY", mesh.export(file_type="ply", encoding=encoding))))


def test_big_endian_ply_with_an_element_before_its_vertices(save):
    header = "ply\r\nformat binary_big_endian 1.0\r\nelement camera 1\r\nproperty double focal\r\n"
    header += f"element vertex 1\n{PLY_AXES}property int16 scalar_Label\nend_header\n"
    cloud = files.read(save("a.ply", header.encode() + struct.pack(">dfffh", 35, 1, 2, 3, 258)))
    assert cloud.xyz.tolist() == [[1, 2, 3]]
    assert cloud.fields["scalar_Label"].tolist() == [258]
    assert cloud.fields["scalar_Label"].dtype.isnative


def test_ascii_ply_keeps_the_digits_that_it_prints(save):
    path = save("a.ply", f"ply\nformat ascii 1.0\nelement vertex 1\n{PLY_AXES}end_header\n1 4485513.72 3")
    assert files.read(path).xyz[0, 1] == 4485513.72


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd(tmp_path, encoding):
    packed = pypcd4.PointCloud.encode_rgb(RGB).view(np.uint32)
    names, types = ("x", "y", "z", "rgb", "label"), ("f4", "f4", "f4", "u4", "u2")
    source = pypcd4.PointCloud.from_points([*XYZ.T, packed, np.array([4, 5, 6])], names, types)
    pypcd4.PointCloud.from_list([source] * 20).save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    cloud = files.read(tmp_path / "a.pcd")
    assert_array_equal(cloud.xyz, np.tile(XYZ, (20, 1)))
    assert_allclose(cloud.rgb[:3] * 255, RGB, atol=1e-4)
    assert cloud.fields["label"].tolist() == [4, 5, 6] * 20


@pytest.mark.parametrize("value", ["2.3463969e-38", "16744448", "4294934528"])
def test_ascii_pcd_colour_as_a_float_or_an_integer(save, value):
    header = "VERSION .5\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 1\nDATA ascii\n"
    assert_allclose(files.read(save("a.pcd", f"{header}1  2\t3 {value} \n")).rgb * 255, [[255, 128, 0]])


def test_compressed_pcd_with_padding_and_a_wide_field(save):
    header = b"FIELDS x y z _ h\nSIZE 4 4 4 1 1\nTYPE F F F U U\nCOUNT 1 1 1 4 2\n"
    header += b"POINTS 3\nDATA binary_compressed\n"
    data = XYZ.T.astype("<f4").tobytes() + bytes(range(6))
    stored = lzf.compress(data, 100)
    cloud = files.read(save("a.pcd", header + struct.pack("<II", len(stored), len(data)) + stored))
    assert_array_equal(cloud.xyz, XYZ)
    assert {name: values.tolist() for name, values in cloud.fields.items()} == {"h": [[0, 1], [2, 3], [4, 5]]}


def test_e57_scans_are_placed_and_invalid_points_kept(tmp_path):
    bare = {f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", XYZ.T, strict=True)}
    colours = {f"color{name}": RGB[:, place].copy() for place, name in enumerate(("Red", "Green", "Blue"))}
    second = bare | {
        "cartesianInvalidState": np.array([0, 2, 0], "i1"),
        "intensity": np.array([1, 2, 3], "f4"),
    }
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(bare | colours)
        quarter_turn = np.array([1, 0, 0, 1]) / np.sqrt(2)
        file.write_scan_raw(second, rotation=quarter_turn, translation=np.array([4485513.72, 0, 0]))
    cloud = files.read(tmp_path / "a.e57")
    placed = [[4485511.72, 1, 3], [np.nan] * 3, [4485505.72, 7, 9.25]]
    assert_allclose(cloud.xyz, [*XYZ, *placed], rtol=0, atol=1e-8)
    assert_allclose(cloud.rgb * 255, [*RGB, *np.zeros((3, 3))], atol=1e-4)
    assert_array_equal(cloud.fields["intensity"], [np.nan] * 3 + [1, 2, 3])


def test_numpy_rows_records_and_archives(tmp_path):
    label = np.array([4, 5, 6])
    np.save(tmp_path / "rows.npy", np.column_stack([XYZ, RGB, label]))
    np.save(tmp_path / "records.npy", np.rec.fromarrays([*XYZ.T, *RGB.T, label], names="X,Y,Z,r,g,b,label"))
    np.savez_compressed(
        tmp_path / "named.npz", coord=XYZ, color=RGB / 255, label=label[:, None], pose=np.eye(4)
    )
    np.savez(tmp_path / "bare.npz", np.column_stack([XYZ, RGB, label]))
    for cloud in map(files.read, tmp_path.iterdir()):
        assert_is_the_sample(cloud)
        assert {name: values.tolist() for name, values in cloud.fields.items()} == {"label": [4, 5, 6]}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"xyz": np.array([{}], object)}, "pickled objects"),
        ({"xyz": np.zeros((3, 100))}, r"shape \(3, 100\)"),
        ({"xyz": XYZ, "label": np.arange(2)}, "different lengths"),
        ({"a": XYZ, "b": XYZ}, "Name its coordinates"),
    ],
)
def test_numpy_that_is_no_cloud_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        files.read(tmp_path / "a.npz")


PLY = "ply\nformat {} 1.0\nelement vertex 9000000000\n" + PLY_AXES + "end_header\n1 2 3 4 5 6\n"
PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 9000000000\nDATA {}\n1 2 3 4 5 6\n"
NPY = b"\x93NUMPY\x01\x00\x46\x00" + b"{'descr':'<f8','fortran_order':False,'shape':(9000000000,3)}".ljust(70)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.ply", PLY.format(encoding)) for encoding in ("ascii", "binary_little_endian")),
        *(("a.pcd", PCD.format(encoding)) for encoding in ("ascii", "binary", "binary_compressed")),
        ("a.npy", NPY),
    ],
)
def test_a_header_that_promises_too_much_is_refused(save, name, content):
    with pytest.raises(InputError, match=f"{name} promises"):
        files.open_scan(save(name, content))


ONE_POINT_HEADERS = {
    "a.ply": "ply\nformat ascii 1.0\nelement vertex 1\n"
    + "".join(f"property float {axis}\n" for axis in "xyz")
    + "property uchar label\nelement face 0\nproperty list uchar int vertex_indices\nend_header\n",
    "a.pcd": "FIELDS x y z label\nSIZE 4 4 4 1\nTYPE F F F U\nPOINTS 1\nDATA ascii\n",
}


@pytest.mark.parametrize(("name", "header"), ONE_POINT_HEADERS.items(), ids=ONE_POINT_HEADERS)
def test_ascii_rows_are_read_as_meant_or_refused(save, name, header):
    labels = files.read(save(name, header + "1 2 3 7.000000\n\n")).fields["label"]
    assert (labels.dtype, labels.tolist()) == (np.uint8, [7])
    for label in ("7.5", "300", "nan"):
        with pytest.raises(InputError, match="'label' has values that are not uint8"):
            files.read(save(name, f"{header}1 2 3 {label}\n"))
    with pytest.raises(InputError, match="counts 1 points but has 2"):
        files.read(save(name, header + "1 2 3 7\n4 5 6 8\n"))


def test_packed_colours_are_unpacked_in_any_format(save, tmp_path):
    packed = np.array([0x3300FF], np.uint32).view(np.float32)
    np.save(tmp_path / "a.npy", np.rec.fromarrays([[1.0], [2.0], [3.0], packed], names="x,y,z,rgb"))
    for path in (tmp_path / "a.npy", save("a.csv", f"x,y,z,rgb\n1,2,3,{0x3300FF}\n")):
        cloud = files.read(path)
        assert (cloud.rgb[0].tolist(), cloud.fields) == (pytest.approx([0.2, 0, 1]), {})
