import json
import subprocess
import sys
from pathlib import Path

import pytest

from fullpoint.scans import kitti_scoring

CAR = "Car 0.00 0 0.00 400.00 180.00 600.00 280.00 2.00 2.00 4.00 0.00 2.00 11.00 0.00"


@pytest.fixture
def folders(tmp_path):
    """Three frames with a car each, all found."""
    for folder in "labels", "results":
        (tmp_path / folder).mkdir()
        for frame in range(3):
            (tmp_path / folder / f"{frame:06}.txt").write_text(
                CAR + f" 0.{9 - frame}" * (folder == "results")
            )
    return tmp_path / "labels", tmp_path / "results"


def car_r40(fullpoint, *arguments):
    return json.loads(fullpoint("score", "kitti", *arguments, "--json", errors=False))["Car"]["3d"]["R40"]


def test_the_table_explains_its_ceiling(fullpoint, folders):
    printed = fullpoint("score", "kitti", *folders)
    assert printed.splitlines()[4].split() == ["3D", *["9.09"] * 3, *["5.00"] * 3]
    assert "Car has only 3 / 3 / 3 objects" in printed and "an R40 of 5 / 5 / 5" in printed
    assert car_r40(fullpoint, *folders) == [5, 5, 5]


def test_a_frame_without_a_result_file_is_missed_unless_it_is_left_out(fullpoint, folders):
    (folders[1] / "000002.txt").unlink()
    printed = fullpoint("score", "kitti", *folders)
    assert "1 of 3 frames, such as 000002, have no result file" in printed and "only 3 / 3 / 3" in printed
    Path("some.txt").write_text("000000\n1\n")
    assert "only 2 / 2 / 2" in fullpoint("score", "kitti", *folders, "--frames", "some.txt")


def test_with_all_of_kittis_labels_the_training_frames_are_not_scored(fullpoint, folders, monkeypatch):
    monkeypatch.setattr(
        kitti_scoring, "standard_split", lambda: {"000000": "train", "000001": "val", "000002": "val"}
    )
    printed = fullpoint("score", "kitti", *folders)
    assert "only 2 / 2 / 2" in printed and "not the 1 results of training frames, such as 000000" in printed
    Path("all.txt").write_text("0\n1\n2\n")
    assert "only 3 / 3 / 3" in fullpoint("score", "kitti", *folders, "--frames", "all.txt")
    (folders[1] / "000003.txt").touch()  # as among results for the test frames, which are more
    assert "no labels for 1 of the frames" in fullpoint("score", "kitti", *folders, fails=True)


def test_mistakes_are_named(fullpoint, folders):
    labels, results = folders
    assert "000000.txt, line 1 has 15 values, as a label does" in fullpoint(
        "score", "kitti", results, labels, fails=True
    )
    assert "holds no .txt files" in fullpoint("score", "kitti", labels, labels.parent, fails=True)
    assert "no.txt is not a file" in fullpoint("score", "kitti", *folders, "--frames", "no.txt", fails=True)
    (results / "000000.txt").write_text(f"Vehicle{CAR[3:]} 0.5")
    assert "1 rows have types that KITTI lacks, such as Vehicle" in fullpoint("score", "kitti", *folders)
    (labels / "000001.txt").unlink()
    assert "no labels for 1 of the frames, such as 000001.txt" in fullpoint(
        "score", "kitti", *folders, fails=True
    )


def test_scoring_needs_no_torch():
    code = "import sys, fullpoint.cli, fullpoint.scans.kitti_scoring; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_published_figures_of_a_real_detector(fullpoint, real_data):
    folder = real_data / "kitti_scoring"
    ours = json.loads(
        fullpoint("score", "kitti", folder / "label_2", folder / "results", "--json", errors=False)
    )
    rows = [line.split() for line in (folder / "expected_ap.tsv").read_text().splitlines()[1:]]
    published = {row[0]: list(map(float, row[1:])) for row in rows}
    for name in "Car", "Pedestrian", "Cyclist":
        for view, key in {"2d": "detection", "bev": "detection_ground", "3d": "detection_3d"}.items():
            figures = ours[name][view]["R11"] + ours[name][view]["R40"]
            assert figures == pytest.approx(published[f"{name.lower()}_{key}"], abs=0.02)
