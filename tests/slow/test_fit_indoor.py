"""Fitting checks, not accuracy: small detectors on FPTransformer learn the real scans that they train on."""

import os
from pathlib import Path

import pytest

import fullpoint as fp
from fullpoint.scoring import score
from fullpoint.settings import Experiment, Recipe
from fullpoint.training.job import train
from fullpoint_datasets import scannet
from fullpoint_datasets.prepared import PreparedScenes

pytestmark = pytest.mark.skipif("FULLPOINT_REAL_DATA" not in os.environ, reason="needs real ScanNet scans")

BACKBONE = {
    "backbone": "fptransformer",
    "sizes": [1024, 512, 128, 32],
    "depths": [0, 1, 1, 1, 1],
    "widths": [16, 32, 64, 64, 64],
    "neighbours": [8, 16, 8, 8, 8],
}
OPTIONS = {
    "votenet": {"width": 128},
    "groupfree": {"width": 96, "candidates": 128, "layers": 2, "heads": 4, "feedforward": 128, "dropout": 0},
}
RATES = {
    "votenet": {"gradient_clip": 10},
    "groupfree": {"gradient_clip": 0.1, "rate_factors": {"decoder.": 0.2}},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_the_detector_fits_its_training_scans(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    scannet.prepare(Path(os.environ["FULLPOINT_REAL_DATA"]) / "scannet", tmp_path / "prepared")
    data = PreparedScenes(tmp_path / "prepared")
    recipe = Recipe(
        optimizer="adamw",
        learning_rate=0.01,
        beta2=0.99,
        warmup=0.05,
        steps=1000,
        crop_points=4096,
        **RATES[name],
    )
    experiment = Experiment(
        name=name,
        budget="fit",
        dataset="scannet",
        test="val",
        task="detection",
        network=name,
        options=BACKBONE | OPTIONS[name],
        recipe=recipe,
    )
    record = train(experiment, data, out=tmp_path / "model", checkpoints=tmp_path).training
    model = fp.load(tmp_path / "model")
    scores = score(model, data, split="train")
    low, high = scores.figures.values()
    with capsys.disabled():
        print(f"\nFitting check of {name} ({model.device}, {model.precision}). {record.summary}")
        print(f"On its {scores.counts['scenes']} training scans: mAP@0.25 {low:.1f}, mAP@0.5 {high:.1f}.")
    assert low >= 80 and not record.skipped_steps
