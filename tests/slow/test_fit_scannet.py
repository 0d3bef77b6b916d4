"""Fitting checks, not accuracy: a network must learn real ScanNet scans by heart."""

import pytest

from fullpoint.scoring import score
from fullpoint_datasets import scannet
from tests.slow.fitting import fit

OPTIONS = {
    "minkunet": {"widths": [32, 32, 64, 96, 64, 64, 32, 32], "depths": [1] * 8},  # narrowed
    "fptransformer": {"depths": [1, 3, 9, 3, 3]},  # as in Table III
}
SHARED = {"learning_rate": 0.008, "class_balance": 0.5, "voxel_size": 0.08, "crop_points": 40_000}
RECIPES = {
    "minkunet": SHARED | {"steps": 400, "frozen_norms": 0.2},
    # Both scans share each batch, so that batch norm meets in training what it meets afterwards.
    "fptransformer": SHARED | {"steps": 100, "crops_per_step": 2, "crops_per_device": 2},
}


@pytest.mark.parametrize("network", OPTIONS)
def test_it_labels_the_scans_that_it_trained_on(network, real_data, tmp_path, capsys):
    data = scannet.prepare(real_data / "scannet", tmp_path / "prepared")
    model, training = fit(
        network, data, tmp_path, RECIPES[network], dataset="scannet", options=OPTIONS[network]
    )

    figures = score(model, data, split="train").figures
    with capsys.disabled():
        print(f"\n{training}\nOn its training scans: mIoU {figures['miou']:.1f}, OA {figures['oa']:.1f}.")
    assert figures["miou"] >= 75
    assert figures["oa"] >= 90
