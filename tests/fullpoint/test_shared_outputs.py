"""Two jobs aimed at one output, and what a killed job leaves behind."""

import errno
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from fullpoint import model_folder
from fullpoint.documents import Format
from fullpoint_datasets.folders import CONTENTS, replacing


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_two_models_saved_to_one_folder_never_mix(trained_folder, tmp_path, monkeypatch):
    card, write = model_folder.read_card(trained_folder), Format.write_json

    def write_the_first_card_late(self, path, record):
        time.sleep(0.3 if record.training.steps == 1 else 0)
        write(self, path, record)

    def save(steps):
        time.sleep(0.1 * (steps - 1))
        own = replace(card, training=replace(card.training, steps=steps))
        model_folder.save_model(tmp_path, own, {"steps": torch.tensor(steps)})

    monkeypatch.setattr(Format, "write_json", write_the_first_card_late)
    with ThreadPoolExecutor() as jobs:
        list(jobs.map(save, (1, 2)))
    assert model_folder.read_card(tmp_path).training.steps == model_folder.read_weights(tmp_path)["steps"]
    assert names_in(tmp_path) == ["model.json", "model.safetensors"]


def test_a_full_disk_leaves_the_model_that_was_there(trained_folder, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    card = model_folder.read_card(trained_folder)
    model_folder.save_model(tmp_path, card, {"weight": torch.tensor(1)})
    monkeypatch.setattr(Path, "write_bytes", no_room)
    with pytest.raises(OSError, match=r"model\.safetensors"):
        model_folder.save_model(tmp_path, card, {"weight": torch.tensor(2)})
    assert (model_folder.read_card(tmp_path), model_folder.read_weights(tmp_path)["weight"]) == (card, 1)


def test_two_jobs_that_write_one_folder_leave_one_of_them_whole(tmp_path):
    def write(job):
        with replacing(tmp_path / "out") as folder:
            for name in "abc":
                (folder / f"{job}{name}").touch()
                time.sleep(0.02)

    with ThreadPoolExecutor() as jobs:
        list(jobs.map(write, "xy"))
    assert names_in(tmp_path / "out") in ([CONTENTS, "xa", "xb", "xc"], [CONTENTS, "ya", "yb", "yc"])
    assert names_in(tmp_path) == ["out"]


def test_the_half_folder_of_a_killed_job_goes_with_the_next(tmp_path):
    (tmp_path / ".out.partial/new").mkdir(parents=True)
    (tmp_path / ".out.partial/new/stale").touch()
    (tmp_path / ".out.lock").touch()
    with replacing(tmp_path / "out") as folder:
        (folder / "fresh").touch()
    assert (names_in(tmp_path), names_in(tmp_path / "out")) == (["out"], [CONTENTS, "fresh"])
