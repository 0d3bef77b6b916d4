"""A small file system of the test's own, really full."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from fullpoint.tracking import TrackedRun
from fullpoint.tracking.store import StoreError
from fullpoint_core.errors import file_error_text
from fullpoint_datasets.catalogue import DATA_SETS
from tests.slow.jobs import TRAIN, assert_identical, run_or_skip

SIZES = {
    "s3dis": {"rooms_per_area": 1, "spacing": 0.2},
    "modelnet40": {"train": 1, "test": 1, "points": 256},
    "kitti": {"train_frames": 4, "val_frames": 2, "beams": 32},
}


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    run_or_skip("mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, leaving=0):
    with suppress(OSError):
        (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).total))
    os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - leaving)


def test_training_names_it_and_carries_on_once_there_is_room(jobs, unbroken, disk):
    (jobs.folder / "out/checkpoints").symlink_to(disk)
    jobs.watch(*TRAIN, fails=True, phase="training", calls=[6], signal=signal.SIGKILL)
    fill(disk, leaving=40_000)
    output = jobs.watch(*TRAIN, fails=True)
    assert "checkpoint.pt cannot be used: No space left on device. Free some" in output
    assert "Found step 3" in output and "Traceback" not in output

    (disk / "ballast").unlink()
    assert "Found step 3" in jobs.watch(*TRAIN)
    assert_identical(jobs.weights(), unbroken.weights())
    jobs.only_run()


@pytest.mark.parametrize("room", [0, 20_000, 100_000])
@pytest.mark.parametrize("key", SIZES)
def test_generating_and_preparing_name_it_and_keep_what_was_there(key, room, disk):
    data_set = DATA_SETS[key]
    data_set.generate(disk / "raw", **SIZES[key])
    fingerprint = data_set.prepare(disk / "raw", disk / "prepared").fingerprint
    fill(disk, leaving=room)
    for stage in (
        lambda: data_set.generate(disk / "raw", **SIZES[key], seed=1),
        lambda: data_set.prepare(disk / "raw", disk / "prepared"),
    ):
        with pytest.raises(OSError) as failure:
            stage()
        assert str(disk) in file_error_text(failure.value) and "No space" in file_error_text(failure.value)
    assert sorted(path.name for path in disk.iterdir()) == ["ballast", "prepared", "raw"]
    assert data_set.open(disk / "prepared").fingerprint == fingerprint


def test_a_database_that_had_no_room_is_made_the_next_time(disk, monkeypatch):
    def log():
        with TrackedRun(dataset="rooms", name="fold", key="", data="", settings={"budget": "smoke"}) as run:
            run.log({"miou": 50})

    monkeypatch.chdir(disk)
    fill(disk, leaving=100_000)
    with pytest.raises(StoreError, match="disk is full"):
        log()
    assert [path.name for path in disk.iterdir()] == ["ballast"]
    (disk / "ballast").unlink()
    log()
