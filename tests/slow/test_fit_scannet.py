"""Fitting checks, not accuracy: a network must learn real ScanNet scans by heart."""

import os
import time
from pathlib import Path

import pytest

import fullpoint as fp
from fullpoint.scoring import score
from fullpoint.settings import Experiment, Recipe
from fullpoint.training.job import train
from fullpoint_datasets import scannet

OPTIONS = {
    "minkunet": {"widths": [32, 32, 64, 96, 64, 64, 32, 32], "depths": [1] * 8},  # narrowed
    "fptransformer": {"depths": [1, 3, 9, 3, 3]},  # as in Table III
}


@pytest.mark.parametrize("network", OPTIONS)
def test_it_labels_the_scans_that_it_trained_on(network, tmp_path, monkeypatch, capsys):
    if not (real := os.environ.get("FULLPOINT_REAL_DATA")):
        pytest.skip("FULLPOINT_REAL_DATA does not name a folder of real data")
    data = scannet.prepare(Path(real).resolve() / "scannet", tmp_path / "prepared")
    monkeypatch.chdir(tmp_path)
    recipe = Recipe(
        optimizer="adamw",
        learning_rate=0.008,
        warmup=0.05,
        class_balance=0.5,
        frozen_norms=0.2,
        steps=400,
        voxel_size=0.08,
        crop_points=40_000,
    )
    experiment = Experiment(
        name=network,
        budget="fit",
        dataset="scannet",
        test="val",
        network=network,
        options=OPTIONS[network],
        recipe=recipe,
    )
    started = time.process_time()
    train(experiment, data, out=tmp_path / "model", checkpoints=tmp_path)
    seconds, model = time.process_time() - started, fp.load(tmp_path / "model")

    figures = score(model, data, split="train").figures
    with capsys.disabled():
        print(
            f"\nFitting check of {network} on {model.device}: mIoU {figures['miou']:.1f} and "
            f"OA {figures['oa']:.1f} on its training scans; {recipe.steps} steps in {seconds:.0f} s of CPU."
        )
    assert figures["miou"] >= 75
    assert figures["oa"] >= 90
