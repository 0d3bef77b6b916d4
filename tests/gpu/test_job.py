"""The main job's own code on the GPU: loader workers, training, resuming and scoring, on generated rooms."""

import pytest

from tests.gpu.machine import DEVICE


@pytest.mark.parametrize("path", ["kernels", "portable"])
def test_an_interrupted_fold_resumes_learns_and_is_scored(path, tmp_path, monkeypatch):
    for package in "lightning", "mlflow", "pydantic", "rich", "safetensors":
        pytest.importorskip(package)
    from fullpoint.models import load
    from fullpoint.scoring import score
    from fullpoint.settings import Experiment, Recipe
    from fullpoint.training import job, loop
    from fullpoint_datasets import s3dis
    from fullpoint_datasets.generated.rooms import generate

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    generate(tmp_path / "raw", rooms_per_area=1, spacing=0.15, seed=0)
    data = s3dis.prepare(tmp_path / "raw", tmp_path / "prepared")
    experiment = Experiment(
        name="fold",
        budget="smoke",
        dataset="s3dis",
        test="Area_5",
        network="fptransformer",
        options={"path": path, "depths": [1, 1, 1], "widths": [32, 64, 128], "neighbours": [8, 16, 16]},
        recipe=Recipe(optimizer="adamw", learning_rate=0.008, steps=100, voxel_size=0.15, crop_points=2048),
    )

    def train():
        return job.train(experiment, data, out=tmp_path / "model", checkpoints=tmp_path, device=DEVICE)

    def interrupt(training, *_):
        if training.step == 10:
            training.save_progress()
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.TrainingLoop, "on_train_batch_start", interrupt)
        train()
    record = train().training
    result = score(load(tmp_path / "model", device=DEVICE), data)
    assert (record.steps, record.skipped_steps) == (100, 0)
    assert result.counts["points"] == sum(scene.points for scene in data.scenes if scene.split == "Area_5")
    assert result.figures["oa"] > 55  # naming the commonest class everywhere gives about 35
