from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from fullpoint.model_folder import read_weights
from fullpoint.settings import Experiment, Recipe
from fullpoint.training import loop
from fullpoint.training.job import train
from fullpoint_datasets.prepared_shapes import PreparedShapes

SHAPES = Path(__file__).parents[1] / "specimens/shapes-1"
SECONDS_A_STEP = 10


def test_a_run_with_dropout_loses_under_a_minute_and_ends_as_if_unbroken(mlflow_client, monkeypatch, capsys):
    experiment = Experiment(
        name="dropout",
        budget="smoke",
        dataset="shapes",
        test="test",
        task="classification",
        network="fptransformer",
        options={"depths": [1, 1], "widths": [16, 16], "neighbours": [8, 8], "dropout": 0.5},
        recipe=Recipe(
            optimizer="adamw",
            learning_rate=0.01,
            steps=11,
            crop_points=64,
            crops_per_step=4,
            crops_per_device=2,
        ),
        precision="float32",
    )
    clock, begin_step = SimpleNamespace(monotonic=lambda: clock.now, now=0), loop.set_rates

    def slow_step(optimizer, position, *others):
        clock.now += SECONDS_A_STEP
        if clock.now == 10 * SECONDS_A_STEP:
            raise ConnectionAbortedError
        begin_step(optimizer, position, *others)

    def weights_in(folder):
        train(experiment, PreparedShapes(SHAPES), out=folder / "model", checkpoints=folder, device="cpu")
        return read_weights(folder / "model")

    unbroken = weights_in(Path("unbroken"))
    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(loop, "set_rates", slow_step)
    with pytest.raises(ConnectionAbortedError):
        weights_in(Path("broken"))
    torch.testing.assert_close(weights_in(Path("broken")), unbroken, rtol=0, atol=0)
    assert "Found step 5" in capsys.readouterr().out  # 50 s before the break, just ahead of the next one
