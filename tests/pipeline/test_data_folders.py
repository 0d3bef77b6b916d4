import shutil

import pytest

from fullpoint_datasets.generated.rooms import generate
from fullpoint_datasets.prepared import PreparedScenes


@pytest.fixture
def rooms(tmp_path):
    generate(tmp_path / "my rooms", rooms_per_area=1, spacing=0.3)
    return tmp_path / "my rooms"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_change_behind_a_linked_folder_is_prepared_again(project, rooms, tmp_path):
    room = rooms / "Area_2" / "office_1"
    room.symlink_to(shutil.move(room, tmp_path / "elsewhere"))
    project.use_data(rooms)
    before = contents(rooms)
    assert project.stages_run("prepare@s3dis") == ["snapshot", "survey@s3dis", "prepare@s3dis"]
    assert contents(rooms) == before
    fingerprint = PreparedScenes(project.folder / "out/s3dis/prepared").fingerprint

    (tmp_path / "elsewhere/Annotations/chair_99.txt").write_text("1 2 3 4 5 6\n")
    assert project.stages_run("prepare@s3dis") == ["survey@s3dis", "prepare@s3dis"]
    assert PreparedScenes(project.folder / "out/s3dis/prepared").fingerprint != fingerprint


def test_real_rooms_in_the_generators_folder_survive(project):
    real = project.folder / "data/generated/s3dis/Area_1/office_1/Annotations/wall_1.txt"
    real.parent.mkdir(parents=True)
    real.write_text("1 2 3 4 5 6\n")
    assert "did not write" in project.run("dvc", "repro", "eval_s3dis_6fold", fails=True)
    assert real.read_text() == "1 2 3 4 5 6\n"


def test_plain_dvc_names_a_missing_folder(project):
    project.use_data("no/such/rooms")
    output = project.run("dvc", "repro", "eval_s3dis_6fold", fails=True)
    assert "'no/such/rooms' does not exist" in output


def test_plain_dvc_names_an_unknown_key(project):
    project.edit("params.yaml", "weight_decay", "weight_dekay")
    output = project.run("dvc", "repro", "eval_s3dis_6fold", fails=True)
    assert "unknown key recipes.s3dis_adamw.weight_dekay. Did you mean weight_decay?" in output


def test_the_check_before_dvc(project, rooms):
    def check(folder, fails=True):
        project.use_data(folder)
        return project.run("python", "-m", "pipelines.check", "prepare@s3dis", fails=fails)

    assert check("data/generated/s3dis", fails=False) == check(rooms, fails=False) == ""
    assert f"Did you mean {rooms}?" in check(rooms / "Area_1")
    assert "params.yaml: data.s3dis: no/rooms does not exist. Give the" in check("no/rooms")
    assert "where DVC deletes files" in check("out/smoke/rooms")
    assert "does not expand the ~" in check("~/rooms")
    shutil.rmtree(rooms / "Area_4")
    assert "lacks Area_4" in check(rooms)


def test_an_unreadable_row_is_named(project, rooms):
    with (rooms / "Area_3/office_1/Annotations/wall_1.txt").open("a+") as file:
        file.seek(0)
        line = len(file.readlines()) + 1
        file.write("1 2 three 4 5 6\n")
    project.use_data(rooms)
    output = project.run("python", "-m", "pipelines.prepare", "s3dis")
    assert f"Area_3/office_1/Annotations/wall_1.txt, line {line}" in output
