import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr

import fullpoint as fp
from fullpoint import prediction, predictor
from fullpoint_core.errors import InputError

FOOT = 0.3048
IN_FEET = (
    'PROJCS["Local feet",GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],'
    'UNIT["foot",0.3048]]'
)


@pytest.fixture(scope="module")
def model(village_model):
    return fp.load(village_model, precision="float32")


@pytest.fixture(scope="module")
def scan(village):
    return village(9)


def accuracy(labels, cloud):
    return np.mean(labels == cloud.fields["classification"])


def test_the_copy_has_every_original_value_and_two_more_fields(fullpoint, village_model, villages):
    fullpoint("predict", village_model, villages / "tile_0.laz", "--out", "out.las")
    before, after = laspy.read(villages / "tile_0.laz"), laspy.read("out.las")
    for name in before.point_format.dimension_names:
        np.testing.assert_array_equal(after[name], before[name])
    np.testing.assert_array_equal(after.xyz, before.xyz)
    expected = fp.load(village_model).predict(fp.read(villages / "tile_0.laz"))
    np.testing.assert_array_equal(after["prediction"], expected.labels)
    np.testing.assert_array_equal(after["confidence"], expected.confidence)
    assert 1 / 3 <= expected.confidence.min() < expected.confidence.max() <= 1


def test_classification_and_existing_outputs_change_only_on_request(fullpoint, village_model, scan):
    fp.write(replace(scan, fields={"intensity": scan.fields["intensity"]}), "new.laz")
    command = ("predict", village_model, "new.laz", "--out", "out.laz")
    fullpoint(*command)
    assert "--overwrite" in fullpoint(*command, "--set-classification", fails=True)
    assert not fp.read("out.laz").fields["classification"].any()
    fullpoint(*command, "--set-classification", "--overwrite")
    assert accuracy(fp.read("out.laz").fields["classification"], scan) > 0.9


@pytest.mark.parametrize("out", ["scans", "scans/tile_0.laz", "link"])
def test_an_input_is_never_replaced(fullpoint, village_model, villages, out):
    shutil.copytree(villages, "scans")
    Path("link").symlink_to("scans")
    source = out if out.endswith(".laz") else "scans"
    assert "is an input" in fullpoint(
        "predict", village_model, source, "--out", out, "--overwrite", fails=True
    )
    assert Path("scans/tile_0.laz").read_bytes() == (villages / "tile_0.laz").read_bytes()


def test_one_bad_file_is_reported_and_the_rest_finish(fullpoint, village_model, villages, scan):
    shutil.copytree(villages, "scans/north")
    Path("scans/a_cut.laz").write_bytes((villages / "tile_0.laz").read_bytes()[:-2000])
    fp.write(fp.Cloud(scan.xyz), "scans/bare.ply")
    for again in [], ["--overwrite"]:  # the first run's output is not taken for input
        said = fullpoint("predict", village_model, "scans", "--out", "scans/out", *again, fails=True)
        assert "a_cut.laz" in said and "bare.ply has none" in said and "2 of 5 scans failed" in said
    written = sorted(path.as_posix() for path in Path("scans/out").rglob("*") if path.is_file())
    assert written == [f"scans/out/north/tile_{number}.laz" for number in range(3)]


def test_points_that_are_not_finite_are_kept_unlabelled(fullpoint, village_model, scan):
    xyz = scan.xyz.copy()
    xyz[::7, 0], xyz[3, 2] = np.nan, np.inf
    holed = replace(scan, xyz=xyz)
    fp.write(holed, "holed.ply")
    fullpoint("predict", village_model, "holed.ply", "--out", "out.ply")
    out = fp.read("out.ply")
    np.testing.assert_array_equal(out.xyz, xyz)
    np.testing.assert_array_equal(out.fields["prediction"] == -1, ~holed.finite)
    assert not out.fields["confidence"][~holed.finite].any()
    assert accuracy(out.fields["prediction"][holed.finite], holed.where(holed.finite)) > 0.9


@pytest.mark.parametrize("quick", [True, False])
def test_a_cloud_without_one_finite_point(model, scan, quick):
    lost = replace(scan, xyz=np.full_like(scan.xyz, np.nan))
    assert set(model.predict(lost, quick=quick).labels) == {-1}


def test_feet_are_converted_when_stated_and_refused_when_not(fullpoint, village_model, model, scan):
    in_feet = replace(scan, xyz=scan.xyz / FOOT)
    fp.write(in_feet, "feet.las")
    assert "--units" in fullpoint("predict", village_model, "feet.las", "--out", "out.las", fails=True)
    assert accuracy(model.predict(in_feet, units="ft").labels, scan) > 0.9

    stated = laspy.read("feet.las")
    stated.header.vlrs.append(WktCoordinateSystemVlr(IN_FEET))
    stated.write("stated.las")
    fullpoint("predict", village_model, "stated.las", "--out", "out.las")
    assert accuracy(fp.read("out.las").fields["prediction"], scan) > 0.9
    np.testing.assert_array_equal(fp.read("out.las").xyz, stated.xyz)
    assert accuracy(model.predict(fp.read("stated.las")).labels, scan) > 0.9


@pytest.mark.parametrize(
    ("stretch", "gain", "message"),
    [
        (1000, 1, "apart"),
        (0.001, 1, "apart"),
        ([1e-5, 1e-5, 1], 1, "degrees"),
        (1, 0, "has none"),
        (1, 1 / 65535, "Rescale it"),
        (1, 30, "Rescale it"),
    ],
)
def test_a_scan_unlike_the_training_data_is_refused_unless_forced(model, scan, stretch, gain, message):
    odd = fp.Cloud(scan.xyz * stretch, fields={"Intensity": scan.fields["intensity"] * float(gain)})
    with pytest.raises(InputError, match=message):
        model.predict(odd)
    assert set(model.predict(odd.take(np.arange(100)), force=True).labels) <= {2, 5, 6}


def test_chunks_change_nothing_and_tiles_leave_no_seams(model, village, monkeypatch):
    town = village(4, side=70)
    whole = model.predict(town)
    monkeypatch.setattr(prediction, "CHUNK_POINTS", 7000)
    np.testing.assert_array_equal(model.predict(town).confidence, whole.confidence)

    monkeypatch.setattr(predictor, "POINTS_PER_TILE", 1)  # every block is a tile
    tiled = model.predict(town)
    block = 64 * model.card.preprocessing.voxel_size
    from_edge = np.abs(((town.xyz - town.xyz.min(axis=0))[:, :2] + block / 2) % block - block / 2).min(axis=1)
    assert np.mean((tiled.labels == whole.labels)[from_edge < 0.5]) > 0.98
    assert np.abs(tiled.confidence - whole.confidence)[from_edge < 0.5].mean() < 0.03


def test_evaluate_scores_every_point_and_counts_unknown_classes_as_errors(fullpoint, village_model, scan):
    codes = scan.fields["classification"].copy()
    codes[:100] = 9
    fp.write(replace(scan, fields=scan.fields | {"classification": codes}), "scan.laz")
    result = json.loads(fullpoint("evaluate", village_model, "scan.laz", "--json", errors=False))
    labels = fp.load(village_model).predict(fp.read("scan.laz")).labels
    assert (result["points"], result["iou"]["9 (not learned)"]) == (len(scan), 0)
    assert result["oa"] == pytest.approx(100 * np.mean(labels == codes))
    assert "[red]tree's[/]" in fullpoint("evaluate", village_model, "scan.laz")


def test_info_describes_scans_and_models(fullpoint, village_model, villages):
    assert "5=[red]tree's[/]" in fullpoint("info", village_model)
    assert fullpoint("info", villages).count("7,200") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info missing.laz", "missing.laz"),
        ("info .", "holds no scans"),
        ("predict . SCANS --out out", "is not a model"),
        ("predict MODEL SCANS --out one.laz", "Give --out a folder"),
        ("predict MODEL SCANS/tile_0.laz --out one.e57", "no format that can be written"),
        ("predict MODEL SCANS/tile_0.laz --out SCANS/tile_1.laz/out.laz", "cannot be used"),
        ("predict MODEL SCANS --out out --device abacus", "no device 'abacus'"),
        ("evaluate MODEL SCANS --labels kind", "has no field 'kind'"),
        ("view SCANS/tile_0.laz --out page.laz", ".html"),
        ("generate SCANS", "did not write"),
        ("generate rooms --spacing 5", "The spacing is 5"),
    ],
)
def test_bad_input_gets_a_message(fullpoint, village_model, villages, arguments, message):
    words = [
        word.replace("MODEL", str(village_model)).replace("SCANS", str(villages))
        for word in arguments.split()
    ]
    assert message in fullpoint(*words, fails=True)


def test_help_loads_no_large_library():
    code = (
        "import sys; from fullpoint.cli import app; app(['train', '--help'], standalone_mode=False); "
        "print({'numpy', 'torch', 'lightning', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
