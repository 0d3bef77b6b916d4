"""Fitting checks, not accuracy: small detectors on FPTransformer learn the real scans that they train on."""

import pytest

from fullpoint.scoring import score
from fullpoint_datasets import scannet
from tests.slow.fitting import fit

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
RECIPE = {"learning_rate": 0.01, "beta2": 0.99, "steps": 1000, "crop_points": 4096}
RATES = {
    "votenet": {"gradient_clip": 10},
    "groupfree": {"gradient_clip": 0.1, "rate_factors": {"decoder.": 0.2}},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_the_detector_fits_its_training_scans(name, real_data, tmp_path, capsys):
    data = scannet.prepare(real_data / "scannet", tmp_path / "prepared")
    recipe, options = RECIPE | RATES[name], BACKBONE | OPTIONS[name]
    model, training = fit(name, data, tmp_path, recipe, dataset="scannet", task="detection", options=options)

    scores = score(model, data, split="train")
    low, high = scores.figures.values()
    with capsys.disabled():
        print(f"\n{training}")
        print(f"On its {scores.counts['scenes']} training scans: mAP@0.25 {low:.1f}, mAP@0.5 {high:.1f}.")
    assert low >= 80 and not model.card.training.skipped_steps
