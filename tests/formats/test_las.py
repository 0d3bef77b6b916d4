import struct
import subprocess
import sys
import tracemalloc

import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct, WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from numpy.testing import assert_allclose, assert_array_equal

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats import files, las
from fullpoint_datasets.spill import spill_in

US_FOOT = 1200 / 3937
PREDICTION = np.arange(20, dtype=np.int16) - 1


@pytest.mark.parametrize("name", ["scan.las", "SCAN.LAZ"])
def test_chunks_come_in_file_order_every_time(make_las, small_chunks, name):
    scan = files.open_scan(make_las(name))
    for _ in range(2):
        chunks = list(scan.chunks())
        assert [len(chunk) for chunk in chunks] == [7, 7, 6]
        assert_array_equal(np.concatenate([c.fields["intensity"] for c in chunks]), np.arange(20) * 100)
    assert (scan.points, scan.field_names) == (20, tuple(chunks[0].fields))


def test_with_a_spill_a_laz_file_is_decompressed_once(make_las, small_chunks, tmp_path, monkeypatch):
    path = make_las("scan.laz")
    files.write_with_fields(files.open_scan(path), tmp_path / "plain.laz", {"prediction": PREDICTION})
    with spill_in(tmp_path) as spill:
        scan = files.open_scan(path, spill)
        next(scan.chunks())  # an unfinished pass must not be taken for the whole file
        first = Cloud.joined(list(scan.chunks()))
        monkeypatch.delattr(laspy.LasReader, "read_points")
        assert_array_equal(Cloud.joined(list(scan.chunks())).xyz, first.xyz)
        files.write_with_fields(scan, tmp_path / "replayed.laz", {"prediction": PREDICTION})
    assert (tmp_path / "replayed.laz").read_bytes() == (tmp_path / "plain.laz").read_bytes()


def test_georeferenced_points_stay_a_centimetre_apart(make_las):
    assert_allclose(files.read(make_las()).xyz[:2, 1], [4485513.72, 4485513.73], rtol=0, atol=1e-9)


@pytest.mark.parametrize(("name", "point_format"), [("a.las", 3), ("a.laz", 7)])
@pytest.mark.parametrize(("first", "last", "expected"), [(128, 255, 0.502), (200, 65535, 0.003)])
def test_colour_depth_is_decided_once_per_file(
    make_las, small_chunks, name, point_format, first, last, expected
):
    path = make_las(name, point_format, red=[first] * 19 + [last])
    for cloud in (files.read(path), Cloud.joined(list(files.open_scan(path).chunks()))):
        assert_allclose(cloud.rgb[[0, -1], 0], [expected, 1], atol=5e-4)


def test_colours_that_are_all_zero_are_none(make_las):
    assert files.read(make_las()).rgb is None


def geo_keys(*keys):
    vlr = GeoKeyDirectoryVlr()
    vlr.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys]
    return vlr


def wkt(code):
    return WktCoordinateSystemVlr(pyproj.CRS(code).to_wkt("WKT1_GDAL"))


@pytest.mark.parametrize(
    ("vlr", "units"),
    [
        (wkt("EPSG:2154"), (1, 1)),
        (wkt("EPSG:2992"), (0.3048, 0.3048)),
        (wkt("EPSG:26910+6360"), (1, US_FOOT)),
        (geo_keys((1024, 1), (3072, 2263)), (US_FOOT, US_FOOT)),
        (geo_keys((1024, 1), (3072, 26910), (4096, 6360)), (1, US_FOOT)),
        (geo_keys((1024, 1), (2048, 4269), (3072, 32767), (3076, 9002), (4099, 9001)), (0.3048, 1)),
        (WktCoordinateSystemVlr("not a coordinate system"), None),
    ],
)
def test_units_come_from_the_coordinate_system(make_las, vlr, units):
    scan = files.open_scan(make_las(prepare=lambda header: header.vlrs.append(vlr)))
    assert scan.metres_per_unit == (units and pytest.approx(units))
    assert not scan.geographic


def test_degrees_are_not_taken_for_a_length(make_las):
    scan = files.open_scan(make_las(prepare=lambda header: header.vlrs.append(wkt("EPSG:4326"))))
    assert (scan.crs, scan.metres_per_unit, scan.geographic) == ("WGS 84", None, True)


@pytest.mark.parametrize("name", ["scan.las", "scan.laz"])
@pytest.mark.parametrize(("place", "things"), [(247, "points"), (100, "VLRs"), (243, "EVLRs"), (96, "bytes")])
def test_a_header_that_promises_too_much_is_refused_on_opening(make_las, name, place, things):
    path = make_las(name, point_format=6)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, place, 4_000_000_000)
    path.write_bytes(data)
    with pytest.raises(InputError, match=f"{name} promises 4,000,000,000 {things}"):
        files.open_scan(path)


@pytest.mark.parametrize("name", ["scan.las", "scan.laz"])
def test_a_file_cut_short_is_refused_on_opening(make_las, name):
    path = make_las(name)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        files.open_scan(path)


@pytest.mark.parametrize(("point_format", "place"), [(3, 107), (6, 247)])
def test_a_laz_header_that_promises_a_little_too_much_is_refused_too(make_las, point_format, place):
    path = make_las("scan.laz", point_format)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, place, 500)
    path.write_bytes(data)
    with pytest.raises(InputError, match="promises 500 points"):
        files.open_scan(path)


def test_a_laz_chunk_too_large_to_unpack_is_refused(make_las):
    path = make_las("scan.laz")
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<I", 50_000), struct.pack("<I", 4_000_000_000), 1)
    )
    with pytest.raises(InputError, match="more than 1 GB"):
        files.open_scan(path)


@pytest.mark.parametrize(("point_format", "layers"), [(6, 11), (7, 12), (8, 13), (10, 14)])
def test_a_damaged_layer_size_is_refused_before_it_is_allocated(make_las, point_format, layers):
    extra = laspy.ExtraBytesParams("depth", "i2")
    path = make_las("scan.laz", point_format, prepare=lambda header: header.add_extra_dim(extra))
    assert len(files.read(path)) == 20
    header, data = laspy.read(path).header, bytearray(path.read_bytes())
    data[header.offset_to_point_data + 8 + header.point_format.size + 4 + 4 * layers - 1] = 255
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"promises 4,.* bytes in a chunk"):
        files.open_scan(path)


def test_points_that_the_header_never_counted_are_not_read_as_none(make_las):
    path = make_las()
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 107, 0)
    path.write_bytes(data)
    with pytest.raises(InputError, match="counts no points but holds 20"):
        files.read(path)


@pytest.mark.parametrize("point_format", range(11))
def test_every_field_is_what_laspy_reads(tmp_path, point_format):
    data = laspy.create(point_format=point_format)
    data.add_extra_dim(laspy.ExtraBytesParams("normal", "3i2", scales=[0.1] * 3, offsets=[1, 2, 3]))
    noise = np.random.default_rng(0).bytes(9000 * data.point_format.size)  # more than one block
    data.points = laspy.PackedPointRecord.from_buffer(bytearray(noise), data.point_format)
    data.write(tmp_path / "a.las")
    cloud, data = files.read(tmp_path / "a.las"), laspy.read(tmp_path / "a.las")
    assert_array_equal(cloud.xyz, data.xyz)
    for name, values in cloud.fields.items():
        assert_array_equal(values, np.array(data[name]), strict=True)


def test_a_colon_in_a_name_can_be_written_and_copied(save, tmp_path):
    source = save("a.csv", "x,y,z,nor:normalX\n1,2,3,0.5\n")
    for out in (tmp_path / "b.las", tmp_path / "c.laz"):
        files.write_with_fields(files.open_scan(source), out, {})
        assert files.read(out).fields["nor:normalX"].tolist() == [0.5]
        source = out


def test_a_file_past_the_limit_is_refused(make_las, monkeypatch):
    monkeypatch.setattr(las, "MOST_POINTS", 19)
    with pytest.raises(InputError, match="Split it into at most 19"):
        files.open_scan(make_las())


def describe_everything(header):
    header.add_crs(pyproj.CRS("EPSG:2154"))
    header.file_source_id = 42
    header.vlrs.append(laspy.VLR("maker", 7, "notes", b"keep me"))
    header.evlrs = VLRList([laspy.VLR("maker", 8, "more", b"and me")])
    header.add_extra_dim(laspy.ExtraBytesParams("depth", "i2", scales=[0.1], offsets=[5], no_data=[-99]))
    header.add_extra_dim(laspy.ExtraBytesParams("normal", "3f4"))


@pytest.mark.parametrize("out", ["out.las", "out.laz"])
def test_a_copy_keeps_everything(make_las, small_chunks, tmp_path, out):
    fields = {"depth": np.arange(20) / 10, "normal": np.eye(20, 3), "withheld": np.arange(20) % 2}
    source = make_las("in.laz", 8, prepare=describe_everything, red=np.arange(20), **fields)
    np.save(tmp_path / "prediction.npy", PREDICTION)
    added = {"prediction": np.load(tmp_path / "prediction.npy", mmap_mode="r")}
    files.write_with_fields(files.open_scan(source), tmp_path / out, added)

    before, after = laspy.read(source), laspy.read(tmp_path / out)
    for name in before.points.array.dtype.names:
        assert_array_equal(after.points.array[name], before.points.array[name])
    assert_array_equal(after.prediction, PREDICTION)
    assert_array_equal(
        [after.header.scales, after.header.offsets], [before.header.scales, before.header.offsets]
    )
    assert after.header.are_points_compressed == out.endswith("z")
    assert (after.header.file_source_id, after.header.parse_crs().to_epsg()) == (42, 2154)
    assert after.vlrs.get_by_id("maker")[0].record_data == b"keep me"
    assert after.evlrs[0].record_data == b"and me"
    assert after.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0].no_data == [-99]
    assert_allclose(files.read(tmp_path / out).fields["depth"], fields["depth"], atol=1e-9)


def test_a_second_prediction_replaces_the_first(make_las, tmp_path):
    files.write_with_fields(
        files.open_scan(make_las()), tmp_path / "a.las", {"prediction": np.ones(20, "u1")}
    )
    files.write_with_fields(
        files.open_scan(tmp_path / "a.las"), tmp_path / "b.las", {"prediction": PREDICTION}
    )
    result = laspy.read(tmp_path / "b.las")
    assert list(result.point_format.extra_dimension_names) == ["prediction"]
    assert_array_equal(result.prediction, PREDICTION)


def test_classification_changes_on_request_and_spares_its_flags(make_las, small_chunks, tmp_path):
    scan = files.open_scan(make_las(synthetic=np.ones(20, "u1")))
    files.write_with_fields(scan, tmp_path / "out.las", {}, classification=np.arange(20) + 12)
    result = laspy.read(tmp_path / "out.las")
    assert_array_equal(result.classification, np.arange(20) + 12)
    assert np.all(result.synthetic)
    with pytest.raises(InputError, match="extra field called 'classification'"):
        files.write_with_fields(scan, tmp_path / "out.las", {"classification": PREDICTION})


@pytest.mark.parametrize(("point_format", "code"), [(3, 32), (6, 256), (6, -1), (6, 1.5), (6, np.nan)])
def test_codes_that_do_not_fit_are_refused(make_las, tmp_path, point_format, code):
    scan = files.open_scan(make_las(point_format=point_format))
    with pytest.raises(InputError, match=f"point format {point_format} holds whole numbers from 0"):
        files.write_with_fields(scan, tmp_path / "out.las", {}, classification=np.full(20, code))
    assert [path.name for path in tmp_path.iterdir()] == ["scan.las"]


def test_a_copy_of_copc_drops_its_index(make_las, tmp_path):
    source = make_las(
        "a.laz", 6, prepare=lambda header: header.vlrs.append(laspy.VLR("copc", 1, "", bytes(160)))
    )
    files.write_with_fields(files.open_scan(source), tmp_path / "out.laz", {"prediction": PREDICTION})
    assert [vlr.user_id for vlr in laspy.read(tmp_path / "out.laz").vlrs] == ["LASF_Spec"]


def test_version_1_0_and_names_outside_ascii_can_be_copied(make_las, tmp_path):
    path = make_las(point_format=1, version="1.1")
    data = bytearray(path.read_bytes())
    data[25], data[26:30] = 0, b"G\xe9o\0"
    path.write_bytes(data)
    files.write_with_fields(files.open_scan(path), tmp_path / "out.laz", {"prediction": PREDICTION})
    assert_array_equal(files.read(tmp_path / "out.laz").xyz, files.read(path).xyz)


@pytest.mark.parametrize("out", ["out.laz", "out.ply"])
def test_memory_does_not_follow_the_size_of_the_file(tmp_path, monkeypatch, out):
    monkeypatch.setattr(las, "CHUNK_POINTS", 2000)
    monkeypatch.setattr(las, "_PEEK_POINTS", 2000)
    data = laspy.create(point_format=3)
    data.X = data.red = np.arange(200_000) % 250
    data.write(tmp_path / "big.las")
    scan, added = files.open_scan(tmp_path / "big.las"), {"prediction": np.zeros(200_000, "i2")}
    files.write_with_fields(scan, tmp_path / out, added)  # imports come first
    tracemalloc.start()
    files.write_with_fields(scan, tmp_path / out, added)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scan.path.stat().st_size / 4


def test_only_the_library_of_the_format_is_imported(make_las):
    script = f"import sys, {files.__name__} as files; files.read(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, make_las()], text=True).split()
    assert {"laspy", "torch", "numba", "pyarrow", "pye57", "lzf"} & set(modules) == {"laspy"}
