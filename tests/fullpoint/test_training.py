import pickle
import signal
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from fullpoint.tasks.losses import LabelLoss
from fullpoint.training import batches, checkpoints, loop
from fullpoint.training.checkpoints import CheckpointStore, training_key
from fullpoint.training.job import train
from fullpoint_core.errors import InputError

pytestmark = pytest.mark.usefixtures("mlflow_client")

# Checkpoints after every step, and dies in the middle of writing the third.
KILLED_TRAINING = """
import os, pickle, signal, sys, torch
from pathlib import Path
from fullpoint.training import job, loop

def write(path, content, write=Path.write_bytes):
    if path.with_name("previous.pt").exists():
        write(path, content[: len(content) // 2])
        os.kill(os.getpid(), signal.SIGKILL)
    write(path, content)

Path.write_bytes, loop.SECONDS_BETWEEN_CHECKPOINTS = write, 0
experiment, data, threads = pickle.load(sys.stdin.buffer)
torch.set_num_threads(threads)
job.train(experiment, data, out=Path("killed/model"), checkpoints=Path("killed"), device="cpu")
"""


@pytest.fixture
def train_in(data):
    def train_in(folder, experiment):
        return train(
            experiment, data, out=Path(folder, "model"), checkpoints=Path(folder), device="cpu"
        ).training

    return train_in


def weights_in(folder):
    return load_file(Path(folder, "model", "model.safetensors"))


def runs_of(client):
    return client.search_runs([client.get_experiment_by_name("s3dis").experiment_id])


def curve(client, run, name):
    return dict(
        sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, name))
    )


def spoil_crops(monkeypatch, numbers):
    draw = batches.TrainingCrops.__getitem__

    def draw_spoiled(crops, number):
        sample = draw(crops, number)
        if number in numbers:
            sample.features[0, 3] = float("nan")
        return sample

    monkeypatch.setattr(batches.TrainingCrops, "__getitem__", draw_spoiled)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(
    data, experiment, train_in, mlflow_client, capsys
):
    small = experiment(points=5 * 2048, crops_per_step=2, crops_per_device=1)
    arguments = pickle.dumps((small, data, torch.get_num_threads()))
    killed = subprocess.run([sys.executable, "-c", KILLED_TRAINING], input=arguments)
    assert killed.returncode == -signal.SIGKILL
    assert not Path("killed/model").exists()

    resumed = train_in("killed", small)
    assert "Found step 2" in capsys.readouterr().out
    (run,) = runs_of(mlflow_client)
    assert run.info.status == "FINISHED"
    assert (resumed.steps, resumed.trained_points) == (5, 5 * 2048)

    train_in("unbroken", replace(small, name="unbroken"))
    torch.testing.assert_close(weights_in("killed"), weights_in("unbroken"), rtol=0, atol=0)
    unbroken_run = runs_of(mlflow_client)[0]
    assert unbroken_run.info.run_name == "unbroken (smoke)"
    for name in ("train/learning_rate", "train/loss"):
        assert len(curve(mlflow_client, run, name)) == 5
        assert curve(mlflow_client, run, name) == curve(mlflow_client, unbroken_run, name)


def test_other_settings_get_their_own_checkpoint_and_a_finished_one_is_not_trained_again(
    experiment, train_in, mlflow_client, monkeypatch
):
    first = train_in("job", experiment())
    first_weights = weights_in("job")
    assert train_in("job", experiment(optimizer="sgd")).key != first.key
    assert any(not torch.equal(first_weights[name], values) for name, values in weights_in("job").items())

    monkeypatch.delattr(loop.TrainingLoop, "fit")
    assert train_in("job", experiment()) == first
    torch.testing.assert_close(weights_in("job"), first_weights, rtol=0, atol=0)
    assert len(runs_of(mlflow_client)) == 2


def test_the_key_follows_settings_data_and_code(experiment, monkeypatch):
    key = training_key(experiment(), "rooms")
    assert training_key(replace(experiment(), name="renamed"), "rooms") == key
    assert training_key(replace(experiment(), seed=1), "rooms") != key
    assert training_key(replace(experiment(), test="Area_1"), "rooms") != key
    assert training_key(experiment(), "other rooms") != key
    monkeypatch.setattr(checkpoints, "training_digest", lambda _: "other code")
    assert training_key(experiment(), "rooms") != key


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_non_finite_step_reaches_neither_model_nor_checkpoint(experiment, train_in, monkeypatch, precision):
    spoil_crops(monkeypatch, {1, 3})
    saved = []
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(
        CheckpointStore, "save", lambda _, state: saved.extend(deepcopy(state.network).values())
    )
    record = train_in("job", replace(experiment(), precision=precision))
    assert (record.steps, record.skipped_steps) == (4, 2)
    assert saved and all(values.isfinite().all() for values in [*weights_in("job").values(), *saved])


def test_a_run_of_non_finite_steps_stops_the_job(experiment, train_in, mlflow_client, monkeypatch):
    monkeypatch.setattr(loop, "MOST_SKIPS_IN_A_ROW", 2)
    spoil_crops(monkeypatch, {1, 2})
    with pytest.raises(InputError, match="by step 3, 2 steps in a row were not finite"):
        train_in("job", experiment())
    assert not Path("job/model").exists()
    assert [run.info.status for run in runs_of(mlflow_client)] == ["FAILED"]


def test_points_300_m_apart_keep_float32_geometry_in_mixed_precision(experiment, train_in, monkeypatch):
    draw, step = batches.TrainingCrops.__getitem__, loop.TrainingLoop.training_step
    farthest = []

    def draw_spread(crops, number):
        sample = draw(crops, number)
        sample.pos[0, 0] = sample.features[0, 0] = 300.01  # bfloat16 would make it 300
        return sample

    def watched_step(self, batch, batch_idx):
        assert torch.is_autocast_enabled("cpu")
        farthest.append(batch.pyramid.levels[0].pos.max().item())
        return step(self, batch, batch_idx)

    monkeypatch.setattr(batches.TrainingCrops, "__getitem__", draw_spread)
    monkeypatch.setattr(loop.TrainingLoop, "training_step", watched_step)
    record = train_in("job", replace(experiment(), precision="bfloat16"))
    assert farthest == pytest.approx([300.01] * 4, abs=1e-4)
    assert record.skipped_steps == 0


def test_frozen_norms_stop_following_the_batches(experiment, train_in):
    assert train_in("job", experiment(points=None, steps=8, frozen_norms=0.25)).steps == 8
    assert {int(count) for name, count in weights_in("job").items() if "num_batches" in name} == {6}


def test_an_unknown_split_or_device_is_refused(data, experiment, train_in):
    with pytest.raises(InputError, match=r"no split 'Area5'\. Set test to one of Area_1"):
        train_in("job", replace(experiment(), test="Area5"))
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        train(experiment(), data, out=Path("model"), checkpoints=Path(), device="cuda:99")


def test_unlabelled_points_count_for_nothing():
    logits = torch.tensor([[2.0, 0.0], [0.0, 2.0], [9.0, 0.0]])
    measures = LabelLoss().measure(logits, torch.tensor([0, 0, -1]))
    assert measures["accuracy"] == 50
    assert measures["loss"].item() == pytest.approx(1.126928)
    assert LabelLoss(0.1).measure(logits, torch.full((3,), -1))["loss"] == 0


def test_a_rerun_into_the_same_folder_leaves_the_first_model_under_its_key(experiment, train_in):
    first = train_in("job", experiment())
    weights = weights_in("job")
    train_in("job", experiment(learning_rate=0.001))
    torch.testing.assert_close(weights_in(Path("job", first.key)), weights, rtol=0, atol=0)


def test_running_out_of_memory_names_the_settings_to_lower(experiment, train_in, monkeypatch):
    monkeypatch.setattr(loop.TrainingLoop, "training_step", lambda *_: torch.empty(2**50))
    with pytest.raises(InputError, match=r"Out of memory\. Lower crops_per_device or crop_points"):
        train_in("job", experiment())


def test_gradients_are_clipped_before_the_update(experiment, train_in):
    settings = {"optimizer": "sgd", "momentum": 0.5, "warmup": 0, "points": None, "steps": 1}
    for folder, rate in ("still", 1e-30), ("moved", 1):
        train_in(folder, experiment(**settings, learning_rate=rate, gradient_clip=0.01))
    still, moved = weights_in("still"), weights_in("moved")
    update = torch.cat([(moved[name] - still[name]).flatten() for name in still])
    assert update.norm() == pytest.approx(0.01, rel=1e-3)
