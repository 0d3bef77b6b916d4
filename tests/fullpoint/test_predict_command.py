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
from fullpoint.compatibility import check_scan
from fullpoint.models import predictor
from fullpoint.models.rooms import Model
from fullpoint.scans.labelling import label_files
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats import las
from fullpoint_datasets.inputs import ScaledField
from fullpoint_datasets.survey import survey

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


def test_originals_where_the_output_goes_are_inputs(fullpoint, village_model, villages):
    Path("scans/new").mkdir(parents=True)
    shutil.copy(villages / "tile_0.laz", "scans/a.laz")
    original = Path(shutil.copy(villages / "tile_1.laz", "scans/new/a.laz"))
    for source in "scans", "scans/a.laz":
        said = fullpoint("predict", village_model, source, "--out", "scans/new", "--overwrite", fails=True)
        assert "never replaced" in said
    assert original.read_bytes() == (villages / "tile_1.laz").read_bytes()
    original.rename("scans/new/b.laz")
    fullpoint("predict", village_model, "scans", "--out", "scans/new")
    assert Path("scans/new/new/b.laz").exists()


@pytest.mark.parametrize(("name", "suffix"), [("confidence", "laz"), ("prediction", "ply")])
def test_a_scans_own_field_is_kept_under_another_name(
    fullpoint, village_model, scan, monkeypatch, name, suffix
):
    monkeypatch.setattr(las, "CHUNK_POINTS", 3000)
    own = np.arange(len(scan), dtype=np.uint16)
    fp.write(replace(scan, fields=scan.fields | {name: own}), f"0.{suffix}")
    assert f"original_{name}" in fullpoint("predict", village_model, f"0.{suffix}", "--out", f"1.{suffix}")
    assert "original" not in fullpoint("predict", village_model, f"1.{suffix}", "--out", f"2.{suffix}")
    fields = fp.read(f"2.{suffix}").fields
    assert [field for field in fields if "original" in field] == [f"original_{name}"]
    np.testing.assert_array_equal(fields[f"original_{name}"], own, strict=True)


def test_a_folder_that_cannot_be_made_fails_only_its_scans(fullpoint, village_model, villages):
    shutil.copytree(villages, "scans/a")
    shutil.copy(villages / "tile_0.laz", "scans/z.laz")
    Path("out").mkdir()
    Path("out/a").touch()
    assert "3 of 4 scans failed" in fullpoint("predict", village_model, "scans", "--out", "out", fails=True)
    assert Path("out/z.laz").exists()


def test_points_that_are_not_finite_keep_their_class(fullpoint, village_model, scan):
    holed = scan.take(np.arange(len(scan)))
    holed.xyz[:5], holed.fields["classification"][:5] = np.nan, 7
    fp.write(holed, "holed.ply")
    fullpoint("predict", village_model, "holed.ply", "--out", "out.laz", "--set-classification")
    out = fp.read("out.laz").fields
    assert out["classification"].tolist() == [7] * 5 + out["prediction"][5:].tolist()


def test_codes_too_large_for_the_classification_are_refused_before_labelling(model, villages, tmp_path):
    laspy.convert(laspy.read(villages / "tile_0.laz"), point_format_id=1).write(tmp_path / "old.las")
    card = replace(model.card, labelling=replace(model.card.labelling, codes=(2, 5, 64)))
    targets = {tmp_path / "old.las": tmp_path / "out.las"}
    with pytest.raises(InputError, match="up to 31, and the model has 64"):
        label_files(Model(card, model.network), targets, set_classification=True)


@pytest.mark.parametrize("stray", [(0, 0, 0), (583_010, 4_485_010, -32768), (583_010, 4_485_010, 1e7)])
def test_a_stray_point_does_not_harm_the_others(model, scan, stray):
    labels = model.predict(replace(scan, xyz=np.vstack([stray, scan.xyz[1:]]))).labels
    assert accuracy(labels, scan) > accuracy(model.predict(scan).labels, scan) - 0.02


def test_feet_are_noticed_however_large_the_voxel(model, scan):
    coarse = replace(model.card.preprocessing, voxel_size=2.0)
    with pytest.raises(InputError, match="--units"):
        check_scan(survey([replace(scan, xyz=scan.xyz / FOOT)], len(scan)), coarse, "it")


@pytest.mark.parametrize("second_returns", [0, 3])
def test_a_scan_of_single_returns_is_accepted(model, scan, second_returns):
    inputs = replace(model.card.preprocessing.inputs, fields=(ScaledField("return_number", 1.3, 0.6),))
    returns = 1.0 + (np.arange(len(scan)) < second_returns)
    found = survey([fp.Cloud(scan.xyz, fields={"return_number": returns})], len(scan))
    check_scan(found, replace(model.card.preprocessing, inputs=inputs), "it")


def test_evaluate_takes_zeros_for_a_class_except_in_las(fullpoint, village_model, scan):
    for name in "zeros.ply", "zeros.las":
        fp.write(replace(scan, fields=scan.fields | {"classification": np.zeros(len(scan), np.uint8)}), name)
    assert "0 (not learned)" in fullpoint("evaluate", village_model, "zeros.ply")
    assert "no class labels" in fullpoint("evaluate", village_model, "zeros.las", fails=True)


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
    monkeypatch.setattr("fullpoint.models.rooms.CHUNK_POINTS", 7000)
    np.testing.assert_array_equal(model.predict(town).confidence, whole.confidence)

    monkeypatch.setattr(predictor, "POINTS_PER_TILE", 1)  # every block is a tile
    tiled = model.predict(town)
    block = 64 * model.card.preprocessing.voxel_size
    from_edge = np.abs(((town.xyz - town.xyz.min(axis=0))[:, :2] + block / 2) % block - block / 2).min(axis=1)
    assert np.mean((tiled.labels == whole.labels)[from_edge < 0.5]) > 0.98
    assert np.abs(tiled.confidence - whole.confidence)[from_edge < 0.5].mean() < 0.03


def test_the_order_of_the_points_changes_nothing(model, scan):
    order = np.random.default_rng(0).permutation(len(scan))
    shuffled, plain = model.predict(scan.take(order)), model.predict(scan)
    np.testing.assert_array_equal(shuffled.confidence, plain.confidence[order])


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
        ("info nope", "nope does not exist"),
        ("train nope --out model", "nope does not exist"),
        ("predict MODEL SCANS/tile_0.laz --out o.lsa", "no format that can be written"),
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


@pytest.mark.parametrize("command", ["train --out new", "predict MODEL --out new", "evaluate MODEL"])
def test_a_bad_unit_is_named_once(fullpoint, village_model, villages, command):
    words = [village_model if word == "MODEL" else word for word in command.split()]
    assert fullpoint(*words, villages, "--units", "feet", fails=True).count("no unit") == 1


def test_help_loads_no_large_library():
    code = (
        "import sys; from fullpoint.cli import app; app(['train', '--help'], standalone_mode=False); "
        "print({'numpy', 'torch', 'lightning', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
